"""A lane: fits that run one after another in one compiled call, each warm-started from the one before."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.anchoring import fit
from maxent_jax.core.arrays import Tableaux
from maxent_jax.core.grammars import Grammar
from maxent_jax.core.kernels import row
from maxent_jax.core.priors import Prior
from maxent_jax.core.state import Effort, Memory, Setting, Solution, blank_memory, restart


class Tile(NamedTuple):
    """One call's work for one lane: settings times priors. Both are padded, so one compilation serves any batch."""

    tokens: Array
    """(setting or 1, 2, slot): the counts and the held-out counts."""
    limits: Array
    """(setting, 4, constraint): the other fields of `Setting`. A start of NaN means the setting before's first fit."""
    priors: Prior
    """With a leading axis."""
    start: Array
    """(constraint,): stands for the setting before the first."""


def _extrapolate(trail: Array) -> tuple[Array, Array]:
    """From four solutions, newest first: a parabola's next point, and whether that would have served last time."""
    miss = trail[0] - 3 * (trail[1] - trail[2]) - trail[3]
    return 3 * (trail[0] - trail[1]) + trail[2], jnp.sum(miss**2) < 0.25 * jnp.sum((trail[0] - trail[1]) ** 2)


def follow(grammar: Grammar, capacity: int, data: Tableaux, tile: Tile, extent: Array, effort: Effort) -> Array:
    """Fit the first ``extent[0]`` settings under the first ``extent[1]`` priors.

    The settings have tokens of their own if ``extent[2]`` is 1, and share one row if it is 0.
    Returns (capacity, constraint + 5): a row a fit, priors innermost, holding the fields of `Solution` in order.
    """
    is_convex = grammar.is_convex(data) and tile.priors.convex

    def along_priors(s: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, previous = carry
        setting = Setting(*row(tile.tokens, s * extent[2]), *row(tile.limits, s))
        start = jnp.clip(jnp.where(jnp.isnan(setting.start), previous, setting.start), setting.lower, setting.upper)

        def one(p: Array, carry: tuple[Array, Memory, Array]) -> tuple[Array, Memory, Array]:
            rows, memory, trail = carry
            prior = jax.tree.map(lambda leaf: row(leaf, p), tile.priors)
            if is_convex:
                guess, is_good = _extrapolate(trail)
                memory = restart(memory, jnp.clip(guess, setting.lower, setting.upper), is_good & effort.extrapolates)
            else:  # A warm start would make each optimum depend on the rest of the batch.
                memory = blank_memory(prior, start)
            solution, memory = fit(grammar, data, setting, prior, effort, memory)
            result = jnp.concatenate([solution.weights, jnp.stack(solution[1:])])
            rows = lax.dynamic_update_index_in_dim(rows, result, s * extent[1] + p, 0, allow_negative_indices=False)
            return rows, memory, jnp.concatenate([solution.weights[None], trail[:-1]])

        first = rows, blank_memory(tile.priors, start), jnp.full((4, len(start)), jnp.nan, start.dtype)
        rows = lax.fori_loop(jnp.zeros_like(s), extent[1], one, first)[0]
        return rows, row(rows, s * extent[1])[: len(start)]

    rows = jnp.zeros((capacity, len(tile.start) + len(Solution._fields) - 1), tile.start.dtype)
    return lax.fori_loop(jnp.zeros_like(extent[0]), extent[0], along_priors, (rows, tile.start))[0]
