"""The bounds that a few of a candidate's inequalities put on one variable of the GHK simulator.

Each inequality bounds only one variable, so a loop over those that count does a fraction of the work of a product with
them all. Reverse mode cannot follow such a loop, and is written out.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from maxent_jax.core.grammars.noise.gaussian import UNBOUNDED
from maxent_jax.core.grammars.noise.shared import State, matmul


@jax.custom_vjp
def tightest_bounds(
    values: Float[Array, "variable point"], slope: Float[Array, "row variable"], side: Float[Array, "row"]
) -> tuple[Array, Array]:
    """The greatest of ``slope @ values`` over the rows whose side is 1, and the least over those whose side is -1."""
    return _forward(values, slope, side)[0]


def _each_row(side: Array, update: Callable[[Array, State], State], state: State) -> State:
    # The nth row that counts is the number of rows by which no more than n have been seen. Sorting would be slower.
    seen = jnp.cumsum(side != 0, dtype=jnp.int32)
    return lax.fori_loop(0, seen[-1], lambda n, state: update(jnp.sum(seen <= n, dtype=jnp.int32), state), state)


def _forward(values: Array, slope: Array, side: Array) -> tuple[tuple[Array, Array], State]:
    def tighten(row: Array, state: State) -> State:
        bound = matmul(slope[row], values)
        is_tighter = (side[row] > 0) & (bound > state[0][0]), (side[row] < 0) & (bound < state[1][0])
        return tuple(
            (jnp.where(wins, bound, old), jnp.where(wins, row, holder))
            for wins, (old, holder) in zip(is_tighter, state, strict=True)
        )

    loose, no_row = jnp.full_like(values[0], UNBOUNDED), jnp.full(values.shape[1], -1, jnp.int32)
    bounds, holders = zip(*_each_row(side, tighten, ((-loose, no_row), (loose, no_row))), strict=True)
    return bounds, (slope, side, holders)


def _backward(saved: State, pulls: tuple[Array, Array]) -> tuple[Array, None, None]:
    slope, side, holders = saved

    def add(row: Array, total: Array) -> Array:
        pull = jnp.where(holders[0] == row, pulls[0], 0) + jnp.where(holders[1] == row, pulls[1], 0)
        return total + jnp.outer(slope[row], pull)

    return _each_row(side, add, jnp.zeros((slope.shape[1], len(pulls[0])), slope.dtype)), None, None


tightest_bounds.defvjp(_forward, _backward)
