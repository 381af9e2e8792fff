"""The linear map for violations that are mostly zero."""

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.kernels import gather, scatter_sum, stored
from maxent_jax.core.solver.conjugate_gradients import ImplicitCurvature
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature

if TYPE_CHECKING:
    from maxent_jax.core.data.tableaux import Tableaux


class Strips(NamedTuple):
    """A sparse matrix whose rows are cut into strips of equal length, and padded with zeros.

    Adding a number to a scattered place takes four times as long as fetching one, and a strip needs only one such sum.
    """

    value: Array  # (strip, entry)
    column: Array  # (strip, entry)
    row: Array  # (strip,)

    def times(self, vector: Array, rows: int) -> Array:
        vector = stored(vector)
        return scatter_sum(rows, self.row, jnp.sum(self.value * gather(vector, self.column), axis=1))


@jax.custom_jvp
def _harmony(weights: Array, by_slot: Strips, by_constraint: Strips, is_candidate: Array) -> Array:
    return by_slot.times(weights, len(is_candidate))


@_harmony.defjvp
def _harmony_change(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """The same product, as the transpose of the other one, which is then what gradients use. Strips are constants."""
    harmony, (weights, _, by_constraint, _) = _harmony(*primals), primals
    return harmony, jax.linear_transpose(lambda v: by_constraint.times(v, len(weights)), harmony)(tangents[0])[0]


class Sparse(NamedTuple):
    """Non-zero violations only. A *cell* is a tableau and a constraint that one of its candidates violates.

    With too many constraints for a dense curvature, there are no pairs, and the curvature is implicit.
    """

    value: Array  # (entry,)
    slot: Array  # (entry,)
    constraint: Array  # (entry,)
    cell: Array  # (entry,)
    cell_tableau: Array  # (cell,)
    by_slot: Strips
    by_constraint: Strips  # the transpose
    entry_pairs: Array | None  # (3, pair): two entries of one slot, and their place in the flattened lower triangle
    cell_pairs: Array | None  # (3, pair): the same for two cells of one tableau

    def harmony(self, weights: Array, data: "Tableaux") -> Array:
        return _harmony(weights, self.by_slot, self.by_constraint, data.is_candidate)

    def covariance(self, p: Array, totals: Array, data: "Tableaux") -> Curvature:
        size, (p, expected) = len(data.scale), stored((p, p * data.to_slots(totals)))
        mean = scatter_sum(len(self.cell_tableau), self.cell, self.value * gather(p, self.slot))
        weighted = self.value * gather(expected, self.slot)
        if self.entry_pairs is None or self.cell_pairs is None:
            magnitude = scatter_sum(size, self.constraint, weighted * self.value)
            diagonal = scatter_sum(size, self.constraint, weighted * (self.value - gather(mean, self.cell)))
            return ImplicitCurvature(data, p, expected, jnp.maximum(diagonal, 0), magnitude)

        def outer(left: Array, right: Array, pairs: Array) -> Array:
            left, right = stored((left, right))
            return scatter_sum(size**2, pairs[2], gather(left, pairs[0]) * gather(right, pairs[1])).reshape(size, size)

        second = outer(weighted, self.value, self.entry_pairs)
        lower = second - outer(mean * gather(totals, self.cell_tableau), mean, self.cell_pairs)
        return DenseCurvature(jnp.where(jnp.tri(size, dtype=bool), lower, lower.T), jnp.diagonal(second))

    def zero_covariance(self, data: "Tableaux") -> Curvature | None:
        if self.entry_pairs is not None:
            return None
        slots, weights = jnp.zeros(len(data.is_candidate), data.scale.dtype), jnp.zeros_like(data.scale)
        return ImplicitCurvature(data, slots, slots, weights, weights)

    def cost(self, data: "Tableaux") -> Cost:
        terms = len(data.is_candidate) + len(self.value)
        if self.entry_pairs is None or self.cell_pairs is None:  # Each step takes dozens of products.
            return Cost(2e-7 * terms, 1e-8 * terms, 16 * terms, full_rows=1)
        pairs = self.entry_pairs.shape[1] + self.cell_pairs.shape[1]
        return Cost(5e-9 * terms, 3e-9 * (pairs + len(data.scale) ** 2), pairs + 4 * terms)
