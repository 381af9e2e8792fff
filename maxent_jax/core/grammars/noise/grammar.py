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
from maxent_jax.core.grammars.noise.shared import Mask, PerCandidate, Violations, Weights
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature

WORKSPACE = 2**23
"""Floats that one batch of noisy tableaux may hold at once."""


@dataclass(frozen=True)
class NoisyGrammar(Grammar):
    """A grammar that is defined for one tableau, and applied to them all in batches of bounded size."""

    reads_tableaux = True

    @abstractmethod
    def tableau_log_probabilities(
        self, weights: Weights, violations: Violations, is_candidate: Mask, anchor: Weights, seed: Array | int = 0
    ) -> PerCandidate:
        """Differentiable in the weights; minus infinity on padding. `anchor` and `seed` are as in `Context`."""

    @abstractmethod
    def tableau_sampling(self, candidates: int) -> Sampling | None:
        """How the probabilities of a tableau of this size are estimated, or None if they are exact."""

    @abstractmethod
    def workspace(self, candidates: int, constraints: int) -> int:
        """Roughly how many numbers one tableau keeps in memory."""

    def sampling(self, data: Tableaux) -> Sampling | None:
        return self.tableau_sampling(max(candidates for candidates, _ in data.classes))

    def cost(self, data: Tableaux) -> Cost:
        size = len(data.scale)
        each = [self.workspace(candidates, size) for candidates, _ in data.classes]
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
        slopes = data.slopes if self.has_noisy_weights else None
        if slopes is not None:
            present = present.at[slopes.places].set(0)

        def one(violations: Array, mask: Array, covariates: Array) -> Array:
            own, anchor = vectors if slopes is None else slopes.move(vectors, covariates[0])
            return self.tableau_log_probabilities(own, violations, mask, anchor, context.seed)

        def unless_padding(batch: tuple[Array, Array, Array]) -> Array:
            violations, mask, _ = batch
            certain = jnp.where(mask, 0, -jnp.inf).astype(jnp.result_type(weights, violations))
            work = one if mask.ndim == 1 else jax.vmap(one)
            return lax.cond(jnp.any(mask.sum(-1) > 1), work, lambda *_: certain, *batch)

        def size_class(violations: Array, mask: Array, covariates: Array) -> Array:
            constraints, candidates, tableaux = violations.shape
            room = WORKSPACE // self.workspace(candidates, constraints)
            if self.tableau_sampling(candidates):  # Small batches, so that padded tableaux are skipped.
                room = min(room, tableaux // 16)
            else:  # An exact likelihood must also have room for its Hessian.
                room //= 1 + constraints
                if room >= tableaux:
                    return jax.vmap(one)(violations.T, mask.T, covariates.T).T
            batch = max(n for n in range(1, max(1, room) + 1) if tableaux % n == 0)
            shape = (-1, candidates) if batch == 1 else (-1, batch, candidates)
            batches = (
                violations.T.reshape(*shape, constraints),
                mask.T.reshape(shape),
                covariates.T.reshape(*shape, len(covariates)),
            )
            return lax.map(jax.checkpoint(unless_padding), batches).reshape(tableaux, candidates).T

        covariates = jnp.zeros((1, len(data.is_candidate))) if slopes is None else slopes.covariates
        return data.map_blocks(size_class, data.violations.matrix * present[:, None], data.is_candidate, covariates)
