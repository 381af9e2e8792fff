"""Invert the effects' curvature by block elimination.

Two levels of one column never share a tableau, so the leading column's part of the matrix is block diagonal, with one
small block for each level. Eliminating it leaves a dense matrix only for the other columns, the Schur complement.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import gather, product, scatter_sum
from maxent_jax.core.mixed.design import Design
from maxent_jax.core.solver.block_curvature import invert_blocks


def _invert_dense(matrix: Array) -> tuple[Array, Array]:
    lower = lax.linalg.cholesky(matrix, symmetrize_input=False)
    half = lax.linalg.triangular_solve(lower, jnp.eye(len(matrix), dtype=matrix.dtype), left_side=True, lower=True)
    return product(half.T, half), 2 * jnp.log(jnp.diagonal(lower)).sum()


def _times(blocks: Array, values: Array) -> Array:
    """The block diagonal matrix times (leading effect, column)."""
    parts = values.reshape(*blocks.shape[1:], -1)
    return jnp.concatenate([sum(b[:, None] * part for b, part in zip(row, parts, strict=True)) for row in blocks])


def _places(design: Design) -> tuple[Array, Array, Array]:
    """Where each tableau's pairs of terms lie in the blocks, between the blocks and the rest, and in the rest."""
    leading, levels, rest, _ = design.layout
    first, others = design.effect[:leading], design.effect[leading:] - leading * levels
    rows = jnp.arange(leading, dtype=first.dtype) * leading * levels
    return (
        rows[:, None, None] + first[None],
        first[:, None] * rest + others[None],
        others[:, None] * rest + others[None],
    )


class Inverse(NamedTuple):
    """The inverse of [[D, B], [B', E]], in which D is block diagonal. It is NaN unless that is positive definite."""

    blocks: Array  # (term, term, level): inv(D)
    coupling: Array  # (leading effect, other effect): inv(D) B
    rest: Array  # (other effect, other effect): inv(E - B' inv(D) B)
    log_determinant: Array

    def solve(self, vector: Array) -> Array:
        first, others = jnp.split(vector, [len(self.coupling)])
        others = product(self.rest, others - product(first, self.coupling))
        return jnp.concatenate([_times(self.blocks, first[:, None])[:, 0] - product(self.coupling, others), others])

    def by_tableau(self, design: Design) -> Array:
        """(term, term, tableau): the entries for each tableau's own effects."""
        between = -product(self.coupling, self.rest)
        left, right = (part.reshape(*self.blocks.shape[1:], -1) for part in (between, self.coupling))
        parts = self.blocks - jnp.sum(left[:, None] * right[None], -1), between, self.rest
        own, mixed, rest = (gather(part.ravel(), place) for part, place in zip(parts, _places(design), strict=True))
        return jnp.concatenate([jnp.concatenate([own, mixed], 1), jnp.concatenate([mixed.swapaxes(0, 1), rest], 1)])


def invert(curvature: Array, design: Design) -> Inverse:
    """Of the identity plus each tableau's curvature (term, term, tableau) in its own effects."""
    leading, levels, rest, _ = design.layout
    parts = curvature[:leading, :leading], curvature[:leading, leading:], curvature[leading:, leading:]
    sizes = leading * leading * levels, leading * levels * rest, rest * rest
    own, between, others = map(scatter_sum, sizes, _places(design), parts)
    blocks, first = invert_blocks(own.reshape(leading, leading, levels) + jnp.eye(leading)[..., None])
    between = between.reshape(-1, rest)
    coupling = _times(blocks, between)
    inverse, second = _invert_dense(others.reshape(rest, rest) + jnp.eye(rest) - product(between.T, coupling))
    return Inverse(blocks, coupling, inverse, first + second)
