"""MaxEnt probabilities, averaged over the offsets of speakers or words that the model has not met."""

import numpy as np

RADIUS = 8.0
"""In standard deviations. Further out lies about 1e-13 of the mass."""
MAX_POINTS = 2**15
BLOCK_FLOATS = 2**18
NEGLIGIBLE = 1e-6
"""A deviation in harmony moves a probability by about its square."""


def _rule(spreads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points (axis, point) and their masses, for standard normal variables that move harmonies this far apart.

    An even grid converges exponentially (Trefethen and Weideman 2014), here to about 1e-8, and unlike Gauss-Hermite
    points it keeps up with a large deviation. Where it would be too large, Sobol points give about 1e-4.
    """
    steps = (spreads**2 + 2) ** -0.5
    if np.prod(2 * RADIUS / steps) > 2 * MAX_POINTS:
        from scipy.special import ndtri
        from scipy.stats.qmc import Sobol

        points = ndtri(Sobol(len(steps), seed=0).random(MAX_POINTS // 2) + 2.0**-31).T
        return np.hstack([points, -points]), np.full(MAX_POINTS, 1 / MAX_POINTS)
    points = np.zeros((0, 1))
    for step in steps:
        axis = np.arange(-(RADIUS // step), RADIUS // step + 1) * step
        points = np.vstack([np.repeat(points, len(axis), 1), np.tile(axis, points.shape[1])])
        points = points[:, np.sum(points**2, 0) <= RADIUS**2]
    masses = np.exp(-np.sum(points**2, 0) / 2)
    return points, masses / masses.sum()


def _average(harmony: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """For (tableau, candidate) and (tableau, candidate, axis)."""
    points, masses = _rule(np.ptp(loadings, axis=1).max(0))
    log_p, size = np.empty(harmony.shape), max(1, BLOCK_FLOATS // (len(masses) * harmony.shape[1]))
    for first in range(0, len(harmony), size):
        part = slice(first, first + size)
        score = -harmony[part, :, None] - np.einsum("tca,ap->tcp", loadings[part], points)
        score -= score.max(1, keepdims=True)
        score -= np.log(np.exp(score).sum(1, keepdims=True))
        top = score.max(2)
        log_p[part] = top + np.log(np.einsum("tcp,p->tc", np.exp(score - top[..., None]), masses))
    return log_p


def average_log_probabilities(harmony: np.ndarray, loadings: np.ndarray, tableau: np.ndarray) -> np.ndarray:
    """(row,): for harmonies ``harmony + loadings @ z``, in which z is standard normal. `tableau` numbers the rows'."""
    order, sizes = np.argsort(tableau, kind="stable"), np.bincount(tableau)
    starts, log_p = np.cumsum(sizes) - sizes, np.empty(len(harmony))
    for size in np.unique(sizes[sizes > 0]):
        rows = order[starts[sizes == size, None] + np.arange(size)]
        # Only differences in harmony matter, so a pair needs one axis however many terms there are.
        axes, lengths, _ = np.linalg.svd(loadings[rows] - loadings[rows].mean(1, keepdims=True), full_matrices=False)
        ranks, principal = np.sum(lengths > NEGLIGIBLE, 1), axes * lengths[:, None]
        for rank in np.unique(ranks):
            alike = rows[ranks == rank]
            log_p[alike] = _average(harmony[alike], principal[ranks == rank, :, :rank])
    return log_p


def pool_outputs(log_p: np.ndarray, output: np.ndarray, size: int) -> np.ndarray:
    """(size,): the log probability of each output, from those of its parses."""
    pooled = np.full(size, -np.inf)
    np.logaddexp.at(pooled, output, log_p)
    return pooled
