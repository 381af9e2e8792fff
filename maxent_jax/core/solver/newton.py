"""The one Newton loop: minimise ``-loglik + penalty`` within bounds, for any grammar and prior.

Each iteration evaluates a trial point, builds a quadratic model there, and minimises the model exactly within the
bounds (`active_set`). That minimum is the next trial, unless it shows the point to be good enough (`stopping`). So a
fit always ends on a point that it has evaluated.

Along a grid of priors this is cheap. The likelihood does not depend on the prior, so the next fit's first step needs no
evaluation, and the curvature and its factor are reused until they have drifted enough to cost more than renewing them.

A step that fails is damped in proportion to the gradient (Doikov 2023), which is safe from any start and vanishes at
the optimum. A prior's kinks act as further bounds (`pieces`), so weights that belong on one land exactly on it.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import update_if
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar, Likelihoods
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.active_set import Step, minimise_in_box
from maxent_jax.core.solver.curvature import Curvature, multiply_added
from maxent_jax.core.solver.mismatch import is_tolerable, mismatch, prior_share
from maxent_jax.core.solver.pieces import Piece, find_piece
from maxent_jax.core.solver.secant import learn_curvature
from maxent_jax.core.solver.state import Effort, KeptCurvature, Memory, Point, Setting, Solution
from maxent_jax.core.solver.stopping import objective_error, remaining_score_errors, rounding_score_errors
from maxent_jax.core.solver.tolerance import fit_tolerance, score_tolerance

MAX_ITERATIONS = 300
MAX_POLISH = 16
"""The most iterations that are spent on an `Effort.aim` below 1, once the promised tolerance is met."""
MARGIN = 0.5
"""The share of the tolerance that a fit aims at, since its error is an estimate."""
MAX_DRIFT = 0.7
"""Curvature that may be off by more than this, as a log ratio, is always renewed."""
UNDAMPED = 1e4
"""The trust radius past which damping is dropped."""
LONGEST_RERANKING = 5.0
"""A longer step could throw a ranking value onto a plateau, however much the others gained by it."""


class _Iterate(NamedTuple):
    """The state between two iterations."""

    memory: Memory
    decrease: Array  # what the model predicts at `memory.estimate`; 0 if there is no step to try
    radius: Array  # the trust radius, in the weights' natural units
    iterations_left: Array
    polished: Array  # iterations that ended within the objective's tolerance
    is_finished: Array
    objective: Array
    error: Array
    evaluations: Array
    inner: Any = None  # the grammar's, at `memory.point`


class _Model(NamedTuple):
    """The quadratic model at a point, and its minimum."""

    piece: Piece
    prior_curvature: Array
    step: Step
    trial: Array
    decrease: Array
    drift: Array  # how far off its curvature may be at the point, as a log ratio
    mismatch: Array  # of its factor
    prior_share: Array  # along its step


@dataclass(frozen=True)
class _Newton:
    """What stays the same throughout one fit, and the parts of an iteration."""

    grammar: Grammar
    data: Tableaux
    setting: Setting
    prior: Prior
    effort: Effort
    context: Context
    scale: Array
    epsilon: float
    tokens: Array
    is_scored: Array
    likelihoods: Likelihoods  # of the counts, and of the held-out counts

    def iterate(self, state: _Iterate) -> _Iterate:
        memory = state.memory
        has_trial = (state.decrease > 0) | jnp.isinf(memory.point.values[0])
        point, inner, radius = update_if(
            has_trial, lambda: self.try_step(state), (memory.point, state.inner, state.radius)
        )
        is_damped = radius < UNDAMPED
        if self.grammar.has_hessian(self.data):
            curvature, is_renewed = self.renew(
                memory.curvature, point, inner, has_trial & (state.evaluations > 0), is_damped
            )
        else:
            compute = partial(self.grammar.curvature, point.weights, self.setting.counts, self.data, self.context)
            is_free, is_renewed = self.setting.lower < self.setting.upper, jnp.array(True)
            # Rounding can leave a learned curvature indefinite, and then it starts afresh.
            kept = memory.curvature._replace(age=jnp.where(state.error < jnp.inf, memory.curvature.age, jnp.inf))
            curvature = learn_curvature(kept, memory.point, point, is_free, compute)
        memory = memory._replace(point=point, curvature=curvature)
        model = self.minimise_model(memory, radius, is_renewed)

        objective = self.prior.penalty(point.weights) - point.values[0]
        is_sound = model.step.is_solved & jnp.isfinite(model.decrease + objective)
        gap = jnp.where(is_sound, self.objective_error(point, model) / fit_tolerance(objective), jnp.inf)
        # Damping hides the gradient in flat directions, so a convex fit must finish without it. Another fit may need
        # damping to the end, and is then judged by its gradient.
        radius = jnp.where(is_damped & (gap <= MARGIN), UNDAMPED, radius)
        radius = jnp.where(is_sound, radius, jnp.minimum(radius, 64) / 4)
        is_convex = self.grammar.is_convex(self.data) and self.prior.convex
        damped_gap = jnp.inf if is_convex else self.steepest(model.piece) / fit_tolerance(objective)
        gap = jnp.maximum(gap, jnp.where(is_damped, damped_gap, 0))
        # The scores' errors take two more solves, which are spared while the step plainly changes a score too much.
        change = jnp.max(jnp.abs(jnp.sum(point.gradients * model.step.move[None], 1)) / score_tolerance(point.values))
        is_near = (gap <= 1) & ((change <= 1) | (state.polished >= 2))
        unscored = change, gap < 0, memory.prior_share
        score_error, has_scores, share = update_if(is_near, lambda: self.score_error(memory, model), unscored)

        # Within the tolerance, a few more iterations may go to the aim, and to putting weights exactly on bounds.
        is_exact = (gap <= MARGIN * self.effort.aim) & jnp.all((model.step.side == 0) | (model.step.move == 0))
        is_finished = (gap <= MARGIN) & has_scores & (is_exact | (state.polished >= MAX_POLISH))
        return _Iterate(
            memory._replace(
                system=model.step.system, estimate=model.trial, prior_share=jnp.maximum(share, model.prior_share)
            ),
            jnp.where(is_sound, jnp.maximum(model.decrease, self.epsilon**2), 0),
            radius,
            state.iterations_left - 1,
            state.polished + (gap <= MARGIN),
            is_finished | jnp.isneginf(point.values[0]),  # Then an observation is impossible under any weights.
            objective,
            jnp.where(is_sound, jnp.maximum(gap, score_error), jnp.inf),
            state.evaluations + has_trial,
            inner,
        )

    def length(self, move: Array) -> Array:
        """The largest change in a weight, in its natural unit."""
        return jnp.max(self.scale * jnp.abs(move))

    def harmony_change(self, move: Array) -> Array:
        """About the largest change that a move makes to a difference in harmony."""
        return self.data.gain * self.length(move)

    def steepest(self, piece: Piece) -> Array:
        return jnp.max(piece.projected_gradient / self.scale)

    def evaluate(self, weights: Array, previous: Any) -> tuple[Point, Any]:
        counts, likelihoods = self.setting[:2], self.likelihoods
        if (inner := self.grammar.solve_inner(weights, self.setting.counts, self.data, previous)) is not None:
            likelihoods = self.grammar.likelihoods(counts, self.data, self.context._replace(inner=inner))
        return Point(weights, *map(jnp.stack, zip(*likelihoods(weights), strict=True))), inner

    def try_step(self, state: _Iterate) -> tuple[Point, Any, Array]:
        """Move to the trial point if it delivers enough of the predicted decrease, and adapt the trust radius."""
        old = state.memory.point
        is_first = jnp.isinf(old.values[0])
        new, inner = self.evaluate(jnp.where(is_first, old.weights, state.memory.estimate), state.inner)
        after = self.prior.penalty(new.weights) - new.values[0]
        noise = 50 * self.epsilon * (jnp.abs(after) + self.tokens * (1 + self.length(old.weights)))
        gain = state.objective - after + noise
        is_accepted = (gain >= 0.1 * state.decrease) & jnp.isfinite(after + new.gradients[0].sum())
        if self.grammar.ranks_constraints:
            is_accepted &= self.length(new.weights - old.weights) <= LONGEST_RERANKING
        is_accepted |= is_first | jnp.isinf(state.objective)
        wider = jnp.where(gain >= 0.7 * state.decrease, 8 * state.radius, state.radius)
        narrower = jnp.fmin(jnp.minimum(state.radius, 64), self.length(new.weights - old.weights)) / 4
        point, inner = jax.tree.map(lambda a, b: jnp.where(is_accepted, a, b), (new, inner), (old, state.inner))
        return point, inner, jnp.where(is_accepted, wider, narrower)

    def renew(
        self, kept: KeptCurvature, point: Point, inner: Any, is_step: Array, is_damped: Array
    ) -> tuple[KeptCurvature, Array]:
        """The curvature to use at the point, and whether it is new.

        It is renewed once the steps taken with it have cost as much as renewing it, since it may have caused them.
        """
        kept = kept._replace(age=kept.age + is_step)
        drift = self.harmony_change(point.weights - kept.weights)
        is_worn = (kept.age >= self.effort.curvature_cost) | ((self.effort.aim < 1) & (kept.age >= self.effort.reuse))
        is_due = ~(drift <= MAX_DRIFT) | ((drift > 0) & (is_damped | is_worn))
        is_due &= jnp.any(self.setting.lower < self.setting.upper)

        def compute() -> KeptCurvature:
            operator = self.grammar.curvature(
                point.weights, self.setting.counts, self.data, self.context._replace(inner=inner)
            )
            return KeptCurvature(operator, point.weights, jnp.zeros_like(kept.age))

        return update_if(is_due, compute, kept), is_due

    def floor(self, curvature: Curvature) -> Array:
        """The least curvature to add, so that redundant constraints cannot make the model singular.

        It lies above the rounding errors of the likelihood's curvature. It slows steps, but moves no optimum.
        """
        return 500 * self.epsilon * curvature.magnitude + self.epsilon**2 * self.scale**2

    def minimise_model(self, memory: Memory, radius: Array, is_renewed: Array) -> _Model:
        """Minimise the quadratic model within the bounds and the prior's kinks, with the old factor if it fits."""
        (weights, _, gradients), curvature, system = memory.point, memory.curvature.operator, memory.system
        piece = find_piece(self.prior, weights, -gradients[0], self.setting.lower, self.setting.upper)
        if (reach := self.grammar.longest_step(weights, self.data)) is not None:
            lower, upper = jnp.maximum(piece.lower, weights - reach), jnp.minimum(piece.upper, weights + reach)
            piece = piece._replace(lower=lower, upper=upper)
        damping = jnp.where(radius < UNDAMPED, self.steepest(piece) / radius, 0) * self.scale**2
        floor, prior_curvature = self.floor(curvature), self.prior.curvature(weights, piece.side)
        if self.prior.separable:
            # Where a penalty is concave its tangent lies above it, so after a failed step that is the safe model.
            least = jnp.where((prior_curvature < 0) & (damping == 0), -curvature.magnitude, floor)
            added = jnp.maximum(prior_curvature, least) + damping
        else:
            added = prior_curvature + jnp.diag(floor + damping)

        on_lower, on_upper = weights <= piece.lower, weights >= piece.upper
        is_held = piece.is_held | ((on_lower | on_upper) & ~system.is_free)
        step = minimise_in_box(
            curvature,
            added,
            piece.gradient,
            system=system,
            is_stale=is_renewed | ~is_tolerable(mismatch(added, system.added), memory.prior_share),
            below=piece.lower - weights,
            above=piece.upper - weights,
            side=jnp.where(is_held, jnp.where(on_lower, -1, 1), 0).astype(weights.dtype),
            noise=floor / self.scale / 50,
        )
        bound = jnp.where(step.side < 0, piece.lower, piece.upper)
        trial = jnp.where(step.side == 0, jnp.clip(weights + step.move, piece.lower, piece.upper), bound)
        decrease = -jnp.sum((piece.gradient + step.gradient) * step.move) / 2
        off = mismatch(added, step.system.added)
        share = self.prior_share(prior_curvature, curvature, step.move, step.gradient - piece.gradient)
        drift = self.harmony_change(weights - memory.curvature.weights) + off * jnp.sqrt(share)
        return _Model(piece, prior_curvature, step, trial, decrease, drift + system.factor.accuracy, off, share)

    def prior_share(self, own: Array, curvature: Curvature, solutions: Array, images: Array) -> Array:
        """As `mismatch` defines it; or 1, the worst case, where its bound may fail or the floor is what was added."""
        if not (self.prior.is_gaussian and self.prior.separable and self.grammar.is_convex(self.data)):
            return jnp.ones((), own.dtype)
        is_floored = jnp.any((own < self.floor(curvature)) & (self.setting.lower < self.setting.upper))
        return jnp.where(is_floored, 1, prior_share(own, solutions, images))

    def objective_error(self, point: Point, model: _Model) -> Array:
        """How far above its minimum the objective may be."""
        move = model.trial - point.weights
        error = objective_error(model.decrease, model.drift + self.harmony_change(move))
        if self.prior.is_gaussian:
            return error
        # Any other penalty may leave a gradient at the end of the step: past a kink, say. That counts as gradient
        # times distance, since gradient squared over curvature would hide it where the curvature is briefly huge.
        gradient = model.step.gradient - model.piece.prior_gradient - multiply_added(model.prior_curvature, move)
        after = find_piece(self.prior, model.trial, gradient, self.setting.lower, self.setting.upper)
        return error + jnp.sum(after.projected_gradient * jnp.maximum(1 / self.scale, jnp.abs(move)))

    def score_error(self, memory: Memory, model: _Model) -> tuple[Array, Array, Array]:
        """The larger error of the two log likelihoods in tolerances, whether to stop, and their `prior_share`."""
        point, curvature, step = memory.point, memory.curvature.operator, model.step
        change, tolerance = self.harmony_change(step.move), score_tolerance(point.values)
        length = jnp.sqrt(jnp.abs(jnp.sum((step.gradient - model.piece.gradient) * step.move)))
        solutions = step.system.factor.solve(jnp.where(step.system.is_free[None], point.gradients, 0), is_rough=True)
        share = self.prior_share(model.prior_curvature, curvature, solutions, point.gradients)
        length *= 1 + model.mismatch * jnp.sqrt(share)
        remaining = remaining_score_errors(
            point, step, solutions, length, model.drift + change, self.is_scored * change
        )

        floor, own = self.floor(curvature), model.prior_curvature
        floor, own = (jnp.maximum(floor - own, 0), own) if self.prior.separable else (floor, jnp.diagonal(own))
        own = jnp.where(self.setting.lower < self.setting.upper, own, jnp.inf)
        noise, unseen = rounding_score_errors(point, step, solutions, curvature, own, floor, self.scale)
        if not self.prior.is_gaussian:  # Then several optima may score differently, so no one score is promised.
            error = jnp.max(remaining / jnp.maximum(tolerance, noise))
            return error, error <= MARGIN, share
        is_done = remaining <= jnp.maximum(MARGIN * (tolerance - noise - unseen), noise / 4)
        return jnp.max((remaining + noise + unseen) / tolerance), jnp.all(is_done), share


def minimise(
    grammar: Grammar,
    data: Tableaux,
    setting: Setting,
    prior: Prior,
    effort: Effort,
    memory: Memory,
    iterations: Array | int = MAX_ITERATIONS,
) -> tuple[Solution, Memory]:
    """Descend from the point in `memory` to a minimum of ``-loglik + penalty``. The prior must be `prepared`."""
    start = memory.point.weights
    context = Context(setting.present, start)
    newton = _Newton(
        grammar,
        data,
        setting,
        prior,
        effort,
        context,
        grammar.scale(data),
        float(jnp.finfo(start.dtype).eps),
        setting.counts.sum(),
        setting.held_out.any(),
        grammar.likelihoods([setting.counts, setting.held_out], data, context),
    )
    zero, budget = jnp.zeros((), start.dtype), jnp.asarray(iterations, jnp.int32)
    first = _Iterate(memory, zero, zero + jnp.inf, budget, 0 * budget, zero > 0, zero + jnp.inf, zero + jnp.inf, zero)
    first = first._replace(inner=grammar.first_inner(data))
    last = lax.while_loop(lambda state: ~state.is_finished & (state.iterations_left > 0), newton.iterate, first)
    weights, (loglik, held_out), _ = last.memory.point
    return Solution(weights, loglik, held_out, last.objective, last.error, last.evaluations), last.memory
