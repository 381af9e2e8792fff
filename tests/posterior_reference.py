"""Independent truth for posteriors: sums over a grid of weights, and a comparison that allows for chance."""

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import softmax


def grid(*ranges, points=200):
    """(point, axis): the midpoints of even cells."""
    axes = [low + (np.arange(points) + 0.5) * (high - low) / points for low, high in ranges]
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(ranges))


def pair_log_p(frame, weights, link=lambda margin: -np.logaddexp(0, -margin)):
    """(point, row): for tableaux of two candidates, with the constraints in the last columns."""
    violations = frame.iloc[:, -weights.shape[1] :].to_numpy(float)
    return link(weights @ (violations[np.arange(len(frame)) ^ 1] - violations).T)


def assert_expectations(draws, exact, chains=4):
    """The mean of each column must lie within four Monte Carlo errors of the truth."""
    draws = np.asarray(draws, float).reshape(chains, len(draws) // chains, -1)
    errors = array_stats.mcse(draws, 0, 1)
    assert (errors < 0.06 * draws.std((0, 1))).all()
    assert np.abs((draws.mean((0, 1)) - exact) / errors).max() < 4


def assert_matches(draws, points, log_density):
    """The first two moments of the draws must be those of the density on the grid."""

    def features(values):
        rows, columns = np.triu_indices(values.shape[1])
        return np.hstack([values, values[:, rows] * values[:, columns]])

    assert_expectations(features(np.asarray(draws)), softmax(log_density) @ features(points))
