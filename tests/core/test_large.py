"""The paths that only large tableaux take: sums over blocks, and ridges that are sought in a sample."""

import jax
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import Objective, allowed_gap, categorical, simulate

import maxent_jax as mx
from benchmarks.sparse import SIGMAS, ngrams
from maxent_jax.core.grammars.base import Context
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.fitting import covariance
from maxent_jax.priors import Gaussian, Laplace
from maxent_jax.tableaux import check, numbers, sparse
from maxent_jax.tableaux.check import check_tableaux
from maxent_jax.tableaux.compile import compile_tableaux

SIZES = [3] * 700 + [37] * 90 + [250] * 25 + [1500]


@jax.jit
def derivatives(weights, counts, data):
    grammar, context = MaxEnt(), Context(weights, weights)

    [(value, gradient)] = grammar.likelihoods([counts], data, context)(weights)
    return -value, -gradient, grammar.curvature(weights, counts, data, context).to_matrix()


@pytest.mark.parametrize("scale", [1, 400])
def test_derivatives_match_numpy_even_where_exponentials_overflow(scale):
    frame, weights = simulate(0, SIZES, 11), scale * np.linspace(-1, 1, 11)
    compiled, truth = compile_tableaux(check_tableaux(frame)), Objective(frame)
    with jax.enable_x64(True):
        value, gradient, exact = jax.device_get(derivatives(compiled.pad(weights), compiled.counts, compiled.data))
    assert value == approx(truth(weights), rel=1e-13)
    assert gradient[:11] == approx(truth.gradient(weights), abs=1e-7)
    assert exact[:11, :11] == approx(truth.hessian(weights), abs=1e-7)


@pytest.mark.parametrize("factor", [1, 0.5, 100])
@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("prior", "by"), [(Gaussian(sigma=3), "token"), (Gaussian(sigma=1000), "tableau"), (Laplace(), "token")], ids=str
)
def test_conjugate_gradients_agree_with_factorising(monkeypatch, prior, by):
    frame = simulate(0, [2, 3, 5] * 250, 64, density=0.02).assign(C0=lambda frame: frame["C1"] + frame["C2"])

    def results():
        search = mx.cross_validate(frame, 2, priors=[prior], by=by)
        has_pairs = search._experiment.problem.compiled.data.violations.entry_pairs is not None
        return has_pairs, search.fold_scores.to_numpy(), search.model.intervals()[["weight", "std_error"]].to_numpy()

    factorised = results()
    monkeypatch.setattr(sparse, "LEAST_IMPLICIT", 1)
    monkeypatch.setattr(covariance, "LEAST_FACTORED", 1)
    implicit = results()
    assert (factorised[0], implicit[0]) == (True, False)
    assert implicit[1] == approx(factorised[1], abs=2e-4)
    assert implicit[2] == approx(factorised[2], abs=1e-4, rel=1e-4, nan_ok=True)


def test_tuning_differentiates_through_conjugate_gradients(monkeypatch):
    frame = simulate(0, [4] * 300, 64, density=0.02, tokens=3)
    groups = {"first": frame.columns[3:35], "second": frame.columns[35:]}
    expected = mx.tune_prior(frame, k=2, groups=groups).score
    monkeypatch.setattr(sparse, "LEAST_IMPLICIT", 1)
    assert mx.tune_prior(frame, k=2, groups=groups).score == approx(expected, abs=2e-3)


@pytest.mark.slow
def test_thousands_of_sparse_constraints_converge_from_a_cold_start():
    frame = ngrams(4000)
    test = np.random.default_rng(1).binomial(frame["Frequency"], 0.2)
    search = mx.cross_validate(frame, folds=test[None], sigma_values=SIGMAS)
    assert search.converged.all()
    # The scores that factorising the dense curvature gives.
    assert search.fold_scores[0].iloc[[0, 4, 9]].tolist() == approx([-23080.1745, -22858.82278, -22978.72173], abs=6e-4)


@pytest.mark.slow
def test_the_evidence_of_sparse_violations_is_that_of_dense_ones(monkeypatch):
    frame = simulate(0, [2, 3, 5] * 150, 64, density=0.02, tokens=3)
    options = {"criterion": "evidence", "groups": {"first": frame.columns[3:35], "second": frame.columns[35:]}}
    listed = mx.tune_prior(frame, **options)
    monkeypatch.setattr(sparse, "MAX_DENSITY", 0)
    written_out = mx.tune_prior(frame, **options)
    assert listed.score == approx(written_out.score, abs=1e-3)
    assert listed.model.prior.sigma == approx(written_out.model.prior.sigma, rel=0.02)


@pytest.mark.parametrize(("largest", "kind"), [(127, "i"), (128, "f")])
def test_violations_that_are_stored_as_bytes_give_the_same_results(monkeypatch, largest, kind):
    """The differences within a tableau overflow a byte, and its copy is merged with it."""
    frame = simulate(0, [3] * 8, 4)
    frame = frame.assign(C0=np.resize([largest, -127, 0], len(frame))).astype(dict.fromkeys(frame.columns[3:], int))
    frame = pd.concat([frame, frame.assign(Input=frame["Input"] + "'")], ignore_index=True)
    floats = mx.optimize_weights(frame, sigma=3)
    monkeypatch.setattr(numbers, "MANY_CELLS", 1)
    assert check.check_tableaux(frame).compact.dtype.kind == kind
    model = mx.optimize_weights(frame, sigma=3)
    frame.iloc[:, 3:] = 0
    assert repr(model.to_record()) == repr(floats.to_record())
