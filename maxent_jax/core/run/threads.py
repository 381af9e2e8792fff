"""Run compiled work from several Python threads. JAX releases the interpreter while it computes."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  JAX factors with SciPy's BLAS, which must be loaded to be found.
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Starting a thread costs as much as a small fit. A forked process inherits no threads, so it needs its own."""
    return ThreadPoolExecutor(os.cpu_count(), "maxent_jax")


def run_together(
    jobs: Sequence[Iterator[int]], progress: Callable[[int], object], *, has_large_matrices: bool = False
) -> None:
    """Exhaust each job in a thread of its own. A job yields how much it has done after each short piece of work.

    An error or Ctrl-C in one thread stops the others at the end of their current piece. To factor large
    matrices, BLAS would start threads of its own beside these, so it is told not to.
    """
    stop = threading.Event()

    def run(job: Iterator[int]) -> None:
        try:
            while not stop.is_set() and (done := next(job, None)) is not None:
                progress(done)
        except BaseException:
            stop.set()
            raise

    if len(jobs) == 1:
        return run(jobs[0])
    with _blas().limit(limits=1) if has_large_matrices else contextlib.nullcontext():
        others: list[Future[None]] = []
        try:
            others += (_pool(os.getpid()).submit(run, job) for job in jobs[1:])
            run(jobs[0])
            for other in others:
                other.result()
        finally:
            stop.set()
            wait(others)
