"""A noisy grammar on whole compiled tableaux."""

from abc import abstractmethod
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.kernels import product
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar, Sampling
from maxent_jax.core.grammars.noise.shared import Mask, PerCandidate, Violations, Weights, largest_divisor
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature

WORKSPACE = 2**23
"""Floats that one batch of noisy tableaux may hold at once."""


def _plans(data: Tableaux) -> tuple[tuple[Array, ...], ...]:
    return data.plans or ((),) * len(data.classes)


@dataclass(frozen=True)
class NoisyGrammar(Grammar):
    """A grammar that is defined for one tableau, and applied to them all in batches of bounded size."""

    reads_tableaux = True

    @abstractmethod
    def tableau_log_probabilities(
        self, weights: Weights, violations: Violations, is_candidate: Mask, anchor: Weights, seed: Array | int = 0
    ) -> PerCandidate:
        """Differentiable in the weights; minus infinity on padding. `anchor` and `seed` are as in `Context`.

        A grammar that makes `Tableaux.plans` gets this tableau's arrays as further arguments.
        """

    @abstractmethod
    def tableau_sampling(self, candidates: int) -> Sampling | None:
        """How the probabilities of a tableau of this size are estimated, or None if they are exact."""

    @abstractmethod
    def workspace(self, candidates: int, constraints: int) -> int:
        """Roughly how many numbers one tableau keeps in memory. Its size class's plan, if any, follows as arguments."""

    def sampling(self, data: Tableaux) -> Sampling | None:
        return self.tableau_sampling(max(candidates for candidates, _ in data.classes))

    def cost(self, data: Tableaux) -> Cost:
        size = len(data.scale)
        each = [self.workspace(c, size, *plan) for (c, _), plan in zip(data.classes, _plans(data), strict=True)]
        floats = sum(own * count for own, (_, count) in zip(each, data.classes, strict=True))
        held = max(min(floats * size, WORKSPACE), *each)
        return Cost(2e-8 * floats, 1e-8 * floats * size, 3 * (held + size * len(data.is_candidate)))

    def curvature(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Curvature:
        # Autodiff gives only what is left after the terms cancel, which on a tail says nothing of their rounding.
        assert isinstance(data.violations, Dense)
        curvature = super().curvature(weights, counts, data, context)
        terms = product(data.violations.matrix**2, counts) * (self.scale(data) / data.scale) ** 2
        return DenseCurvature(curvature.to_matrix(), curvature.magnitude + terms)

    def log_probabilities(self, weights: Array, data: Tableaux, context: Context) -> Array:
        assert isinstance(data.violations, Dense)
        vectors, present = jnp.stack([weights, lax.stop_gradient(context.anchor)]), context.present
        slopes, plans = data.slopes if self.has_noisy_weights else None, iter(_plans(data))
        if slopes is not None:
            present = present.at[slopes.places].set(0)

        def one(violations: Array, mask: Array, covariates: Array, *plan: Array) -> Array:
            own, anchor = vectors if slopes is None else slopes.move(vectors, covariates[0])
            return self.tableau_log_probabilities(own, violations, mask, anchor, context.seed, *plan)

        def unless_padding(batch: tuple[Array, ...]) -> Array:
            violations, mask, *_ = batch
            certain = jnp.where(mask, 0, -jnp.inf).astype(jnp.result_type(weights, violations))
            work = one if mask.ndim == 1 else jax.vmap(one)
            return lax.cond(jnp.any(mask.sum(-1) > 1), work, lambda *_: certain, *batch)

        def size_class(violations: Array, mask: Array, covariates: Array) -> Array:
            constraints, candidates, tableaux = violations.shape
            plan = next(plans)
            room = WORKSPACE // self.workspace(candidates, constraints, *plan)
            if self.tableau_sampling(candidates):  # Small batches fit the cache, and let padded tableaux be skipped.
                room = min(room // 8, tableaux // 16)
            else:  # An exact likelihood must also have room for its Hessian.
                room //= 1 + constraints
                if room >= tableaux:
                    return jax.vmap(one)(violations.T, mask.T, covariates.T, *plan).T
            batch = largest_divisor(tableaux, room)
            shape = (tableaux,) if batch == 1 else (tableaux // batch, batch)
            batches = tuple(x.reshape(*shape, *x.shape[1:]) for x in (violations.T, mask.T, covariates.T, *plan))
            return lax.map(jax.checkpoint(unless_padding), batches).reshape(tableaux, candidates).T

        covariates = jnp.zeros((1, len(data.is_candidate))) if slopes is None else slopes.covariates
        return data.map_blocks(size_class, data.violations.matrix * present[:, None], data.is_candidate, covariates)
