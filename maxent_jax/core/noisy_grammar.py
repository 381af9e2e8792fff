"""A noisy grammar on whole compiled tableaux."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.arrays import Dense, Tableaux
from maxent_jax.core.grammars import Context, Grammar

WORKSPACE = 2**23
"""Floats that one batch of noisy tableaux may hold at once."""


@dataclass(frozen=True)
class Noisy(Grammar):
    """A grammar given by a rule for one tableau, from `maxent_jax.core.noisy`, applied in batches of bounded size."""

    rule: Any

    @property
    def name(self) -> str:
        return self.rule.name

    @property
    def reach(self) -> float:
        return self.rule.reach

    @property
    def follows_harmony(self) -> bool:
        return self.name != "censored_nhg"

    @property
    def has_noisy_weights(self) -> bool:
        return self.name != "normal_maxent"

    def is_convex(self, data: Tableaux) -> bool:
        return self.rule.log_concave and super().is_convex(data)

    def is_sampled(self, data: Tableaux) -> bool:
        return any(self.rule.is_sampled(candidates) for candidates, _ in data.classes)

    def spread(self, data: Tableaux) -> Array:
        # Noise on the weights sets their scale, whatever the violations are.
        return jnp.ones_like(data.spread) if self.has_noisy_weights else data.spread

    def log_probabilities(self, weights: Array, data: Tableaux, context: Context) -> Array:
        assert isinstance(data.violations, Dense)
        anchor = jax.lax.stop_gradient(context.anchor)
        several = jax.vmap(lambda violations, mask: self.rule.log_probabilities(weights, violations, mask, anchor))

        def size_class(violations: Array, mask: Array) -> Array:
            constraints, candidates, tableaux = violations.shape
            room = WORKSPACE // (self.rule.workspace(candidates, constraints) * (1 + constraints))
            batch = max(n for n in range(1, max(1, min(room, tableaux)) + 1) if tableaux % n == 0)
            if batch == tableaux:
                return several(violations.T, mask.T).T
            batches = violations.T.reshape(-1, batch, candidates, constraints), mask.T.reshape(-1, batch, candidates)
            return jax.lax.map(jax.checkpoint(lambda pair: several(*pair)), batches).reshape(tableaux, candidates).T

        return data.map_blocks(size_class, data.violations.matrix * context.present[:, None], data.is_candidate)
