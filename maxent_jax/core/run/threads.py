"""Run compiled work from several Python threads. JAX releases the interpreter while it computes."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any


class _OneBlasThread:
    """Holds BLAS to one thread while any call is inside, and then restores what the first of them found."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, contextlib.ExitStack()
        # OpenBLAS's limit can be lifted only by the thread that set it, and the last call out need not be the first in.
        self._keeper = ThreadPoolExecutor(1, "maxent_jax")

    @functools.cached_property
    def _controller(self) -> Any:
        import scipy.linalg  # noqa: F401  JAX factorises with SciPy's BLAS, which must be loaded to be found.
        import threadpoolctl

        return threadpoolctl.ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._keeper.submit(lambda: self._limit.enter_context(self._controller.limit(limits=1))).result()
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._keeper.submit(self._limit.close).result()


one_blas_thread = _OneBlasThread()


@functools.cache
def _pool() -> ThreadPoolExecutor:
    """Starting a thread costs as much as a small fit, so they are kept. The pool starts only as many as are needed."""
    return ThreadPoolExecutor(max(32, os.cpu_count() or 1), "maxent_jax")


def _in_background(call: Callable[[], None]) -> Future[None]:
    """In a daemon thread. Python would wait for one of the pool's before it exits."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            call()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="maxent_jax", daemon=True).start()
    return future


def run_together(
    jobs: Sequence[Iterator[float]],
    progress: Callable[[float], object],
    *,
    has_large_matrices: bool = False,
    is_slow: bool = False,
) -> None:
    """Exhaust each job in a thread of its own. A job yields how much it has done after each short piece of work.

    An error or Ctrl-C in one thread stops the others at the end of their current piece. To factor large
    matrices, BLAS would start threads of its own beside these, so it is told not to. If a piece `is_slow`, Ctrl-C
    does not wait for it: it ends in the background, and nothing comes of it.
    """
    stop = threading.Event()

    def run(job: Iterator[float]) -> None:
        try:
            while not stop.is_set() and (done := next(job, None)) is not None:
                if not stop.is_set():
                    progress(done)
        except BaseException:
            stop.set()
            raise

    if len(jobs) == 1 and not is_slow:
        return run(jobs[0])
    with one_blas_thread if has_large_matrices else contextlib.nullcontext():
        others: list[Future[None]] = []
        try:
            if is_slow:
                others += (_in_background(functools.partial(run, job)) for job in jobs)
                while wait(others, timeout=0.2).not_done:  # On Windows, Ctrl-C cannot end a wait without a timeout.
                    pass
            else:
                others += (_pool().submit(run, job) for job in jobs[1:])
                run(jobs[0])
            for other in others:
                other.result()
        finally:
            stop.set()
            wait(others, timeout=0 if is_slow else None)
