"""Curvature that is never formed: products go through the linear map, and solves are by conjugate gradients."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.solver.curvature import DenseCurvature, Factor

if TYPE_CHECKING:
    from maxent_jax.core.data.tableaux import Tableaux

FINE, ROUGH = 1e-6, 1e-2
"""Bounds on a solution's relative error, in the system's norm."""
MAX_PRODUCTS = 2000


class ImplicitCurvature(NamedTuple):
    """The covariance of the violations within each tableau, times its tokens, summed."""

    data: "Tableaux"
    p: Array  # (slot,)
    expected: Array  # (slot,): p times the tableau's tokens
    diagonal: Array  # (parameter,)
    magnitude: Array  # (parameter,)

    def multiply(self, vectors: Array) -> Array:
        if vectors.ndim > 1:
            return lax.map(self.multiply, vectors)
        harmony, pull_back = jax.vjp(lambda v: self.data.violations.harmony(v, self.data), vectors)
        return pull_back(self.expected * (harmony - self.data.to_slots(self.data.to_tableaux(self.p * harmony))))[0]

    def factorise(self, added: Array, is_free: Array) -> Factor:
        if added.ndim == 2:  # A prior that ties weights together is a dense matrix already.
            return DenseCurvature(self.to_matrix(), self.magnitude).factorise(added, is_free)
        return ConjugateGradients(self, added, is_free)

    def to_matrix(self) -> Array:
        return self.multiply(jnp.eye(len(self.diagonal), dtype=self.diagonal.dtype))


class _Iterate(NamedTuple):
    solution: Array
    residual: Array
    direction: Array
    size: Array  # of the residual, squared, in the preconditioner's norm
    products: Array


class ConjugateGradients(NamedTuple):
    """Hestenes and Stiefel's (1952) method, with the diagonal as preconditioner."""

    curvature: ImplicitCurvature
    added: Array
    is_free: Array

    @property
    def accuracy(self) -> float:
        return ROUGH

    def _multiply(self, vector: Array) -> Array:
        return jnp.where(self.is_free, self.curvature.multiply(vector) + self.added * vector, 0)

    def solve(self, vectors: Array, *, is_rough: bool = False) -> Array:
        iterate = partial(self._iterate, ROUGH if is_rough else FINE)

        # Reverse mode cannot follow the loop, but knows what a solve's transpose is.
        def solve(vector: Array) -> Array:
            return lax.custom_linear_solve(self._multiply, vector, lambda _, b: iterate(b), symmetric=True)

        return lax.map(solve, vectors)

    def _iterate(self, accuracy: float, target: Array) -> Array:
        inverse = jnp.where(self.is_free, 1 / (self.curvature.diagonal + jnp.abs(self.added)), 0)

        def is_accurate(state: _Iterate) -> Array:
            # The system exceeds `added`, so this bounds the squared error however redundant the constraints are.
            error = jnp.sum(jnp.where(self.is_free, state.residual**2 / jnp.abs(self.added), 0))
            return error <= accuracy**2 * jnp.sum(state.solution * target)

        def step(state: _Iterate) -> _Iterate:
            image = self._multiply(state.direction)
            curvature = jnp.sum(state.direction * image)
            length = state.size / jnp.where(curvature > 0, curvature, jnp.nan)
            residual = state.residual - length * image
            size = jnp.sum(inverse * residual**2)
            direction = inverse * residual + size / state.size * state.direction
            return _Iterate(state.solution + length * state.direction, residual, direction, size, state.products + 1)

        def goes_on(state: _Iterate) -> Array:
            return ~is_accurate(state) & (state.products < MAX_PRODUCTS) & jnp.isfinite(state.size)

        first = _Iterate(0 * target, target, inverse * target, jnp.sum(inverse * target**2), jnp.zeros((), int))
        last = lax.while_loop(goes_on, step, first)
        return jnp.where(is_accurate(last), last.solution, jnp.nan)
