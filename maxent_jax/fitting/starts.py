"""Several starts for a fit that may have several optima, and the choice among their results."""

from typing import Any

import numpy as np

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.solver.state import Solution
from maxent_jax.core.solver.tolerance import SAME_OPTIMUM, fit_tolerance

DEFAULT_STARTS = 16
RUGGED_STARTS = 128
"""For hidden structure on which the default starts end at more than two optima, and so may have missed some."""
SAMPLED_STARTS = 4
"""Sampling is dear, and without hidden structure the poorer optima are plateaus that small starts avoid."""


def default_starts(grammar: Grammar, data: Tableaux) -> int:
    """How many starts to try unless the user says."""
    return SAMPLED_STARTS if grammar.is_sampled(data) and data.parses is None else DEFAULT_STARTS


def starting_points(names: np.ndarray, starts: int, seed: int, is_signed: np.ndarray) -> np.ndarray:
    """Zero, then random weights of several sizes, and of either sign where `is_signed`.

    They follow the constraints' names, not their order, and more starts include fewer.
    """
    sizes, spans, signs = (np.random.default_rng([seed, stream]) for stream in range(3))
    points = sizes.exponential(size=(starts, len(names))) * np.resize([0.0, 1, 3, 0.3], starts)[:, None]
    points[4::4] = spans.uniform(0, 10, points[4::4].shape)
    by_name = np.argsort(np.argsort(names))
    return points[:, by_name] * np.where(is_signed, np.sign(signs.random(points.shape) - 0.5)[:, by_name], 1)


def weight_units(grammar: Grammar, data: Tableaux) -> np.ndarray:
    """(constraint,): 1 for violations of the usual size, and for any others the weight that makes up for their scale.

    Otherwise the starts of a column of thousandths would all be as good as 0, and find the same optimum.
    """
    if grammar.is_convex(data):  # Then the optima are the prior's, whose scale is not that of the violations.
        return np.ones(len(data.spread))
    spread = np.asarray(grammar.spread(data), float)
    return np.where(spread < 1, 3, np.minimum(spread, 10)) / spread


def tolerance(grammar: Grammar, data: Tableaux, objective: Any) -> Any:
    """The least difference between two objectives that is not the solver's error, or a small part of sampling's."""
    exact = fit_tolerance(objective)
    return exact + 0.1 * grammar.precision * np.sqrt(np.abs(objective)) if grammar.is_sampled(data) else exact


def best_of_starts(grammar: Grammar, data: Tableaux, found: Solution, starts: int) -> tuple[Solution, np.ndarray]:
    """From solutions with leading axes (setting and start, prior): the best, and how many starts reached it."""
    if starts == 1:
        return found, np.ones(found.loglik.shape, int)
    every: Any = Solution(*(field.reshape(-1, starts, *field.shape[1:]) for field in found))
    objective = np.nan_to_num(every.objective, nan=np.inf, posinf=np.inf)
    least = objective.min(1, keepdims=True)
    slack = tolerance(grammar, data, least)
    # Among equals the first that converged wins, so that rounding errors do not choose.
    rank = ~(every.shortfall <= 1) * 1.0
    if not grammar.follows_harmony:  # Yet one that strayed onto a plateau must not pass for a divergent optimum.
        rank += 0.5 - 0.5 / (1 + np.floor(np.abs(every.weights).max(-1, initial=0) / 2))
    rank = np.where(objective <= least + slack, rank, 2)
    chosen = np.arange(len(rank))[:, None], rank.argmin(1), np.arange(rank.shape[2])
    return Solution(*(field[chosen] for field in every)), (objective <= least + SAME_OPTIMUM * slack).sum(1)


def is_rugged(grammar: Grammar, data: Tableaux, found: Solution, starts: int) -> np.ndarray:
    """(setting,): whether the starts of some fit ended at more than two optima."""
    objective = np.sort(np.nan_to_num(found.objective).reshape(-1, starts, found.objective.shape[1]), axis=1)
    return np.any(
        np.sum(np.diff(objective, axis=1) > SAME_OPTIMUM * tolerance(grammar, data, objective[:, 1:]), 1) > 1, 1
    )
