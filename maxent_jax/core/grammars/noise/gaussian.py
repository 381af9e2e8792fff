"""The standard normal distribution in log space, accurate however far into the tail.

Everything rests on one polynomial for the scaled tail ``exp(x^2 / 2) Phi(-x)``. JAX's own functions join several
approximations, which makes them slower to run and to compile, and they underflow or lose digits in the tails.
"""

import math
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

ROOT_TWO_PI = math.sqrt(2 * math.pi)
LOG_ROOT_TWO_PI = math.log(ROOT_TWO_PI)
# Stands for an absent bound: infinity would turn derivatives into NaN.
UNBOUNDED = 1e9


@cache
def _expansion(terms: int, real_terms: int | None = None) -> tuple[float, list[float]]:
    """Weideman's (1994) expansion: a scale L and a polynomial P, highest power first, such that for ``Re x >= 0``::

        exp(x^2 / 2) Phi(-x) = (1 / sqrt(2 pi) + P((L - x) / (L + x)) / (L + x)) / (L + x)

    On the real line alone, its first ``real_terms`` Chebyshev terms are as good.
    """
    scale = math.sqrt(terms * math.sqrt(2))
    angle = np.arange(1 - 2 * terms, 2 * terms) * np.pi / (2 * terms)
    t = scale * np.tan(angle / 2)
    cosines = np.cos(np.outer(np.arange(1, terms + 1), angle))
    coefficients: np.ndarray = cosines @ (np.exp(-t * t / 2) * (scale**2 + t * t)) / (4 * terms)
    if real_terms:
        coefficients = np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.poly2cheb(coefficients)[:real_terms])
    return scale, coefficients[::-1].tolist()


@jax.jit
def _scaled_tail(x: Array) -> Array:
    """``exp(x^2 / 2) Phi(-|x|)``, to a relative error of 1e-14."""
    scale, coefficients = _expansion(40, 21)
    inverse = 1 / (scale + jnp.abs(x))
    z = 2 * scale * inverse - 1
    total = coefficients[0] * z + coefficients[1]
    for coefficient in coefficients[2:]:
        total = total * z + coefficient
    # Dividing last keeps the compiler from copying the polynomial into everything that uses it.
    return (1 / ROOT_TWO_PI + total * inverse) / (scale + jnp.abs(x))


def complex_scaled_tail(real: Array, imaginary: Array) -> Array:
    """``exp(x^2 / 2) Phi(-x)`` for ``Re x >= 0``, to 1e-13: the Faddeeva function, rescaled."""
    scale, coefficients = _expansion(32)
    norm = (scale + real) ** 2 + imaginary**2
    inverse = lax.complex((scale + real) / norm, -imaginary / norm)
    x, y = 2 * scale * inverse.real - 1, 2 * scale * inverse.imag
    # A real polynomial at x + iy in real arithmetic, by division by the quadratic with that root (Knuth, 4.6.4).
    twice, square = 2 * x, x * x + y * y
    a, b = jnp.full_like(x, coefficients[0]), jnp.full_like(x, coefficients[1])
    for coefficient in coefficients[2:]:
        a, b = b + twice * a, coefficient - square * a
    return inverse * (lax.complex(a * x + b, a * y) * inverse + 1 / ROOT_TWO_PI)


def _scaled_cdf(x: Array) -> tuple[Array, Array]:
    """``Phi(x)`` as ``value * exp(exponent)``, with a value that neither underflows nor overflows."""
    tail = _scaled_tail(x)
    return jnp.where(x < 0, tail, 1 - tail * jnp.exp(-0.5 * x * x)), -0.5 * jnp.minimum(x, 0) ** 2


@jax.custom_jvp
def log_cdf(x: Array) -> Array:
    """``log Phi(x)``, with finite derivatives of every order."""
    value, exponent = _scaled_cdf(x)
    tail = _scaled_tail(x) * jnp.exp(-0.5 * x * x)
    # Close to 1, the series keeps the digits that 1 - tail rounds away.
    return jnp.where(x > 4.5, -tail * (1 + tail * (0.5 + tail / 3)), jnp.log(value) + exponent)


@jax.custom_jvp
def mills(x: Array) -> Array:
    """The inverse Mills ratio ``phi(x) / Phi(x)``, which is the slope of `log_cdf`."""
    return jnp.where(x < 0, 1, jnp.exp(-0.5 * x * x)) / (ROOT_TWO_PI * _scaled_cdf(x)[0])


log_cdf.defjvps(lambda dx, _, x: dx * mills(x))
mills.defjvps(lambda dx, ratio, x: dx * (-ratio * (x + ratio)))


@jax.custom_jvp
def log_mills(x: Array) -> Array:
    """``log(phi(x) / Phi(x))``, without underflow on the right or cancellation on the left."""
    return -0.5 * jnp.maximum(x, 0) ** 2 - jnp.log(ROOT_TWO_PI * _scaled_cdf(x)[0])


log_mills.defjvps(lambda dx, _, x: dx * -(x + mills(x)))


def log_add(a: Array, b: Array) -> Array:
    """``log(exp(a) + exp(b))``, to an absolute error of rounding. It is much quicker than `logaddexp` on a CPU."""
    return jnp.maximum(a, b) + jnp.log(1 + jnp.exp(jnp.where(a == b, 0, -jnp.abs(a - b))))


def _upper_quantile(log_p: Array) -> Array:
    """The x with ``log Phi(-x) = log_p <= log(1/2)``, to 1e-10: Hastings's approximation and one step of Halley's."""
    t = jnp.sqrt(-2 * log_p)
    # Abramowitz and Stegun, 26.2.23.
    x = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    x = jnp.maximum(x, 0)
    tail = _scaled_tail(x)
    newton = (jnp.log(tail) - 0.5 * x * x - log_p) * ROOT_TWO_PI * tail
    return x + newton / (1 + 0.5 * newton * (1 / (ROOT_TWO_PI * tail) - x))


@jax.custom_jvp
def draw_between(lower: Array, upper: Array, uniform: Array) -> tuple[Array, Array]:
    """Turn uniform numbers into standard normal ones truncated to intervals, smoothly in the finite bounds.

    Returns the draws and the log mass of each interval; an empty one has a draw of 0 and a log mass of -inf.
    """
    eps = jnp.finfo(uniform.dtype).eps
    # Reflected into the lower tail, the mass is no difference of two numbers close to 1.
    flip = lower + upper > 0
    low, high = jnp.where(flip, -upper, lower), jnp.where(flip, -lower, upper)
    top, exponent = _scaled_cdf(high)
    bottom = _scaled_tail(low) * jnp.exp(-0.5 * low * low - exponent)
    is_open = (low < high) & (top - bottom > 8 * eps * top)
    level = bottom + jnp.where(flip, 1 - uniform, uniform) * (top - bottom)
    is_positive = level > 0.5
    distance = _upper_quantile(jnp.log(jnp.where(is_positive, jnp.maximum(1 - level, eps), level)) + exponent)
    draw = jnp.where(flip == is_positive, -distance, distance)
    return jnp.where(is_open, draw, 0), jnp.log(jnp.where(is_open, top - bottom, 0)) + exponent


@draw_between.defjvp
def _draw_between_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Any, Any]:
    lower, upper, uniform = primals
    draw, log_mass = draw_between(*primals)

    def density_ratio(bound: Array, log_divisor: Array) -> Array:
        return jnp.exp(jnp.where(log_mass > -jnp.inf, -0.5 * bound * bound - log_divisor, -jnp.inf))

    # Phi(draw) = (1 - uniform) Phi(lower) + uniform Phi(upper).
    at_draw, at_mass = -0.5 * draw * draw, log_mass + LOG_ROOT_TWO_PI
    d_draw = (1 - uniform) * density_ratio(lower, at_draw) * tangents[0]
    d_draw += uniform * density_ratio(upper, at_draw) * tangents[1]
    d_log_mass = density_ratio(upper, at_mass) * tangents[1] - density_ratio(lower, at_mass) * tangents[0]
    return (draw, log_mass), (d_draw, d_log_mass)


def tilt_clipped(weights: Array, tilt: Array, log_clipped: Array) -> tuple[Array, Array, Array]:
    """``log E[exp(tilt * y)]`` for ``y = max(0, weight + z)``, and y's mean and variance under that tilt.

    ``log_clipped`` is ``log Phi(-weights)``, or -inf to leave ``y = 0`` out.
    """
    centre = weights + tilt
    value, _ = _scaled_cdf(centre)
    # Both forms are tilt * (weight + tilt / 2) + log Phi(centre); each is free of cancellation on its own side.
    log_unclipped = jnp.log(value) + jnp.where(centre < 0, -0.5 * weights**2, tilt * (weights + 0.5 * tilt))
    total = log_add(log_clipped, log_unclipped)
    unclipped, ratio = jnp.exp(log_unclipped - total), mills(centre)
    mean = jnp.maximum(centre + ratio, 0)
    return total, unclipped * mean, unclipped * (jnp.maximum(1 - ratio * mean, 0) + (1 - unclipped) * mean**2)
