"""The Newton step: the exact minimum of a quadratic model within a box, by block principal pivoting.

The method is that of Judice and Pires (1994). Each round pins some weights to their bounds and solves for the
rest, then exchanges every weight that crossed a bound or is pulled off one. The Cholesky factor of the last round
is kept, so a step whose pinned weights are those of the step before costs two triangular solves.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import product, update_if

MAX_ROUNDS = 40
PATIENCE = 3
LARGE = 100
"""From this many weights, a factorisation costs far more than finding out whether it can be put off."""


def times(matrix: Array, vector: Array) -> Array:
    """The product with a matrix that may be given as its diagonal."""
    return matrix * vector if matrix.ndim == 1 else product(matrix, vector)


class Factor(NamedTuple):
    """The Cholesky factor of a model's curvature, with identity rows for the pinned weights."""

    lower: Array  # (constraint, constraint)
    free: Array  # (constraint,)
    share: Array
    """About the largest share that the added diagonal has of the curvature in any direction, or 1 if unknown."""


class Step(NamedTuple):
    """The minimum of the model."""

    move: Array  # (constraint,)
    side: Array  # (constraint,): -1 on the lower bound, +1 on the upper, 0 free
    slope: Array  # (constraint,): the model's gradient there
    probed: Array  # (probe,): v' inverse(curvature) v over the free weights, for each probe v
    solved: Array
    factor: Factor


def _share(lower: Array, diagonal: Array) -> Array:
    """Two steps of the power method, from a start without pattern. They fall short, so the estimate is raised."""
    root = jnp.sqrt(jnp.abs(diagonal))[:, None]
    vector = jnp.sin(jnp.arange(1, len(root) + 1, dtype=root.dtype) ** 2)[:, None]
    for _ in range(2):
        vector = root * jax.scipy.linalg.cho_solve((lower, True), root * vector / jnp.linalg.norm(vector))
    return jnp.fmin(4 * jnp.linalg.norm(vector), 1)


def box_step(
    hessian: Array,
    added: Array,
    gradient: Array,
    *,
    below: Array,
    above: Array,
    side: Array,
    slack: Array,
    probes: Array,
    factor: Factor,
    is_stale: Array,
) -> Step:
    """Minimise ``gradient @ move + move @ (hessian + added) @ move / 2`` for ``below <= move <= above``.

    `added` is a matrix or its diagonal, `side` a first guess at the pinned weights, and `slack` the pull that counts
    as rounding error. `factor` is used if it fits and is not stale. An indefinite model gives NaN.
    """
    size = len(gradient)
    eye = jnp.eye(size, dtype=bool)
    index = jnp.arange(size)

    def bend(vector: Array) -> Array:
        return product(hessian, vector) + times(added, vector)

    def factorise(free: Array) -> Factor:
        matrix = hessian + (jnp.where(eye, added[None], 0) if added.ndim == 1 else added)
        matrix = jnp.where(free[:, None] & free[None], matrix, eye)
        lower = lax.linalg.cholesky(matrix.T, symmetrize_input=False)
        is_worthwhile = size >= LARGE and added.ndim == 1
        return Factor(lower, free, _share(lower, added * free) if is_worthwhile else jnp.ones((), added.dtype))

    def exchange(carry: tuple[Step, Array, Array, Array, Array]) -> tuple[Step, Array, Array, Array, Array]:
        step, side, rounds, fewest, patience = carry
        free = side == 0
        changed = jnp.any(free != step.factor.free) | (is_stale & (rounds == 0))
        factor = update_if(changed, lambda: factorise(free), step.factor)
        pinned = jnp.where(free, 0, jnp.where(side < 0, below, above))
        pulls = jnp.where(free[None], jnp.concatenate([-(gradient + bend(pinned))[None], probes]), 0)
        half = lax.linalg.triangular_solve(factor.lower, pulls.T, left_side=True, lower=True)
        rest = lax.linalg.triangular_solve(factor.lower, half[:, :1], left_side=True, lower=True, transpose_a=True)
        move = pinned + rest[:, 0]
        slope = gradient + bend(move)

        crossed = (move > above).astype(side.dtype) - (move < below).astype(side.dtype)
        wanted = jnp.where(free, crossed, jnp.where((side * slope > slack) & (below < above), 0, side))
        wrong = wanted != side
        count = jnp.sum(wrong, dtype=rounds.dtype)
        # Exchanging all at once can cycle; exchanging only the last cannot (Murty's rule).
        patience = jnp.where(count < fewest, PATIENCE, patience - 1)
        chosen = (patience >= 0) | (index == jnp.max(jnp.where(wrong, index, -1)))
        step = Step(move, side, slope, jnp.sum(half[:, 1:] ** 2, 0), count == 0, factor)
        return step, jnp.where(chosen, wanted, side), rounds + 1, jnp.minimum(count, fewest), patience

    first = Step(gradient, side, gradient, probes[:, 0], jnp.zeros((), bool), factor)
    zero = jnp.zeros((), jnp.int32)
    carry = first, side, zero, zero + size + 1, zero
    return jax.lax.while_loop(lambda carry: ~carry[0].solved & (carry[2] < MAX_ROUNDS), exchange, carry)[0]
