"""Compiled programs: they follow what was traced, are guarded and bounded, and survive on disk."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from compiling import compilations
from pytest import approx
from reference import simulate

import maxent_jax as mx
from maxent_jax.core.run import cache, programs
from maxent_jax.priors import Custom, Prior

FRENCH = mx.datasets.french_onsets().assign(Max=[0, 1, 0, 0, 0, 0, 0, 0])
CPU = jax.devices("cpu")[0]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A cache on disk, and none in memory."""
    monkeypatch.setattr(cache, "_choice", None)
    programs.forget_programs()
    return mx.use_compilation_cache(tmp_path / "cache")


def gaussian(sigma):
    return mx.optimize_weights(FRENCH, sigma=sigma)


def test_a_prior_follows_the_constants_inside_a_jitted_function(folder):
    def quadratic(matrix):
        return Custom(jax.jit(lambda w: w @ matrix @ w / 2))

    for sigma in (10, 0.1):
        weights = mx.optimize_weights(FRENCH, prior=quadratic(np.eye(4) / sigma**2)).weights
        assert weights.tolist() == approx(gaussian(sigma).weights.tolist(), abs=1e-6)
        programs.forget_programs()


def test_a_result_keeps_the_prior_that_it_was_fitted_with():
    precision = np.ones(4)
    prior = Custom(lambda w: jnp.sum(precision * w**2) / 2)
    model, search = mx.optimize_weights(FRENCH, prior=prior), mx.cross_validate(FRENCH, priors=[prior])
    precision *= 100
    assert model.std_errors["SSP"] == approx(gaussian(1).std_errors["SSP"])
    assert search.model.loglik == approx(gaussian(1).loglik)
    assert mx.optimize_weights(FRENCH, prior=prior).loglik == approx(gaussian(0.1).loglik)


@pytest.mark.slow
def test_a_subclass_and_the_core_follow_a_changed_variable():
    class Ridge(Prior):
        def penalty(self, weights, side=0.0):
            return jnp.sum(weights**2) / (2 * sigma**2)

    arrays, custom = mx.to_arrays(FRENCH), Custom(lambda w: jnp.sum(w**2) / (2 * sigma**2))
    for sigma in (1, 0.1):
        assert mx.optimize_weights(FRENCH, prior=Ridge()).loglik == approx(gaussian(sigma).loglik)
        assert mx.core.fit(arrays.violations, arrays.counts, custom).loglik == approx(gaussian(sigma).loglik, abs=0.01)


def test_a_learner_follows_a_changed_schedule():
    optimizer, steps = optax.sgd(lambda _: rate), []
    for rate in (0.001, 0.1):  # noqa: B007
        steps.append(mx.learn(FRENCH, optimizer, steps=1, initial_weights=1).weights - 1)
    assert steps[0].any()
    assert steps[1] == approx(100 * steps[0])


def squared_lengths(matrix, rows):
    return jax.vmap(lambda row: jnp.sum((matrix @ row) ** 2))(rows)


def test_a_product_fused_with_a_sum_is_right():
    """Without the first of `CPU_OPTIONS`, jaxlib 0.10.2 gets a fifth of these wrong."""
    rng = np.random.default_rng(0)
    matrix, rows = rng.normal(size=(3, 3)), rng.normal(size=(20_480, 3))
    with jax.enable_x64(True):
        found = np.asarray(programs.run(squared_lengths, (), (matrix, rows), CPU))
    np.testing.assert_allclose(found, np.sum((rows @ matrix.T) ** 2, axis=1))


def test_only_so_many_programs_are_kept(monkeypatch):
    monkeypatch.setattr(programs, "MAX_PROGRAMS", 3)
    programs.forget_programs()
    for size in (1, 2, 3, 1, 4, 5):
        programs.run(jnp.negative, (), (np.ones(size, np.float32),), CPU)
    with compilations() as seen:
        programs.run(jnp.negative, (), (np.ones(1, np.float32),), CPU)
    assert (len(programs._programs), seen) == (3, [])


@pytest.mark.parametrize("grammar", ["maxent", "normal_maxent", "nhg", "censored_nhg"])
@pytest.mark.slow
def test_no_grammar_makes_a_batched_call_to_lapack(grammar):
    frame = simulate(0, [14, 14], 14, density=0.3, tokens=5)
    programs.forget_programs()
    mx.optimize_weights(frame, grammar=grammar, sigma=0.1, points=64, starts=1).summary()
    assert [program.is_exclusive for program in programs._programs.values()].count(True) == 0


def test_a_batched_call_in_a_users_prior_runs_alone():
    def penalty(weights):
        return jnp.sum(jnp.linalg.cholesky((1 + weights[:, None, None] ** 2) ** 2 * jnp.eye(2))) / 4

    programs.forget_programs()
    found = mx.cross_validate(FRENCH, priors=[Custom(penalty)]).fold_scores
    assert all(program.is_exclusive for program in programs._programs.values())
    assert found.to_numpy() == approx(mx.cross_validate(FRENCH, sigma_values=1).fold_scores.to_numpy(), abs=2e-4)


@pytest.mark.parametrize("damage", [lambda data: data[:2000], lambda data: b"", lambda data: data[:-9] + b"corrupted"])
def test_a_damaged_entry_is_replaced(folder, damage):
    expected = gaussian(3).loglik
    for entry in folder.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    for compiled in (1, 0):
        programs.forget_programs()
        with compilations() as seen:
            assert gaussian(3).loglik == expected
        assert len(seen) == compiled


def test_the_folder_is_bounded_and_can_be_turned_off(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 250)
    for number in range(5):
        cache.write_entry(folder / f"{number}-cache", bytes(60))
        os.utime(folder / f"{number}-cache", (number, number))
    assert sorted(path.name for path in folder.iterdir()) == ["3-cache", "4-cache"]
    assert mx.use_compilation_cache(False) is None
    gaussian(3)
    assert len(list(folder.iterdir())) == 2


SCRIPT = """
import jax, maxent_jax as mx
from compiling import compilations
settings = dict(jax.config.values)
with compilations() as seen:
    model = mx.optimize_weights(mx.datasets.french_onsets(), sigma=3)
assert settings == jax.config.values
print(len(seen), model.converged)
"""


@pytest.mark.slow
def test_a_later_run_compiles_nothing_until_the_source_changes(tmp_path):
    shutil.copytree(Path(mx.__file__).parent, tmp_path / "maxent_jax")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAXENT_JAX", "XDG"))}
    environment |= {"HOME": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[1])}

    def run(**changes):
        command = [sys.executable, "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment | changes, text=True).split()

    assert [run(), run(), run(HOME=os.devnull)] == [["1", "True"], ["0", "True"], ["1", "True"]]
    newton = tmp_path / "maxent_jax" / "core" / "solver" / "newton.py"
    newton.write_text(newton.read_text().replace("MAX_ITERATIONS = 300", "MAX_ITERATIONS = 1"))
    assert run(PYTHONWARNINGS="ignore") == ["1", "False"]
