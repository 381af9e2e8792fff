"""The one solver: Newton's method within bounds, lazy about curvature, for any grammar and prior.

Each iteration minimises a quadratic model exactly within the bounds (see `step`). Three things make it cheap along a
grid. The likelihood does not depend on the prior, so the next fit's first step needs no evaluation. Curvature is
renewed only when it has drifted enough to cost more than renewing it. And once the error left *after* a step is
known to be small enough, that step is taken without evaluating it, and the scores are corrected to match.
Far from the optimum, curvature that is dear is only estimated (see `curvature`).

A step that fails is damped in proportion to the gradient (Doikov 2023), which is safe from any start and vanishes at
the optimum. A prior's kinks act as further bounds, so weights that belong on one land exactly on it.
A prior that is not convex has many local optima, among which the solver hops (see `hopping`).
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import product, update_if
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar, weigh_terms
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.active_set import Step, box_step, times
from maxent_jax.core.solver.basin_hopping import hop
from maxent_jax.core.solver.curvature import MAX_CONVEXIFIED, MAX_DRIFT, Curvature
from maxent_jax.core.solver.pieces import Piece, find_piece
from maxent_jax.core.solver.state import Effort, Memory, Point, Setting, Solution, blank_memory
from maxent_jax.core.solver.tolerance import SAME_OPTIMUM, fit_tolerance

MAX_ITERATIONS = 300
ROUGH_ITERATIONS = 6
"""For a fit that only supplies another with its start."""
MAX_POLISH = 12
MARGIN = 0.5
"""The share of the promised tolerance that a fit aims at, since its error is an estimate."""
UNDAMPED = 1e4
"""The radius past which damping is dropped."""


class _Loop(NamedTuple):
    memory: Memory
    trial: Array
    promised: Array  # the decrease that the model predicts at `trial`
    radius: Array
    is_concave: Array  # whether the model bent downwards, and so is to be made convex
    iterations_left: Array
    polished: Array  # iterations that ended within the promised tolerance
    solution: Solution


class _Proposal(NamedTuple):
    """A step, and what the model predicts of it."""

    step: Step
    trial: Array
    move: Array
    bend: Array  # the prior's curvature where it starts
    promised: Array  # the fall in the objective
    values: Array  # (2,): as in Point
    drift: Array  # how far off the model's curvature may be, as a log ratio


@dataclass(frozen=True)
class _Fit:
    """What stays the same throughout one fit, and the steps of an iteration."""

    grammar: Grammar
    data: Tableaux
    setting: Setting
    prior: Prior
    effort: Effort
    context: Context
    spread: Array
    epsilon: float
    tokens: Array
    is_scored: Array
    tallies: tuple[tuple[Array, ...], ...]  # of the counts and of the held-out counts

    def iterate(self, loop: _Loop) -> _Loop:
        memory = loop.memory
        has_trial = (loop.promised > 0) | jnp.isinf(memory.point.values[0])
        point, radius = update_if(has_trial, lambda: self.try_trial(loop), (memory.point, loop.radius))
        is_damped = radius < UNDAMPED
        piece = find_piece(self.prior, point.weights, -point.slopes[0], self.setting.lower, self.setting.upper)
        curvature, is_renewed = self.renew(loop, point, has_trial & (loop.solution.evaluations > 0), is_damped)
        may_convexify = not self.grammar.is_convex(self.data) and len(self.spread) <= MAX_CONVEXIFIED
        if may_convexify:
            curvature, is_renewed = curvature.convexified(loop.is_concave, ~piece.blocked), is_renewed | loop.is_concave
        drift = jnp.where(curvature.is_rough, jnp.inf, self.reach(point.weights - curvature.measured_at))
        memory = memory._replace(point=point, curvature=curvature)

        steepest = jnp.max(piece.free_slope / self.spread)
        damping = jnp.where(is_damped, steepest / radius, 0) * self.spread**2
        memory, proposal = self.propose(memory, piece, damping, drift, is_renewed)

        objective = self.prior.penalty(point.weights) - point.values[0]
        allowed = fit_tolerance(objective)
        is_sound = proposal.step.solved & jnp.isfinite(proposal.promised + point.values[0])
        shortfall = jnp.maximum(self.shortfall(piece, proposal, allowed), self.overlooked(piece, proposal) / allowed)
        shortfall = jnp.where(is_sound, shortfall, jnp.inf)

        # Damping and rough curvature hide slopes in flat directions, so a convex fit must finish without them.
        radius = jnp.where(is_damped & (shortfall <= MARGIN), UNDAMPED, radius)
        hidden = jnp.inf if self.grammar.is_convex(self.data) and self.prior.convex else steepest / allowed
        shortfall = jnp.maximum(shortfall, jnp.where(is_damped | curvature.is_rough, hidden, 0))
        is_concave = ~is_sound & ~loop.is_concave & may_convexify
        radius = jnp.where(is_sound | is_concave, radius, jnp.minimum(radius, 64) / 4)

        is_trusted = (shortfall <= jnp.maximum(self.effort.aim, 1)) & (self.reach(proposal.move) < 1)
        solution = Solution(
            jnp.where(is_trusted, proposal.trial, point.weights),
            jnp.where(is_trusted, proposal.values[0], point.values[0]),
            jnp.where(is_trusted, proposal.values[1], point.values[1]),
            objective - jnp.where(is_trusted, proposal.promised, 0),
            shortfall,
            loop.solution.evaluations + has_trial,
        )
        promised = jnp.where(is_sound, jnp.maximum(proposal.promised, self.epsilon**2), 0)
        polished = loop.polished + (shortfall <= MARGIN)
        return _Loop(memory, proposal.trial, promised, radius, is_concave, loop.iterations_left - 1, polished, solution)

    def is_unfinished(self, loop: _Loop) -> Array:
        is_pointless = jnp.isneginf(loop.solution.loglik)
        if (record := loop.memory.record) is not None:
            gap, near = loop.solution.objective - record, SAME_OPTIMUM / 2 * fit_tolerance(record)
            is_pointless |= (gap >= 0) & (gap < near) & (loop.promised > 0) & (loop.promised < 2 * near)
        goal = MARGIN * jnp.where(loop.polished < MAX_POLISH, self.effort.aim, 1)
        return ~(loop.solution.shortfall <= goal) & (loop.iterations_left > 0) & ~is_pointless

    def length(self, move: Array) -> Array:
        return jnp.max(self.spread * jnp.abs(move))

    def reach(self, move: Array) -> Array:
        """About how far a difference in harmony moves, at most. Curvature changes by at most its exponential."""
        return self.data.load * self.length(move)

    def evaluate(self, weights: Array) -> Point:
        terms, pull_back = jax.vjp(lambda w: self.grammar.terms(w, self.data, self.context), weights)

        def total(tally: tuple[Array, ...]) -> tuple[Array, Array]:
            return weigh_terms(tally, terms), pull_back(tally)[0]

        value, slope = total(self.tallies[0])
        score, tilt = update_if(self.is_scored, lambda: total(self.tallies[1]), (0 * self.spread[0], 0 * self.spread))
        return Point(weights, jnp.stack([value, score]), jnp.stack([slope, tilt]))

    def try_trial(self, loop: _Loop) -> tuple[Point, Array]:
        """Move to the trial point if it delivers enough of what the model promised, and adapt the damping."""
        old, new = loop.memory.point, self.evaluate(loop.trial)
        before, after = (self.prior.penalty(point.weights) - point.values[0] for point in (old, new))
        noise = 50 * self.epsilon * (jnp.abs(after) + self.tokens * (1 + self.length(new.weights)))
        gain = before - after + noise
        accepted = jnp.isinf(before) | ((gain >= 0.1 * loop.promised) & jnp.isfinite(after + new.slopes[0].sum()))
        wider = jnp.where(gain >= 0.7 * loop.promised, 8 * loop.radius, loop.radius)
        narrower = jnp.fmin(jnp.minimum(loop.radius, 64), self.length(new.weights - old.weights)) / 4
        point = jax.tree.map(lambda a, b: jnp.where(accepted, a, b), new, old)
        return point, jnp.where(accepted, wider, narrower)

    def renew(self, loop: _Loop, point: Point, is_step: Array, is_damped: Array) -> tuple[Curvature, Array]:
        """The curvature at the point, measured afresh once its drift has cost as much; and whether it has changed."""
        last, known, context = loop.memory.point, loop.memory.curvature, self.context
        known = known._replace(waste=known.waste + is_step)
        drift = self.reach(point.weights - known.measured_at)
        is_due = (drift > MAX_DRIFT) | ((drift > 0) & (is_damped | (known.waste >= self.effort.renewal_cost)))
        is_far = is_updated = jnp.zeros((), bool)
        if self.effort.secants is not None:
            # After a long step a fit is unlikely to end at once, except on a tail, where there is nothing left to gain.
            is_spent = (loop.promised <= fit_tolerance(point.values[0])) & ~loop.is_concave
            is_far = ~(self.reach(loop.trial - last.weights) <= MAX_DRIFT) & ~is_spent
            is_far |= jnp.isinf(drift) & (not self.grammar.is_convex(self.data))
            secant = point.weights - last.weights, last.slopes[0] - point.slopes[0]
            known, is_updated = known.along_secant(is_far & (known.waste <= self.effort.secants), *secant)
            context = context._replace(is_rough=is_far)
        is_due |= known.is_rough & ~is_far
        measure = functools.partial(self.grammar.curvature, point.weights, self.setting.counts, self.data, context)
        return known.measured(is_due & ~is_updated, measure, point.weights, is_far), is_due | is_updated

    def to_add(self, memory: Memory, bend: Array, floor: Array, damping: Array) -> tuple[Array, Array]:
        """What the model should add to the likelihood's curvature, and the relative error of what it adds now."""
        if not self.prior.separable:
            wanted = bend + jnp.diag(floor + damping)
            return wanted, jnp.any(wanted != memory.added).astype(wanted.dtype)
        # Where a penalty bends down its tangent lies above it, so after a failed step that is the safe model.
        least = jnp.where((bend < 0) & (damping == 0), -memory.curvature.rounding, floor)
        wanted = jnp.maximum(bend, least) + damping
        # A change in the prior matters only as far as the prior is felt beside the data.
        return wanted, memory.factor.share * jnp.max(jnp.abs(wanted - memory.added) / (jnp.abs(memory.added) + floor))

    def propose(
        self, memory: Memory, piece: Piece, damping: Array, drift: Array, is_renewed: Array
    ) -> tuple[Memory, _Proposal]:
        """Minimise the quadratic model within the piece, with the old factor if it still fits."""
        weights, values, slopes = memory.point
        # The floor keeps redundant constraints from making the model singular. It slows steps but moves no optimum.
        floor = 500 * self.epsilon * memory.curvature.rounding + self.epsilon**2 * self.spread**2
        bend = self.prior.curvature(weights, piece.side)
        wanted, mismatch = self.to_add(memory, bend, floor, damping)
        is_stale = is_renewed | ~(mismatch < 0.02)
        added = jnp.where(is_stale, wanted, memory.added)

        on_lower, on_upper = weights <= piece.lower, weights >= piece.upper
        pinned = piece.blocked | ((on_lower | on_upper) & ~memory.factor.free)
        step = box_step(
            memory.curvature.matrix,
            added,
            piece.gradient,
            below=piece.lower - weights,
            above=piece.upper - weights,
            side=jnp.where(pinned, jnp.where(on_lower, -1, 1), 0).astype(weights.dtype),
            slack=floor / self.spread / 50,
            probes=slopes,
            factor=memory.factor,
            is_stale=is_stale,
        )
        edge = jnp.where(step.side < 0, piece.lower, piece.upper)
        trial = jnp.where(step.side == 0, jnp.clip(weights + step.move, piece.lower, piece.upper), edge)
        move = trial - weights
        promised = -product(piece.gradient + step.slope, step.move) / 2
        values = (values + product(slopes, move)).at[0].add(-product(product(memory.curvature.matrix, move), move) / 2)
        proposal = _Proposal(step, trial, move, bend, promised, values, drift + jnp.where(is_stale, 0, mismatch))
        return memory._replace(added=added, factor=step.factor), proposal

    def shortfall(self, piece: Piece, proposal: _Proposal, allowed: Array) -> Array:
        """The error that the model of the likelihood leaves after the step, as a multiple of what is promised."""
        step, reach = proposal.step, self.reach(proposal.move)
        bent = jnp.abs(product(step.slope - piece.gradient, step.move))  # The step's squared length, in the model.
        # The error left is the step's length times the relative error of the model along it.
        contraction = 1.0 if self.grammar.is_sampled(self.data) else jnp.minimum(proposal.drift + reach, 1)
        left = contraction * jnp.sqrt(bent)
        # The value reported is the model's, which is further off than the true one. A long step is not taken: it
        # means an exponential tail, where a few times the fall that the model promises may be left.
        objective = jnp.where(reach < 1, jnp.maximum(left**2, contraction * bent / 2), 4 * proposal.promised) / allowed
        # A score moves with the weights to first order, and its correction is off by a second-order term.
        error = left * jnp.sqrt(step.probed) + bent * jnp.maximum(step.probed[1], 1) / 2 + 1e-2 * reach**2
        scores = jnp.max(error / (1e-4 + max(1e-8, 100 * self.epsilon) * jnp.abs(proposal.values)))
        return jnp.maximum(objective, jnp.where(self.is_scored, scores, 0))

    def overlooked(self, piece: Piece, proposal: _Proposal) -> Array | float:
        """What may be left to gain after the step because the penalty is no parabola: past a kink, say.

        This is slope times distance. Slope squared over curvature would hide it where curvature is briefly huge.
        """
        if self.prior.quadratic and not self.prior.kinks():
            return 0.0
        slope = proposal.step.slope - piece.pull - times(proposal.bend, proposal.move)
        after = find_piece(self.prior, proposal.trial, slope, self.setting.lower, self.setting.upper)
        return product(after.free_slope, jnp.maximum(1 / self.spread, jnp.abs(proposal.move)))


def minimise(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory, anchor: Array
) -> tuple[Solution, Memory]:
    """Minimise ``-loglik + penalty`` within the setting's bounds, from the point in `memory`."""
    start = memory.point.weights
    context, epsilon = Context(setting.present, anchor), float(jnp.finfo(start.dtype).eps)
    prior, spread, zero = prior.prepared(setting.present), grammar.spread(data), jnp.zeros((), start.dtype)
    unsolved = Solution(start, zero, zero, zero, zero + jnp.inf, zero)

    def descend(prior: Prior, memory: Memory, iterations: Array | int = MAX_ITERATIONS) -> tuple[Solution, Memory]:
        fit = _Fit(
            grammar,
            data,
            setting,
            prior,
            effort,
            context,
            spread,
            epsilon,
            setting.counts.sum(),
            setting.held_out.any(),
            tuple(grammar.tally(counts, data) for counts in (setting.counts, setting.held_out)),
        )
        budget = jnp.asarray(iterations, jnp.int32)
        first = _Loop(memory, memory.point.weights, zero, zero + jnp.inf, zero > 0, budget, 0 * budget, unsolved)
        last = lax.while_loop(fit.is_unfinished, fit.iterate, first)
        return last.solution, last.memory

    if prior.convex:
        return descend(prior, memory)

    def descend_afresh(prior: Prior, weights: Array, is_rough: Array) -> Solution:
        return descend(prior, blank_memory(prior, weights), jnp.where(is_rough, ROUGH_ITERATIONS, MAX_ITERATIONS))[0]

    best = hop(prior, unsolved, spread, descend_afresh)
    return best, blank_memory(prior, best.weights)
