"""Curvature as an operator. The solver asks it for products and solves, and never looks at its entries."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import product


class Factor(Protocol):
    """A curvature plus a prior's, restricted to the free parameters and made ready to solve with."""

    @property
    def accuracy(self) -> float:
        """The relative error of a solution that `is_rough`, apart from rounding."""

    def solve(self, vectors: Array, *, is_rough: bool = False) -> Array:
        """For (vector, parameter) that are 0 on the held parameters: the solutions, also 0 there.

        They are NaN if the system is not positive definite.
        """


class Curvature(Protocol):
    """The Hessian of minus a log likelihood, as a pytree of arrays."""

    @property
    def magnitude(self) -> Array:
        """(parameter,): the diagonal before any terms cancelled, to which rounding errors are proportional."""

    def multiply(self, vectors: Array) -> Array:
        """The products with (..., parameter)."""

    def factorise(self, added: Array, is_free: Array) -> Factor:
        """Prepare to solve with this plus `added`, which is a matrix or its diagonal."""

    def to_matrix(self) -> Array:
        """(parameter, parameter)."""


class Cholesky(NamedTuple):
    """A dense factor, with identity rows for the held parameters."""

    upper: Array  # (parameter, parameter); XLA would copy the lower factor for every solve

    @property
    def accuracy(self) -> float:
        return 0.0

    def solve(self, vectors: Array, *, is_rough: bool = False) -> Array:
        half = lax.linalg.triangular_solve(self.upper, vectors.T, left_side=True, transpose_a=True)
        return lax.linalg.triangular_solve(self.upper, half, left_side=True).T

    def log_determinant(self) -> Array:
        return 2 * jnp.sum(jnp.log(jnp.diagonal(self.upper)))

    def root(self) -> Array:
        """R such that R R' is the inverse."""
        return lax.linalg.triangular_solve(self.upper, jnp.eye(len(self.upper), dtype=self.upper.dtype), left_side=True)

    def variances(self) -> Array:
        """The diagonal of the inverse."""
        return jnp.sum(self.root() ** 2, axis=1)


class DenseCurvature(NamedTuple):
    """Every entry stored."""

    matrix: Array  # (parameter, parameter)
    magnitude: Array  # (parameter,)

    def multiply(self, vectors: Array) -> Array:
        if vectors.ndim == 2 and len(vectors) <= 2:  # A general matrix product would spend longer packing its operands.
            return jnp.sum(vectors[:, None] * self.matrix[None], axis=2)
        return product(vectors, self.matrix)

    def factorise(self, added: Array, is_free: Array) -> Cholesky:
        eye = jnp.eye(len(is_free), dtype=bool)
        matrix = self.matrix + (jnp.where(eye, added[None], 0) if added.ndim == 1 else added)
        matrix = jnp.where(is_free[:, None] & is_free[None], matrix, eye)
        # The matrix is symmetric, and LAPACK reads columns, so passing the transpose spares a copy.
        return Cholesky(lax.linalg.cholesky(matrix.T, symmetrize_input=False).T)

    def to_matrix(self) -> Array:
        return self.matrix


def multiply_added(added: Array, vectors: Array) -> Array:
    """The products of (..., parameter) with a symmetric matrix that may be given as its diagonal."""
    return vectors * jnp.broadcast_to(added, vectors.shape) if added.ndim == 1 else product(vectors, added)
