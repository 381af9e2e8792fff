"""Refuse to sample where there is no posterior, or no exact likelihood."""

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.fitting.identification.divergence import Recession
from maxent_jax.fitting.identification.redundancy import find_ridges
from maxent_jax.fitting.mixed.effects import output_slots
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.compile import Compiled

CURE = "Give a prior, such as sigma=10."


def refuse_sampled(problem: Problem) -> None:
    """The errors of a sampled likelihood vary with the weights, and would distort the posterior unnoticed."""
    if problem.grammar.is_sampled(problem.compiled.data):
        raise InputError(
            f"{problem.grammar.name} only estimates the probabilities of tableaux with as many candidates as these, "
            "and a posterior needs them exactly. Use tableaux of two candidates, or grammar='maxent' or "
            "'normal_maxent'; or bootstrap_weights for intervals."
        )


def _endless_weights(compiled: Compiled, counts: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Which weights move in some endless direction along which no candidate that has counts loses harmony."""
    seen, slots = np.flatnonzero(counts), np.flatnonzero(compiled.totals(counts))
    is_open = np.isinf(lower) | np.isinf(upper)
    if not len(seen):
        return is_open
    if ridges := find_ridges(compiled, slots, np.flatnonzero(np.isinf(lower) & np.isinf(upper))):
        return np.isin(np.arange(len(lower)), np.concatenate([ridge.columns for ridge in ridges]))
    if not (ridges := find_ridges(compiled, seen, np.flatnonzero(is_open))):
        return np.zeros(len(lower), bool)
    return Recession(compiled, seen, np.setdiff1d(slots, seen), ridges).endless_weights(lower, upper)


def refuse_improper(problem: Problem, is_flat: np.ndarray) -> None:
    """Refuse a posterior that may have no finite total, given which weights lack a prior.

    The test is exact for a grammar that follows harmony, without hidden structure. Other likelihoods can also level
    off above 0, in too many ways to search, so they pass only where they are sure to vanish.
    """
    compiled, grammar = problem.compiled, problem.grammar
    lower, upper = (np.where(is_flat, bound, 0) for bound in (problem.lower, problem.upper))
    if np.isfinite([lower, upper]).all():
        return
    # Far enough down, a weight is always clipped, and a ranking value always last.
    if not grammar.follows_harmony and np.isinf(lower).any():
        raise InputError(
            f"Under {grammar.name} the likelihood levels off as a weight falls far below the rest, so without a prior "
            f"on {listed(problem.names[np.isinf(lower)])} the posterior may be improper. {CURE}"
        )
    # An output with several parses has a probability of at most 1, so the other outputs must be enough by themselves.
    is_ambiguous = np.bincount(output_slots(compiled), minlength=len(compiled.row)) > 1
    if not (is_endless := _endless_weights(compiled, compiled.counts * ~is_ambiguous, lower, upper)).any():
        return
    names = listed(problem.names[is_endless])
    if compiled.counts[is_ambiguous].any():
        raise InputError(
            f"Only outputs with several parses hold back the weights of {names}, and their likelihood can level off, "
            f"so without a prior the posterior may be improper. {CURE}"
        )
    raise InputError(
        f"The posterior is improper: the weights of {names} have no prior, and can move without end and never fit the "
        f"data worse. {CURE}"
    )
