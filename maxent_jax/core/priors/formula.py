"""A user's penalty function, traced once so that it cannot change under a result."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.core.fingerprint import fingerprint
from maxent_jax.errors import InputError


@dataclass(frozen=True)
class Formula:
    """A user's function. Formulas with equal keys share their compilations."""

    name: str
    key: str | None
    """The fingerprint of what it computes, once it has been traced."""
    function: Callable[..., Any] | None = field(compare=False, repr=False)
    """None in a loaded model."""
    trace: Any = field(default=None, compare=False, repr=False)
    """The shapes, program and constants of that trace.

    A result may evaluate its prior long after the fit, when a variable that the function refers to has changed.
    """

    def __call__(self, weights: Array, parameters: dict[str, Any]) -> Any:
        if self.trace is not None and self.trace[0] == _shapes(weights, parameters):
            return jax.core.eval_jaxpr(*self.trace[1:], *jax.tree.leaves((weights, parameters)))[0]
        if self.function is None:
            raise InputError(
                f"This Custom prior comes from a saved model, which keeps only the name and parameters of its "
                f"function, {self.name}. To fit with it, give the function again: "
                "Custom(function, **model.prior.parameters)."
            )
        return self.function(weights, **parameters)

    def __reduce__(self) -> tuple[Any, ...]:
        """A trace cannot be pickled."""
        return Formula, (self.name, self.key and os.urandom(16).hex(), self.function)

    def traced(self, weights: Any, parameters: dict[str, Any]) -> "Formula":
        """The formula as it behaves now on arguments of these shapes. It must give one real number."""
        shapes = _shapes(weights, parameters)
        if self.trace is not None and self.trace[0] == shapes:
            return self
        try:
            program, result = jax.make_jaxpr(lambda *arguments: self(*arguments), return_shape=True)(*shapes)
        except InputError:
            raise
        except Exception as error:
            given = "".join(f", {key} of shape {shape.shape}" for key, shape in shapes[1].items())
            raise InputError(
                f"The custom penalty {self.name} fails on {weights.shape[0]} weights{given}. It must take the weights "
                "and then its parameters, all arrays of floats, and use jax.numpy: jnp.sum for np.sum, jnp.where for "
                f"if. It raised {type(error).__name__}: {str(error).partition(chr(10))[0]}"
            ) from error
        if getattr(result, "shape", None) != () or result.dtype.kind == "c":
            what = f"an array of shape {result.shape}" if getattr(result, "shape", ()) else type(result).__name__
            raise InputError(
                f"The custom penalty {self.name} must return one real number, a scalar, not {what}. Use jnp.sum."
            )
        constants = [value if isinstance(value, Array) else np.array(value) for value in program.consts]
        formula = replace(self, trace=(shapes, program.jaxpr, constants))
        with_gradient = jax.value_and_grad(lambda w, p: jnp.asarray(formula(w, p), w.dtype))
        return replace(formula, key=fingerprint(with_gradient, *shapes))


def _shapes(*arguments: Any) -> Any:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(np.shape(leaf), jnp.result_type(leaf)), arguments)
