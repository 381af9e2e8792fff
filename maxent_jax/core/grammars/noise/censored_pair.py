"""Censored NHG for two candidates, exactly, by inverting a moment generating function.

Let ``S = sum(d * max(0, weights + z))``, where d is the rival's violations minus the candidate's. Its moment
generating function is ``M(s) = product(Phi(-w) + exp(w u + u^2 / 2) Phi(w + u))`` with ``u = d s``, and for any
``theta > 0``::

    P(S > 0) + P(S = 0) / 2 = (1 / pi) * integral over t > 0 of Re[M(theta + i t) / (theta + i t)] dt

This is Gil-Pelaez's (1951) formula on a shifted line. Near the saddle point (Daniels 1954) the integrand is about as
small as the answer, so the rarer candidate keeps its relative accuracy in any tail.
"""

import math

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.grammars.noise.gaussian import ROOT_TWO_PI, complex_scaled_tail, log_cdf, mills, tilt_clipped
from maxent_jax.core.grammars.noise.shared import PerCandidate, State, Weights, matmul, with_derivatives

BLOCK = 48
MOST_NODES = BLOCK * 2**9
# For the error of a rule half as fine as the one used.
TOLERANCE = 1e-9


def log_probabilities(weights: Weights, differences: Weights) -> PerCandidate:
    """Both log probabilities, given the second candidate's violations minus the first's."""
    size = jnp.abs(differences).max()
    differences = differences / jnp.where(size > 0, size, 1)
    weights = jnp.where(differences != 0, weights, 0)
    # Roughly E[y]: any rule that picks the rarer candidate when one is very rare will do.
    mean = jnp.maximum(weights, 0) + 0.4 * jnp.exp(-jnp.abs(weights) * (1.1 + 0.45 * jnp.abs(weights)))
    first_is_rarer = jnp.all(differences <= 0) | (jnp.any(differences < 0) & (jnp.sum(differences * mean) <= 0))
    rarer = _log_share(weights, jnp.where(first_is_rarer, differences, -differences))
    pair = jnp.stack([rarer, jnp.where(size > 0, jnp.log1p(-jnp.exp(rarer)), rarer)])
    return jnp.where(first_is_rarer, pair, pair[::-1])


@with_derivatives
def _log_share(weights: Weights, differences: Weights) -> tuple[Array, Array, Array]:
    """``log(P(S > 0) + P(S = 0) / 2)``, with its gradient and Hessian.

    A constraint that favours the candidate but is nearly always clipped can make M explode before theta reaches a
    useful value. Then the cases in which it is and is not clipped are integrated apart, each on its own line.
    """
    frozen = lax.stop_gradient(weights)
    log_clipped, ratio = log_cdf(-weights), mills(-weights)
    columns = jnp.arange(len(weights))

    def add_case(state: State) -> State:
        left, total, gradient, second, _ = state
        # M explodes at about twice |w| / d. Split if the saddle point lies beyond most of the way there.
        onset = jnp.where((left > 0) & (frozen < -3), -1.3 * frozen / left, jnp.inf)
        splits = jnp.isfinite(onset.min()) & ~_is_past_saddle(onset.min(), frozen, left, log_clipped)
        is_unclipped = splits & (columns == jnp.argmin(onset))
        # A harmonically bounded candidate gets only half the ties. Its integral is unused, so make it an easy one.
        is_bounded = jnp.all(left <= 0)
        log_p, slopes, curvature = _invert(
            jnp.where(is_bounded, 0, weights),
            jnp.where(is_bounded, columns == 0, left),
            jnp.where(is_unclipped, -jnp.inf, jnp.where(is_bounded, -math.log(2), log_clipped)),
        )
        is_clipped = (differences != 0) & (is_bounded | (left == 0))
        log_p = jnp.where(is_bounded, -math.log(2), log_p) + jnp.sum(jnp.where(is_clipped, log_clipped, 0))
        slopes = jnp.where(is_clipped, -ratio, jnp.where(is_bounded, 0, slopes))
        curvature = jnp.where(is_bounded, 0, curvature) + jnp.diag(jnp.where(is_clipped, ratio * (weights - ratio), 0))
        # The probability's derivatives, divided by the probability, are averages over the cases.
        total = jnp.logaddexp(total, log_p)
        gradient += jnp.exp(log_p - total) * (slopes - gradient)
        second += jnp.exp(log_p - total) * (curvature + jnp.outer(slopes, slopes) - second)
        return jnp.where(is_unclipped, 0, left), total, gradient, second, splits

    zeros = jnp.zeros_like(weights)
    start = differences, jnp.asarray(-jnp.inf, weights.dtype), zeros, jnp.diag(zeros), jnp.array(True)
    _, total, gradient, second, _ = lax.while_loop(lambda state: state[-1], add_case, start)
    return total, gradient, second - jnp.outer(gradient, gradient)


def _is_past_saddle(theta: Array, weights: Weights, differences: Weights, log_clipped: Array) -> Array:
    """Whether ``M(theta) / theta`` is rising."""
    _, mean, _ = tilt_clipped(weights, differences * theta, log_clipped)
    return theta * jnp.sum(differences * mean) > 1


def _saddle(weights: Weights, differences: Weights, log_clipped: Array) -> Array:
    """The minimum of ``M(theta) / theta``, by bisecting log theta between generous bounds."""
    gain = differences.max()
    size = jnp.sum(jnp.abs(differences) * (3 * jnp.abs(weights) + 3))
    lowest, highest = 0.1 / size, (size / gain + 3) / gain

    def halve(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        theta, factor = state
        is_past = _is_past_saddle(theta, weights, differences, log_clipped)
        return jnp.where(is_past, theta / factor, theta * factor), jnp.sqrt(factor)

    # The peak is about 1 wide wherever it is, so huge weights need more digits.
    halvings = 16 + jnp.log2(1 + size / 300).astype(int).clip(0, 48)
    return lax.fori_loop(0, halvings, halve, (jnp.sqrt(lowest * highest), (highest / lowest) ** 0.25))[0]


def _invert(weights: Weights, differences: Weights, log_clipped: Array) -> tuple[Array, Array, Array]:
    """The integral's log and its derivatives, by the midpoint rule, doubling the nodes until it has converged.

    ``log_clipped`` is the log of each factor's first term, or -inf to leave that term out.
    """
    dtype = weights.dtype
    eps = float(jnp.finfo(dtype).eps)
    frozen = lax.stop_gradient(weights)
    theta = _saddle(frozen, differences, lax.stop_gradient(log_clipped))
    log_scale, _, variance = tilt_clipped(frozen, differences * theta, lax.stop_gradient(log_clipped))
    tilt = differences * theta
    differs = differences != 0

    # t = width * sinh(spread * sin(angle)) / (spread * cos(angle)) makes the integrand smooth and periodic in the
    # angle, despite its slow decay. It is linear across the peak, then geometric out to the smallest difference.
    width = 5 / jnp.sqrt(jnp.sum(differences**2 * variance) + 1 / theta**2)
    spread = jnp.log(1.1 + 14 / (width * jnp.min(jnp.abs(differences), where=differs, initial=1)))

    # Each factor of M is divided by its value at t = 0, so that nothing overflows.
    mean = (weights + tilt)[:, None]
    clipped = jnp.exp(log_clipped - log_scale)[:, None]
    edge = jnp.exp(-0.5 * weights**2 - log_scale)[:, None]
    log_bulk = jnp.where(mean > 0, (tilt * (weights + 0.5 * tilt) - log_scale)[:, None], -jnp.inf)
    sign = jnp.where(mean > 0, 1, -1).astype(dtype)
    # No number of nodes removes the rounding errors of exponents as large as the weights' squares.
    rounding = eps * (100 + jnp.max(frozen**2))
    alternating = jnp.asarray((-1.0) ** np.arange(BLOCK), dtype)

    def add_block(state: State) -> State:
        nodes, first, sums, second, _ = state
        angle = (first + jnp.arange(BLOCK, dtype=dtype) + 0.5) * (0.5 * math.pi / nodes)
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        growth = jnp.exp(spread * sin)
        t = width * (growth - 1 / growth) / (2 * spread * cos)
        dt = (0.5 * width * (growth + 1 / growth) + t * sin / cos) / (2 * nodes)
        u = differences[:, None] * t[None]
        # Phi(x) = 1 - Phi(-x) keeps the argument in the right half-plane; the bulk is the term from the 1.
        bulk = jnp.exp(lax.complex(log_bulk - 0.5 * u * u, mean * u))
        unclipped = bulk - sign * edge * complex_scaled_tail(sign * mean, sign * u)
        factors = jnp.where(differs[:, None], clipped + unclipped, 1)
        product = jnp.prod(factors, axis=0) * dt
        line = lax.complex(jnp.full_like(t, theta), t)
        inverse = 1 / line
        integrand = (product * inverse).real
        # By parts, the second term's derivative in w is itself times d * s, plus phi(w), which the first cancels.
        s, d = line[None], differences[:, None]
        size = factors.real**2 + factors.imag**2
        reciprocal = factors.conj() / jnp.where(size > eps**4, size, 1)
        uncancelled = jnp.where(log_clipped[:, None] == -jnp.inf, edge / ROOT_TWO_PI, 0) * inverse[None]
        once = (d * unclipped + uncancelled) * reciprocal
        twice = (d * (d * s * unclipped + edge / ROOT_TWO_PI) - weights[:, None] * uncancelled) * reciprocal
        slopes = (once * product[None]).real
        across = matmul(once * s * product[None], once.T).real
        block = jnp.where(np.eye(len(weights), dtype=bool), jnp.diag((twice * product[None]).real.sum(axis=1)), across)
        second = jnp.where(first == 0, 0, second) + block
        # The highest even cosine coefficients that these nodes resolve measure the error of a rule half as fine.
        ripple = 2 * alternating * integrand * sin * cos
        checks = [integrand, jnp.abs(integrand), ripple, 2 * ripple * (cos * cos - sin * sin)]
        sums = jnp.where(first == 0, 0, sums) + jnp.concatenate([jnp.stack(checks), slopes]).sum(axis=1)
        is_complete = first + BLOCK == nodes
        is_rough = (jnp.abs(sums[2:4]).max() > TOLERANCE * sums[0] + rounding * sums[1]) & (nodes < MOST_NODES)
        going = ~is_complete | is_rough
        nodes, first = jnp.where(is_complete, 2 * nodes, nodes), jnp.where(is_complete, 0, first + BLOCK)
        return nodes, first, sums, second, going

    totals = jnp.zeros(4 + len(weights), dtype), jnp.zeros((len(weights), len(weights)), dtype)
    start = jnp.asarray(BLOCK, dtype), jnp.zeros((), dtype), *totals, jnp.array(True)
    _, _, sums, second, _ = lax.while_loop(lambda state: state[-1], add_block, start)
    # Should the integral ever cancel to rounding error, the log stays finite.
    total = jnp.maximum(sums[0], eps * sums[1])
    gradient = sums[4:] / total
    log_p = jnp.sum(jnp.where(differs, log_scale, 0)) + jnp.log(total)
    return log_p, gradient, second / total - jnp.outer(gradient, gradient)
