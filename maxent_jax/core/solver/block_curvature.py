"""Curvature with a few dense rows and many small blocks, solved exactly by block elimination.

With general weights g and copies c, the matrix is [[A, C'], [C, B]], where B has one block for each level. Eliminating
c leaves the Schur complement A - C' inv(B) C, which is as small as if there were no copies.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import product
from maxent_jax.core.solver.curvature import Cholesky, DenseCurvature, Factor


def _split(vectors: Array, cross: Array) -> tuple[Array, Array]:
    """The general part of (..., parameter), and the rest as (..., indexed constraint, level)."""
    return vectors[..., : cross.shape[2]], vectors[..., cross.shape[2] :].reshape(*vectors.shape[:-1], *cross.shape[:2])


def _join(general: Array, copies: Array) -> Array:
    return jnp.concatenate([general, copies.reshape(*general.shape[:-1], -1)], axis=-1)


def _times_blocks(blocks: Array, copies: Array) -> Array:
    """(indexed, indexed, level) times (..., indexed, level)."""
    return jnp.sum(jnp.broadcast_to(blocks, (*copies.shape[:-2], *blocks.shape)) * copies[..., None, :, :], axis=-2)


def _flat(cross: Array) -> Array:
    return cross.reshape(-1, cross.shape[2])


def invert_blocks(blocks: Array) -> tuple[Array, Array]:
    """For (row, column, level): the inverses and the log determinant, by Gauss-Jordan; NaN unless positive definite."""
    size, log_determinant = len(blocks), jnp.zeros((), blocks.dtype)
    system = jnp.concatenate([blocks, jnp.broadcast_to(jnp.eye(size, dtype=blocks.dtype)[..., None], blocks.shape)], 1)
    for k in range(size):
        log_determinant += jnp.sum(jnp.log(system[k, k]))
        pivot_row = system[k] / jnp.where(system[k, k] > 0, system[k, k], jnp.nan)[None]
        system = (system - system[:, k, None] * pivot_row[None]).at[k].set(pivot_row)
    return system[:, size:], log_determinant


class Elimination(NamedTuple):
    """The factor of a `BlockCurvature`."""

    schur: Cholesky
    reduced: Array  # (indexed constraint, level, general): inv(B) C
    inverse: Array  # (indexed constraint, indexed constraint, level): inv(B)

    @property
    def accuracy(self) -> float:
        return 0.0

    def solve(self, vectors: Array, *, is_rough: bool = False) -> Array:
        general, copies = _split(vectors, self.reduced)
        general = self.schur.solve(general - product(copies.reshape(len(vectors), -1), _flat(self.reduced)))
        induced = product(general, _flat(self.reduced).T).reshape(copies.shape)
        return _join(general, _times_blocks(self.inverse, copies) - induced)

    def log_determinant(self) -> Array:
        return self.schur.log_determinant() - invert_blocks(self.inverse)[1]

    def variances(self) -> Array:
        """The diagonal of the inverse."""
        induced = jnp.sum(product(self.reduced, self.schur.root()) ** 2, axis=2)
        return _join(self.schur.variances(), jnp.diagonal(self.inverse).T + induced)


class BlockCurvature(NamedTuple):
    """Only the entries that can differ from 0."""

    general: Array  # (general, general): A
    cross: Array  # (indexed constraint, level, general): C
    blocks: Array  # (indexed constraint, indexed constraint, level): B
    magnitude: Array  # (parameter,)

    def multiply(self, vectors: Array) -> Array:
        general, copies = _split(vectors, self.cross)
        return _join(
            product(general, self.general) + product(vectors[..., len(self.general) :], _flat(self.cross)),
            product(general, _flat(self.cross).T).reshape(copies.shape) + _times_blocks(self.blocks, copies),
        )

    def factorise(self, added: Array, is_free: Array) -> Factor:
        if added.ndim == 2:  # A prior that ties weights together fills the matrix in.
            return DenseCurvature(self.to_matrix(), self.magnitude).factorise(added, is_free)
        (added, own), (is_free, is_own_free) = _split(added, self.cross), _split(is_free, self.cross)
        eye = jnp.eye(len(own), dtype=bool)[..., None]
        blocks = self.blocks + jnp.where(eye, own[None], 0)
        inverse, _ = invert_blocks(jnp.where(is_own_free[:, None] & is_own_free[None], blocks, eye))
        cross = jnp.where(is_own_free[..., None] & is_free[None, None], self.cross, 0)
        reduced = jnp.sum(inverse[..., None] * cross[None], axis=1)
        schur = DenseCurvature(self.general - product(_flat(cross).T, _flat(reduced)), added)
        return Elimination(schur.factorise(added, is_free), reduced, inverse)

    def to_matrix(self) -> Array:
        return self.multiply(jnp.eye(len(self.magnitude), dtype=self.magnitude.dtype))
