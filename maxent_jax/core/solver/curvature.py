"""The solver's record of the likelihood's curvature, which is dear: when to measure it, and how to do without."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import product, update_if

MAX_DRIFT = 0.7
"""Curvature that may be off by more than this, as a log ratio, cannot tell a fit's error."""
MAX_CONVEXIFIED = 32
"""Up to this many weights, finding eigenvalues costs less than the damped steps that it saves."""


class Curvature(NamedTuple):
    """The Hessian of minus the log likelihood."""

    matrix: Array  # (constraint, constraint)
    rounding: Array  # (constraint,): the scale of its rounding errors
    measured_at: Array  # (constraint,): infinite until it is first measured
    waste: Array  # evaluations since then that a fresh one might have saved
    is_rough: Array  # good for a step, but not for judging the error left after it

    @classmethod
    def unknown(cls, like: Array) -> "Curvature":
        nothing = jnp.zeros_like(like)
        square = jnp.zeros((len(like), len(like)), like.dtype)
        return cls(square, nothing, nothing + jnp.inf, nothing[0], jnp.zeros((), bool))

    def measured(
        self, wanted: Array, measure: Callable[[], tuple[Array, Array]], at: Array, is_rough: Array
    ) -> "Curvature":
        """If wanted, the matrix and its rounding as `measure` finds them."""
        return update_if(wanted, lambda: Curvature(*measure(), at, 0 * self.waste, is_rough), self)

    def along_secant(self, wanted: Array, move: Array, change: Array) -> tuple["Curvature", Array]:
        """If wanted and possible, the BFGS update for a move and its change in the gradient. Also: whether it was."""
        expected = product(self.matrix, move)
        bend, expected_bend = product(move, change), product(move, expected)
        wanted &= jnp.minimum(bend, expected_bend) > 0

        def update() -> Array:
            return self.matrix + jnp.outer(change, change) / bend - jnp.outer(expected, expected) / expected_bend

        return self._guessed(wanted, update), wanted

    def convexified(self, wanted: Array, is_free: Array) -> "Curvature":
        """If wanted, every direction among the free weights bends upwards at least as much as the worst bent down."""

        def update() -> Array:
            unit = jnp.sqrt(jnp.where(self.rounding > 0, self.rounding, 1))
            units, eye = jnp.outer(unit, unit), jnp.eye(len(unit), dtype=unit.dtype)
            bends, axes = jnp.linalg.eigh(jnp.where(is_free[:, None] & is_free[None], self.matrix / units, eye))
            return product(axes * jnp.maximum(bends, -bends[0])[None], axes.T) * units

        return self._guessed(wanted, update)

    def _guessed(self, wanted: Array, update: Callable[[], Array]) -> "Curvature":
        return self._replace(matrix=update_if(wanted, update, self.matrix), is_rough=self.is_rough | wanted)
