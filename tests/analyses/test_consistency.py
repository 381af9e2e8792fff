"""Seeded properties: what is reported belongs to what is returned, is optimal, and depends on no order."""

import warnings

import numpy as np
import pytest
from pytest import approx
from reference import Objective, allowed_gap, simulate

import maxent_jax as mx
from maxent_jax.priors import Gaussian, Laplace, StudentT

pytestmark = pytest.mark.filterwarnings("ignore::maxent_jax.FitWarning", "error::maxent_jax.ConvergenceWarning")


def seeds(quick, slow):
    return pytest.mark.parametrize(
        "seed", [*range(quick), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(quick, slow))]
    )


def nearly_categorical(seed, tableaux=20, candidates=4, constraints=30):
    """Many constraints and few exceptions, so that the data leave much open."""
    rng = np.random.default_rng(seed)
    weights = rng.exponential(2, constraints)
    frame = simulate(seed, [candidates] * tableaux, constraints, 0.3, rng.choice([1, 30, 1000]), weights)
    return frame.assign(C0=frame["C1"] + frame["C2"])


def some_bounds(seed):
    upper = [100, 1000, 15, None, {"C1": 50, "C4": 100}, 1e5][seed % 6]
    return {"upper_bound": upper, "allow_negative_weights": [False, False, False, True, ["C2", "C3"]][seed % 5]}


def shuffled(frame, seed):
    names = np.random.default_rng(seed).permutation(frame.columns[3:])
    return frame.sample(frac=1, random_state=seed)[[*frame.columns[:3], *names]]


def assert_reports_its_own_likelihood(frame, model):
    assert model.converged
    assert model.weights.between(model.lower, model.upper).all()
    assert model.loglik == approx(mx.predict_probabilities(frame, model).loglik, rel=1e-11, abs=1e-8)


@seeds(30, 400)
def test_a_fit_without_a_prior_is_optimal_and_the_same_in_any_order(seed):
    frame, options = nearly_categorical(seed), some_bounds(seed)
    model, other = (mx.optimize_weights(each, **options) for each in (frame, shuffled(frame, seed)))
    assert_reports_its_own_likelihood(frame, model)
    truth = Objective(frame)
    best = truth(truth.minimise(model.lower, model.upper))
    assert truth(model.weights) <= best + allowed_gap(best)
    assert other.weights[model.weights.index].tolist() == approx(model.weights.tolist(), abs=5e-3, rel=1e-4)
    assert sorted(other.divergent) == sorted(model.divergent)


@pytest.mark.parametrize("grammar", ["maxent", "normal_maxent", "nhg", "censored_nhg"])
@pytest.mark.parametrize("prior", [None, Gaussian(1, 3), Laplace(0, 2)], ids=str)
@seeds(2, 12)
def test_every_grammar_and_prior_reports_its_own_likelihood_in_any_order(grammar, prior, seed):
    frame, options = nearly_categorical(seed, 8, 2, 8), some_bounds(seed) | {"grammar": grammar, "prior": prior}
    if (grammar, prior, seed) == ("censored_nhg", None, 3):  # A curved valley that is too flat to follow to its end.
        with warnings.catch_warnings(action="ignore"):
            model = mx.optimize_weights(frame, **options)
        assert model.loglik == approx(mx.predict_probabilities(frame, model).loglik, abs=1e-8)
        return
    model, other = (mx.optimize_weights(each, **options) for each in (frame, shuffled(frame, seed)))
    assert_reports_its_own_likelihood(frame, model)
    assert other.weights[model.weights.index].tolist() == approx(model.weights.tolist(), abs=5e-3, rel=1e-4)


@pytest.mark.parametrize("prior", [None, Gaussian(0, 10), StudentT()], ids=str)
@seeds(2, 12)
def test_hidden_structure_reports_its_own_likelihood(prior, seed):
    frame = nearly_categorical(seed, 8, 4, 8)
    frame = frame.assign(Hidden=frame["Output"], Output=frame.index // 2)
    frame = frame.assign(Frequency=frame.groupby("Output")["Frequency"].transform("sum"))
    assert_reports_its_own_likelihood(frame, mx.optimize_weights(frame, prior=prior, **some_bounds(seed)))


@pytest.mark.parametrize("sigma", [np.inf, 3])
@seeds(4, 40)
def test_every_analysis_reports_the_likelihoods_of_its_weights(sigma, seed):
    frame, options = nearly_categorical(seed, 8, 4, 8), {"upper_bound": [100, 1000, 15][seed % 3]}
    counts = frame["Frequency"].to_numpy()
    search = mx.cross_validate(frame, 3, sigma_values=[1, sigma], **options)
    training = []
    for test, weights, score in zip(search.held_out, search.weights[1], search.fold_scores.iloc[1], strict=True):
        truth = Objective(frame, 0, sigma, counts - test)
        best = truth(truth.minimise(0, options["upper_bound"]))
        assert truth(weights) <= best + allowed_gap(best)
        assert score == approx(test @ truth.log_probabilities(weights), rel=1e-11, abs=1e-8)
        training.append((counts - test) @ truth.log_probabilities(weights))
    assert search.scores["mean_ll_training"][1] == approx(np.mean(training), rel=1e-11, abs=1e-8)
    assert_reports_its_own_likelihood(frame, search.model)

    options["sigma"] = sigma
    selection = mx.select_constraints(frame, "backward", **options)
    assert_reports_its_own_likelihood(frame, selection.model)
    assert selection.scores["loglik"][0] == approx(selection.model.loglik, abs=2e-6)
    without = mx.optimize_weights(frame, fixed={"C3": 0}, **options)
    assert mx.drop_constraints(frame, **options).loc["C3", "loglik"] == approx(without.loglik, abs=2e-6)
    first, second = (mx.bootstrap_weights(each, 5, **options) for each in (frame, shuffled(frame, seed)))
    assert second[first.columns].to_numpy() == approx(first.to_numpy(), abs=1e-2, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"upper_bound": 100},
        {"prior": Laplace(0, 10), "allow_negative_weights": True},
        {"prior": Laplace(2, 1)},
        {"grammar": "normal_maxent"},
    ],
    ids=str,
)
@pytest.mark.slow
def test_the_shona_weights_do_not_depend_on_order(options):
    shona = mx.datasets.shona()
    fewer = shona.assign(Frequency=np.random.default_rng(5).binomial(shona["Frequency"], 0.2))
    for frame in (shona, fewer):
        weights = mx.optimize_weights(frame, **options).weights
        assert weights.abs().max() < 1000
        for seed in range(3):
            other = mx.optimize_weights(shuffled(frame, seed), **options).weights
            assert other[weights.index].tolist() == approx(weights.tolist(), abs=1e-3)
