"""Refuse to sample where there is no posterior, or no exact likelihood."""

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.core.run.evaluate import penalties
from maxent_jax.errors import InputError
from maxent_jax.fitting.identification.divergence import Recession
from maxent_jax.fitting.identification.redundancy import Ridge, find_ridges, spanning
from maxent_jax.fitting.mixed.effects import output_slots
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.priors import unpenalised
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.compile import Compiled

FAR = 1e6
"""A penalty that has all but no slope at a weight this large is taken to have levelled off."""


def refuse_sampled(problem: Problem) -> None:
    """The errors of a sampled likelihood vary with the weights, and would distort the posterior unnoticed."""
    if problem.grammar.is_sampled(problem.compiled.data):
        raise InputError(
            f"{problem.grammar.name} only estimates the probabilities of tableaux with as many candidates as these, "
            "and a posterior needs them exactly. Use tableaux of two candidates, or grammar='maxent' or "
            "'normal_maxent'; or bootstrap_weights for intervals."
        )


def _slopes(priors: Prior, points: np.ndarray) -> np.ndarray:
    """Those of a batch of one penalty, at (point, weight)."""
    return penalties(1, priors, np.zeros(len(points), int), points)[1]


def _level_ways(priors: Prior, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """(weight, direction), orthonormal: the ways in which weights can move together and never change the penalty."""
    from scipy.linalg import null_space

    size, is_open = len(lower), np.isinf(lower) | np.isinf(upper)
    draws = np.random.default_rng(0).normal(size=(2 * size + 8, size)) * np.geomspace(0.1, 100, 2 * size + 8)[:, None]
    slopes = _slopes(priors, np.clip(np.where(np.isinf(lower), draws, lower + np.abs(draws)), lower, upper))
    # Rows and columns are brought to one size, so that a weak penalty is not lost beside a strong one.
    slopes = np.nan_to_num(slopes, posinf=0, neginf=0)
    slopes = slopes[:, is_open] / np.maximum(np.abs(slopes).max(1, keepdims=True), 1e-300)
    lengths = np.where(slopes.any(0), np.linalg.norm(slopes, axis=0), 1)
    level = np.round(null_space(slopes / lengths, 1e-10), 12) / lengths[:, None]
    return np.eye(size)[:, is_open] @ np.linalg.qr(level).Q


def _unopposed(priors: Prior, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """(2, weight): which weights the prior lets fall and rise without end; and `_level_ways`, if only in those.

    A custom penalty may level off, or tie weights to each other and leave them free together, as their variance does.
    """
    if priors.is_gaussian:
        return np.broadcast_to(unpenalised(priors), (2, len(lower))), None
    if priors.is_diagonal:
        return np.abs(_slopes(priors, np.clip([[-FAR], [FAR]], lower, upper))) < FAR**-2, None
    ways = _level_ways(priors, lower, upper)
    return np.broadcast_to((np.abs(ways) > 1e-9).any(1), (2, len(lower))), ways


def _level_ridges(compiled: Compiled, slots: np.ndarray, is_free: np.ndarray, ways: np.ndarray | None) -> list[Ridge]:
    """The ridges of some slots, as far as they lie along any `ways`."""
    if not (ridges := find_ridges(compiled, slots, np.flatnonzero(is_free))) or ways is None:
        return ridges
    basis = spanning(ridges, len(ways))
    _, cosines, turns = np.linalg.svd(ways.T @ basis, full_matrices=False)
    shared = basis @ turns[cosines > 1 - 1e-12].T
    columns = np.flatnonzero((np.abs(shared) > 1e-9).any(1))
    return [Ridge(columns, shared[columns])] if len(columns) else []


def _endless_weights(
    compiled: Compiled, counts: np.ndarray, lower: np.ndarray, upper: np.ndarray, ways: np.ndarray | None
) -> np.ndarray:
    """Which weights move in some endless direction along which no candidate that has counts falls behind a rival."""
    seen, slots = np.flatnonzero(counts), np.flatnonzero(compiled.totals(counts))
    if ridges := _level_ridges(compiled, slots, np.isinf(lower) & np.isinf(upper), ways):
        return np.isin(np.arange(len(lower)), np.concatenate([ridge.columns for ridge in ridges]))
    if not (ridges := _level_ridges(compiled, seen, np.isinf(lower) | np.isinf(upper), ways)):
        return np.zeros(len(lower), bool)
    return Recession(compiled, seen, np.setdiff1d(slots, seen), ridges).endless_weights(lower, upper)


def refuse_improper(problem: Problem, priors: Prior) -> None:
    """Refuse a posterior that may have no finite total, under a batch of one prior.

    The test is exact for a grammar that follows harmony, without hidden structure. Other likelihoods can also level
    off above 0, in too many ways to search, so they pass only where they are sure to vanish.
    """
    compiled, grammar = problem.compiled, problem.grammar
    if np.isfinite([problem.lower, problem.upper]).all():
        return
    is_unopposed, ways = _unopposed(problem.whole_priors(priors), problem.lower, problem.upper)
    lower, upper = np.where(is_unopposed, [problem.lower, problem.upper], 0)
    if np.isfinite([lower, upper]).all():
        return
    cure = "Give a prior, such as sigma=10." if priors.is_gaussian else "Add priors.Gaussian(sigma=10) to the prior."
    # Far enough down, a weight is always clipped, and a ranking value always last.
    if not grammar.follows_harmony and np.isinf(lower).any():
        raise InputError(
            f"Under {grammar.name} the likelihood levels off as a weight falls far below the rest, so without a prior "
            f"on {listed(problem.names[np.isinf(lower)])} the posterior may be improper. {cure}"
        )
    # An output with several parses has a probability of at most 1, so the other outputs must be enough by themselves.
    is_ambiguous = np.bincount(output_slots(compiled), minlength=len(compiled.row)) > 1
    if not (is_endless := _endless_weights(compiled, compiled.counts * ~is_ambiguous, lower, upper, ways)).any():
        return
    names = listed(problem.names[is_endless])
    if compiled.counts[is_ambiguous].any():
        raise InputError(
            f"Only outputs with several parses hold back the weights of {names}, and their likelihood can level off, "
            f"so without a prior the posterior may be improper. {cure}"
        )
    raise InputError(
        f"The posterior is improper: the weights of {names} can move without end and never fit the data worse, and no "
        f"prior holds them back. {cure}"
    )
