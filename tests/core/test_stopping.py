"""The stopping rule against the true errors: a fit that says it converged is within every tolerance."""

import numpy as np
import pytest
from exact import exact_errors
from reference import allowed_gap, simulate

import maxent_jax as mx

SIGMAS = [0.3, 10, 1e3, 1e4, 1e5, 1e6, 1e7]


def errors(seed):
    """For each fit of a hard search: sigma, whether it converged, and its largest true error over the tolerance."""
    rng = np.random.default_rng(seed)
    weights = rng.exponential(rng.choice([1, 4]), 8)
    frame = simulate(seed, [3] * 9, 8, tokens=rng.choice([2, 30, 1000, 10**6]), weights=weights)
    if seed % 3 == 0:
        frame = frame.assign(C0=frame["C1"] + frame["C2"])
    search = mx.cross_validate(frame, 3, sigma_values=SIGMAS, by=["token", "tableau"][seed % 2])
    violations, counts = frame.iloc[:, 3:].to_numpy().reshape(9, 3, 8), frame["Frequency"].to_numpy().reshape(9, 3)
    for point, sigma in enumerate(SIGMAS):
        training_errors = []
        for fold, test in enumerate(search.held_out.reshape(3, 9, 3)):
            gap, training, score = exact_errors(violations, counts - test, test, sigma, search.weights[point, fold])
            miss = abs(search.fold_scores.iloc[point, fold] - score) / (1e-4 + 1e-8 * abs(score))
            training_errors.append(training)
            yield sigma, search.converged[point, fold], max(gap / allowed_gap(training), miss)
        mean = np.mean(training_errors)
        miss = abs(search.scores["mean_ll_training"][point] - mean) / (1e-4 + 1e-8 * abs(mean))
        yield sigma, search.converged[point].all(), miss


@pytest.mark.filterwarnings("ignore::maxent_jax.ConvergenceWarning")
@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 100))])
def test_a_converged_fit_is_within_its_tolerances(seed):
    sigma, converged, error = np.array(list(errors(seed))).T
    assert error[converged > 0].max() <= 1
    assert converged[sigma <= 10].all()


def test_a_score_that_rounding_decides_is_reported():
    """Three training tableaux cannot determine eight weights, and the held-out ones depend on the rest."""
    frame = simulate(0, [3] * 6, 8, tokens=1000)
    with pytest.warns(mx.ConvergenceWarning, match="narrower prior"):
        search = mx.cross_validate(frame, 2, sigma_values=[100, 1e8], by="tableau", allow_negative_weights=True)
    assert search.converged.tolist() == [[True, True], [False, False]]


@pytest.mark.parametrize(("by", "widest"), [("token", 1e7), ("tableau", 1e3)])
def test_ordinary_searches_of_redundant_constraints_raise_no_false_alarm(by, widest):
    for seed in range(5):
        search = mx.cross_validate(mx.datasets.schwa(), 4, 0, np.geomspace(0.1, widest, 15), by=by, seed=seed)
        assert search.converged.all()
