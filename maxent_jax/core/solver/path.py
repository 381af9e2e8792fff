"""A lane: fits that run one after another in one compiled call, each warm-started from the one before."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import row
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.fisher_scoring import fit
from maxent_jax.core.solver.state import Effort, Memory, Setting, Solution, blank_memory, restart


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
    is_rival: Array | None
    """(setting,): whether it is one more start for the setting before, and so need not finish an equal optimum."""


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
    keeps_records = tile.is_rival is not None

    def along_priors(s: Array, carry: tuple[Array, Array, Any]) -> tuple[Array, Array, Any]:
        rows, previous, records = carry
        records = None if tile.is_rival is None else jnp.where(row(tile.is_rival, s), records, jnp.inf)
        setting = Setting(*row(tile.tokens, s * extent[2]), *row(tile.limits, s))
        start = jnp.clip(jnp.where(jnp.isnan(setting.start), previous, setting.start), setting.lower, setting.upper)

        def one(p: Array, carry: tuple[Array, Any, Memory, Array]) -> tuple[Array, Any, Memory, Array]:
            rows, records, memory, trail = carry
            prior = jax.tree.map(lambda leaf: row(leaf, p), tile.priors)
            if is_convex:
                guess, is_good = _extrapolate(trail)
                memory = restart(memory, jnp.clip(guess, setting.lower, setting.upper), is_good & effort.extrapolates)
            else:  # A warm start would make each optimum depend on the rest of the batch.
                memory = blank_memory(prior, start)._replace(record=row(records, p) if keeps_records else None)
            solution, memory = fit(grammar, data, setting, prior, effort, memory)
            if keeps_records:
                records = records.at[p].min(jnp.where(solution.shortfall <= 1, solution.objective, jnp.inf))
            result = jnp.concatenate([solution.weights, jnp.stack(solution[1:])])
            rows = lax.dynamic_update_index_in_dim(rows, result, s * extent[1] + p, 0, allow_negative_indices=False)
            return rows, records, memory._replace(record=None), jnp.concatenate([solution.weights[None], trail[:-1]])

        first = rows, records, blank_memory(tile.priors, start), jnp.full((4, len(start)), jnp.nan, start.dtype)
        rows, records, *_ = lax.fori_loop(jnp.zeros_like(s), extent[1], one, first)
        return rows, row(rows, s * extent[1])[: len(start)], records

    rows = jnp.zeros((capacity, len(tile.start) + len(Solution._fields) - 1), tile.start.dtype)
    records = jnp.full(len(jax.tree.leaves(tile.priors)[0]), jnp.inf, rows.dtype) if keeps_records else None
    return lax.fori_loop(jnp.zeros_like(extent[0]), extent[0], along_priors, (rows, tile.start, records))[0]
