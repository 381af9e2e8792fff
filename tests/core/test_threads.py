"""Slow work runs in the background, so that the caller can leave it."""

import _thread
import signal
import threading

import pytest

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
