"""The built-in priors. Throughout, ``d = w - mu``."""

from collections.abc import Mapping
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.kernels import product
from maxent_jax.core.priors.base import Prior, is_traced
from maxent_jax.errors import InputError

CUSP = 1e-10
"""Within this many scales of mu, a parabola stands in for a power, whose slope or curvature would be infinite."""


def _distance(offset: Array, side: Array | float) -> Array:
    """The absolute value, with the slope `side` at 0."""
    return offset * lax.stop_gradient(jnp.where(offset == 0, side, jnp.sign(offset)))


class Gaussian(Prior):
    """Pulls each weight towards mu, and the more so the smaller sigma is. An infinite sigma leaves a weight free.

    The penalty is ``sum((w - mu)**2 / (2 * sigma**2))``.
    """

    positive = unlimited = ("sigma",)
    quadratic = True

    def __init__(self, mu: Any = 0.0, sigma: Any = 1.0) -> None:
        super().__init__(mu=mu, sigma=sigma)

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        return jnp.sum(jnp.square((weights - self.mu) / self.sigma)) / 2


class Laplace(Prior):
    """The lasso: weights that the data support weakly stay exactly at mu, and more of them the smaller scale is.

    The penalty is ``sum(abs(w - mu) / scale)``.
    """

    positive = ("scale",)
    quadratic = True

    def __init__(self, mu: Any = 0.0, scale: Any = 1.0) -> None:
        super().__init__(mu=mu, scale=scale)

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        return jnp.sum(_distance(weights - self.mu, side) / self.scale)

    def kinks(self) -> list[Array]:
        return [self.mu]


class Bridge(Prior):
    """Below q = 1, leaves more weights at mu than `Laplace` does, and shrinks the rest less. It is then not convex.

    The penalty is ``sum((abs(w - mu) / scale)**q)``.
    """

    positive = ("scale", "q")

    def __init__(self, mu: Any = 0.0, scale: Any = 1.0, q: Any = 0.5) -> None:
        super().__init__(mu=mu, scale=scale, q=q)
        self.convex = not is_traced(q) and _is_at_least_one(q)

    def replace(self, /, **parameters: Any) -> Self:
        prior = super().replace(**parameters)
        return prior if is_traced(prior.q) else prior.noting(convex=_is_at_least_one(prior.q))

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        size, q = _distance(weights - self.mu, side) / self.scale, self.q
        is_near = size < CUSP
        t = jnp.where(is_near, size / CUSP, 0)
        parabola = t * (jnp.maximum(2 - q, 0) + (q - 1) * t)  # It meets the power at CUSP, with the same slope.
        return jnp.sum(jnp.exp(q * jnp.log(jnp.where(is_near, CUSP, size))) * jnp.where(is_near, parabola, 1))

    def kinks(self) -> list[Array]:
        return [self.mu]


def _is_at_least_one(q: Any) -> bool:
    if isinstance(q, int | float):
        return q >= 1
    values = list(q.values()) if isinstance(q, Mapping) else q
    return not hasattr(q, "columns") and bool(np.all(np.asarray(values, float) >= 1))


class StudentT(Prior):
    """Shrinks weights that are near mu and spares those far from it, the more so the smaller df is. It is not convex.

    The penalty is ``sum((df + 1) / 2 * log1p(((w - mu) / scale)**2 / df))``.
    """

    positive = ("scale", "df")
    convex = False

    def __init__(self, mu: Any = 0.0, scale: Any = 1.0, df: Any = 3.0) -> None:
        super().__init__(mu=mu, scale=scale, df=df)

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        return jnp.sum((self.df + 1) / 2 * jnp.log1p(jnp.square((weights - self.mu) / self.scale) / self.df))


class MultivariateGaussian(Prior):
    """The penalty ``(w - mu) @ inv(covariance) @ (w - mu) / 2``, which can draw related weights together.

    The covariance is a matrix in column order, or a DataFrame with the constraints' names on both axes.
    """

    separable = False
    quadratic = True

    def __init__(self, mu: Any = 0.0, covariance: Any = None) -> None:
        if covariance is None:
            raise InputError("MultivariateGaussian needs a matrix, as in MultivariateGaussian(covariance=matrix).")
        super().__init__(mu=mu, covariance=covariance)

    def check(self) -> None:
        super().check()
        if is_traced(self.covariance) or hasattr(self.covariance, "columns"):
            return
        matrix = np.asarray(() if isinstance(self.covariance, Mapping) else self.covariance, float)
        if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
            raise InputError(
                "covariance must be a square matrix, with a row and a column for each constraint. "
                "For independent weights use Gaussian."
            )
        variances = matrix.diagonal(0, -1, -2)
        if (variances <= 0).any():
            raise InputError(f"covariance is not positive definite: it gives a variance of {variances.min():g}.")
        correlations = matrix / np.sqrt(variances[..., None] * variances[..., None, :])
        if (np.abs(correlations - correlations.mT) > 1e-6).any():  # This passes a matrix computed in float32.
            raise InputError("covariance is not symmetric. Entry (i, j) must equal entry (j, i).")
        try:
            # Rounding errors can make a singular matrix seem positive definite, so some room is demanded.
            np.linalg.cholesky(correlations - 1e-12 * np.eye(matrix.shape[-1]))
        except np.linalg.LinAlgError:
            raise InputError(
                "covariance is not positive definite: it gives some combination of the weights a variance of 0 "
                "or less. Weaken the correlations, or add a little to the diagonal."
            ) from None

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        return self.prepared(jnp.ones(len(weights))).penalty(weights)

    def prepared(self, present: Array) -> Prior:
        # An absent weight is integrated out. Holding it at 0 would pull on the weights that it is correlated with.
        eye, is_kept = jnp.eye(len(present), dtype=bool), (present[:, None] != 0) & (present[None] != 0)
        root = lax.linalg.cholesky(jnp.where(is_kept, jnp.asarray(self.covariance) * 1.0, eye))
        whitener = lax.linalg.triangular_solve(root, eye.astype(root.dtype), left_side=True, lower=True)
        return _Whitened(mu=self.mu, whitener=jnp.where(is_kept, whitener, 0))

    def subset(self, present: np.ndarray) -> Prior:
        mu = self.mu[present] if np.ndim(self.mu) else self.mu
        return self.replace(mu=mu, covariance=self.covariance[np.ix_(present, present)])

    def padded(self, width: int, *, keep_scalars: bool = False) -> Prior:
        count, size, _ = self.covariance.shape
        covariance = np.tile(np.eye(width), (count, 1, 1))
        covariance[:, :size, :size] = self.covariance
        return self.replace(mu=self._pad("mu", width, keep_scalars), covariance=covariance)


class _Whitened(Prior):
    """A `MultivariateGaussian` whose covariance has been factored."""

    separable = False
    quadratic = True

    def check(self) -> None:
        """Its parameters come from a prior that has been checked."""

    def penalty(self, weights: Array, side: Array | float = 0.0) -> Array:
        return jnp.sum(jnp.square(product(self.whitener, weights - self.mu))) / 2
