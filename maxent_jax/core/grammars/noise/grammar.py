"""A noisy grammar on whole compiled tableaux."""

from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar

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
    def precision(self) -> float:
        return self.rule.precision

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
        anchor = lax.stop_gradient(context.anchor)
        rule = replace(self.rule, seed=context.seed) if self.is_sampled(data) else self.rule

        def one(violations: Array, mask: Array) -> Array:
            return rule.log_probabilities(weights, violations, mask, anchor)

        def unless_padding(batch: tuple[Array, Array]) -> Array:
            violations, mask = batch
            certain = jnp.where(mask, 0, -jnp.inf).astype(jnp.result_type(weights, violations))
            work = one if mask.ndim == 1 else jax.vmap(one)
            return lax.cond(jnp.any(mask.sum(-1) > 1), work, lambda *_: certain, violations, mask)

        def size_class(violations: Array, mask: Array) -> Array:
            constraints, candidates, tableaux = violations.shape
            room = WORKSPACE // rule.workspace(candidates, constraints)
            if rule.is_sampled(candidates):  # Small batches, so that padded tableaux are skipped.
                room = min(room, tableaux // 16)
            else:  # An exact likelihood must also have room for its Hessian.
                room //= 1 + constraints
                if room >= tableaux:
                    return jax.vmap(one)(violations.T, mask.T).T
            batch = max(n for n in range(1, max(1, room) + 1) if tableaux % n == 0)
            shape = (-1, candidates) if batch == 1 else (-1, batch, candidates)
            batches = violations.T.reshape(*shape, constraints), mask.T.reshape(shape)
            return lax.map(jax.checkpoint(unless_padding), batches).reshape(tableaux, candidates).T

        return data.map_blocks(size_class, data.violations.matrix * context.present[:, None], data.is_candidate)
