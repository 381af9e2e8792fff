"""Time and peak memory at ten times the rows, for 100,000 fits, and for 4,000 constraints."""

import sys

import numpy as np

import maxent_jax as mx
from benchmarks import data
from benchmarks.searches import WORKLOADS
from benchmarks.timing import in_new_process, peak_megabytes, timed


def measure(name, times):
    special = {"100,000-fits": (data.shona, 10, 10_000, 10), "4,000-constraints": (lambda: data.wide(4000), 2, 3, 100)}
    make, k, points, upper = (WORKLOADS | special)[name]
    frame = make() if times == 1 else data.enlarged(make(), times)
    sigmas = np.geomspace(0.5, 100, points)
    seconds, search = timed(lambda: mx.cross_validate(frame, k, 0, sigmas, upper_bound=upper), 2)
    print(
        f"{name:18}{len(frame):9,} rows {seconds:8.3f} s {peak_megabytes():6.0f} MB  converged {search.converged.all()}"
    )


def main():
    if len(sys.argv) > 1:
        return measure(sys.argv[1], int(sys.argv[2]))
    for name in WORKLOADS:
        for times in (1, 10):
            in_new_process("scaling", name, times)
    for name in ("100,000-fits", "4,000-constraints"):
        in_new_process("scaling", name, 1)


if __name__ == "__main__":
    main()
