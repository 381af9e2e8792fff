"""The cone ``rows @ x > 0`` of noisy weights under which a candidate wins: is it empty, and where is it nearest?

Both questions are non-negative least squares problems (Lawson and Hanson 1974, chapter 23). Nothing here is
differentiated, and a row of zeros stands for no inequality.
"""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float

from maxent_jax.core.grammars.noise.shared import State, matmul

Rows = Float[Array, "row constraint"]


def unit_rows(rows: Rows) -> Rows:
    """Scale each row to length 1, leaving rows of zeros alone."""
    length = jnp.linalg.norm(rows, axis=-1, keepdims=True)
    return rows / jnp.where(length > 0, length, 1)


def solve_positive(matrix: Array, vector: Array) -> Array:
    """Solve a positive semidefinite system by Gauss-Jordan elimination, with a ridge to survive rounding.

    Callers solve many small systems under vmap. A batched call to LAPACK would be no faster at the usual sizes, and
    can deadlock when several threads make one (see `core.run.programs`).
    """
    ridge = 4 * len(vector) * jnp.finfo(matrix.dtype).eps * jnp.diag(jnp.diag(matrix))

    def eliminate(k: Array, system: Array) -> Array:
        row, column = (lax.dynamic_index_in_dim(system, k, axis, allow_negative_indices=False) for axis in (0, 1))
        pivot = lax.dynamic_index_in_dim(row, k, 1, allow_negative_indices=False)
        row /= jnp.where(pivot > 0, pivot, jnp.nan)
        return jnp.where(jnp.arange(len(vector))[:, None] == k, row, system - column * row)

    return lax.fori_loop(0, len(vector), eliminate, jnp.column_stack([matrix + ridge, vector]))[:, -1]


def _gram(rows: Rows) -> Array:
    """``rows @ rows.T``. A batch of tiny products is several times faster when written out."""
    if rows.shape[1] > 12:
        return matmul(rows, rows.T)
    return functools.reduce(jnp.add, (column[:, None] * column[None] for column in rows.T))


def nonnegative_fit(rows: Rows, target: Float[Array, "constraint"]) -> Float[Array, "row"]:
    """The coefficients ``c >= 0`` that bring ``c @ rows`` closest to the target, by the active set method."""
    count, width = rows.shape
    # Rows in use are linearly independent, so a few slots hold them however many candidates there are.
    slots = min(count, width)
    tolerance = 100 * jnp.finfo(rows.dtype).eps * jnp.linalg.norm(target)

    def step(state: State) -> State:
        index, value, may_add, _, steps = state
        used = value > 0
        gain = matmul(rows, target - matmul(value, rows[index]))
        gain = gain.at[jnp.where(used, index, count)].set(0, mode="drop")
        done = may_add & ((gain.max() <= tolerance) | used.all())
        enters = may_add & ~done & (jnp.arange(slots) == jnp.argmin(used))
        index, used = jnp.where(enters, jnp.argmax(gain).astype(index.dtype), index), used | enters
        basis = jnp.where(used[:, None], rows[index], 0)
        best = solve_positive(_gram(basis) + jnp.diag(~used), matmul(basis, target))
        # Head for the unconstrained answer, and drop the first row whose coefficient reaches 0 on the way.
        room = jnp.where(used & (best < 0), value / (value - best), 2)
        moved = jnp.where(room == jnp.minimum(room.min(), 1), 0, value + jnp.minimum(room.min(), 1) * (best - value))
        done |= (room.min() == 0) | jnp.isnan(best).any()
        return index, jnp.where(done, value, jnp.maximum(moved, 0)), room.min() > 1, done, steps + 1

    start = (jnp.zeros(slots, int), jnp.zeros(slots, rows.dtype), jnp.array(True), jnp.array(False), jnp.array(0))
    index, value, *_ = lax.while_loop(lambda state: ~state[3] & (state[4] < 10 * slots + 10), step, start)
    return jnp.sum(jnp.where(jnp.arange(count)[:, None] == index[None], value[None], 0), axis=1)


def emptiness_problem(rows: Rows) -> tuple[Rows, Array]:
    """Rows and a target that `nonnegative_fit` can match exactly if and only if the cone is empty.

    By Gordan's theorem, it is empty when some weighted average of its rows is 0.
    """
    rows = unit_rows(rows)
    lifted = jnp.column_stack([rows, jnp.any(rows != 0, axis=1).astype(rows.dtype)])
    return lifted, jnp.zeros(lifted.shape[1], rows.dtype).at[-1].set(1)


def thinnest(dtype: np.dtype) -> float:
    """The angle below which a cone cannot be told from an empty one: 5e-7 in float64."""
    return float(np.sqrt(1000 * np.finfo(dtype).eps))


def is_empty(lifted: Rows, target: Array, coefficients: Array) -> Bool[Array, ""]:
    """Read the solution of an `emptiness_problem`."""
    return jnp.linalg.norm(matmul(coefficients, lifted) - target) < thinnest(lifted.dtype)


def hull_vertices(points: np.ndarray) -> np.ndarray:
    """Which rows are vertices of the rows' convex hull, that is, have a cone that is not empty. Runs on the host."""
    points, original = np.unique(np.asarray(points, float), axis=0, return_inverse=True)
    points = points[:, np.ptp(points, axis=0) > 0]
    if len(points) <= 2:
        return np.ones(len(original), bool)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    # A corner of the bounding box is a vertex, and so is a row that is alone at either end of a column.
    is_vertex = np.all((points == 0) | (points == 1), axis=1)
    for at_end in (points == 0, points == 1):
        is_vertex |= np.any(at_end & (at_end.sum(axis=0) == 1), axis=1)
    for row in np.flatnonzero(~is_vertex):
        from scipy.optimize import nnls

        rivals = np.delete(points, row, axis=0) - points[row]
        lifted = np.column_stack([rivals / np.linalg.norm(rivals, axis=1, keepdims=True), np.ones(len(rivals))])
        target = np.append(np.zeros(points.shape[1]), 1)
        coefficients, _ = nnls(lifted.T, target, maxiter=30 * sum(lifted.shape))
        is_vertex[row] = np.linalg.norm(coefficients @ lifted - target) >= thinnest(points.dtype)
    return is_vertex[original.ravel()]
