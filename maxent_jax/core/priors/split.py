"""One prior for the indexed copies, and another for the other weights."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.core.priors import Prior


class Split(Prior):
    """Its parameters are two priors, `general` and `indexed`, and `is_copy`, which is 1 on the second's weights."""

    def __init__(self, general: Prior, indexed: Prior, is_copy: Any) -> None:
        self.parameters = {"general": general, "indexed": indexed, "is_copy": is_copy}
        for trait in ("separable", "quadratic", "convex"):
            setattr(self, trait, getattr(general, trait) and getattr(indexed, trait))

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        # Each prior sees the other's weights as constants, at which its terms add a constant.
        is_copy = self.is_copy > 0
        general = self.general.penalty(jnp.where(is_copy, _mean(self.general), weights), side)
        return general + self.indexed.penalty(jnp.where(is_copy, weights, _mean(self.indexed)), side)

    def kinks(self) -> list[Array]:
        # On NumPy arrays this stays in NumPy, and so in float64.
        where: Any = np.where if isinstance(self.is_copy, np.ndarray) else jnp.where
        general = [where(self.is_copy > 0, -np.inf, kink) for kink in self.general.kinks()]
        return general + [where(self.is_copy > 0, kink, -np.inf) for kink in self.indexed.kinks()]

    @property
    def is_diagonal(self) -> bool:
        return self.general.is_diagonal and self.indexed.is_diagonal

    def prepared(self, present: Array) -> Prior:
        general = self.general.prepared(present * (1 - self.is_copy))
        return Split(general, self.indexed.prepared(present * self.is_copy), self.is_copy)

    def padded(self, width: int, *, keep_scalars: bool = False) -> Prior:
        general, indexed = (prior.padded(width, keep_scalars=keep_scalars) for prior in (self.general, self.indexed))
        return Split(general, indexed, self._pad("is_copy", width, keep_scalars))


def _mean(prior: Prior) -> Any:
    """Where a built-in prior's terms are 0, so that they stay 0 as its spread is tuned."""
    return prior.parameters.get("mu", 0.0) if prior.separable else 0.0
