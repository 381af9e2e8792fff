"""A penalty's kinks cut the weights' box into smooth pieces. Each Newton step stays within one of them."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.priors import Prior


class Piece(NamedTuple):
    """The objective at some weights, within the smooth piece in which it falls."""

    side: Array | float  # (constraint,): the side taken at kinks
    lower: Array  # (constraint,)
    upper: Array  # (constraint,)
    prior_gradient: Array  # (constraint,)
    gradient: Array  # (constraint,): the objective's
    is_held: Array  # (constraint,): whether the gradient holds a weight on a bound or kink

    @property
    def projected_gradient(self) -> Array:
        """How steeply the objective falls along each weight. At an optimum this is 0."""
        return jnp.where(self.is_held, 0, jnp.abs(self.gradient))


def find_piece(prior: Prior, weights: Array, slope: Array, lower: Array, upper: Array) -> Piece:
    """The piece in which to step from `weights`, where minus the log likelihood has the gradient `slope`."""
    side: Array | float = 0.0
    if kinks := prior.kinks():
        # The penalty need not be defined beyond the bounds, so on one only the inner side is tried.
        inwards = jnp.where(weights <= lower, 1, jnp.where(weights >= upper, -1, 0)).astype(weights.dtype)
        up, down = (jax.grad(prior.penalty)(weights, jnp.where(inwards == 0, way, inwards)) for way in (1, -1))
        rising = jnp.where(inwards == 0, slope + (up + down) / 2 < 0, inwards > 0)
        side, prior_gradient = jnp.where(rising, 1, -1).astype(weights.dtype), jnp.where(rising, up, down)
        for kink in kinks:
            is_below = (kink < weights) | ((kink == weights) & rising)
            lower = jnp.where(is_below, jnp.maximum(lower, kink), lower)
            upper = jnp.where(is_below, upper, jnp.minimum(upper, kink))
    else:
        prior_gradient = jax.grad(prior.penalty)(weights)
    gradient = slope + prior_gradient
    is_held = ((weights <= lower) & (gradient >= 0)) | ((weights >= upper) & (gradient <= 0))
    return Piece(side, lower, upper, prior_gradient, gradient, is_held)
