"""Curvature for an exact likelihood whose Hessian is too costly, after Fletcher and Xu (1987).

The Fisher information is a good guide far from the optimum. Near it, it lacks a term that grows with the misfit, and
scoring can crawl. So the information is computed only after long moves, and in between it learns from each step.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import update_if
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature
from maxent_jax.core.solver.state import KeptCurvature, Point

LONGEST_PATH = 0.5
"""How far the weights may travel before the information is computed again."""


def learn_curvature(
    kept: KeptCurvature, old: Point, new: Point, is_free: Array, information: Callable[[], Curvature]
) -> KeptCurvature:
    """That at the new point, by the BFGS update with Powell's damping. Its `age` is the distance travelled."""
    move, change = new.weights - old.weights, old.gradients[0] - new.gradients[0]
    expected = kept.operator.multiply(move)
    modelled, found = jnp.sum(move * expected), jnp.sum(move * change)
    # Where the likelihood bends the wrong way, the curvature only shrinks, and so stays positive.
    share = jnp.where(found < 0.1 * modelled, 0.9 * modelled / (modelled - found), 1)
    change = share * change + (1 - share) * expected
    update = jnp.outer(change, change) / jnp.sum(move * change) - jnp.outer(expected, expected) / modelled
    # Below this, the change in the gradient is mostly rounding error.
    is_sound = jnp.isfinite(update.sum()) & (
        modelled > 1e3 * jnp.finfo(move.dtype).eps * jnp.sum(kept.operator.magnitude * move**2)
    )
    is_sound &= jnp.abs(move).max() > 1e-7
    matrix = kept.operator.to_matrix() + jnp.where(is_sound, update, 0)
    magnitude = jnp.maximum(kept.operator.magnitude, jnp.diagonal(matrix))
    learned = KeptCurvature(DenseCurvature(matrix, magnitude), new.weights, kept.age + jnp.abs(move).max())
    is_due = (jnp.isinf(kept.weights[0]) | (learned.age > LONGEST_PATH)) & is_free.any()

    def renew() -> KeptCurvature:
        # A value far from its rivals acts through a tail of the noise, which bends about as fast as it falls. The
        # information has only the square of so small a slope.
        fresh, tails = information(), jnp.abs(new.gradients[0])
        operator = DenseCurvature(fresh.to_matrix() + jnp.diag(tails), fresh.magnitude + tails)
        return KeptCurvature(operator, new.weights, jnp.zeros_like(kept.age))

    return update_if(is_due, renew, learned)
