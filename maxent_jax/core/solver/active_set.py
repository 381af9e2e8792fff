"""The Newton step: the exact minimum of a quadratic model within a box, by block principal pivoting.

The method is that of Judice and Pires (1994). Each round holds some weights on their bounds (the active set) and
solves for the rest. It then holds every weight that crossed a bound, and frees every one whose gradient points inwards.
The last factor is kept, so a step with the same active set as the step before costs only a solve.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import update_if
from maxent_jax.core.solver.curvature import Curvature, Factor, multiply_added

MAX_ROUNDS = 40
PATIENCE = 3
"""Rounds without progress after which weights are exchanged one at a time."""


class System(NamedTuple):
    """The linear system of a Newton step, factorised."""

    factor: Factor
    added: Array
    """The curvature that was added to the likelihood's, as a matrix or its diagonal: the prior's, and any damping."""
    is_free: Array  # (constraint,)


class Step(NamedTuple):
    """The minimum of the model."""

    move: Array  # (constraint,)
    side: Array  # (constraint,): -1 on the lower bound, +1 on the upper, 0 free
    gradient: Array  # (constraint,): the model's, there
    is_solved: Array
    system: System


class _Pivoting(NamedTuple):
    step: Step
    side: Array
    rounds: Array
    fewest_wrong: Array
    patience: Array


def minimise_in_box(
    curvature: Curvature,
    added: Array,
    gradient: Array,
    *,
    system: System,
    is_stale: Array,
    below: Array,
    above: Array,
    side: Array,
    noise: Array,
) -> Step:
    """Minimise ``gradient @ move + move @ (curvature + added) @ move / 2`` for ``below <= move <= above``.

    An earlier `system` stands in, with its own `added`, unless it `is_stale` or has another active set. `side` is a
    first guess at the active set, and a gradient below `noise` frees no weight.
    A model that is not convex gives NaN.
    """
    size = len(gradient)
    index = jnp.arange(size)

    def model_gradient(system: System, move: Array) -> Array:
        return gradient + curvature.multiply(move) + multiply_added(system.added, move)

    def exchange(state: _Pivoting) -> _Pivoting:
        side, is_free = state.side, state.side == 0
        is_changed = jnp.any(is_free != state.step.system.is_free) | (is_stale & (state.rounds == 0))
        system = update_if(
            is_changed, lambda: System(curvature.factorise(added, is_free), added, is_free), state.step.system
        )
        # Each round corrects the last one's move, so an iterative solver gets more accurate as the set settles.
        move = jnp.where(is_free, state.step.move, jnp.where(side < 0, below, above))
        move += system.factor.solve(jnp.where(is_free, -model_gradient(system, move), 0)[None], is_rough=True)[0]
        slope = model_gradient(system, move)

        crossed = (move > above).astype(side.dtype) - (move < below).astype(side.dtype)
        wanted = jnp.where(is_free, crossed, jnp.where((side * slope > noise) & (below < above), 0, side))
        is_wrong = wanted != side
        wrong = jnp.sum(is_wrong, dtype=state.rounds.dtype)
        # Exchanging all at once can cycle; exchanging only the last cannot (Murty's rule).
        patience = jnp.where(wrong < state.fewest_wrong, PATIENCE, state.patience - 1)
        is_chosen = (patience >= 0) | (index == jnp.max(jnp.where(is_wrong, index, -1)))
        step = Step(move, side, slope, wrong == 0, system)
        fewest = jnp.minimum(wrong, state.fewest_wrong)
        return _Pivoting(step, jnp.where(is_chosen, wanted, side), state.rounds + 1, fewest, patience)

    zero = jnp.zeros((), jnp.int32)
    first = _Pivoting(
        Step(jnp.zeros_like(gradient), side, gradient, zero > 0, system), side, zero, zero + size + 1, zero
    )
    return lax.while_loop(lambda state: ~state.step.is_solved & (state.rounds < MAX_ROUNDS), exchange, first).step
