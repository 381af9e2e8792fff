"""Importance sampling of the clipped weights under which one candidate wins, for candidates too rare to count.

The candidate wins or ties when ``rows @ y >= 0``, where ``y = max(0, weights + z)`` and each row is a rival's
violations minus its own. Nothing here is differentiated.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float

from maxent_jax.core.grammars.noise import cones
from maxent_jax.core.grammars.noise.cones import Rows
from maxent_jax.core.grammars.noise.gaussian import UNBOUNDED, draw_between, log_add, log_cdf, tilt_clipped
from maxent_jax.core.grammars.noise.shared import Weights, matmul

LEAST_GAIN = 1e-3
"""The search for a tilt ends when a step cannot lower the log of Chernoff's bound by this much."""


class Proposal(NamedTuple):
    """How to draw one candidate's wins."""

    rows: Rows
    is_binding: Bool[Array, "row constraint"]
    """Past its last positive entry a row can only fall, so from there on it must stay at or above 0."""
    tilts: Weights
    is_forced: Bool[Array, "constraint"]


def propose(differences: Rows, is_forced: Bool[Array, "constraint"], weights: Weights) -> Proposal:
    """From the rivals' violations minus the candidate's, and `must_clip`. Bounded rivals may be left out."""
    rows = cones.unit_rows(jnp.where(is_forced[None], 0, differences))
    places = jnp.arange(len(weights))[None]
    last_positive, last = (jnp.where(mask, places, -1).max(axis=1, keepdims=True) for mask in (rows > 0, rows != 0))
    tilts = matmul(_multipliers(rows, weights, log_cdf(-weights)), jnp.where(places < last, rows, 0))
    return Proposal(rows, places >= last_positive, tilts, is_forced)


def sample_wins(
    proposal: Proposal, weights: Weights, uniforms: Float[Array, "constraint point"]
) -> tuple[Float[Array, "constraint point"], Float[Array, "point"]]:
    """Draw clipped weights under which the candidate wins or ties, and give each draw's log importance weight.

    Constraints are drawn in turn, each tilted towards winning and confined to the values that leave a win possible.
    """

    def step(state: tuple[Array, ...], inputs: tuple[Array, ...]) -> tuple[tuple[Array, ...], Array]:
        leads, last_value, log_weight = state
        last_column, column, is_binding, weight, log_atom, tilt, is_forced, uniform = inputs
        # Added a step late, or the compiler would repeat the whole draw for every row.
        leads += last_column[:, None] * last_value[None]
        bounds = leads * (-1 / jnp.where(column == 0, 1, column))[:, None]
        lower = jnp.max(jnp.where((is_binding & (column > 0))[:, None], bounds, 0), axis=0, initial=0)
        upper = jnp.min(jnp.where((is_binding & (column < 0))[:, None], bounds, UNBOUNDED), axis=0)
        upper = jnp.where(is_forced, 0, upper)
        mean = weight + tilt
        _, log_mass = draw_between(lower - mean, upper - mean, uniform)
        log_unclipped = log_mass + tilt * (weight + 0.5 * tilt)
        log_clipped = jnp.where((lower <= 0) & (upper >= 0), log_atom, -jnp.inf)
        log_total = log_add(log_clipped, log_unclipped)
        clipped = jnp.where(log_mass > -jnp.inf, jnp.exp(log_clipped - log_total), 1)
        is_clipped = uniform <= clipped
        draw, _ = draw_between(
            lower - mean, upper - mean, jnp.where(is_clipped, 0.5, (uniform - clipped) / (1 - clipped))
        )
        value = jnp.where(is_clipped, 0, jnp.maximum(mean + draw, jnp.finfo(draw.dtype).eps))
        return (leads, value, log_weight + log_total - tilt * value), value

    rows, zeros = proposal.rows, jnp.zeros_like(uniforms[0])
    start: tuple[Array, ...] = jnp.zeros((len(rows), len(zeros)), rows.dtype), zeros, zeros
    columns = jnp.roll(rows.T, 1, axis=0), rows.T, proposal.is_binding.T
    inputs = *columns, weights, log_cdf(-weights), proposal.tilts, proposal.is_forced, uniforms
    (_, _, log_weight), values = lax.scan(step, start, inputs)
    return values, log_weight


def must_clip(differences: Rows) -> Bool[Array, "constraint"]:
    """The constraints that are clipped whenever the candidate wins or ties, as when it is harmonically bounded.

    If an average of some rows and some constraints' axes is 0, none of those rows can be strictly positive. With
    continuous noise, that takes every constraint in them to be clipped; and then the same may hold of what is left.
    """
    span = jnp.ptp(differences, axis=0, keepdims=True)
    rows = jnp.concatenate([differences / jnp.where(span > 0, span, 1), jnp.eye(span.size, dtype=span.dtype)])

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        left = jnp.where(state[0][None], 0, rows)
        lifted, target = cones.emptiness_problem(left)
        average = cones.nonnegative_fit(lifted, target)
        is_flat = (average > cones.thinnest(rows.dtype)) & cones.is_empty(lifted, target, average)
        is_flat |= jnp.all(left <= 0, axis=1)
        found = jnp.any(is_flat[:, None] & (left != 0), axis=0)
        return state[0] | found, found.any()

    return lax.while_loop(lambda state: state[1], step, (jnp.zeros(span.size, bool), jnp.array(True)))[0]


def _multipliers(rows: Rows, weights: Weights, log_atoms: Weights) -> Float[Array, "row"]:
    """The multipliers ``m > 0`` for which tilting by ``exp(m @ rows @ y)`` makes winning typical.

    They minimise Chernoff's bound ``log E[exp(m @ rows @ y)]``, with a logarithmic barrier that aims a little
    inside the winning region. Any multipliers give an unbiased estimate, so Newton's method can stop early.
    """
    is_row = jnp.any(rows != 0, axis=1)
    barrier = jnp.minimum(0.5, 2 / jnp.maximum(is_row.sum(), 1).astype(rows.dtype))
    lengths = jnp.asarray([2, 1, 0.3], rows.dtype)

    def total(*terms: Array) -> Array:
        # As products, the sums keep these terms in loops of their own, which the compiler can vectorise.
        return jnp.add(*(matmul(part, jnp.ones(part.shape[-1], rows.dtype)) for part in terms))

    def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        multipliers, reach, steps = state
        log_moments, mean, variance = tilt_clipped(weights, matmul(multipliers, rows), log_atoms)
        gradient = jnp.where(is_row, multipliers * matmul(rows, mean) - barrier, 0)
        # The step, relative to each multiplier, by Woodbury's identity: the system has one row a constraint.
        scaled = multipliers[:, None] * rows * jnp.sqrt(variance)[None]
        system = matmul(scaled.T, scaled) + barrier * jnp.eye(len(weights), dtype=rows.dtype)
        change = (matmul(scaled, cones.solve_positive(system, matmul(gradient, scaled))) - gradient) / barrier
        change = jnp.nan_to_num(change)
        trials = multipliers[None] * jnp.clip(1 + reach * lengths[:, None] * change[None], 0.1, 10)
        moments = tilt_clipped(weights[None], matmul(trials, rows), log_atoms[None])[0]
        gains = total(log_moments, -barrier * jnp.log(multipliers)) - total(moments, -barrier * jnp.log(trials))
        # If no trial gains enough, shorter ones are tried for as long as the slope says that they could.
        shorter = jnp.where(-reach * matmul(gradient, change) > 20 * LEAST_GAIN, reach / 16, 0)
        reach = jnp.where(gains.max() > LEAST_GAIN, jnp.minimum(4 * reach, 1), shorter)
        return jnp.where(gains.max() > 0, trials[jnp.argmax(gains)], multipliers), reach, steps + 1

    start = jnp.full(len(rows), barrier), jnp.ones((), rows.dtype), jnp.array(0)
    return lax.while_loop(lambda state: (state[1] > 1e-4) & (state[2] < 80), step, start)[0]
