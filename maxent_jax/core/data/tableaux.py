"""Tableaux as the engine sees them: padded size classes, laid end to end in *slots*.

A size class of T tableaux with up to C candidates takes C * T slots, candidate by candidate, so that sums over
candidates run along whole vectors. Counts and log probabilities are vectors with one entry a slot.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.core.data.kernels import join, stored, sum_candidates
from maxent_jax.core.data.linear_maps import LinearMap
from maxent_jax.core.data.parses import Parses


class Slopes(NamedTuple):
    """For a grammar with noise on each weight: the parameters that only move another's weight, and add no noise."""

    places: Array  # (slope,)
    parents: Array  # (slope,)
    covariates: Array  # (slope, slot)

    def move(self, weights: Array, covariates: Array) -> Array:
        """Weights (vector, constraint) as a tableau with these covariates (slope,) has them."""
        return weights.at[:, self.parents].add(weights[:, self.places] * covariates[None])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Tableaux:
    """Violations, less a constant for each tableau and constraint, and their layout."""

    violations: LinearMap
    is_candidate: Array
    """(slot,): false on padding. The first slot of every tableau, padding too, is true."""
    scale: Array
    """(constraint,): the largest violation, or 1 if there is none. The natural unit of each weight is its inverse."""
    gain: Array
    """About how far a difference in harmony moves when no weight moves by more than its unit."""
    parses: Parses | None
    """Which slots are parses of one output, if there is hidden structure."""
    classes: tuple[tuple[int, int], ...] = field(metadata={"static": True})
    """(candidates, tableaux) of each size class."""
    slopes: Slopes | None = None
    plans: tuple[tuple[Any, ...], ...] | None = None
    """For each size class, arrays (tableau, ...) that a grammar has worked out from the violations beforehand."""

    def host_blocks(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each size class's dense violations (tableau, candidate, constraint) and mask, in NumPy. Slopes have none."""
        violations: Any = self.violations
        matrix = violations.matrix * ~self.is_slope[:, None]
        ends = np.cumsum([c * t for c, t in self.classes])[:-1]
        parts = np.split(matrix, ends, axis=1), np.split(np.asarray(self.is_candidate), ends)
        for block, mask, shape in zip(*parts, self.classes, strict=True):
            yield block.reshape(-1, *shape).T, mask.reshape(shape).T

    @property
    def is_slope(self) -> np.ndarray:
        """(constraint,), on the host."""
        return np.isin(np.arange(len(self.scale)), [] if self.slopes is None else self.slopes.places)

    def blocks(self, values: Array) -> list[Array]:
        """Split a last axis of slots into one (..., candidate, tableau) array a size class."""
        parts = jax.lax.split(values, [c * t for c, t in self.classes], axis=values.ndim - 1)
        return [part.reshape(*values.shape[:-1], *shape) for part, shape in zip(parts, self.classes, strict=True)]

    def map_blocks(self, function: Callable[..., Array], *values: Array) -> Array:
        """Apply a function that returns (candidate, tableau) to each size class, and join the results in slots."""
        return jnp.concatenate([function(*parts).ravel() for parts in zip(*map(self.blocks, values), strict=True)])

    def to_tableaux(self, values: Array) -> Array:
        """Sum a last axis of slots within each tableau."""
        return jnp.concatenate([sum_candidates(block) for block in self.blocks(values)], axis=-1)

    def to_slots(self, values: Array) -> Array:
        """Repeat one value a tableau on each of its slots."""
        parts = jax.lax.split(stored(values), [t for _, t in self.classes])
        return join([jnp.broadcast_to(part, shape) for part, shape in zip(parts, self.classes, strict=True)])
