"""The one solver: Newton's method within bounds, lazy about curvature, for any grammar and prior.

Each iteration minimises a quadratic model exactly within the bounds (see `step`). Three things make it cheap along a
grid. The likelihood does not depend on the prior, so the next fit's first step needs no evaluation. Curvature is
renewed only when it has drifted enough to cost more than renewing it. And once the error left *after* a step is
known to be small enough, that step is taken without evaluating it, and the scores are corrected to match.

A step that fails is damped in proportion to the gradient (Doikov 2023), which is safe from any start and vanishes at
the optimum. A prior's kinks act as further bounds, so weights that belong on one land exactly on it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.arrays import Tableaux, product
from maxent_jax.core.grammars import Context, Grammar, weigh
from maxent_jax.core.priors import Prior
from maxent_jax.core.step import Factor, box_step, update_if

MAX_ITERATIONS = 300
MAX_POLISH = 12
MAX_DRIFT = 0.7
"""Curvature that may be off by more than this, as a log ratio, is always renewed."""
MARGIN = 0.5
"""The share of the promised tolerance that a fit aims at, since its error is an estimate."""
UNDAMPED = 1e4
"""The radius past which damping is dropped."""


class Setting(NamedTuple):
    """Everything but the prior that differs among the fits of a batch."""

    counts: Array  # (slot,)
    held_out: Array  # (slot,): scored, not fitted
    lower: Array  # (constraint,)
    upper: Array  # (constraint,)
    present: Array  # (constraint,)
    start: Array  # (constraint,)


class Effort(NamedTuple):
    """How hard to work; arrays, so that changing them compiles nothing."""

    strictness: Array
    """The share of the promised tolerance to aim at, for a few more iterations, once that tolerance is met."""
    renewal_cost: Array
    """The cost of the likelihood's curvature, in evaluations. At 0 it is renewed at every point."""
    extrapolates: Array
    """Whether to guess each solution from those before. That saves iterations but never skips an evaluation."""


class Solution(NamedTuple):
    """One fit. Failure is a value, so that it cannot sink a batch."""

    weights: Array  # (constraint,)
    loglik: Array
    held_out: Array
    objective: Array
    shortfall: Array
    """The estimated error as a multiple of what is promised: the fit converged if this is at most 1."""
    evaluations: Array


class Point(NamedTuple):
    """The likelihood at some weights."""

    weights: Array  # (constraint,)
    values: Array  # (2,): the log likelihood of the counts, and of the held-out counts
    slopes: Array  # (2, constraint)


class Memory(NamedTuple):
    """What one fit hands to the next of the same setting."""

    point: Point
    hessian: Array  # (constraint, constraint): of minus the log likelihood
    rounding: Array  # (constraint,): the scale of its rounding errors
    measured_at: Array  # (constraint,): infinite until it is first measured
    waste: Array  # evaluations since then that fresh curvature might have saved
    added: Array  # the prior's curvature and the damping, as they are in the factor
    factor: Factor


class _Loop(NamedTuple):
    memory: Memory
    trial: Array
    promised: Array  # the decrease that the model predicts at `trial`
    radius: Array
    iteration: Array
    polished: Array  # iterations that ended within the promised tolerance
    solution: Solution


def blank_memory(prior: Prior, start: Array) -> Memory:
    """The memory before any fit: it only says where to start."""
    square = jnp.zeros((len(start), len(start)), start.dtype)
    point = Point(start, jnp.full(2, -jnp.inf, start.dtype), jnp.zeros((2, len(start)), start.dtype))
    nothing = jnp.zeros_like(start)
    factor = Factor(square, jnp.ones(len(start), bool))
    return Memory(
        point, square, nothing, nothing + jnp.inf, nothing[0], nothing if prior.is_diagonal else square, factor
    )


def restart(memory: Memory, start: Array, wanted: Array) -> Memory:
    """If wanted, move to another start but keep the curvature."""
    weights, values, slopes = memory.point
    return memory._replace(point=Point(jnp.where(wanted, start, weights), jnp.where(wanted, -jnp.inf, values), slopes))


def _piece(prior: Prior, weights: Array, gradient: Array, setting: Setting) -> tuple[Array | float, Array, Array]:
    """The smooth piece of the penalty in which to step: the side to take at kinks, and its lower and upper bounds."""
    lower, upper = setting.lower, setting.upper
    if not prior.kinks():
        return 0.0, lower, upper
    downhill = gradient + jax.grad(prior.penalty)(weights) < 0
    rising = (weights <= lower) | (downhill & (weights < upper))
    for kink in prior.kinks():
        is_below = (kink < weights) | ((kink == weights) & rising)
        lower = jnp.where(is_below, jnp.maximum(lower, kink), lower)
        upper = jnp.where(is_below, upper, jnp.minimum(upper, kink))
    return jnp.where(rising, 1, -1).astype(weights.dtype), lower, upper


def minimise(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory, anchor: Array
) -> tuple[Solution, Memory]:
    """Minimise ``-loglik + penalty`` within the setting's bounds, from the point in `memory`."""
    dtype = memory.point.weights.dtype
    epsilon = float(jnp.finfo(dtype).eps)
    context = Context(setting.present, anchor)
    prior = prior.prepared(setting.present)
    spread = grammar.spread(data)
    is_convex = grammar.is_convex(data) and prior.convex
    is_exact = prior.quadratic and not grammar.is_sampled(data)
    tokens, held_out_tokens = setting.counts.sum(), setting.held_out.sum()

    def length(move: Array) -> Array:
        return jnp.max(spread * jnp.abs(move))

    def evaluate(weights: Array) -> Point:
        log_p, pull_back = jax.vjp(lambda w: grammar.log_outputs(w, data, context), weights)
        both = setting.counts, setting.held_out
        return Point(weights, jnp.stack([weigh(n, log_p) for n in both]), jnp.stack([pull_back(n)[0] for n in both]))

    def try_trial(loop: _Loop) -> tuple[Point, Array]:
        """Move to the trial point if it delivers enough of what the model promised, and adapt the damping."""
        old, new = loop.memory.point, evaluate(loop.trial)
        before, after = (prior.penalty(point.weights) - point.values[0] for point in (old, new))
        noise = 50 * epsilon * (jnp.abs(after) + tokens * (1 + length(new.weights)))
        gain = before - after + noise
        accepted = jnp.isinf(before) | ((gain >= 0.1 * loop.promised) & jnp.isfinite(after + new.slopes[0].sum()))
        wider = jnp.where(gain >= 0.7 * loop.promised, 8 * loop.radius, loop.radius)
        narrower = jnp.fmin(jnp.minimum(loop.radius, 64), length(new.weights - old.weights)) / 4
        point = jax.tree.map(lambda a, b: jnp.where(accepted, a, b), new, old)
        return point, jnp.where(accepted, wider, narrower)

    def iterate(loop: _Loop) -> _Loop:
        memory = loop.memory
        is_new = jnp.isinf(memory.point.values[0])
        has_trial = (loop.promised > 0) | is_new
        point, radius = update_if(has_trial, lambda: try_trial(loop), (memory.point, loop.radius))
        weights, loglik = point.weights, point.values[0]
        is_damped = radius < UNDAMPED

        # Curvature changes by at most the factor exp(change in harmony). Renew it once that has cost as much as it would.
        drift = data.load * length(weights - memory.measured_at)
        waste = memory.waste + (has_trial & (loop.solution.evaluations > 0))
        renew = (drift > MAX_DRIFT) | ((drift > 0) & (is_damped | (waste >= effort.renewal_cost)))
        hessian, rounding = update_if(
            renew, lambda: grammar.curvature(weights, setting.counts, data, context), (memory.hessian, memory.rounding)
        )
        drift = jnp.where(renew, 0, drift)

        side, lower, upper = _piece(prior, weights, -point.slopes[0], setting)
        penalty, pull = jax.value_and_grad(prior.penalty)(weights, side)
        gradient = pull - point.slopes[0]
        on_lower, on_upper = weights <= lower, weights >= upper
        blocked = (on_lower & (gradient >= 0)) | (on_upper & (gradient <= 0))
        steepest = jnp.max(jnp.where(blocked, 0, jnp.abs(gradient) / spread))

        # The floor keeps redundant constraints from making the model singular. It slows steps but moves no optimum.
        floor = 500 * epsilon * rounding + epsilon**2 * spread**2
        damping = jnp.where(is_damped, steepest / radius, 0) * spread**2
        bend = prior.curvature(weights, side)
        if prior.separable:
            wanted = jnp.where(bend < 0, jnp.maximum(bend, -rounding), jnp.maximum(bend, floor)) + damping
            mismatch = jnp.max(jnp.abs(wanted - memory.added) / (jnp.abs(wanted) + floor))
        else:
            wanted = bend + jnp.diag(floor + damping)
            mismatch = jnp.any(wanted != memory.added).astype(dtype)
        is_stale = renew | ~(mismatch < 0.02)
        added = jnp.where(is_stale, wanted, memory.added)
        drift += jnp.where(is_stale, 0, mismatch)

        pinned = blocked | ((on_lower | on_upper) & ~memory.factor.free)
        step = box_step(
            hessian,
            added,
            gradient,
            below=lower - weights,
            above=upper - weights,
            side=jnp.where(pinned, jnp.where(on_lower, -1, 1), 0).astype(dtype),
            slack=floor / spread / 50,
            probes=point.slopes,
            factor=memory.factor,
            is_stale=is_stale,
        )
        trial = jnp.where(
            step.side == 0, jnp.clip(weights + step.move, lower, upper), jnp.where(step.side < 0, lower, upper)
        )
        move = trial - weights
        promised = -product(gradient + step.slope, step.move) / 2
        bent = product(step.slope - gradient, step.move)  # The square of the step's length, in the model's metric.

        # The error left after the step is its length times the relative error of the model along it.
        reach = data.load * length(move)
        contraction = jnp.minimum(drift + reach, 1) if is_exact else 1.0
        left = contraction * jnp.sqrt(jnp.abs(bent))
        values = point.values + product(point.slopes, move)
        values = values.at[0].add(-product(product(hessian, move), move) / 2)
        allowed = 1e-6 + max(1e-10, 100 * epsilon) * jnp.abs(penalty - loglik)
        shortfall = jnp.where(reach < 1, left**2, 2 * promised) / allowed
        # A score moves with the weights to first order, and its correction above is off by a second-order term.
        leverage = jnp.sqrt(step.probed)
        error = left * leverage + jnp.abs(bent) * jnp.maximum(step.probed[1], 1) / 2 + 1e-2 * reach**2
        scores = jnp.max(error / (1e-4 + max(1e-8, 100 * epsilon) * jnp.abs(values)))
        shortfall = jnp.maximum(shortfall, jnp.where(held_out_tokens > 0, scores, 0))
        # Only a true bound ends a step for good: past a kink the objective may fall further.
        met_kink = jnp.any((step.side != 0) & (move != 0) & (trial > setting.lower) & (trial < setting.upper))
        is_sound = step.solved & jnp.isfinite(promised + loglik)
        shortfall = jnp.where(is_sound & ~met_kink, shortfall, jnp.inf)

        # Damping hides slopes in flat directions, so a convex fit must finish without it.
        radius = jnp.where(is_damped & (shortfall <= MARGIN), UNDAMPED, radius)
        hidden = jnp.inf if is_convex else steepest / allowed
        shortfall = jnp.maximum(shortfall, jnp.where(is_damped, hidden, 0))
        radius = jnp.where(is_sound, radius, jnp.minimum(radius, 64) / 4)

        is_trusted = (shortfall <= 1) & (reach < 1)
        solution = Solution(
            jnp.where(is_trusted, trial, weights),
            *jnp.where(is_trusted, values, point.values),
            penalty - loglik - jnp.where(is_trusted, promised, 0),
            shortfall,
            loop.solution.evaluations + has_trial,
        )
        measured_at = jnp.where(renew, weights, memory.measured_at)
        memory = Memory(point, hessian, rounding, measured_at, jnp.where(renew, 0, waste), added, step.factor)
        promised = jnp.where(is_sound, jnp.maximum(promised, epsilon**2), 0)
        polished = loop.polished + (shortfall <= MARGIN)
        return _Loop(memory, trial, promised, radius, loop.iteration + 1, polished, solution)

    def unfinished(loop: _Loop) -> Array:
        is_hopeless = jnp.isneginf(loop.solution.loglik)
        goal = MARGIN * jnp.where(loop.polished < MAX_POLISH, effort.strictness, 1)
        return ~(loop.solution.shortfall <= goal) & (loop.iteration < MAX_ITERATIONS) & ~is_hopeless

    zero, start = jnp.zeros((), dtype), memory.point.weights
    unsolved = Solution(start, zero, zero, zero, zero + jnp.inf, zero)
    first = _Loop(memory, start, zero, zero + jnp.inf, *jnp.zeros(2, jnp.int32), unsolved)
    last = lax.while_loop(unfinished, iterate, first)
    return last.solution, last.memory
