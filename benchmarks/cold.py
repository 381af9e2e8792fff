"""Time a search of 2,000 sigmas in a new process with no cache, beside the faster of the loops of `searches`."""

import sys

import numpy as np
import threadpoolctl

import maxent_jax as mx
from benchmarks.loops import newton, quasi_newton
from benchmarks.searches import WORKLOADS, loop_seconds, worst_error
from benchmarks.timing import in_new_process, peak_megabytes, timed

SIGMAS = np.geomspace(0.5, 100, 2000)


def race(name):
    make, k, _, upper = WORKLOADS[name]
    frame = make()
    first, search = timed(lambda: mx.cross_validate(frame, k, 0, SIGMAS, upper_bound=upper), 1)
    megabytes = peak_megabytes()
    with threadpoolctl.threadpool_limits(1):
        loop = min(loop_seconds(solver, frame, search.held_out, SIGMAS, upper) for solver in (newton, quasi_newton))
        error = worst_error(search, frame, upper)
    print(
        f"{name:8} first {first:5.2f} s  loop {loop:6.1f} s {loop / first:5.1f}x  error {error:.2f}  {megabytes:.0f} MB"
    )


def main():
    if len(sys.argv) > 1:
        return race(sys.argv[1])
    for name in ("corpus", "uneven", "tall", "wide"):
        in_new_process("cold", name)


if __name__ == "__main__":
    main()
