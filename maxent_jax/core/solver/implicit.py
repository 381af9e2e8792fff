"""Derivatives of fitted weights, from the conditions that hold at an optimum rather than from the solver's steps.

A weight on a bound, or on a kink of the prior, moves with it. The others move so that the objective's gradient stays
0: ``hessian @ change = -(change in gradient)``. Where a weight just touches a bound, this is the one-sided derivative
on which it stays there.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar, weigh
from maxent_jax.core.priors import Prior


class Objective(NamedTuple):
    """All that fitted weights depend on. `data` may have more constraints than the rest, as padding."""

    data: Tableaux
    counts: Array  # (slot,)
    prior: Prior
    lower: Array  # (constraint,)
    upper: Array  # (constraint,)


def widen(weights: Array, data: Tableaux) -> tuple[Array, Context]:
    """The weights with zeros for the padding in `data`, and their context."""
    padded, present = (jnp.pad(part, (0, len(data.scale) - len(weights))) for part in (weights, jnp.ones_like(weights)))
    return padded, Context(present, jax.lax.stop_gradient(padded))


def loglik(grammar: Grammar, data: Tableaux, counts: Array, weights: Array) -> Array:
    """The log likelihood of counts (slot,)."""
    padded, context = widen(weights, data)
    return weigh(counts, grammar.log_outputs(padded, data, context))


def objective_gradient(grammar: Grammar, objective: Objective, weights: Array) -> Array:
    """The gradient of ``-loglik + penalty``."""
    return jax.grad(lambda w: objective.prior.penalty(w) - loglik(grammar, objective.data, objective.counts, w))(
        weights
    )


def _hold(objective: Objective, weights: Array, gradient: Array) -> tuple[Array, Array]:
    """The weights, with those that are held replaced by what holds them; and which those are."""
    on_lower = weights <= objective.lower
    on_upper = (weights >= objective.upper) & (~on_lower | (gradient < 0))
    held, is_held = weights, jnp.zeros_like(on_lower)
    kinks = [(kink, weights == kink) for kink in objective.prior.kinks()]
    for place, is_there in [*kinks, (objective.lower, on_lower), (objective.upper, on_upper)]:
        held, is_held = jnp.where(is_there, place, held), is_held | is_there
    return held, is_held


def _solve(grammar: Grammar, objective: Objective, weights: Array, is_held: Array, vector: Array) -> Array:
    """Solve with the objective's Hessian over the weights that are not held."""
    padded, context = widen(weights, objective.data)
    curvature = grammar.curvature(padded, objective.counts, objective.data, context)
    added, room = objective.prior.curvature(weights), (0, len(padded) - len(weights))
    added, is_free = jnp.pad(added, room), jnp.pad(~is_held, room)
    # Redundant constraints make the Hessian singular, so a prior that is weaker than rounding errors gets a floor.
    share = max(1e-11, 16 * float(jnp.finfo(weights.dtype).eps))
    floor = share * jnp.where(curvature.magnitude > 0, curvature.magnitude, 1)
    floor = jnp.where(jnp.abs(added if added.ndim == 1 else jnp.diagonal(added)) < floor, floor, 0)
    factor = curvature.factorise(added + (floor if added.ndim == 1 else jnp.diag(floor)), is_free)
    return factor.solve(jnp.where(is_free, jnp.pad(vector, room), 0)[None])[0, : len(weights)]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def optimum(grammar: Grammar, objective: Objective, weights: Array) -> Array:
    """`weights`, which must minimise the objective, as a differentiable function of it."""
    return weights


@optimum.defjvp
def _optimum_jvp(grammar: Grammar, primals: tuple[Any, Any], tangents: tuple[Any, Any]) -> tuple[Array, Array]:
    objective, change = primals[0], tangents[0]
    weights = optimum(grammar, *primals)
    gradient = objective_gradient(grammar, objective, weights)
    _, carried, is_held = jax.jvp(lambda o: _hold(o, weights, gradient), (objective,), (change,), has_aux=True)
    _, gradient_change = jax.jvp(partial(objective_gradient, grammar), (objective, weights), (change, carried))
    return weights, carried - _solve(grammar, objective, weights, is_held, gradient_change)
