"""The standard normal distribution in log space, accurate however far into the tail."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


def _far(x: Array) -> float:
    """How many standard deviations out the distribution function is still safely above underflow."""
    return 35.0 if x.dtype == jnp.float64 else 11.0


def _tail_series(x: Array) -> Array:
    """``|x| Phi(x) / phi(x)`` for ``x <= -_far(x)``, where seven terms reach rounding error."""
    inverse_square = 1 / (x * x)
    total = jnp.ones_like(x)
    for odd in (11, 9, 7, 5, 3, 1):
        total = 1 - odd * inverse_square * total
    return total


@jax.custom_jvp
def log_cdf(x: Array) -> Array:
    """``log Phi(x)``, with finite derivatives of every order. JAX's own loses half its digits near -20."""
    is_far = x < -_far(x)
    tail = 0.5 * lax.erfc(jnp.abs(x) * math.sqrt(0.5))
    # The cases share one logarithm, which is the dearest step. The last term restores what 1 - tail rounds away.
    head = 1 - tail
    inside = jnp.where(is_far, _tail_series(x) / -x, jnp.where(x < 0, tail, head))
    return jnp.log(inside) + jnp.where(is_far, -0.5 * x * x - LOG_ROOT_TWO_PI, jnp.where(x < 0, 0, (1 - head) - tail))


@jax.custom_jvp
def mills(x: Array) -> Array:
    """The inverse Mills ratio ``phi(x) / Phi(x)``, which is the slope of `log_cdf`."""
    near = jnp.exp(-0.5 * x * x - LOG_ROOT_TWO_PI) / (0.5 * lax.erfc(-x * math.sqrt(0.5)))
    return jnp.where(x < -_far(x), -x / _tail_series(x), near)


log_cdf.defjvps(lambda dx, _, x: dx * mills(x))
mills.defjvps(lambda dx, ratio, x: dx * (-ratio * (x + ratio)))


def log_mills(x: Array) -> Array:
    """``log(phi(x) / Phi(x))``, without underflow on the right or cancellation on the left."""
    return jnp.where(x < 0, jnp.log(mills(jnp.minimum(x, 0))), -0.5 * x * x - LOG_ROOT_TWO_PI - log_cdf(x))


@jax.custom_jvp
def quantile(log_p: Array) -> Array:
    """The inverse of `log_cdf`."""
    edge = -0.5 * _far(log_p) ** 2
    near = ndtri(jnp.exp(jnp.maximum(log_p, edge)))
    # Far out, x^2 + log(x^2) + 2 / x^2 = level, to within 5 / x^4.
    level = -2 * (jnp.minimum(log_p, edge) + LOG_ROOT_TWO_PI)
    log_level = jnp.log(level)
    square = level - log_level + (log_level - 2) / level + (log_level * (0.5 * log_level - 3) + 7) / level**2
    return jnp.where(log_p < edge, -jnp.sqrt(square), near)


quantile.defjvps(lambda dlog_p, x, _: dlog_p * (1 / mills(x)))


def draw_between(lower: Array, upper: Array, uniform: Array) -> tuple[Array, Array, Array]:
    """Turn uniform numbers into standard normal ones truncated to intervals, smoothly in the finite bounds.

    Returns the draws, the log mass of each interval, and whether it has any; an empty one gives finite filler.
    """
    # Reflected into the lower tail, the mass is no difference of two numbers close to 1.
    flip = lower + upper > 0
    low, high = jnp.where(flip, -upper, lower), jnp.where(flip, -lower, upper)
    log_high = log_cdf(high)
    gap = log_cdf(low) - log_high
    is_open = gap < -8 * jnp.finfo(gap.dtype).eps
    below = jnp.exp(jnp.where(is_open, gap, -1))
    uniform = jnp.where(flip, 1 - uniform, uniform)
    fraction = jnp.minimum(below + uniform * (1 - below), 1 - jnp.finfo(gap.dtype).eps)
    draw = quantile(log_high + jnp.log(fraction))
    return jnp.where(is_open, jnp.where(flip, -draw, draw), 0), log_high + jnp.log(1 - below), is_open


def log_clipped_moment(weights: Array, tilt: Array) -> tuple[Array, Array]:
    """``log E[exp(tilt * y)]`` for ``y = max(0, weight + z)``, and the fraction of it that comes from ``y > 0``."""
    mean = weights + tilt
    # Both forms are tilt * (weight + tilt / 2) + log Phi(mean); each is free of cancellation on its own side.
    left = -0.5 * weights**2 - LOG_ROOT_TWO_PI - jnp.log(mills(jnp.minimum(mean, 0)))
    unclipped = jnp.where(mean < 0, left, tilt * (weights + 0.5 * tilt) + log_cdf(mean))
    total = jnp.logaddexp(log_cdf(-weights), unclipped)
    return total, jnp.exp(unclipped - total)


def clipped_mean_and_variance(weights: Array, tilt: Array) -> tuple[Array, Array]:
    """The first two derivatives of `log_clipped_moment` in the tilt."""
    _, unclipped = log_clipped_moment(weights, tilt)
    ratio = mills(weights + tilt)
    mean = jnp.maximum(weights + tilt + ratio, 0)
    return unclipped * mean, unclipped * (jnp.maximum(1 - ratio * mean, 0) + (1 - unclipped) * mean**2)
