"""The library in a process that it shares: threads, forks, few cores, and a long life."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401  So that its BLAS is loaded before the first count.
import threadpoolctl
from reference import simulate

import maxent_jax as mx

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it forks, pins cores or reads /proc")


def python(code, *arguments, seconds):
    command, path = [sys.executable, "-W", "ignore", "-c", code, *arguments], str(Path(__file__).parents[1])
    return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, timeout=seconds, text=True)


def test_calls_from_several_threads_leave_blas_as_it_was():
    def counts():
        return [library["num_threads"] for library in threadpoolctl.threadpool_info()]

    frame = simulate(0, [3] * 100, 70, density=0.05)
    with threadpoolctl.threadpool_limits(2), ThreadPoolExecutor(8) as pool:
        before = counts()
        searches = list(pool.map(lambda seed: mx.cross_validate(frame, sigma_values=[1, 2, 3], seed=seed), range(48)))
        assert counts() == before
    assert all(search.converged.all() for search in searches)


FORK = """
import multiprocessing, maxent_jax as mx
def fit(_): return round(mx.optimize_weights(mx.datasets.french_onsets()).loglik, 2)
def in_a_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try: print(pool.apply(fit, [0]))
        except RuntimeError as error: print(error)
in_a_child(); fit(0); in_a_child()
"""


@needs_linux
def test_a_fork_gives_a_result_or_names_spawn():
    before, after = python(FORK, seconds=120).splitlines()
    assert (before, "get_context('spawn')" in after) == ("-228.81", True)


EVERY_GRAMMAR = """
import os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
import maxent_jax as mx
for name in mx.datasets.__all__:
    for grammar in ("maxent", "normal_maxent", "nhg", "censored_nhg"):
        points = {"nhg": 256, "censored_nhg": 4096}.get(grammar)
        model = mx.optimize_weights(getattr(mx.datasets, name)(), grammar=grammar, sigma=10, points=points)
        print(model.converged, model.loglik)
"""


@needs_linux
@pytest.mark.slow
def test_every_grammar_fits_every_bundled_data_set_on_one_core_and_on_two():
    one, two = ([line.split() for line in python(EVERY_GRAMMAR, n, seconds=900).splitlines()] for n in "12")
    assert [converged for converged, _ in one + two] == ["True"] * 24
    assert [float(loglik) for _, loglik in two] == pytest.approx([float(loglik) for _, loglik in one], abs=1e-6)


MANY_SHAPES = """
import maxent_jax as mx
from maxent_jax.core.run import programs
from reference import simulate
programs.MAX_PROGRAMS = 6
for number in range(40):
    frame = simulate(number, [2 + number % 7] * (8 << number % 3), 8 + 2 * (number % 5))
    mx.optimize_weights(frame, sigma=3).summary()
    print(len(open("/proc/self/maps").readlines()))
"""


@needs_linux
@pytest.mark.slow
def test_programs_that_are_dropped_give_back_their_memory_maps():
    """A process that keeps them all gains about 200 with each shape, and crashes at 65,530."""
    maps = list(map(int, python(MANY_SHAPES, seconds=900).split()))
    assert maps[-1] - maps[9] < 600
