"""Path following: fits that run one after another in one compiled call, each starting from the one before."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import row, with_row
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.fit import fit
from maxent_jax.core.solver.state import Effort, Memory, Setting, Solution, blank_memory, move_start


class Tile(NamedTuple):
    """Some settings times some priors. Both are padded, so one compilation serves any batch."""

    tokens: Array
    """(setting or 1, 2, slot): the counts and the held-out counts."""
    vectors: Array
    """(setting, field, constraint): the other fields of `Setting`. A start of NaN means that of an earlier fit."""
    priors: Prior
    """With a leading axis."""
    start: Array
    """(constraint,): stands for the setting before the first."""


class Extent(NamedTuple):
    """How much of a tile is real, and how to work through it."""

    settings: Array
    priors: Array
    has_own_tokens: Array
    """1 if each setting has its own row of tokens, and 0 if they share one."""
    is_cold: Array
    """1 if every fit is to begin at its setting's start."""


def _extrapolate(trail: Array) -> tuple[Array, Array]:
    """From four optima, newest first: a parabola's next point, and whether that would have been close last time."""
    miss = trail[0] - 3 * (trail[1] - trail[2]) - trail[3]
    return 3 * (trail[0] - trail[1]) + trail[2], jnp.sum(miss**2) < 0.25 * jnp.sum((trail[0] - trail[1]) ** 2)


def follow_paths(grammar: Grammar, capacity: int, shared: tuple[Tableaux, Effort], tile: Tile, sizes: Array) -> Array:
    """Fit each setting of a tile under each of its priors. `sizes` holds the fields of `Extent`.

    Returns (capacity, constraint + 5): a row a fit, priors innermost, holding the fields of `Solution` in order.
    """
    (data, effort), extent = shared, Extent(*sizes)
    is_convex = grammar.is_convex(data) and tile.priors.convex
    zero = grammar.zero_curvature(data)

    def along_priors(s: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, previous = carry
        setting = Setting(*row(tile.tokens, s * extent.has_own_tokens), *row(tile.vectors, s))
        start = jnp.clip(jnp.where(jnp.isnan(setting.start), previous, setting.start), setting.lower, setting.upper)

        def one(p: Array, carry: tuple[Array, Memory, Array]) -> tuple[Array, Memory, Array]:
            rows, memory, trail = carry
            prior = jax.tree.map(lambda leaf: row(leaf, p), tile.priors)
            if is_convex:
                guess, is_good = _extrapolate(trail)
                guess = jnp.where(extent.is_cold > 0, start, jnp.clip(guess, setting.lower, setting.upper))
                memory = move_start(memory, guess, (is_good & effort.extrapolates) | (extent.is_cold > 0))
            else:  # A warm start would make each optimum depend on the rest of the batch.
                memory = blank_memory(prior, start, zero)
            solution, memory = fit(grammar, data, setting, prior, effort, memory)
            result = jnp.concatenate([solution.weights, jnp.stack(solution[1:])])
            trail = jnp.concatenate([memory.estimate[None], trail[:-1]])
            return with_row(rows, s * extent.priors + p, result), memory, trail

        first = rows, blank_memory(tile.priors, start, zero), jnp.full((4, len(start)), jnp.nan, start.dtype)
        rows = lax.fori_loop(jnp.zeros_like(s), extent.priors, one, first)[0]
        return rows, row(rows, s * extent.priors)[: len(start)]

    rows = jnp.zeros((capacity, len(tile.start) + len(Solution._fields) - 1), tile.start.dtype)
    return lax.fori_loop(jnp.zeros_like(extent.settings), extent.settings, along_priors, (rows, tile.start))[0]
