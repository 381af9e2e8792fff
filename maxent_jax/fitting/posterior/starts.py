"""Where the chains begin, and a first guess at the posterior's shape there. Neither changes what is sampled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.state import Setting
from maxent_jax.fitting.engine import Engine
from maxent_jax.fitting.fits import Fits
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.starts import DEFAULT_STARTS, MORE_STARTS, Starts

MAX_GAP = 10.0
"""A mode this far below the best in log density is taken to hold none of the mass."""
PASSES = 5
MAX_DENSE = 300
"""With more dimensions than this, a warm-up is too short to estimate a whole mass matrix, and it is diagonal."""
WIDEST = 5.0
"""In natural units: the guess at a spread where the posterior has no curvature, as on a ridge under a lasso."""

Along = Callable[[np.ndarray, np.ndarray, bool], np.ndarray]
"""``along(centre, steps, wants_gradients)``: the change in the log posterior, or in its gradient, on each axis."""


def find_modes(problem: Problem, priors: Prior, best: Fits, spreads: np.ndarray, most: int) -> np.ndarray:
    """(mode, weight): the `best` fit, and then other local optima that are good and far from those before them.

    Chains that all began at one mode could agree with each other and never find the rest.
    """
    compiled, whole, modes = problem.compiled, problem.whole_priors(priors), [best.weights[0, 0]]
    if problem.grammar.is_convex(compiled.data) and whole.convex:
        return np.array(modes)
    count = problem.options.starts or (DEFAULT_STARTS if compiled.data.parses is None else MORE_STARTS)
    starts = Starts(problem.names, count, problem.options.seed, problem.lower < 0)
    points = starts.draw(count, problem.grammar, compiled.data)[0]
    # Without seeds the solver does not hop, so each descent ends in the basin where it began.
    shared = compiled.counts, 0 * compiled.counts, problem.lower, problem.upper, np.ones(len(spreads), bool)
    setting = Setting._make([*(field[None] for field in shared), points, None])
    fits = Engine(compiled, problem.grammar, 1, lambda _: None, problem.random).solve(setting, whole).take(np.s_[:, 0])
    gaps = fits.objective - best.objective.item()
    optima, gaps = fits.weights[gaps < MAX_GAP], gaps[gaps < MAX_GAP]
    while len(modes) < most:
        distance = np.abs((optima[:, None] - np.array(modes)) / spreads).max(2).min(1)
        if not (is_new := distance > 1).any():
            break
        modes.append(optima[np.argmax(is_new * distance * np.exp(-gaps / 2))])
    return np.array(modes)


def _inward(mode: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return np.where(upper - mode < mode - lower, -1, 1)


def find_spreads(along: Along, mode: np.ndarray, lower: np.ndarray, upper: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How far each parameter can move by itself before the log density changes by a half.

    For a Gaussian that is a standard deviation. Unlike the curvature, it also makes sense on a bound or a cusp.
    """
    room = np.maximum(upper - mode, mode - lower) / 2
    spreads = np.minimum(units / 4, room)
    for _ in range(PASSES):
        change = np.nan_to_num(np.abs(along(mode, _inward(mode, lower, upper) * spreads, False)), nan=np.inf)
        spreads = np.minimum(spreads / np.sqrt(2 * change.clip(1e-3, 1e3)), room)
    return spreads


def guess_covariance(
    along: Along, mode: np.ndarray, lower: np.ndarray, upper: np.ndarray, units: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """From the curvature at the mode, in units of the spreads; only the diagonal if there are many parameters."""
    if len(mode) > MAX_DENSE:
        return np.ones(len(mode))
    steps = _inward(mode, lower, upper) * spreads
    centre = mode + 0.05 * steps  # Off any bound or kink.
    hessian = np.nan_to_num(-along(centre, 1e-5 * steps, True) * spreads / (1e-5 * np.sign(steps)[:, None]))
    # A weight that is pressed against its bound is held by the slope there, which the spread takes in.
    is_pressed = np.minimum(mode - lower, upper - mode) < spreads
    held = np.where(is_pressed, np.maximum(1 - np.abs(hessian.diagonal()), 0), 0)
    floor = (spreads / (WIDEST * np.maximum(units, spreads))) ** 2
    # Deviations and their effects meet at a saddle, so the curvature is taken without its sign.
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    precision: Any = (vectors * np.abs(values)) @ vectors.T + np.diag(held + floor + 1e-10)
    return np.linalg.inv(precision)
