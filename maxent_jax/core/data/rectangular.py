"""Tableaux as the rectangular arrays of the public core, and their conversion under JAX's transformations."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.parses import Parses
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.errors import InputError


class Rectangular(NamedTuple):
    """Arrays with the leading axes (tableau, candidate)."""

    violations: Array
    is_candidate: Array
    first_parse: Array | None

    def to_slots(self, counts: Array, dtype: Any) -> Array:
        return jnp.where(self.is_candidate, counts, 0).astype(dtype).T.ravel()

    def compile(self, is_constant: bool, dtype: Any, counts: Array | None = None) -> Tableaux:
        """One size class, measured from each tableau's commonest candidate, which keeps rounding errors small.

        If `is_constant`, a derivative with respect to the violations is an error.
        """
        tableaux, candidates, size = self.violations.shape
        is_real = self.is_candidate[..., None]
        violations = jnp.where(is_real, self.violations, 0).astype(dtype)
        violations = _constant(violations) if is_constant else violations
        commonest = jnp.argmax(jnp.where(self.is_candidate, 0 if counts is None else counts, -1), axis=1)
        centre = lax.stop_gradient(violations[jnp.arange(tableaux), commonest])
        matrix = jnp.where(is_real, violations - centre[:, None], 0).T.reshape(size, -1)

        magnitude = jnp.abs(lax.stop_gradient(matrix))
        scale = jnp.where(magnitude.any(1), magnitude.max(1), 1)
        gain = jnp.sqrt(jnp.maximum((magnitude / scale[:, None]).sum(0).max(), 1))
        mask = self.is_candidate.at[:, 0].max(~self.is_candidate.any(1)).T.ravel()
        parses = None
        if self.first_parse is not None:
            slots = jnp.arange(len(mask))
            output = (self.first_parse * tableaux + jnp.arange(tableaux)[:, None]).T.ravel()
            parses = Parses(slots, jnp.where(mask, output, slots), slots)
        return Tableaux(Dense(matrix), mask, scale, gain, parses, ((candidates, tableaux),))


@jax.custom_jvp
def _constant(violations: Array) -> Array:
    return violations


@_constant.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> Any:
    raise InputError("Only MaxEnt has derivatives with respect to violations. Wrap them in jax.lax.stop_gradient.")
