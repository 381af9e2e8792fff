"""Tableaux as the engine sees them: padded size classes, laid end to end in *slots*.

A size class of T tableaux with up to C candidates takes C * T slots, candidate by candidate, so that sums over
candidates run along whole vectors. Counts and log probabilities are vectors with one entry a slot.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.core.kernels import BLOCK, combine_bytes, gram, product, sum_candidates, weighted_sums


def _take(values: Array, index: Array) -> Array:
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _add(size: int, index: Array, values: Array) -> Array:
    return jnp.zeros(size, values.dtype).at[index].add(values, mode="promise_in_bounds", wrap_negative_indices=False)


class Dense(NamedTuple):
    """Violations in full: floats or, for reverse-mode derivatives only, bytes."""

    matrix: Array  # (constraint, slot)

    def harmony(self, weights: Array, data: "Tableaux") -> Array:
        return (combine_bytes if self.matrix.dtype == jnp.int8 else product)(weights, self.matrix)

    def moments(self, p: Array, totals: Array, data: "Tableaux", is_rough: Array | None) -> tuple[Array, Array]:
        """The covariance of violations under `p`, summed over tokens, and the diagonal of their second moment."""
        second = gram(self.matrix, p * data.to_slots(totals), is_rough)
        if self.matrix.size <= 2 * BLOCK:
            mean = data.to_tableaux(self.matrix * p[None])
        else:
            places = zip(accumulate((c * t for c, t in data.classes), initial=0), data.classes, strict=False)
            mean = jnp.concatenate([weighted_sums(self.matrix, p, first, *shape) for first, shape in places], axis=1)
        return second - gram(mean, totals), jnp.diagonal(second)


class Sparse(NamedTuple):
    """Non-zero violations only. A *cell* is a tableau and a constraint that one of its candidates violates."""

    value: Array  # (entry,)
    slot: Array  # (entry,)
    constraint: Array  # (entry,)
    cell: Array  # (entry,)
    cell_tableau: Array  # (cell,)
    entry_pairs: Array  # (3, pair): two entries of one slot, and their place in the flattened lower triangle
    cell_pairs: Array  # (3, pair): the same for two cells of one tableau

    def harmony(self, weights: Array, data: "Tableaux") -> Array:
        return _add(len(data.is_candidate), self.slot, self.value * _take(weights, self.constraint))

    def moments(self, p: Array, totals: Array, data: "Tableaux", is_rough: Array | None) -> tuple[Array, Array]:
        """As `Dense.moments`, but never rough."""
        size = len(data.spread)
        rooted = self.value * _take(jnp.sqrt(p * data.to_slots(totals)), self.slot)
        mean = _add(len(self.cell_tableau), self.cell, self.value * _take(p, self.slot))
        mean *= _take(jnp.sqrt(totals), self.cell_tableau)

        def outer(values: Array, pairs: Array) -> Array:
            return _add(size * size, pairs[2], _take(values, pairs[0]) * _take(values, pairs[1])).reshape(size, size)

        second = outer(rooted, self.entry_pairs)
        lower = second - outer(mean, self.cell_pairs)
        return jnp.where(jnp.tri(size, dtype=bool), lower, lower.T), jnp.diagonal(second)


class Parses(NamedTuple):
    """Outputs and their parses: all of them, or only those that a fit observes. Padding points out of range."""

    slot: Array  # (parse,)
    output: Array  # (parse,)
    output_slot: Array  # (output,): that of its first parse, which holds its count

    def pool(self, log_p: Array) -> tuple[Array, Array]:
        """Each output's log probability, and each parse's share of it."""
        own = log_p.at[self.slot].get(mode="fill", fill_value=-math.inf)
        top = jax.ops.segment_max(jax.lax.stop_gradient(own), self.output, len(self.output_slot))
        is_possible = top > -jnp.inf
        mass = jnp.exp(own - _take(jnp.where(is_possible, top, 0), self.output))
        total = jnp.where(is_possible, _add(len(top), self.output, mass), 1)
        return top + jnp.log(total), mass / _take(total, self.output)

    def tokens(self, counts: Array) -> Array:
        """(output,): from counts by slot."""
        return counts.at[self.output_slot].get(mode="fill", fill_value=0)

    def covariance(self, matrix: Array, shares: Array, counts: Array) -> Array:
        """The covariance of violations among each output's parses, summed over its tokens."""
        violations = matrix.T.at[self.slot].get(mode="clip")
        mean = jax.ops.segment_sum(violations * shares[:, None], self.output, len(self.output_slot))
        centred = violations - _take(mean, self.output)
        return gram(centred.T, shares * _take(self.tokens(counts), self.output))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tableaux:
    """Violations, less a constant for each tableau and constraint, and their layout."""

    violations: Dense | Sparse
    is_candidate: Array
    """(slot,): false on padding. The first slot of every tableau, padding too, is true."""
    spread: Array
    """(constraint,): the largest violation, or 1 if there is none: the natural unit of each weight is its inverse."""
    load: Array
    """About how far a difference in harmony moves, at most, when no weight moves by more than its unit."""
    parses: Parses | None
    """Which slots are parses of one output, if there is hidden structure."""
    classes: tuple[tuple[int, int], ...] = field(metadata={"static": True})
    """(candidates, tableaux) of each size class."""

    @cached_property
    def in_bytes(self) -> "Tableaux":
        """For NumPy arrays: large tableaux wait on memory, so a CPU reads small whole violations faster as bytes."""
        matrix: Any = self.violations[0]
        if not isinstance(self.violations, Dense) or matrix.size <= 4 * BLOCK or self.spread.max() > 127:
            return self
        packed = matrix.astype(np.int8)
        return replace(self, violations=Dense(packed)) if np.array_equal(packed, matrix) else self

    def blocks(self, values: Array) -> list[Array]:
        """Split a last axis of slots into one (..., candidate, tableau) array a size class."""
        parts = jax.lax.split(values, [c * t for c, t in self.classes], axis=values.ndim - 1)
        return [part.reshape(*values.shape[:-1], *shape) for part, shape in zip(parts, self.classes, strict=True)]

    def map_blocks(self, function: Callable[..., Array], *values: Array) -> Array:
        """Apply a function that returns (candidate, tableau) to each size class, and join the results in slots."""
        return jnp.concatenate([function(*parts).ravel() for parts in zip(*map(self.blocks, values), strict=True)])

    def to_tableaux(self, values: Array) -> Array:
        """Sum a last axis of slots within each tableau."""
        return jnp.concatenate([sum_candidates(block) for block in self.blocks(values)], axis=-1)

    def to_slots(self, values: Array) -> Array:
        """Repeat one value a tableau on each of its slots."""
        parts = jax.lax.split(values, [t for _, t in self.classes])
        return jnp.concatenate([jnp.tile(part, c) for part, (c, _) in zip(parts, self.classes, strict=True)])
