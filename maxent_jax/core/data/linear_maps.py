"""The linear map from parameters to the candidates' harmonies. It is all that a grammar sees of the violations."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.kernels import gram, product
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
        return Cost(slots * (3e-9 + 4e-10 * size), slots * (6e-9 + size * (8e-10 + 2.5e-11 * size)), 3 * slots * size)
