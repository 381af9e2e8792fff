"""Fisher scoring, for a likelihood that is estimated by sampling.

A sampled likelihood is costly, and rough on a small scale, so the solver never sees it. Each round samples the log
probabilities and their Jacobian once, at an *anchor*. The solver then fits the MaxEnt grammar that agrees with them
there, within a trust region, and its solution is tried as the next anchor. That grammar's curvature is the Fisher
information, so this is Fisher scoring, but with priors, bounds and hidden structure handled in full at each step.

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
from maxent_jax.core.grammars.base import Context, Grammar, weigh
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.basin_hopping import descend
from maxent_jax.core.solver.state import Effort, Memory, Setting, Solution, blank_memory
from maxent_jax.core.solver.tolerance import fit_tolerance

MAX_ANCHORS = 100
MAX_RADIUS = 8.0
MARGIN = 0.1
"""The share of the sampling error that a fit may leave unclaimed."""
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
    trial: Array  # (constraint,)
    decrease: Array
    error: Array
    rounds: Array
    is_rough: Array
    is_fresh: Array  # whether the anchor is still to be sampled at this roughness


def fisher_scoring(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory
) -> tuple[Solution, Memory]:
    """As `descend`. It ends on an anchor, so its scores are exactly those that its weights predict."""
    start, sampling = memory.point.weights, grammar.sampling(data)
    assert sampling is not None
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

    def advance(search: _Search) -> _Search:
        counts = jnp.where(search.is_rough, multiples * setting.counts, setting.counts)
        old, new = search.anchor, sample(search.trial, counts, search.is_rough)
        gain, move = old.objective - new.objective, new.weights - old.weights
        accepted = search.is_fresh | ((gain > 0) & jnp.isfinite(new.jacobian.sum()))
        anchor = jax.tree.map(lambda a, b: jnp.where(accepted, a, b), new, old)
        last_move = jnp.where(accepted, move, search.last_move)
        radius = jnp.where(search.is_fresh, search.radius, _resize(search, move, gain / search.decrease))

        tangent = _Tangent(anchor)
        lower = jnp.maximum(setting.lower, anchor.weights - radius)
        upper = jnp.minimum(setting.upper, anchor.weights + radius)
        near, blank = unscored._replace(counts=counts, lower=lower, upper=upper), blank_memory(prior, anchor.weights)
        step, _ = descend(tangent, tangent.tableaux(data), near, prior, effort, blank)
        decrease = anchor.objective - step.objective

        # Near the optimum, sampling costs this much in objective; and it blurs the objective's value by this much.
        cost, blur = _sampling_noise(sampling.precision, data, counts, grammar.pool_parses(anchor.log_p, data))
        allowed = fit_tolerance(anchor.objective)
        allowed += MARGIN * jnp.where(accepted, cost, cost + blur * (search.decrease < blur))
        # A step that did not converge is still worth trying, but its predicted decrease is no bound on what is left.
        error = jnp.maximum(decrease / allowed, jnp.where(decrease > allowed, 0, step.error))
        # Rough rounds end once they are fitting their own noise. A sample of tableaux has some for each weight.
        noise = allowed + thins_points * 8 * blur + thins_tableaux * THINNING * jnp.sum(lower < upper)
        refines = search.is_rough & ~((decrease > noise) & jnp.isfinite(decrease) & (search.rounds < MAX_ANCHORS // 2))
        trial = jnp.where(refines & (search.is_fresh | ~jnp.isfinite(decrease)), anchor.weights, step.weights)
        radius = jnp.where(refines, jnp.maximum(radius, sampling.trust_radius / 4), radius)
        return _Search(
            anchor, last_move, radius, trial, decrease, error, search.rounds + 1, search.is_rough & ~refines, refines
        )

    def unfinished(search: _Search) -> Array:
        can_gain = (search.decrease > 0) & jnp.isfinite(search.anchor.objective)
        return search.is_rough | search.is_fresh | ((search.error > 1) & (search.rounds < MAX_ANCHORS) & can_gain)

    zero, nothing = jnp.zeros((), start.dtype), jnp.zeros_like(setting.counts)
    blank = _Anchor(start, nothing, jnp.outer(0 * start, nothing), zero)
    radius = jnp.full_like(start, sampling.trust_radius)
    is_rough = jnp.any(setting.lower < setting.upper) & bool(thins_tableaux or thins_points)
    first = _Search(blank, 0 * start, radius, start, zero + 1, zero + jnp.inf, zero, is_rough, jnp.array(True))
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


def _sampling_noise(precision: float, data: Tableaux, counts: Array, log_p: Array) -> tuple[Array, Array]:
    """What errors of this size in each log probability do to the optimum, and to the log likelihood."""
    p = jnp.exp(log_p)
    is_sampled = data.map_blocks(lambda block: jnp.full(block.shape, len(block) > 2), p)
    expected = p * data.to_slots(data.to_tableaux(counts))
    cost = precision**2 * jnp.sum(expected * (1 - p), where=is_sampled) / 2
    return cost, precision * jnp.sqrt(jnp.sum((counts - expected) ** 2, where=is_sampled))
