import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import log_probabilities, simulate
from scipy.optimize import minimize

import maxent_jax as mx


def with_parses(seed):
    """Tableaux of four parses, of which the first two are one output."""
    frame = simulate(seed, density=1)
    outputs = frame["Output"].where(frame.index % 4 != 1, frame["Output"].shift())
    frame["Frequency"] = frame.groupby(outputs)["Frequency"].transform("sum")
    return frame.assign(Hidden=frame["Output"], Output=outputs)


def likelihood(frame, counts=None):
    output = frame.groupby(["Input", "Output"]).ngroup().to_numpy()
    plain = frame.drop(columns="Hidden")
    counts = frame.groupby(output)["Frequency"].first().to_numpy() if counts is None else np.bincount(output, counts)
    seen = counts > 0
    return lambda weights: counts[seen] @ np.log(np.bincount(output, np.exp(log_probabilities(plain, weights)))[seen])


def best_of_scipy(frame, sigma, starts):
    loglik, size = likelihood(frame), frame.shape[1] - 4
    points = np.random.default_rng(0).uniform(0, 5, (starts, size))
    return min(minimize(lambda w: w @ w / (2 * sigma**2) - loglik(w), x, bounds=[(0, 50)] * size).fun for x in points)


@pytest.mark.parametrize("seed", range(3))
def test_at_least_as_good_as_scipy(seed):
    frame = with_parses(seed)
    model = mx.optimize_weights(frame, sigma=10)
    assert model.loglik == approx(likelihood(frame)(model.weights), abs=1e-6)
    assert (model.weights**2).sum() / 200 - model.loglik <= best_of_scipy(frame, 10, 4) + 1e-6
    assert (model.n, model.converged) == (320, True)
    assert f"{model.starts_at_best} of {model.starts} starts" in repr(model)


def test_published_cases(corpus):
    small = mx.read_tableaux(corpus / "manual-hidden.txt")
    large = mx.read_tableaux(corpus / "TS2000Grammar_secondary.txt", frequencies=corpus / "TS1_Dist.txt")
    # The second figure is the best of 50 starts of L-BFGS-B, as in benchmarks/hidden.py.
    for frame, best in ((small, best_of_scipy(small, 10, 5)), (large, 1.91209583)):
        weights = mx.optimize_weights(frame, sigma=10).weights
        assert (weights**2).sum() / 200 - likelihood(frame)(weights) <= best + 1e-6


def test_predicts_parses_and_outputs():
    frame, weights = with_parses(0), np.linspace(0, 2, 6)
    result = mx.predict_probabilities(frame, weights)
    parses = pd.Series(np.exp(log_probabilities(frame.drop(columns="Hidden"), weights)))
    assert result.predictions["Predicted"].tolist() == approx(parses.tolist())
    assert result.outputs["Predicted"].tolist() == approx(parses.groupby(frame["Output"], sort=False).sum().tolist())
    assert result.outputs.groupby("Input")["Observed"].sum().tolist() == approx([1] * 8)
    assert result.loglik == approx(likelihood(frame)(weights))


def test_cross_validation_holds_out_outputs():
    frame = with_parses(1)
    search = mx.cross_validate(frame, 2, sigma_values=[1, 5])
    assert search.held_out.sum() == 320
    for (point, fold), score in np.ndenumerate(search.fold_scores):
        assert score == approx(likelihood(frame, search.held_out[fold])(search.weights[point, fold]), abs=1e-4)
    assert mx.cross_validate(frame, sigma_values=[1, 5], folds=search.held_out).scores.equals(search.scores)
