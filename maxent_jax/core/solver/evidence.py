"""The evidence for a Gaussian prior: the log probability of the tokens, with the weights integrated out.

Laplace's method replaces the log posterior by its quadratic expansion at the fitted weights. Here that expansion keeps
its slope, which is not 0 for a weight on a bound, and is integrated only within the bounds, as is the prior.
Expectation propagation (Minka 2001) does that integral, so nothing jumps when a weight meets a bound.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.kernels import product
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar
from maxent_jax.core.solver.block_curvature import BlockCurvature
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature
from maxent_jax.core.solver.implicit import Objective, loglik, objective_gradient, widen

DEPTH = 30.0
"""A density is integrated until its log has fallen this far."""
NODES = 24
MAX_SWEEPS = 400
TOLERANCE = 1e-5
"""For the moments. The evidence is stationary in them, so its own error is about the square of this."""


class _Gaussian(NamedTuple):
    """For each weight, the function ``exp(shift * x - precision * x**2 / 2)``."""

    shift: Array
    precision: Array


def _truncated(gaussian: _Gaussian, lower: Array, upper: Array) -> tuple[Array, Array, Array]:
    """The log integral within bounds, the mean and the variance. Closed forms would cancel far out in a tail."""
    shift, precision = lax.stop_gradient(gaussian)
    peak = jnp.clip(shift / precision, lower, upper)
    fall = jnp.abs(shift - precision * peak)
    extent = 2 * DEPTH / (fall + jnp.sqrt(fall**2 + 2 * DEPTH * precision))
    sides = lax.stop_gradient(jnp.stack([jnp.maximum(lower - peak, -extent), jnp.minimum(upper - peak, extent)]))
    peak = lax.stop_gradient(peak)
    nodes, shares = (part[:, None, None] for part in np.polynomial.legendre.leggauss(NODES))
    x = ((nodes + 1) / 2 * sides[None]).reshape(2 * NODES, -1)
    widths = (shares / 2 * jnp.abs(sides)[None]).reshape(x.shape)
    mass = widths * jnp.exp(x * ((gaussian.shift - gaussian.precision * peak)[None] - gaussian.precision[None] * x / 2))
    total = mass.sum(0)
    mean = (mass * x).sum(0) / total
    height = peak * (gaussian.shift - gaussian.precision * peak / 2)
    return height + jnp.log(total), peak + mean, (mass * (x - mean[None]) ** 2).sum(0) / total


def log_box_integral(
    gradient: Array, information: Curvature, least: Array, is_free: Array, lower: Array, upper: Array
) -> Array:
    """The log integral of ``exp(-gradient @ x - x @ (information + diag(least)) @ x / 2)`` over a box.

    Each bound is replaced by a Gaussian factor, its *site*, which has the same effect on the mean and variance of its
    weight. A weight that is not free stands apart as a standard normal.
    """

    def assess(
        sites: _Gaussian, gradient: Array, information: Curvature, least: Array
    ) -> tuple[Array, _Gaussian, Array]:
        factor: Any = information.factorise(least + sites.precision, is_free)
        shift = jnp.where(is_free, sites.shift - gradient, 0)
        mean, variance = factor.solve(shift[None])[0], factor.variances()
        precision = 1 / variance - sites.precision
        precision += lax.stop_gradient(jnp.maximum(least - precision, 0))  # Only rounding errors can take it lower.
        cavity = _Gaussian(mean / variance - sites.shift, precision)
        log_mass, true_mean, true_variance = _truncated(cavity, lower, upper)
        whole = (jnp.sum(shift * mean) - factor.log_determinant()) / 2
        corrections = jnp.sum(log_mass - (jnp.log(variance) + mean**2 / variance) / 2)
        wanted = _Gaussian(
            true_mean / true_variance - cavity.shift, jnp.maximum(1 / true_variance - cavity.precision, 0)
        )
        wanted = _Gaussian(*(jnp.where(is_free, part, 0) for part in wanted))
        error = jnp.max(jnp.abs(true_mean - mean) / jnp.sqrt(variance) + jnp.abs(true_variance / variance - 1))
        return whole + corrections, wanted, error

    def sweep(carry: tuple[_Gaussian, Array, Array]) -> tuple[_Gaussian, Array, Array]:
        sites, _, sweeps = carry
        _, wanted, error = assess(sites, *frozen)
        # All sites move at once, so those of redundant constraints would overshoot together without damping.
        share = 0.6 / (1 + sweeps / 50)
        return (
            _Gaussian(*(old + share * (new - old) for old, new in zip(sites, wanted, strict=True))),
            error,
            sweeps + 1,
        )

    frozen = lax.stop_gradient((gradient, information, least))
    zero = jnp.zeros_like(gradient)
    first = _Gaussian(zero, zero), zero[0] + jnp.inf, zero[0]
    sites = lax.while_loop(lambda carry: (carry[1] > TOLERANCE) & (carry[2] < MAX_SWEEPS), sweep, first)[0]
    return assess(sites, gradient, information, least)[0]


def log_evidence(grammar: Grammar, objective: Objective, weights: Array) -> Array:
    """From the fitted weights. The likelihood's curvature is its Fisher information, which is never indefinite."""
    data, counts, prior, lower, upper = objective
    padded, context = widen(weights, data)
    information = _information(grammar, padded, counts, data, context)

    def pad(values: Array, held: float) -> Array:
        """A fixed weight, like padding, becomes an unbounded standard normal in both integrals, and cancels."""
        return jnp.pad(jnp.where(lower < upper, values, held), (0, len(padded) - len(weights)), constant_values=held)

    is_free, precision = pad(jnp.ones_like(weights), 0) > 0, pad(prior.sigma, 1) ** -2
    shift, gradient = pad(prior.mu - weights, 0) * precision, pad(objective_gradient(grammar, objective, weights), 0)

    # Both integrals run over the distance from a point that stays put, since the bounds must be constants.
    moved = pad(weights - lax.stop_gradient(weights), 0)
    box = lax.stop_gradient((pad(lower - weights, -jnp.inf), pad(upper - weights, jnp.inf)))
    slope = gradient - information.multiply(moved) - precision * moved
    posterior = log_box_integral(slope, information, precision, is_free, *box)
    normaliser = _truncated(_Gaussian(shift + precision * moved, precision), *box)[0].sum()
    return loglik(grammar, data, counts, weights) + posterior - normaliser + product(gradient + shift, moved)


def _information(grammar: Grammar, weights: Array, counts: Array, data: Tableaux, context: Context) -> Curvature:
    """In blocks where the grammar's curvature is, and otherwise in full."""
    if isinstance(grammar.zero_curvature(data), BlockCurvature):
        return grammar.curvature(weights, counts, data, context)
    matrix = grammar.information(weights, counts, data, context)
    return DenseCurvature(matrix, jnp.diagonal(matrix))
