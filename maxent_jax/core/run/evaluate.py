"""Evaluate a grammar or a prior at given weights."""

from typing import Any

import jax
import numpy as np
from jax import Array

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.dispatch import map_rows
from maxent_jax.core.run.placement import Work, fit_work, iteration_seconds


def _log_probabilities(grammar: Grammar, data: Tableaux, row: tuple[Array, Array, Array]) -> tuple[Array, Array]:
    weights, present, seed = row
    log_p = grammar.log_probabilities(weights, data, Context(present, weights, seed))
    return log_p, grammar.pool_parses(log_p, data)


def log_probabilities(
    grammar: Grammar, data: Tableaux, weights: np.ndarray, present: np.ndarray, seed: Any = 0, **options: Any
) -> list[np.ndarray]:
    """For weights (fit, constraint): those of the parses and of the outputs, each (fit, slot).

    `present` and `seed` are for all fits or for each, and the options are those of `map_rows`.
    """
    present, seeds = np.broadcast_to(present, weights.shape), np.broadcast_to(np.int32(seed), len(weights))
    work = fit_work(grammar, data)._replace(seconds=iteration_seconds(grammar, data)[0], steps=1)
    options |= {"floats": 2 * len(data.is_candidate)}

    def rows(index: np.ndarray) -> Any:
        return weights[index], present[index], seeds[index]

    return map_rows(_log_probabilities, (grammar,), data, rows, len(weights), work, **options)


def _information(grammar: Grammar, in_blocks: bool, data: Tableaux, row: tuple[Array, Array, Array]) -> Any:
    weights, counts, present = row
    return (grammar.curvature if in_blocks else grammar.information)(weights, counts, data, Context(present, weights))


def information(grammar: Grammar, data: Tableaux, *arrays: np.ndarray, in_blocks: bool = False) -> list[np.ndarray]:
    """From the weights, the counts and the constraints present: the Fisher information (constraint, constraint).

    With `in_blocks`, the arrays of a `BlockCurvature` instead, for a grammar and data whose curvature is one.
    """

    def rows(index: np.ndarray) -> Any:
        return [array[None][index] for array in arrays]

    return [leaf[0] for leaf in map_rows(_information, (grammar, in_blocks), data, rows, 1, fit_work(grammar, data))]


def _penalty(order: int, _: None, row: tuple[Prior, Array]) -> Any:
    prior, weights = row
    return jax.value_and_grad(prior.penalty)(weights) if order == 1 else prior.curvature(weights)


def penalties(order: int, priors: Prior, which: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """Some priors of a batch, each at its own weights: values and gradients for order 1, and curvatures for order 2."""
    floats = weights.shape[1] ** order

    def rows(index: np.ndarray) -> Any:
        return jax.tree.map(lambda leaf: leaf[which[index]], priors), weights[index]

    work = Work(1e-6 + 1e-9 * floats, 1, 32 * floats)
    return map_rows(_penalty, (order,), None, rows, len(which), work, floats=floats)
