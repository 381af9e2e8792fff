"""Slow work runs in the background, so that the caller can leave it."""

import _thread
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import threadpoolctl

from maxent_jax.core.run import threads
from maxent_jax.core.run.threads import run_together


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_does_not_wait_for_a_slow_piece(interruptible):
    may_end, has_ended, done = threading.Event(), threading.Event(), []

    def job():
        _thread.interrupt_main()
        may_end.wait(30)
        has_ended.set()
        yield 1

    with pytest.raises(KeyboardInterrupt):
        run_together([job()], done.append, is_slow=True)
    assert not has_ended.is_set()
    may_end.set()
    assert has_ended.wait(30)
    assert done == []


def test_slow_work_reports_its_progress_and_its_errors():
    done = []
    run_together([iter([1, 2]), iter([3])], done.append, is_slow=True)
    assert sorted(done) == [1, 2, 3]
    with pytest.raises(ZeroDivisionError):
        run_together([(1 / n for n in (1, 0))], done.append, is_slow=True)


def test_blas_is_restored_when_the_first_call_in_is_not_the_last_out():
    def counts():
        return [library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"]

    with threads.one_blas_thread:  # This loads SciPy's BLAS.
        pass
    before = counts()
    with ThreadPoolExecutor(1) as other:
        other.submit(threads.one_blas_thread.__enter__).result()
        with threads.one_blas_thread:
            other.submit(threads.one_blas_thread.__exit__).result()
            assert set(counts()) == {1}
        assert counts() == before
