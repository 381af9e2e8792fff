"""Censored NHG for two candidates, exactly, by inverting a moment generating function.

Let ``S = sum(d * max(0, weights + z))``, where d is the rival's violations minus the candidate's. Its moment
generating function is ``M(s) = product(Phi(-w) + exp(w u + u^2 / 2) Phi(w + u))`` with ``u = d s``, and for any
``theta > 0``::

    P(S > 0) + P(S = 0) / 2 = (1 / pi) * integral over t > 0 of Re[M(theta + i t) / (theta + i t)] dt

This is Gil-Pelaez's (1951) formula on a shifted line. Near the saddle point (Daniels 1954) the integrand is about as
small as the answer, so the rarer candidate keeps its relative accuracy in any tail.
"""

import math
from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.noisy.gaussian import clipped_mean_and_variance, log_cdf, log_clipped_moment, mills
from maxent_jax.core.noisy.shared import PerCandidate, Weights, with_jacobian

BLOCK = 64
MOST_NODES = 2**15
TOL = 3e-8
CA, CB = 3.0, 3.0


def log_probabilities(weights: Weights, differences: Weights) -> PerCandidate:
    """Both log probabilities, given the second candidate's violations minus the first's."""
    size = jnp.abs(differences).max()
    differences = differences / jnp.where(size > 0, size, 1)
    weights = jnp.where(differences != 0, weights, 0)
    mean, _ = clipped_mean_and_variance(lax.stop_gradient(weights), jnp.zeros_like(weights))
    first_is_rarer = jnp.all(differences <= 0) | (jnp.any(differences < 0) & (jnp.sum(differences * mean) <= 0))
    rarer = _log_share(weights, jnp.where(first_is_rarer, differences, -differences))
    pair = jnp.stack([rarer, jnp.where(size > 0, jnp.log1p(-jnp.exp(rarer)), rarer)])
    return jnp.where(first_is_rarer, pair, pair[::-1])


@with_jacobian
def _log_share(weights: Weights, differences: Weights) -> tuple[Array, Array]:
    """``log(P(S > 0) + P(S = 0) / 2)`` and its gradient."""
    differs = differences != 0
    is_bounded = jnp.all(differences <= 0)
    # A harmonically bounded candidate gets only half the ties. Its integral is unused, so make it an easy one.
    log_tie = jnp.sum(jnp.where(differs, log_cdf(-weights), 0)) - math.log(2)
    tie_gradient = jnp.where(differs, -mills(-weights), 0)
    easy = (jnp.arange(len(weights)) == 0).astype(weights.dtype)
    log_p, gradient = _invert(jnp.where(is_bounded, 0, weights), jnp.where(is_bounded, easy, differences))
    return jnp.where(is_bounded, log_tie, log_p), jnp.where(is_bounded, tie_gradient, gradient)


def _abscissa(weights: Weights, differences: Weights) -> Array:
    """A good theta: the minimum of ``M(theta) / theta``, by bisection, or less where that costs little."""
    gain = differences.max()
    lowest = 0.1 / jnp.linalg.norm(differences)
    highest = (jnp.sum(jnp.abs(differences) * (3 * jnp.abs(weights) + 3)) / gain + 3) / gain

    def halve(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        theta, factor = state
        mean, _ = clipped_mean_and_variance(weights, differences * theta)
        return jnp.where(theta * jnp.sum(differences * mean) > 1, theta / factor, theta * factor), jnp.sqrt(factor)

    theta, _ = lax.fori_loop(0, 16, halve, (jnp.sqrt(lowest * highest), (highest / lowest) ** 0.25))
    # Where ties dominate, M is flat up to the point at which a rare and fast-oscillating term takes over.
    thetas = jnp.stack([theta, 0.6 * theta])
    log_moment = log_clipped_moment(weights[None], thetas[:, None] * differences[None])[0].sum(axis=1)
    return jnp.where((log_moment[1] < log_moment[0] + 1) & (theta > 3), thetas[1], theta)


@cache
def _weideman(terms: int) -> tuple[float, list[float]]:
    """The scale and polynomial, highest power first, of Weideman's (1994) expansion of the Faddeeva function."""
    scale = math.sqrt(terms / math.sqrt(2))
    angle = np.arange(1 - 2 * terms, 2 * terms) * np.pi / (2 * terms)
    t = scale * np.tan(angle / 2)
    cosines = np.cos(np.outer(np.arange(terms, 0, -1), angle))
    return scale, (cosines @ (np.exp(-t * t) * (scale**2 + t * t)) / (4 * terms)).tolist()


def _erfcx(real: Array, imaginary: Array) -> Array:
    """``exp(z^2) erfc(z)`` for ``Re z >= 0``, to 1e-13. Real arithmetic vectorises, which JAX's own does not."""
    scale, coefficients = _weideman(32)
    norm = 1 / ((scale + real) ** 2 + imaginary**2)
    inverse = lax.complex((scale + real) * norm, -imaginary * norm)
    x, y = 2 * scale * inverse.real - 1, 2 * scale * inverse.imag
    # A real polynomial at x + iy, by division by the real quadratic that has that root (Knuth, section 4.6.4).
    twice, square = 2 * x, x * x + y * y
    a, b = jnp.full_like(x, coefficients[0]), jnp.full_like(x, coefficients[1])
    for coefficient in coefficients[2:]:
        a, b = b + twice * a, coefficient - square * a
    return inverse * (2 * lax.complex(a * x + b, a * y) * inverse + 1 / math.sqrt(math.pi))


def _invert(weights: Weights, differences: Weights) -> tuple[Array, Array]:
    """The integral's log and gradient, by the midpoint rule, doubling the nodes until it has converged."""
    dtype = weights.dtype
    frozen = lax.stop_gradient(weights)
    theta = _abscissa(frozen, differences)
    tilt = differences * theta
    differs = differences != 0

    # t = width * sinh(spread * sin(angle)) / (spread * cos(angle)) makes the integrand smooth and periodic in the
    # angle, despite its slow decay. It is linear across the peak, then geometric out to the smallest difference.
    _, variance = clipped_mean_and_variance(frozen, tilt)
    width = CA / jnp.sqrt(jnp.sum(differences**2 * variance) + 1 / theta**2)
    spread = jnp.arcsinh(jnp.maximum(CB / (width * jnp.min(jnp.abs(differences), where=differs, initial=1)), 0.1))

    # Each factor of M is divided by its value at t = 0, so that nothing overflows.
    log_scale = lax.stop_gradient(log_clipped_moment(frozen, tilt)[0])
    mean = weights + tilt
    sign = jnp.where(mean > 0, 1, -1).astype(dtype)
    clipped = jnp.exp(log_cdf(-weights) - log_scale)[:, None]
    edge = (-0.5 * sign * jnp.exp(-0.5 * weights**2 - log_scale))[:, None]
    log_bulk = jnp.where(mean > 0, tilt * (weights + 0.5 * tilt) - log_scale, -jnp.inf)[:, None]
    mean, sign = mean[:, None], sign[:, None]
    alternating = jnp.asarray((-1.0) ** np.arange(BLOCK), dtype)
    tolerance = max(TOL, 100 * float(jnp.finfo(dtype).eps))

    def add_block(state: tuple[Array, ...]) -> tuple[Array, ...]:
        nodes, first, sums, _ = state
        angle = (first + jnp.arange(BLOCK, dtype=dtype) + 0.5) * (0.5 * math.pi / nodes)
        sin, cos = lax.optimization_barrier((jnp.sin(angle), jnp.cos(angle)))
        t = width * jnp.sinh(spread * sin) / (spread * cos)
        dt = (width * jnp.cosh(spread * sin) + t * sin / cos) / (2 * nodes)
        t, dt = lax.optimization_barrier((t, dt))
        u = differences[:, None] * t[None]
        root = sign * math.sqrt(0.5)
        bulk = jnp.exp(log_bulk - 0.5 * u * u)
        unclipped = edge * _erfcx(root * mean, root * u) + lax.complex(
            bulk * jnp.cos(mean * u), bulk * jnp.sin(mean * u)
        )
        unclipped = lax.optimization_barrier(unclipped)
        factors = jnp.where(differs[:, None], clipped + unclipped, 1)
        product = jnp.prod(factors, axis=0) * dt
        integrand = (product.real * theta + product.imag * t) / (theta**2 + t * t)
        # A factor's derivative in its weight is d * s * unclipped, by parts.
        size = factors.real**2 + factors.imag**2
        slopes = (unclipped * factors.conj() * product[None]).real / jnp.where(
            size > jnp.finfo(dtype).eps ** 4, size, 1
        )
        # The two highest cosine coefficients that these nodes resolve measure the error of a rule half as fine.
        ripple = 2 * alternating * integrand * sin * cos
        terms = jnp.concatenate([jnp.stack([integrand, ripple, 2 * ripple * (cos * cos - sin * sin)]), slopes])
        sums = jnp.where(first == 0, 0, sums) + terms.sum(axis=1)
        is_complete = first + BLOCK == nodes
        is_rough = (jnp.abs(sums[1:3]).max() > tolerance * sums[0]) & (nodes < MOST_NODES)
        going = ~is_complete | is_rough
        return jnp.where(is_complete, 2 * nodes, nodes), jnp.where(is_complete, 0, first + BLOCK), sums, going

    start = jnp.asarray(BLOCK, dtype), jnp.zeros((), dtype), jnp.zeros(3 + len(weights), dtype), jnp.array(True)
    nodes, _, sums, _ = lax.while_loop(lambda state: state[3], add_block, start)
    return jnp.sum(jnp.where(differs, log_scale, 0)) + jnp.log(sums[0]), differences * sums[3:] / sums[0]
