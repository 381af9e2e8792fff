"""Evaluate a grammar at given weights, in float64, from NumPy to NumPy."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar
from maxent_jax.core.run.placement import estimate_costs, local_device
from maxent_jax.core.run.programs import compile_for

BATCH_SECONDS = 0.002


@functools.lru_cache(maxsize=64)
def _log_probabilities(grammar: Grammar, device: Any) -> Callable[..., jax.Array]:
    def several(data: Tableaux, weights: jax.Array, present: jax.Array, seed: jax.Array) -> jax.Array:
        def one(weights: jax.Array, present: jax.Array) -> tuple[jax.Array, jax.Array]:
            log_p = grammar.log_probabilities(weights, data, Context(present, weights, seed))
            return log_p, grammar.pool_parses(log_p, data)

        return jax.lax.map(lambda pair: one(*pair), (weights, present))

    return compile_for(device, several, is_alone=True)


def log_probabilities(
    grammar: Grammar, data: Tableaux, weights: np.ndarray, present: np.ndarray, seed: int = 0
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For weights (fit, constraint), a few fits at a time: which fits, and their parses' and outputs' (fit, slot)."""
    seconds = estimate_costs(grammar, data).evaluation
    device = local_device(seconds * len(weights))
    batch = 1 if len(weights) == 1 else int(np.clip(BATCH_SECONDS / seconds, 1, 128))
    present = np.broadcast_to(present, weights.shape)
    with jax.enable_x64(True):
        placed = jax.device_put(data, device)
    for start in range(0, len(weights), batch):
        rows = np.minimum(np.arange(start, start + batch), len(weights) - 1)
        with jax.enable_x64(True):
            parses, outputs = map(
                np.asarray, _log_probabilities(grammar, device)(placed, weights[rows], present[rows], seed)
            )
        yield slice(start, start + batch), parses[: len(weights) - start], outputs[: len(weights) - start]


@functools.lru_cache(maxsize=64)
def _information(grammar: Grammar, device: Any) -> Callable[..., jax.Array]:
    def matrix(data: Tableaux, weights: jax.Array, counts: jax.Array, present: jax.Array) -> jax.Array:
        return grammar.information(weights, counts, data, Context(present, weights))

    return compile_for(device, matrix, is_alone=True)


def information(
    grammar: Grammar, data: Tableaux, weights: np.ndarray, counts: np.ndarray, present: np.ndarray
) -> np.ndarray:
    """The Fisher information (constraint, constraint)."""
    device = local_device(estimate_costs(grammar, data).curvature)
    with jax.enable_x64(True):
        return np.asarray(_information(grammar, device)(jax.device_put(data, device), weights, counts, present))
