"""The paths that only large tableaux take: violations as bytes, blocks, unshifted scores and estimated curvature."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from pytest import approx
from reference import Objective, allowed_gap, categorical, simulate

import maxent_jax as mx
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.grammars.base import Context, weigh
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.tableaux.check import check_tableaux
from maxent_jax.tableaux.compile import compile_tableaux

SIZES = [3] * 700 + [37] * 90 + [250] * 25 + [1500]


@jax.jit
def derivatives(weights, counts, data, is_rough):
    grammar, context = MaxEnt(), Context(weights, weights, is_rough=is_rough)

    def loss(weights):
        return -sum(map(weigh, grammar.tally(counts, data), grammar.terms(weights, data, context)))

    return *jax.value_and_grad(loss)(weights), grammar.curvature(weights, counts, data, context)[0]


@pytest.mark.parametrize("dtype", [np.float64, np.int8])
@pytest.mark.parametrize("scale", [1, 400])
def test_derivatives_match_numpy_even_where_exponentials_overflow(dtype, scale):
    frame, weights = simulate(0, SIZES, 11), scale * np.linspace(-1, 1, 11)
    compiled, truth = compile_tableaux(check_tableaux(frame)), Objective(frame)
    data = replace(compiled.data, violations=Dense(compiled.data.violations.matrix.astype(dtype)))
    with jax.enable_x64(True):
        (value, gradient, exact), (_, _, rough) = (
            jax.device_get(derivatives(compiled.pad(weights), compiled.counts, data, flag)) for flag in (False, True)
        )
    assert value == approx(truth(weights), rel=1e-13)
    assert gradient[:11] == approx(truth.gradient(weights), abs=1e-7)
    assert exact[:11, :11] == approx(truth.hessian(weights), abs=1e-7)
    assert 0 < np.abs(rough - exact).max() < 1e-5 * frame["Frequency"].sum() * data.spread.max() ** 2
    assert np.linalg.eigvalsh(rough - exact).min() >= 0


@pytest.mark.parametrize("factor", [1, 0.5, 100], ids=["bytes", "fractions", "too large for bytes"])
def test_a_search_of_redundant_constraints_ends_at_the_optimum(factor):
    frame = simulate(1, SIZES, 11, weights=np.linspace(0, 4, 11))
    frame = frame.assign(C0=frame["C1"] + frame["C2"], C3=frame["C3"] * factor)
    search = mx.cross_validate(frame, 2, sigma_values=[0.05, 300])
    assert search.converged.all()
    for point, sigma in enumerate([0.05, 300]):
        truth = Objective(frame, sigma=sigma, counts=frame["Frequency"].to_numpy() - search.held_out[0])
        best = truth.minimise()
        assert truth(search.weights[point, 0]) <= truth(best) + allowed_gap(truth(best))
        score = search.held_out[0] @ truth.log_probabilities(best)
        assert search.fold_scores.iloc[point, 0] == approx(score, abs=1e-4 + 1e-8 * abs(score))


def test_a_rare_constraint_is_told_from_a_redundant_one_and_diverges_alone():
    """Ridges are first sought in a sample of the tableaux, which misses the rare violation."""
    frame = simulate(2, SIZES, 11)
    rare = frame.index == frame.index[frame["Frequency"] == 0][5]
    frame = frame.assign(C0=frame["C1"] + frame["C2"], C3=frame["C4"] + rare)
    with pytest.warns(mx.DivergenceWarning):
        model = mx.optimize_weights(frame, allow_negative_weights=True)
    assert (model.rank, model.divergent, model.uncertainty.ridges) == (10, ["C3", "C4"], [["C0", "C1", "C2"]])
    plain = mx.optimize_weights(frame, constraints=["C0", "C1", "C2", "C5"], allow_negative_weights=True)
    assert plain.weights["C0"] == approx(plain.weights["C1"] + plain.weights["C2"])  # The least norm on the ridge.


def test_categorical_data_converge_although_every_step_is_long():
    frame = categorical(simulate(0, [16] * 700, 16), np.random.default_rng(0).exponential(1, 16))
    with pytest.warns(mx.DivergenceWarning):
        model = mx.optimize_weights(frame)
    assert model.converged
    assert Objective(frame)(model.weights) < 1e-6
