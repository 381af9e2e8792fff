"""Stochastic OT's probabilities, by following evaluation down the ranking scale.

Let A(S) be the active constraints of a set S (see `survivors`), and H_S(t) the probability that the constraints above t
leave exactly S, given that all of A(S) lie below t. For the whole tableau it is 1, and otherwise::

    H_S(t) = sum over steps (R, k) that lead to S of the integral from t to infinity of
             H_R(x) * pdf_k(x) * product(cdf_j(x) for j in A(R) - A(S) - {k}) dx

A final set wins with probability H_S(-infinity). All of this is kept in logs. The scale is cut into panels, and in each
it is the *log* of an integrand that is interpolated by a polynomial. That is nearly a parabola however steep the
integrand, so rare outcomes keep their relative accuracy, and no probability can come out negative.
"""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from maxent_jax.core.grammars.noise.gaussian import log_cdf, log_mills
from maxent_jax.core.grammars.noise.shared import matmul
from maxent_jax.core.grammars.ranking.survivors import Plan

NODES = 12
"""In each panel."""
SUBNODES = 3
"""Between two nodes."""
REACH = 7.0
"""Noise exceeds this with probability 1e-12."""
SPARSE = 0.2
"""How dense the panels are beyond the reach of every constraint, beside their density within it."""
NEVER = -1e9
"""Stands for the log of 0, since infinity would turn derivatives into NaN."""


def count_panels(columns: int) -> int:
    """More constraints can spread over more of the scale."""
    return 9 + min(columns, 30) // 2


@cache
def _rule() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a panel from 0 to 1: its nodes, the interpolation from them to subnodes, and the subnodes' log weights.

    The nodes cut the panel into pieces, and each piece has a Gauss-Legendre rule of its own.
    """
    legendre = np.polynomial.legendre
    nodes, (offsets, weights) = legendre.leggauss(NODES)[0], legendre.leggauss(SUBNODES)
    ends = np.concatenate([[-1], nodes, [1]])
    halves = np.diff(ends) / 2
    subnodes = (ends[:-1] + np.outer(offsets + 1, halves)).ravel()
    interpolation = np.linalg.solve(legendre.legvander(nodes, NODES - 1).T, legendre.legvander(subnodes, NODES - 1).T)
    return (nodes + 1) / 2, interpolation, np.log(np.outer(weights, halves / 2))


def _panel_edges(values: Array) -> Array:
    """From the top of the scale down. The highest value must be 0."""
    depths = jnp.sort(-values)
    gaps = jnp.diff(depths)
    near = jnp.minimum(gaps / 2, REACH)
    lengths = jnp.pad(jnp.stack([near, gaps - 2 * near, near], 1).ravel(), 1, constant_values=REACH)
    # However wide the gaps, they get at most half of the panels.
    is_far = np.arange(len(lengths)) % 3 == 2
    far = jnp.sum(lengths * is_far)
    shares = lengths * jnp.where(is_far, jnp.minimum(SPARSE, (lengths.sum() - far) / (far + 1)), 1)
    # Each stretch adds its length in step with its share of the panels.
    marks = jnp.linspace(0, 1, count_panels(len(values)) + 1)[:, None] * shares.sum()
    covered = jnp.clip((marks - (jnp.cumsum(shares) - shares)[None]) / jnp.maximum(shares, 1e-30)[None], 0, 1)
    return REACH - matmul(covered, lengths)


def _log_sum(terms: Array, axis: int | tuple[int, ...]) -> Array:
    top = lax.stop_gradient(terms.max(axis, keepdims=True))
    return jnp.log(jnp.exp(terms - top).sum(axis)) + top.squeeze(axis)


def _log_sum_by(terms: Array, groups: Array, count: int) -> Array:
    """The same for each group of rows; `NEVER` for an empty one."""
    top = jnp.maximum(jax.ops.segment_max(lax.stop_gradient(terms), groups, count), NEVER)
    total = jax.ops.segment_sum(jnp.exp(terms - top[groups]), groups, count)
    return jnp.log(jnp.where(total > 0.5, total, 1)) + top


def _log_running_sums(terms: Array) -> Array:
    """Along the first axis, the log of the sum of the exponentials up to each term."""
    tops = lax.cummax(lax.stop_gradient(terms))
    rescale = jnp.exp(jnp.concatenate([tops[:1], tops[:-1]]) - tops)

    def add(total: Array, parts: tuple[Array, Array]) -> tuple[Array, Array]:
        return (total * parts[0] + parts[1],) * 2

    return jnp.log(lax.scan(add, jnp.zeros_like(terms[0]), (rescale, jnp.exp(terms - tops)))[1]) + tops


def log_endings(values: Float[Array, "column"], is_present: Array, plan: Plan) -> Float[Array, "set"]:
    """The log probability that evaluation ends with each set. The highest value must be 0, as must absent ones."""
    nodes, interpolation, log_weights = _rule()
    edges = _panel_edges(lax.stop_gradient(values))
    widths = edges[:-1] - edges[1:]
    heights = (edges[:-1, None] - widths[:, None] * nodes[None]).ravel()[None] - values[:, None]
    # The highest constraint of a kind has the product of their cdfs for its cdf, and the sum of their pdf / cdf.
    is_kind = (plan.kinds[None] == jnp.arange(plan.is_active.shape[1])[:, None]) & is_present[None]
    log_below = matmul(is_kind.astype(values.dtype), log_cdf(heights))
    log_hazards = _log_sum_by(log_mills(heights), jnp.where(is_present, plan.kinds + 1, 0), len(is_kind) + 1)
    log_hazards = log_hazards.at[0].set(NEVER)  # The kind of absent constraints, and of steps that are padding.
    is_active = plan.is_active.astype(values.dtype)

    def log_pieces(log_h: Array, steps: Array, targets: Array) -> Array:
        """(subnode, piece, target, panel): the terms of the integrals that lead to some sets."""
        source, kind, place = steps.T
        terms = log_h[source] + log_hazards[kind] + matmul(is_active[source] - is_active[targets[place]], log_below)
        log_integrand = _log_sum_by(terms, place, len(targets)).reshape(len(targets), len(widths), NODES)
        fine = matmul(interpolation.T, (log_integrand + jnp.log(widths)[None, :, None]).reshape(-1, NODES).T)
        return fine.reshape(*log_weights.shape, len(targets), len(widths)) + log_weights[:, :, None, None]

    def descend(log_h: Array, level: tuple[Array, Array]) -> tuple[Array, Array]:
        steps, targets = level
        within = _log_running_sums(_log_sum(log_pieces(log_h, steps, targets), 0))
        through = _log_running_sums(within[-1].T).T
        above = jnp.pad(through[:, :-1], ((0, 0), (1, 0)), constant_values=2 * NEVER)
        found = jnp.moveaxis(jnp.logaddexp(above[None], within[:-1]), 0, 2).reshape(len(targets), -1)
        return lax.dynamic_update_slice_in_dim(log_h, found, targets[0], 0), through[:, -1]

    finals = jnp.arange(1 + plan.levels.size, len(is_active))
    log_h, inner = jnp.zeros((1 + plan.levels.size, heights.shape[1]), values.dtype), jnp.zeros(0, values.dtype)
    if plan.levels.size:
        log_h, inner = lax.scan(descend, log_h, (plan.inner_steps, plan.levels))
    final = _log_sum(log_pieces(log_h, plan.final_steps, finals), (0, 1, 3))
    log_reached = jnp.concatenate([jnp.zeros(1, values.dtype), inner.ravel(), final])

    # Any set is final if its active constraints are all absent.
    return jnp.where((plan.member >= 0) & ~jnp.any(plan.is_active & is_kind.any(1)[None], axis=1), log_reached, NEVER)
