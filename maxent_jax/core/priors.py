"""Priors: penalties on the weights. Each is a JAX pytree whose leaves are its parameters."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.errors import InputError


class Prior:
    """A penalty that fitting adds to minus the log likelihood.

    A subclass gives its parameters to ``__init__`` and defines `penalty`; the solver differentiates it.
    """

    positive: ClassVar[tuple[str, ...]] = ()
    """The parameters that must be above 0."""

    separable = True
    """Whether the penalty is a sum of one term a weight, so that its curvature is diagonal."""

    quadratic = False
    """Whether its curvature is constant between kinks, so that a Newton step on it is exact."""

    convex = True
    """If false, each fit is made from several starts."""

    def __init__(self, **parameters: Any) -> None:
        for name, value in parameters.items():
            _check_parameter(name, value, positive=name in self.positive)
        self.parameters = parameters

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node_class(cls)

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        """The penalty, a scalar. Exactly on a kink, its gradient is that of the `side` given: -1, +1 or 0 (the mean)."""
        raise NotImplementedError

    def kinks(self) -> list[Array]:
        """The points, one vector each, at which the penalty's slope may jump."""
        return []

    def curvature(self, weights: Array, side: Array | float = 0.0) -> Array:
        """The Hessian of the penalty; only its diagonal if the prior is `separable`."""
        slope = jax.grad(lambda w: self.penalty(w, side))
        if self.separable:
            return jax.jvp(slope, (weights,), (jnp.ones_like(weights),))[1]
        return jax.jacfwd(slope)(weights)

    def replace(self, **parameters: Any) -> Self:
        """A copy with some parameters changed, unchecked."""
        return self.tree_unflatten(self.tree_flatten()[1], (self.parameters | parameters).values())

    def padded(self, width: int, *, keep_scalars: bool = False) -> "Prior":
        """For a batch of priors, whose parameters have a leading axis: the same on weights padded to `width`."""

        def pad(name: str, values: np.ndarray) -> np.ndarray:
            if values.ndim == 1 and keep_scalars and (name in self.positive or not values.any()):
                return values
            padded = np.full((len(values), width), float(name in self.positive))
            padded[:, : values.shape[1] if values.ndim > 1 else width] = values.reshape(len(values), -1)
            return padded

        return self.replace(**{name: pad(name, values) for name, values in self.parameters.items()})

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["parameters"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no parameter {name!r}") from None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.parameters.items())})"

    def tree_flatten(self) -> tuple[tuple[Any, ...], Any]:
        static = tuple(item for item in self.__dict__.items() if item[0] != "parameters")
        return tuple(self.parameters.values()), (tuple(self.parameters), static)

    @classmethod
    def tree_unflatten(cls, structure: Any, values: Any) -> Self:
        prior = object.__new__(cls)  # JAX passes placeholders, which must skip the checks.
        prior.__dict__.update(structure[1], parameters=dict(zip(structure[0], values, strict=True)))
        return prior


def _check_parameter(name: str, value: Any, *, positive: bool) -> None:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in (value if isinstance(value, list | tuple) else [value])):
        return
    if getattr(value, "columns", None) is not None:  # A table of names and values is checked once it is matched.
        return
    try:
        numbers = np.asarray(list(value.values()) if isinstance(value, Mapping) else value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a number, or one number a constraint, not {value!r}.") from None
    wrong = ~(numbers > 0) if positive else ~np.isfinite(numbers)
    if wrong.any():
        raise InputError(f"{name} must be {'above 0' if positive else 'a finite number'}, not {numbers[wrong][0]:g}.")


class Gaussian(Prior):
    """The penalty ``sum((w - mu)**2 / (2 * sigma**2))``. An infinite sigma leaves a weight free."""

    positive = ("sigma",)
    quadratic = True

    def __init__(self, mu: Any = 0.0, sigma: Any = 1.0) -> None:
        super().__init__(mu=mu, sigma=sigma)

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        return jnp.sum(jnp.square((weights - self.mu) / self.sigma)) / 2
