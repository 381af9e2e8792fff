"""Priors scored on test data and over conditions, and models compared on test data."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import minimize

import maxent_jax as mx
from maxent_jax.priors import Gaussian

FRENCH = mx.datasets.french_onsets()
MU = {"StarComplex": 1.0, "Max": 0.5, "MaxStressed": 2.0, "SSP": 0.25}
TRAINED = {"a": FRENCH[:4], "b": FRENCH[2:].assign(Frequency=[3, 9, 1, 7, 5, 5])}
TESTED = {
    "a": FRENCH.assign(Frequency=[9, 11, 14, 6, 5, 15, 8, 12]),
    "b": FRENCH[4:].assign(Frequency=[2, 8, 6, 4]),
    "control": FRENCH.assign(Frequency=[13, 7, 15, 5, 6, 14, 9, 11]),
}


def stacked(frames):
    return pd.concat([frame.assign(Condition=name) for name, frame in frames.items()])


def looped(prior):
    """The score by hand. The control group has only its prior."""
    weights = {name: mx.optimize_weights(frame, prior=prior).weights for name, frame in TRAINED.items()}
    return sum(mx.predict_probabilities(frame, weights.get(name, prior.mu)).loglik for name, frame in TESTED.items())


def test_test_data_are_scored_and_never_fitted():
    test = TESTED["a"][["Input", "Output", "Frequency", "SSP", "Max", "MaxStressed", "StarComplex"]].assign(Speaker=7)
    search = mx.cross_validate(TRAINED["b"], sigma_values=[0.3, 1, 5], test=test, labels=["Speaker"])
    models = [mx.optimize_weights(TRAINED["b"], sigma=sigma) for sigma in (0.3, 1, 5)]
    scores = [mx.predict_probabilities(test, model).loglik for model in models]
    assert search.scores["mean_ll_test"].tolist() == approx(scores, abs=1e-4)
    assert search.scores["mean_ll_training"].tolist() == approx([model.loglik for model in models], abs=1e-4)
    assert search.path.to_numpy() == approx(np.array([model.weights for model in models]), abs=1e-6)
    best = models[np.argmax(scores)]
    assert (search.model.n, search.model.weights.tolist()) == (best.n, approx(best.weights.tolist()))
    assert search.model.provenance.observations == best.provenance.observations
    assert search.held_out is None
    assert "test data" in search.report()


@pytest.mark.parametrize("control", [{}, {"control": FRENCH.assign(Frequency=0)}])
def test_conditions_share_a_prior_and_one_may_lack_training(control):
    grid = {"mu_values": [MU], "sigma_values": [0.2, 1, 4]}
    search = mx.cross_validate(stacked(TRAINED | control), **grid, test=stacked(TESTED), each="Condition")
    assert search.scores["mean_ll_test"].tolist() == approx([looped(Gaussian(MU, s)) for s in (0.2, 1, 4)], abs=3e-4)
    assert search.weights.shape == (3, 1, 3, 4)
    assert search.path.shape == (3, 12)
    assert search.models["control"].weights.to_dict() == approx(MU)
    assert [model.n for model in search.models.values()] == [TRAINED["a"]["Frequency"].sum(), 30, 0]
    with pytest.raises(mx.InputError, match=r"models\['a'\]"):
        search.model  # noqa: B018


@pytest.mark.parametrize("training", [FRENCH.assign(Frequency=0), FRENCH[:0]])
def test_no_training_at_all_tunes_the_factor_as_a_temperature(training):
    tuned = mx.tune_prior(training, Gaussian(MU), test=TESTED["control"], tune="mu_factor")
    heat = mx.fit_temperature(TESTED["control"], MU)
    assert tuned.score == approx(heat.loglik, abs=1e-3)
    assert tuned.parameters.loc["mu_factor", "value"] == approx(1 / heat.temperature, rel=0.02)
    assert tuned.model.weights.to_dict() == approx(tuned.prior.mu)


def test_sigma_and_mu_factor_reach_the_optimum_of_a_plain_search():
    tuned = mx.tune_prior(
        stacked(TRAINED), Gaussian(MU), test=stacked(TESTED), each="Condition", tune=["sigma", "mu_factor"]
    )

    def loss(point):
        return -looped(Gaussian({name: mu * np.exp(point[1]) for name, mu in MU.items()}, np.exp(point[0])))

    best = minimize(
        loss,
        min(product(range(-2, 3), repeat=2), key=loss),
        method="Nelder-Mead",
        options={"xatol": 0.01, "fatol": 1e-4},
    )
    assert tuned.score == approx(-best.fun, abs=2e-3)
    assert tuned.score == approx(looped(tuned.prior), abs=3e-4)
    factor = tuned.parameters.loc["mu_factor", "value"]
    assert tuned.prior.mu == approx({name: mu * factor for name, mu in MU.items()})


def test_folds_of_conditions_add_up():
    frame = stacked(TESTED)
    search = mx.cross_validate(frame, 3, sigma_values=[0.5, 2], each="Condition")
    parts = [
        mx.cross_validate(own, sigma_values=[0.5, 2], folds=search.held_out[:, frame["Condition"] == name]).fold_scores
        for name, own in TESTED.items()
    ]
    assert search.fold_scores.to_numpy() == approx(sum(parts).to_numpy(), abs=6e-4)


@pytest.mark.filterwarnings("ignore:The best value is at the edge")
@pytest.mark.parametrize("criterion", ["loo", "evidence"])
def test_other_criteria_add_up_over_conditions(criterion):
    def first(frame, **options):
        return mx.tune_prior(frame, criterion=criterion, limits=(1, 2), **options).curve.iloc[0]

    tokens = [frame["Frequency"].sum() for frame in TESTED.values()]
    scores = [first(frame) for frame in TESTED.values()]
    expected = np.average(scores, weights=tokens) if criterion == "loo" else sum(scores)
    assert first(stacked(TESTED), each="Condition") == approx(expected, abs=3e-4)


@pytest.mark.slow
def test_hidden_structure_in_the_test_alone():
    test = FRENCH.assign(Hidden=FRENCH["Output"], Input=np.repeat(["p", "q"], 4), Output=list("xxyy") * 2)
    test["Frequency"] = np.repeat([3, 1, 2, 5], 2)
    expected = mx.predict_probabilities(test, mx.optimize_weights(FRENCH, sigma=2)).loglik
    assert mx.cross_validate(FRENCH, sigma_values=2, test=test).best["mean_ll_test"] == approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test": FRENCH.drop(columns="SSP")}, "In the test data: There is no constraint 'SSP'"),
        ({"test": FRENCH.assign(Frequency=0)}, "test data have no observations"),
        ({"test": FRENCH, "by": "tableau"}, "no folds to choose"),
        ({"test": FRENCH, "criterion": "loo"}, "scores the training data"),
        ({"each": "Condition"}, "no column 'Condition'"),
        ({"each": ["Condition"]}, "name of a column"),
        ({"tune": "mu_factor"}, "must be given, not 0"),
        ({"tune": ["mu", "mu_factor"], "prior": Gaussian(1)}, "not tuned itself"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.tune_prior(FRENCH, **options)


def test_predictions_are_compared_without_a_penalty_unless_they_are_of_the_training_data():
    small = mx.optimize_weights(FRENCH, "small", constraints=["StarComplex", "Max"])
    large = mx.optimize_weights(FRENCH, "large")
    tested = [mx.predict_probabilities(TESTED["a"], model) for model in (small, large)]
    logliks = {each.model.name: each.loglik for each in tested}
    table = mx.compare_models(*tested)
    assert list(zip(table["model"], table["ll"], strict=True)) == sorted(logliks.items(), key=lambda item: -item[1])
    assert table["ll.delta"].tolist() == approx([0, -abs(logliks["small"] - logliks["large"])])
    assert mx.compare_models(*tested, method="bic")["bic"].tolist() == approx((-2 * table["ll"]).tolist())

    trained = [mx.predict_probabilities(FRENCH, model) for model in (small, large)]
    pd.testing.assert_frame_equal(*(mx.compare_models(*pair, method="aic") for pair in (trained, (small, large))))
    with pytest.warns(mx.FitWarning, match="training data of small, large"):
        mx.compare_models(*trained)
    with pytest.raises(mx.InputError, match="different data"):
        mx.compare_models(tested[0], trained[1])
    with pytest.raises(mx.InputError, match="needs the fitted models"):
        mx.compare_models(*tested, method="lrt")
