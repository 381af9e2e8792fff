"""A million Shona fits, and each workload with 1,000 sigmas, on the default backend; checked against the CPU."""

from functools import partial

import jax
import numpy as np

import maxent_jax as mx
from benchmarks import data
from benchmarks.searches import WORKLOADS
from benchmarks.timing import timed


def measure(name, frame, k, points, upper):
    sigmas = np.geomspace(0.5, 100, points)
    call = partial(mx.cross_validate, frame, k, upper_bound=upper)
    first, _ = timed(partial(call, sigma_values=sigmas * 1.1), 1)
    warm, search = timed(partial(call, sigma_values=sigmas), 2)
    sample = np.s_[:: max(1, points // 20)]
    with jax.default_device(jax.devices("cpu")[0]):
        expected = call(sigma_values=sigmas[sample]).fold_scores.to_numpy()
    error = np.max(np.abs(search.fold_scores.to_numpy()[sample] - expected) / (1e-4 + 1e-8 * np.abs(expected)))
    print(
        f"{name:12}{k * points:10,} fits  first {first:6.2f} s  warm {warm:7.3f} s {k * points / warm:11,.0f} fits/s"
        f"  difference {error:.2f} of the tolerance  converged: {search.converged.all()}",
        flush=True,
    )


def main():
    print(jax.devices())
    measure("million", data.shona(), 10, 100_000, 10)
    measure("small", data.shona(), 5, 26, 10)
    for name, (make, k, _, upper) in WORKLOADS.items():
        measure(name, make(), k, 1000, upper)


if __name__ == "__main__":
    main()
