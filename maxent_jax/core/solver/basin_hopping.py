"""Leave the local optima of a prior that is not convex.

Such a prior gives each weight a well at mu, and descent never leaves a well, so most starts end in a poor one. A hop
refits under a Gaussian that pulls some weights as the prior would at another distance from mu, and the others as it
does now, and then descends under the prior itself. Several weights can thus leave, enter or swap wells at once.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tolerance import fit_tolerance

HOPS = 12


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
    for part in sorted(prior.parts, key=lambda part: part.convex):
        for place in [*part.kinks(), part.parameters.get("mu")]:
            if place is not None and jnp.shape(place) in ((), (size,)):
                return place
    return jnp.zeros(())


def _scatter(start: Array, turn: Array) -> Array:
    """Numbers that look uniform. Made from the start, they follow the seed and not the order of the constraints."""
    return (jnp.sin(97 * start + 1.7 * turn) * 1009) % 1


def hop(prior: Prior, unsolved: Any, spread: Array, descend: Callable[[Prior, Array, Array], Any]) -> Any:
    """The best solution that is reached from ``unsolved.weights``, by plain descent or after any of the hops.

    `descend` finds a solution from a prior, the weights to start at, and whether a rough one will do.
    """
    start = unsolved.weights
    centre = jnp.broadcast_to(_centre(prior, len(start)), start.shape).astype(start.dtype)

    def relax(weights: Array, turn: Array) -> Array:
        """The Gaussian's precisions. Each hop redraws the distance of all, half or a quarter of the weights."""
        share = 0.5 ** (turn // 2 % 3)
        distance = jnp.abs(weights - centre)
        typical = jnp.maximum(jnp.sum((distance * spread) ** 2) / jnp.sum(distance * spread + 1e-9), 1) / spread
        other = typical * 10 ** (0.7 - 2 * _scatter(start, turn + 1))
        distance = jnp.where(_scatter(start, turn) < share, other, jnp.maximum(distance, 1e-4 / spread))
        pull = jax.grad(prior.penalty)(centre + jnp.where(weights < centre, -distance, distance))
        return jnp.nan_to_num(jnp.abs(pull) / distance) + 1e-6 * spread**2

    def step(turn: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        best, weights = carry
        is_relaxed = turn % 2 == 1
        weights = jnp.where(is_relaxed, best.weights, weights)
        either = _Either(prior=prior, is_relaxed=is_relaxed, centre=centre, precision=relax(weights, turn))
        new = descend(either.noting(separable=prior.separable), weights, is_relaxed)
        gain = best.objective - new.objective
        margin = fit_tolerance(new.objective)
        is_better = (gain > margin) | ((gain > -margin) & (new.shortfall <= 1) & ~(best.shortfall <= 1))
        evaluations = best.evaluations + new.evaluations
        best = jax.tree.map(lambda a, b: jnp.where((turn == 0) | (is_better & ~is_relaxed), a, b), new, best)
        return best._replace(evaluations=evaluations), new.weights

    return lax.fori_loop(0, 2 * HOPS + 1, step, (unsolved, start))[0]
