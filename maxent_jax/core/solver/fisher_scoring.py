"""Fisher scoring, for a likelihood that is estimated by sampling.

A sampled likelihood is costly, and rough on a small scale, so the solver never sees it. Each round samples the log
probabilities and their Jacobian once, at an *anchor*. The solver then fits the MaxEnt grammar that agrees with them
there, within a trust region, and its solution is tried as the next anchor. That grammar's curvature is the Fisher
information, so this is Fisher scoring, but with priors, bounds and hidden structure handled in full at each step.

Two sampled values of the objective differ by noise that hardly shrinks with the step between them, so a short step is
judged by the Jacobians at its two ends. A fit stops when the next step would gain less than sampling can resolve,
unless that is only because the trust region has shrunk. Then the region is widened again.

Far from the optimum a *rough* sample will do, so the first rounds use some of the points, or some of the tableaux.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar, Sampling, weigh
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.solver.basin_hopping import descend
from maxent_jax.core.solver.state import Effort, Memory, Setting, Solution, blank_memory
from maxent_jax.core.solver.tolerance import fit_tolerance

MAX_ANCHORS = 100
MAX_RADIUS = 8.0
MARGIN = 0.1
"""The share of what sampling costs the optimum that a fit may leave unclaimed."""
STALLED_MARGIN = 1 / 3
"""The share of the objective's sampling error that a fit may leave unclaimed once its steps have stopped shrinking. It
gets as much again each time that its trust region has to be widened, up to the whole."""
MAX_REOPENINGS = 6
MAX_DAMPING = 0.005
"""For each unit of the residuals' norm, to which the curvature that the information lacks is proportional."""
THINNING = 16
MANY_TABLEAUX = 1024
"""Of a size class with this many, rough rounds take one in `THINNING`."""


class _Anchor(NamedTuple):
    weights: Array  # (constraint,)
    log_p: Array  # (slot,)
    jacobian: Array  # (constraint, slot)
    objective: Array


@dataclass(frozen=True, eq=False)
class _Tangent(MaxEnt):
    """MaxEnt with minus the anchor's Jacobian as violations, and its log probabilities as the scores there."""

    anchor: _Anchor

    def tableaux(self, data: Tableaux) -> Tableaux:
        return replace(
            data,
            violations=Dense(-self.anchor.jacobian),
            is_candidate=self.anchor.log_p > -jnp.inf,
            scale=jnp.ones_like(data.scale),
            gain=jnp.maximum(jnp.abs(self.anchor.jacobian).sum(0).max(), 1),
        )

    def score(self, weights: Array, data: Tableaux) -> Array:
        return jnp.where(data.is_candidate, self.anchor.log_p, 0) + super().score(weights - self.anchor.weights, data)


class _Search(NamedTuple):
    anchor: _Anchor
    last_move: Array  # (constraint,)
    radius: Array  # (constraint,)
    damping: Array
    trial: Array  # (constraint,)
    decrease: Array
    error: Array
    rounds: Array
    reopenings: Array
    is_rough: Array
    is_fresh: Array  # whether the anchor is still to be sampled at this roughness
    reopens: Array  # whether the trust region is to be widened again


def fisher_scoring(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory
) -> tuple[Solution, Memory]:
    """As `descend`. It ends on an anchor, so its scores are exactly those that its weights predict."""
    start, sampling = memory.point.weights, grammar.sampling(data)
    assert sampling is not None
    least_radius = sampling.trust_radius / 4
    effort = jax.tree.map(jnp.zeros_like, effort)._replace(aim=jnp.full_like(effort.aim, 0.1))
    unscored = setting._replace(held_out=jnp.zeros_like(setting.held_out))

    data, multiples = grammar.prepared(data, setting.present), _rough_multiples(data)
    thins_tableaux, thins_points = (multiples != 1).any(), grammar.thinned(data, jnp.array(True)) is not None
    # Tableaux that are left out keep one candidate, like padding, and so are skipped.
    is_kept = (multiples > 0) | np.concatenate([np.arange(c * t) < t for c, t in data.classes])

    def sample(weights: Array, counts: Array, is_rough: Array) -> _Anchor:
        context, own = Context(setting.present, weights), grammar.thinned(data, is_rough) or data
        own = replace(own, is_candidate=own.is_candidate & (is_kept | ~is_rough))
        jacobian, log_p = jax.jacfwd(lambda w: (grammar.log_probabilities(w, own, context),) * 2, has_aux=True)(weights)
        objective = prior.penalty(weights) - weigh(counts, grammar.pool_parses(log_p, data))
        return _Anchor(weights, log_p, jnp.where(log_p[None] > -jnp.inf, jacobian.T, 0), objective)

    def judge(search: _Search, new: _Anchor, counts: Array) -> Array:
        """What the step to a new anchor gained: the mean of what the tangents at its two ends say, if it is short."""
        old, back = search.anchor, _Tangent(new)
        move, seen = new.weights - old.weights, old.objective - new.objective
        log_p = back.log_outputs(old.weights, back.tableaux(data), Context(setting.present, old.weights))
        backward = prior.penalty(old.weights) - weigh(counts, log_p) - new.objective
        gain = (search.decrease + search.damping * jnp.sum(move**2) / 2 + backward) / 2
        is_short = jnp.abs(move).max() <= sampling.trust_radius
        return jnp.where(jnp.isfinite(gain + seen + new.jacobian.sum()), jnp.where(is_short, gain, seen), -jnp.inf)

    def advance(search: _Search) -> _Search:
        counts = jnp.where(search.is_rough, multiples * setting.counts, setting.counts)
        old, new = search.anchor, sample(search.trial, counts, search.is_rough)
        gain, move = judge(search, new, counts), new.weights - old.weights
        accepted, delivered = search.is_fresh | (gain > 0), jnp.where(search.is_fresh, 1, gain / search.decrease)
        anchor = jax.tree.map(lambda a, b: jnp.where(accepted, a, b), new, old)
        last_move = jnp.where(accepted, move, search.last_move)
        radius = jnp.where(search.is_fresh, search.radius, _resize(search, move, delivered))
        radius = jnp.maximum(radius, search.reopens * least_radius)
        cost, blur, misfit = _sampling_noise(sampling, data, counts, grammar.pool_parses(anchor.log_p, data))

        damping, damped = search.damping, prior
        if not grammar.follows_harmony:
            # Along a ridge only the noise bends the likelihood, and the information sees little of that.
            lacked = damping + 2 * (search.decrease - gain) / jnp.sum(move**2)
            lacked = jnp.clip(lacked, damping / 4, MAX_DAMPING * misfit)
            damping = jnp.where(search.is_fresh | jnp.isnan(lacked), damping, lacked)
            damped = prior + Gaussian(anchor.weights, lax.rsqrt(damping))
        tangent = _Tangent(anchor)
        lower = jnp.maximum(setting.lower, anchor.weights - radius)
        upper = jnp.minimum(setting.upper, anchor.weights + radius)
        near, blank = unscored._replace(counts=counts, lower=lower, upper=upper), blank_memory(damped, anchor.weights)
        step, _ = descend(tangent, tangent.tableaux(data), near, damped, effort, blank)
        decrease, is_confined = anchor.objective - step.objective, jnp.abs(step.weights - anchor.weights) > 0.9 * radius

        is_stalled = (delivered < 0.5) | ((decrease > search.decrease / 4) & ~is_confined.any() & ~search.is_fresh)
        share = jnp.minimum(STALLED_MARGIN * (1 + search.reopenings), 1)
        allowed = fit_tolerance(anchor.objective) + MARGIN * cost + is_stalled * share * blur
        # A step that did not converge is still worth trying, but its predicted decrease is no bound on what is left.
        error = jnp.maximum(decrease / allowed, jnp.where(decrease > allowed, 0, step.error))
        is_cramped = jnp.any(is_confined & (radius < least_radius)) & (error <= 1) & ~search.is_rough
        # Rough rounds end once they are fitting their own noise. A sample of tableaux has some for each weight.
        noise = allowed + thins_points * 4 * blur + thins_tableaux * THINNING * jnp.sum(lower < upper)
        refines = search.is_rough & ~((decrease > noise) & jnp.isfinite(decrease) & (search.rounds < MAX_ANCHORS // 2))
        trial = jnp.where(refines & (search.is_fresh | ~jnp.isfinite(decrease)), anchor.weights, step.weights)
        progress = decrease, jnp.where(is_cramped, jnp.inf, error), search.rounds + 1, search.reopenings + is_cramped
        flags = search.is_rough & ~refines, refines, refines | is_cramped
        return _Search(anchor, last_move, radius, damping, trial, *progress, *flags)

    def unfinished(search: _Search) -> Array:
        can_gain = (search.decrease > 0) & jnp.isfinite(search.anchor.objective)
        has_time = (search.rounds < MAX_ANCHORS) & (search.reopenings < MAX_REOPENINGS)
        return search.is_rough | search.is_fresh | ((search.error > 1) & has_time & can_gain)

    zero, nothing = jnp.zeros((), start.dtype), jnp.zeros_like(setting.counts)
    blank = _Anchor(start, nothing, jnp.outer(0 * start, nothing), zero)
    radius = jnp.full_like(start, sampling.trust_radius)
    is_rough = jnp.any(setting.lower < setting.upper) & bool(thins_tableaux or thins_points)
    first = _Search(
        blank, 0 * start, radius, zero, start, zero + 1, zero + jnp.inf, zero, zero, is_rough, zero == 0, zero > 0
    )
    last = lax.while_loop(unfinished, advance, first)
    weights, log_p, _, objective = last.anchor
    loglik, held_out = (weigh(n, grammar.pool_parses(log_p, data)) for n in (setting.counts, setting.held_out))
    error = jnp.where(jnp.isfinite(objective + last.decrease), last.error, jnp.inf)
    return Solution(weights, loglik, held_out, objective, error, last.rounds), blank_memory(prior, weights)


def _rough_multiples(data: Tableaux) -> np.ndarray:
    """(slot,): what rough rounds multiply the counts by. Tableaux are in no meaningful order, so the first serve."""
    parts = [
        np.tile(THINNING * (np.arange(t) < t // THINNING) if c > 2 and t >= MANY_TABLEAUX else np.ones(t, int), c)
        for c, t in data.classes
    ]
    return np.concatenate(parts).astype(np.int8)


def _resize(search: _Search, move: Array, delivered: Array) -> Array:
    """The next trust region, after a move that delivered this share of its predicted decrease.

    Each weight has its own radius. On a plateau the information vanishes faster than the true curvature, so one weight
    can swing from side to side, and that must not hold the others back.
    """
    size = jnp.abs(move)
    turned = move * search.last_move < 0
    wider = jnp.where((size > 0.9 * search.radius) & ~turned, jnp.minimum(2 * search.radius, MAX_RADIUS), search.radius)
    narrower = jnp.minimum(search.radius, size.max() / jnp.where(delivered > 0, 2, 4))
    return jnp.where(delivered > 0.5, wider, jnp.where((delivered > 0.1) & ~turned, search.radius, narrower))


def _sampling_noise(sampling: Sampling, data: Tableaux, counts: Array, log_p: Array) -> tuple[Array, Array, Array]:
    """What sampling costs in objective near the optimum; the objective's standard error; and the residuals' norm."""
    p = jnp.exp(log_p)
    is_sampled = data.map_blocks(lambda block: jnp.full(block.shape, len(block) > 2), p)
    variance = is_sampled * sampling.precision**2 / jnp.maximum(p, sampling.rarest)
    expected = p * data.to_slots(data.to_tableaux(counts))
    squares = (counts - expected) ** 2
    return jnp.sum(variance * expected * (1 - p)) / 2, jnp.sqrt(jnp.sum(variance * squares)), jnp.sqrt(squares.sum())
