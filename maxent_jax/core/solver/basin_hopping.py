"""Leave the local optima of a prior that is not convex, by basin hopping (Wales and Doye 1997).

Such a prior gives each weight a well at mu, and descent never leaves a well, so most starts end in a poor one. A hop
refits under a Gaussian that pulls some weights as the prior would at another distance from mu, and the others as it
does now, and then descends under the prior itself. Several weights can thus leave, enter or swap wells at once.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.priors.leading import Leading
from maxent_jax.core.solver.newton import MAX_ITERATIONS, minimise
from maxent_jax.core.solver.state import Effort, Memory, Setting, Solution, blank_memory, move_start
from maxent_jax.core.solver.tolerance import fit_tolerance

HOPS = 12
LAST_TURN = 2 * HOPS + 1
RELAXED_ITERATIONS = 6
"""A fit under the Gaussian only supplies a start, so it need not converge."""


class _Either(Prior):
    """A prior, or a Gaussian if `is_relaxed`: one type, so that the solver is compiled once for both."""

    convex = False

    def check(self) -> None:
        """Its parameters come from a prior that has been checked."""

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        relaxed = jnp.sum(self.precision * jnp.square(weights - self.centre)) / 2
        return jnp.where(self.is_relaxed, relaxed, self.prior.penalty(weights, side))

    def kinks(self) -> list[Array]:
        return [jnp.where(self.is_relaxed, -jnp.inf, kink) for kink in self.prior.kinks()]


def _centre(prior: Prior, size: int) -> Array:
    """Where the wells are, as far as the prior says."""
    if isinstance(prior, Leading):
        return prior.extend(_centre(prior.prior, prior.size), 0)
    for part in sorted(prior.parts, key=lambda part: part.convex):
        for place in [*part.kinks(), part.parameters.get("mu")]:
            if place is not None and jnp.shape(place) in ((), (size,)):
                return jnp.where(jnp.isfinite(place), place, 0)
    return jnp.zeros(())


def descend(
    grammar: Grammar, data: Tableaux, setting: Setting, prior: Prior, effort: Effort, memory: Memory
) -> tuple[Solution, Memory]:
    """As `minimise`; but given seeds and a prior that is not convex, the best of that and of some hops."""
    if prior.convex or setting.seeds is None:
        return minimise(grammar, data, setting, prior, effort, memory)
    start, scale = memory.point.weights, grammar.scale(data)
    zero = grammar.zero_curvature(data)
    keys = jax.vmap(jax.random.key)(setting.seeds.astype(jnp.uint32))
    draws = jax.vmap(lambda key: jax.random.uniform(key, (LAST_TURN, 2), start.dtype), out_axes=2)(keys)
    centre = jnp.broadcast_to(_centre(prior, len(start)), start.shape).astype(start.dtype)

    def relax(weights: Array, turn: Array) -> Array:
        """The Gaussian's precisions. Each hop redraws the distance of all, half or a quarter of the weights."""
        share = 0.5 ** (turn // 2 % 3)
        distance = jnp.abs(weights - centre)
        typical = jnp.maximum(jnp.sum((distance * scale) ** 2) / jnp.sum(distance * scale + 1e-9), 1) / scale
        other = typical * 10 ** (0.7 - 2 * draws[turn % LAST_TURN, 0])
        distance = jnp.where(draws[turn % LAST_TURN, 1] < share, other, jnp.maximum(distance, 1e-4 / scale))
        slope = jax.grad(prior.penalty)(centre + jnp.where(weights < centre, -distance, distance))
        return jnp.nan_to_num(jnp.abs(slope) / distance) + 1e-6 * scale**2

    def either(weights: Array, turn: Array) -> Prior:
        both = _Either(prior=prior, is_relaxed=is_relaxed(turn), centre=centre, precision=relax(weights, turn))
        return both.noting(separable=prior.separable)

    def is_relaxed(turn: Array) -> Array:
        return (turn % 2 == 1) & (turn < LAST_TURN)

    def step(turn: Array, carry: tuple[Any, Memory, Memory]) -> tuple[Any, Memory, Memory]:
        """Odd turns leave from the best fit so far, and even ones descend from there. The last polishes the best."""
        best, at_best, memory = carry
        memory = _choose(turn % 2 == 1, at_best, memory)
        weights = memory.point.weights
        memory = move_start(memory, weights, jnp.array(grammar.first_inner(data) is not None))
        own = effort._replace(aim=jnp.where(turn == LAST_TURN, effort.aim, 1))
        iterations = jnp.where(is_relaxed(turn), RELAXED_ITERATIONS, MAX_ITERATIONS)
        new, memory = minimise(grammar, data, setting, either(weights, turn), own, memory, iterations)
        gain, margin = best.objective - new.objective, fit_tolerance(new.objective)
        is_surer = (new.error <= 1) & (~(best.error <= 1) | (turn == LAST_TURN))
        is_better = (turn == 0) | (((gain > margin) | ((gain > -margin) & is_surer)) & ~is_relaxed(turn))
        evaluations = best.evaluations + new.evaluations
        best, at_best = _choose(is_better, (new, memory), (best, at_best))
        return best._replace(evaluations=evaluations), at_best, memory

    unsolved = Solution(start, *jnp.zeros(len(Solution._fields) - 1, start.dtype))
    blank = blank_memory(either(start, jnp.array(0)), start, zero)
    best = lax.fori_loop(0, LAST_TURN + 1, step, (unsolved, blank, blank))[0]
    return best, blank_memory(prior, best.weights, zero)


def _choose(is_first: Array, first: Any, second: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(is_first, a, b), first, second)
