"""A prior from any JAX function."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.priors.base import Prior
from maxent_jax.core.priors.formula import Formula
from maxent_jax.errors import InputError

NUDGE = 1e-16
"""How far from a kink the function is evaluated instead: on it, the slope may be one-sided, infinite or NaN."""


class Custom(Prior):
    """The penalty ``penalty(weights, **parameters)``, for any function written with ``jax.numpy``.

    The function gets the weights in column order and returns one number. Each parameter reaches it as an array of
    floats: a scalar, an array of any shape, or one value a constraint if it was given by name.

    Examples
    --------
    >>> import jax.numpy as jnp
    >>> Custom(lambda w, strength: strength * jnp.var(w), strength=2)
    Custom(<lambda>, strength=2)
    """

    separable = False  # Whatever its curvature, the function needs all the weights.

    # An analysis replaces these with what it finds on trying the function.
    convex = False
    is_diagonal = False
    size: int | None = None
    """The number of constraints, without padding."""
    kinked_at: tuple[str, ...] = ("",)
    """The parameters at whose values the slope jumps. The empty name stands for 0."""

    _width: int | None = None

    def __init__(self, penalty: Callable[..., Any] | Formula, /, **parameters: Any) -> None:
        if not isinstance(penalty, Formula):
            if not callable(penalty):
                raise InputError(
                    f"Custom needs a function, as in Custom(lambda w, s: jnp.sum(w**4) / s, s=3), not {penalty!r:.80}."
                )
            name = getattr(getattr(penalty, "func", penalty), "__name__", type(penalty).__name__)
            penalty = Formula(name, None, penalty)
        self.formula = penalty
        super().__init__(**parameters)

    def frozen(self, size: int, dtype: Any) -> Prior:
        return self.noting(formula=self.formula.traced(jax.ShapeDtypeStruct((size,), dtype), self.parameters))

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        shift = jnp.zeros_like(weights)
        for kink in self.kinks():
            gap = NUDGE + 2 * jnp.finfo(weights.dtype).eps * jnp.abs(kink)
            is_below = jnp.where(weights == kink, side, weights - kink) < 0
            # Its neighbourhood moves with it, or the penalty would be level over the first step away.
            shift = jnp.where(jnp.abs(weights - kink) < 1000 * gap, jnp.where(is_below, -gap, gap), shift)
        weights = weights + lax.stop_gradient(shift).astype(weights.dtype)
        return jnp.asarray(self.formula(weights[: self.size], self.parameters), weights.dtype)

    def kinks(self) -> list[Array]:
        kinks: list[Any] = [self.parameters[name] if name else 0.0 for name in self.kinked_at]
        width = self._width
        return [jnp.pad(kink, (0, width - len(kink))) if width and jnp.ndim(kink) else kink for kink in kinks]

    def prepared(self, present: Array) -> Prior:
        return self.noting(separable=self.is_diagonal)

    def padded(self, width: int, *, keep_scalars: bool = False) -> Prior:
        return self.noting(_width=width)

    def __repr__(self) -> str:
        values = (f"{name}={value!r}" for name, value in self.parameters.items())
        return f"Custom({', '.join([self.formula.name, *values])})"
