"""What every prior offers the solver, and sums of priors."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.core.fingerprint import fingerprint
from maxent_jax.errors import InputError


def is_traced(value: Any) -> bool:
    """Whether a parameter's numbers are unknown, as they are under `jit` or `grad`."""
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, jax.core.Tracer) for item in items)


class Prior:
    """A penalty that fitting adds to minus the log likelihood. ``a + b`` is the prior whose penalty is their sum.

    A subclass gives its parameters to ``__init__`` and defines `penalty`; the solver differentiates it. Any other
    attribute must be hashable, and a new value of one compiles anew.
    """

    positive: tuple[str, ...] = ()
    """The parameters that must be above 0."""

    unlimited: tuple[str, ...] = ()
    """Those of them that may be infinite."""

    separable = True
    """Whether each weight has a term and parameters of its own, so that the curvature is diagonal."""

    quadratic = False
    """Whether its curvature is constant between kinks, so that a Newton step on it is exact."""

    convex = True
    """If false, each fit is made from several starts."""

    def __init__(self, /, **parameters: Any) -> None:
        self.parameters = parameters
        self.check()

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_pytree_node_class(cls)

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        """The penalty, a scalar. Exactly on a kink, its gradient is that of the `side` given: -1 or +1."""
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

    @property
    def parts(self) -> list["Prior"]:
        """The terms of a sum; of any other prior, itself."""
        return [self]

    @property
    def is_diagonal(self) -> bool:
        """Whether the `prepared` prior is `separable`."""
        return self.separable

    @property
    def is_gaussian(self) -> bool:
        """Whether the penalty is one convex quadratic."""
        return self.quadratic and self.convex and not self.kinks()

    def frozen(self, size: int, dtype: Any) -> "Prior":
        """The prior, marked with what its code computes now on `size` weights, if any of that code is a user's.

        Compiled programs are looked up by a prior's attributes, so the mark keeps one from standing in for other code.
        """
        if type(self).__module__.startswith("maxent_jax."):
            return self

        def behaviour(prior: Prior, weights: Array) -> Any:
            return jax.value_and_grad(prior.penalty)(weights), prior.curvature(weights), prior.kinks()

        traits = self.separable, self.quadratic, self.convex
        return self.noting(fingerprint=(fingerprint(behaviour, self, jax.ShapeDtypeStruct((size,), dtype)), traits))

    def prepared(self, present: Array) -> "Prior":
        """The same prior on the constraints that are present, in the form that is quickest to evaluate many times."""
        return self

    def subset(self, present: np.ndarray) -> "Prior | None":
        """For parameters in column order: the prior on some of the constraints, or None if it needs them all."""
        return jax.tree.map(lambda leaf: leaf[present] if np.ndim(leaf) else leaf, self) if self.separable else None

    def padded(self, width: int, *, keep_scalars: bool = False) -> "Prior":
        """For a batch of priors, whose parameters have a leading axis: the same on weights padded to `width`."""
        return self.replace(**{name: self._pad(name, width, keep_scalars) for name in self.parameters})

    def _pad(self, name: str, width: int, keep_scalars: bool) -> np.ndarray:
        values = self.parameters[name]
        if values.ndim == 1 and keep_scalars and (name in self.positive or not values.any()):
            return values
        padded = np.full((len(values), width), float(name in self.positive))
        padded[:, : values.shape[1] if values.ndim > 1 else width] = values.reshape(len(values), -1)
        return padded

    def replace(self, /, **parameters: Any) -> Self:
        """A copy with some parameters changed, unchecked."""
        if unknown := parameters.keys() - self.parameters.keys():
            known = ", ".join(self.parameters) or "none"
            raise InputError(f"{type(self).__name__} has no parameter {min(unknown)!r}. It has: {known}.")
        return self.noting(parameters=self.parameters | parameters)

    def noting(self, **attributes: Any) -> Self:
        """A copy with some attributes changed."""
        prior = object.__new__(type(self))
        prior.__dict__.update(self.__dict__, **attributes)
        return prior

    def check(self) -> None:
        """Raise if a parameter is invalid. A table of names and values is checked only once it has been matched."""
        for name, value in self.parameters.items():
            is_positive = name in self.positive
            if isinstance(value, int | float) and (0 if is_positive else -math.inf) < value < math.inf:
                continue
            if is_traced(value) or hasattr(value, "columns"):
                continue
            try:
                numbers = np.asarray(list(value.values()) if isinstance(value, Mapping) else value, dtype=float)
            except (TypeError, ValueError):
                raise InputError(f"{name} must be a number, or one number a constraint, not {value!r:.80}.") from None
            if is_positive and (wrong := ~(numbers > 0)).any():
                raise InputError(f"{name} must be above 0, not {numbers[wrong][0]:g}.")
            if name not in self.unlimited and (wrong := ~np.isfinite(numbers)).any():
                raise InputError(f"{name} must be a finite number, not {numbers[wrong][0]:g}.")

    def __add__(self, other: "Prior") -> "Sum":
        return Sum(self, other) if isinstance(other, Prior) else NotImplemented

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["parameters"][name]
        except KeyError:
            raise AttributeError(f"{type(self).__name__} has no parameter {name!r}") from None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.parameters.items())})"

    def tree_flatten(self) -> tuple[tuple[Any, ...], Any]:
        static = tuple(sorted(item for item in self.__dict__.items() if item[0] not in ("parameters", "_blank")))
        # A prior without parameters still needs a leaf, to carry the axis of a batch.
        return tuple(self.parameters.values()) or (self.__dict__.get("_blank", 0.0),), (tuple(self.parameters), static)

    @classmethod
    def tree_unflatten(cls, structure: Any, values: Any) -> Self:
        prior = object.__new__(cls)  # JAX passes placeholders, which must skip the checks.
        names, static = structure
        prior.__dict__.update(static, parameters=dict(zip(names, values, strict=bool(names))))
        if not names:
            prior.__dict__["_blank"] = next(iter(values))
        return prior


class Sum(Prior):
    """The sum of some priors' penalties. A parameter that several have is numbered by its term: ``mu_1``, ``mu_2``."""

    def __init__(self, *priors: Prior) -> None:
        parts = [part for prior in priors for part in prior.parts]
        uses = Counter(name for part in parts for name in part.parameters)
        self.parameters, layout = {}, []
        for number, part in enumerate(parts, 1):
            names = []
            for own, value in part.parameters.items():
                name = own
                while uses[name] > (name == own) or name in self.parameters:
                    name = f"{name}_{number}"
                self.parameters[name] = value
                names.append(name)
            layout.append((type(part), part.tree_flatten()[1], tuple(names)))
            self.positive += tuple(n for n, own in zip(names, part.parameters, strict=True) if own in part.positive)
        if not self.parameters:
            self._blank = parts[0].tree_flatten()[0][0]
        self._layout = tuple(layout)
        self.separable = all(part.separable for part in parts)
        self.quadratic = all(part.quadratic for part in parts)
        self.convex = all(part.convex for part in parts)

    @property
    def parts(self) -> list[Prior]:
        def blank() -> Any:
            leaf = self.tree_flatten()[0][0]
            return leaf if is_traced(leaf) or not self.parameters else np.zeros(np.shape(leaf)[:1])

        return [
            family.tree_unflatten(structure, [self.parameters[name] for name in names] or [blank()])
            for family, structure, names in self._layout
        ]

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        first, *rest = (part.penalty(weights, side) for part in self.parts)
        return sum(rest, first)

    def kinks(self) -> list[Array]:
        return [kink for part in self.parts for kink in part.kinks()]

    @property
    def is_diagonal(self) -> bool:
        return all(part.is_diagonal for part in self.parts)

    def frozen(self, size: int, dtype: Any) -> Prior:
        return Sum(*(part.frozen(size, dtype) for part in self.parts))

    def prepared(self, present: Array) -> Prior:
        return Sum(*(part.prepared(present) for part in self.parts))

    def subset(self, present: np.ndarray) -> Prior | None:
        parts = [kept for part in self.parts if (kept := part.subset(present)) is not None]
        return Sum(*parts) if len(parts) == len(self._layout) else None

    def padded(self, width: int, *, keep_scalars: bool = False) -> Prior:
        return Sum(*(part.padded(width, keep_scalars=keep_scalars) for part in self.parts))

    def replace(self, /, **parameters: Any) -> Self:
        # Each term must see its new parameters, which may decide whether it is convex.
        return type(self)(*(part.replace(**part.parameters) for part in super().replace(**parameters).parts))

    def check(self) -> None:
        for part in self.parts:
            part.check()

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.parts))
