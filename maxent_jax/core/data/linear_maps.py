"""The linear map from parameters to the candidates' harmonies. It is all that a grammar sees of the violations."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.kernels import gather, gram, product, scatter_sum
from maxent_jax.core.solver.conjugate_gradients import ImplicitCurvature
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature

if TYPE_CHECKING:
    from maxent_jax.core.data.tableaux import Tableaux


class LinearMap(Protocol):
    """A pytree of arrays that stands for a matrix (parameter, slot). Autodiff supplies its transpose."""

    def harmony(self, weights: Array, data: "Tableaux") -> Array:
        """(slot,): the weights times the matrix."""

    def covariance(self, p: Array, totals: Array, data: "Tableaux") -> Curvature:
        """The covariance of the matrix's rows within each tableau under `p` (slot,), times its `totals`, summed."""

    def zero_covariance(self, data: "Tableaux") -> Curvature | None:
        """Zeros in the form that `covariance` gives, or None if that is dense."""

    def cost(self, data: "Tableaux") -> Cost:
        """What `harmony` with its transpose, and `covariance`, take."""


class Dense(NamedTuple):
    """Violations in full."""

    matrix: Array  # (constraint, slot)

    def harmony(self, weights: Array, data: "Tableaux") -> Array:
        return product(weights, self.matrix)

    def covariance(self, p: Array, totals: Array, data: "Tableaux") -> DenseCurvature:
        second = gram(self.matrix, p * data.to_slots(totals))
        mean = data.to_tableaux(self.matrix * p[None])
        return DenseCurvature(second - gram(mean, totals), jnp.diagonal(second))

    def zero_covariance(self, data: "Tableaux") -> None:
        return None

    def cost(self, data: "Tableaux") -> Cost:
        size, slots = self.matrix.shape
        return Cost(slots * (5e-9 + 6e-10 * size), slots * size * (2e-9 + 5e-11 * size), 3 * slots * size)


class Sparse(NamedTuple):
    """Non-zero violations only. A *cell* is a tableau and a constraint that one of its candidates violates.

    With too many constraints for a dense curvature, there are no pairs, and the curvature is implicit.
    """

    value: Array  # (entry,)
    slot: Array  # (entry,)
    constraint: Array  # (entry,)
    cell: Array  # (entry,)
    cell_tableau: Array  # (cell,)
    entry_pairs: Array | None  # (3, pair): two entries of one slot, and their place in the flattened lower triangle
    cell_pairs: Array | None  # (3, pair): the same for two cells of one tableau

    def harmony(self, weights: Array, data: "Tableaux") -> Array:
        return scatter_sum(len(data.is_candidate), self.slot, self.value * gather(weights, self.constraint))

    def covariance(self, p: Array, totals: Array, data: "Tableaux") -> Curvature:
        size, expected = len(data.scale), p * data.to_slots(totals)
        mean = scatter_sum(len(self.cell_tableau), self.cell, self.value * gather(p, self.slot))
        if self.entry_pairs is None or self.cell_pairs is None:
            weighted = self.value * gather(expected, self.slot)
            magnitude = scatter_sum(size, self.constraint, weighted * self.value)
            diagonal = scatter_sum(size, self.constraint, weighted * (self.value - gather(mean, self.cell)))
            return ImplicitCurvature(data, p, expected, jnp.maximum(diagonal, 0), magnitude)
        rooted = self.value * gather(jnp.sqrt(expected), self.slot)
        mean *= gather(jnp.sqrt(totals), self.cell_tableau)

        def outer(values: Array, pairs: Array) -> Array:
            return scatter_sum(size * size, pairs[2], gather(values, pairs[0]) * gather(values, pairs[1])).reshape(
                size, size
            )

        second = outer(rooted, self.entry_pairs)
        lower = second - outer(mean, self.cell_pairs)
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
