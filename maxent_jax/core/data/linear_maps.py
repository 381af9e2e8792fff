"""The linear map from weights to harmonies, in each form that the violations can take."""

from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import BLOCK, combine_bytes, gather, gram, product, scatter_sum, weighted_sums

if TYPE_CHECKING:
    from maxent_jax.core.data.tableaux import Tableaux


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
        return scatter_sum(len(data.is_candidate), self.slot, self.value * gather(weights, self.constraint))

    def moments(self, p: Array, totals: Array, data: "Tableaux", is_rough: Array | None) -> tuple[Array, Array]:
        """As `Dense.moments`, but never rough."""
        size = len(data.spread)
        rooted = self.value * gather(jnp.sqrt(p * data.to_slots(totals)), self.slot)
        mean = scatter_sum(len(self.cell_tableau), self.cell, self.value * gather(p, self.slot))
        mean *= gather(jnp.sqrt(totals), self.cell_tableau)

        def outer(values: Array, pairs: Array) -> Array:
            return scatter_sum(size * size, pairs[2], gather(values, pairs[0]) * gather(values, pairs[1])).reshape(
                size, size
            )

        second = outer(rooted, self.entry_pairs)
        lower = second - outer(mean, self.cell_pairs)
        return jnp.where(jnp.tri(size, dtype=bool), lower, lower.T), jnp.diagonal(second)
