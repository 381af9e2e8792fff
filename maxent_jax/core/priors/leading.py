"""A prior on the leading parameters, for fits that have others after the weights."""

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.priors.base import Prior


class Leading(Prior):
    """`prior` on the first `size` of `total` parameters, and none on the rest."""

    def __init__(self, prior: Prior, size: int, total: int) -> None:
        self.parameters, self.size, self.total = {"prior": prior}, size, total
        self.separable, self.quadratic, self.convex = prior.separable, prior.quadratic, prior.convex

    def extend(self, values: Array, fill: float) -> Array:
        """From a value for the weights, or for each, to one for each parameter."""
        return jnp.pad(jnp.broadcast_to(values, self.size), (0, self.total - self.size), constant_values=fill)

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        return self.prior.penalty(weights[: self.size], jnp.broadcast_to(side, weights.shape)[: self.size])

    def kinks(self) -> list[Array]:
        return [self.extend(kink, -jnp.inf) for kink in self.prior.kinks()]

    @property
    def is_diagonal(self) -> bool:
        return self.prior.is_diagonal

    @property
    def is_gaussian(self) -> bool:
        return self.prior.is_gaussian

    def prepared(self, present: Array) -> Prior:
        return Leading(self.prior.prepared(present[: self.size]), self.size, self.total)

    def padded(self, width: int, *, keep_scalars: bool = False) -> Prior:
        return Leading(self.prior.padded(self.size, keep_scalars=keep_scalars), self.size, self.total)
