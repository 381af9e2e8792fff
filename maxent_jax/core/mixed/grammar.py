"""MaxEnt with random effects, as the solver sees it: a likelihood and a prior on a longer vector of parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.grammars.base import Context, Likelihoods
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.mixed.laplace import average_information, find_mode, marginal, survey
from maxent_jax.core.solver.curvature import DenseCurvature


@dataclass(frozen=True)
class Marginal(MaxEnt):
    """The likelihood with the offsets integrated out. Its data are a `Design`."""

    is_exact: bool = False
    """Whether `curvature` is the Hessian, or only near it."""

    is_log_concave = False

    def log_probabilities(self, weights: Array, data: Any, context: Context) -> Array:
        raise NotImplementedError("Tableaux that share offsets are not independent, so only their joint has a value.")

    def zero_curvature(self, data: Any) -> None:
        return None

    def cost(self, data: Any) -> Cost:
        plain, (leading, levels, rest, _) = MaxEnt().cost(data.tableaux), data.layout
        pairs, between = len(data.effect) * data.violations.size, leading * levels * rest + rest**2
        step = 5e-5 + 1e-8 * len(data.is_candidate) + 3e-9 * pairs + between * (3e-9 + 6e-11 * rest)
        floats = 40 * len(data.is_candidate) + 20 * pairs + 12 * between
        return Cost(plain.evaluation + 6 * step, (2 + len(data.scale) * (6 if self.is_exact else 0.5)) * step, floats)

    def longest_step(self, weights: Array, data: Any) -> Array | None:
        """While the general weights are far off, the offsets stand in for them, and a deviation would shoot up."""
        if self.is_exact:  # Holding an entry at such a limit would hide that the Hessian is indefinite.
            return None
        is_entry = jnp.arange(len(weights)) >= len(data.tableaux.scale)
        return jnp.where(is_entry, jnp.maximum(2 / data.scale, jnp.abs(weights)), jnp.inf)

    def first_inner(self, data: Any) -> Array:
        return jnp.zeros(data.layout.effects, data.scale.dtype)

    def solve_inner(self, weights: Array, counts: Array, data: Any, previous: Any) -> Array:
        """The mode. With hidden structure there may be several, and which is found must not depend on the last."""
        start = jnp.nan_to_num(previous) if data.output is None else self.first_inner(data)
        return find_mode(data, counts, weights, start)

    def likelihoods(self, counts: Sequence[Array], data: Any, context: Context) -> Likelihoods:
        """Only the first counts have one. Held-out data are scored after the fit, from the offsets that it finds."""

        def evaluate(parameters: Array) -> list[tuple[Array, Array]]:
            value, gradient = marginal(data, counts[0], parameters, context.inner)
            return [(value, gradient), *[(jnp.zeros_like(value), jnp.zeros_like(gradient))] * len(counts[1:])]

        return evaluate

    def curvature(self, weights: Array, counts: Array, data: Any, context: Context) -> DenseCurvature:
        if not self.is_exact:
            return DenseCurvature(*average_information(data, counts, weights, context.inner))
        matrix = survey(data, counts, weights, True).hessian
        magnitude = jnp.abs(jnp.diagonal(matrix))
        return DenseCurvature(matrix + jnp.diag(1e-8 * magnitude), magnitude)  # Enough to cover its errors.
