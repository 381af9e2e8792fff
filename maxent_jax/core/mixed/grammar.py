"""MaxEnt with random effects, as the solver sees it: a likelihood and a prior on a longer vector of parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.grammars.base import Context, Likelihoods
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.mixed.laplace import average_information, find_mode, hessian, marginal
from maxent_jax.core.solver.curvature import DenseCurvature


@dataclass(frozen=True)
class Marginal(MaxEnt):
    """The likelihood with the offsets integrated out. Its data are a `Design`."""

    is_exact: bool = True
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
        return Cost(plain.evaluation + 10 * step, len(data.scale) * (plain.evaluation + 3 * step), floats)

    def likelihoods(self, counts: Sequence[Array], data: Any, context: Context) -> Likelihoods:
        """Only the first counts have one. Held-out data are scored after the fit, from the offsets that it finds."""

        def evaluate(parameters: Array) -> list[tuple[Array, Array]]:
            value, gradient = marginal(data, counts[0], parameters, find_mode(data, counts[0], parameters))
            return [(value, gradient), *[(jnp.zeros_like(value), jnp.zeros_like(gradient))] * len(counts[1:])]

        return evaluate

    def information(self, weights: Array, counts: Array, data: Any, context: Context) -> Array:
        """The observed information, since the expected has no closed form."""
        return self.curvature(weights, counts, data, context).matrix

    def curvature(self, weights: Array, counts: Array, data: Any, context: Context) -> DenseCurvature:
        method = hessian if self.is_exact else average_information
        return DenseCurvature(*method(data, counts, weights, find_mode(data, counts, weights)))
