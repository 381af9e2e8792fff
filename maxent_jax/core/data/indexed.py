"""The linear map for constraints that have a copy for each value of a column, such as each word."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.kernels import product, row
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.solver.block_curvature import BlockCurvature

if TYPE_CHECKING:
    from maxent_jax.core.data.tableaux import Tableaux


class Indexed(NamedTuple):
    """The parameters are the general weights, then each indexed constraint's copies, level by level.

    A tableau has one level, so copies of different levels never meet, and their curvature is block diagonal.
    """

    matrix: Array  # (general weight, slot)
    parents: Array  # (indexed constraint,): rows of `matrix`
    level: Array  # (tableau,): -1 for a tableau that has no copies

    def levels(self, data: "Tableaux") -> int:
        return (len(data.scale) - len(self.matrix)) // len(self.parents)

    def harmony(self, weights: Array, data: "Tableaux") -> Array:
        general, copies = weights[: len(self.matrix)], weights[len(self.matrix) :].reshape(len(self.parents), -1)
        harmony = product(general, self.matrix)
        for parent, own in zip(self.parents, copies, strict=True):
            harmony += row(self.matrix, parent) * data.to_slots(jnp.where(self.level >= 0, own[self.level], 0))
        return harmony

    def covariance(self, p: Array, totals: Array, data: "Tableaux") -> BlockCurvature:
        general = Dense(self.matrix).covariance(p, totals, data)
        mean = data.to_tableaux(self.matrix * p[None])

        def by_level(parent: Array) -> tuple[Array, Array]:
            """The covariances of one constraint with all, and its second moment, each summed over a level."""
            second = data.to_tableaux(self.matrix * (p * row(self.matrix, parent))[None]) * totals[None]
            both = jnp.concatenate([second - mean * (row(mean, parent) * totals)[None], row(second, parent)[None]])
            sums = jax.ops.segment_sum(both.T, self.level, self.levels(data))  # This drops negative levels.
            return sums[:, :-1], sums[:, -1]

        cross, magnitude = map(jnp.stack, zip(*map(by_level, self.parents), strict=True))
        blocks = cross[:, :, self.parents].swapaxes(1, 2)
        return BlockCurvature(general.matrix, cross, blocks, jnp.append(general.magnitude, magnitude))

    def zero_covariance(self, data: "Tableaux") -> BlockCurvature:
        size, indexed, levels = len(self.matrix), len(self.parents), self.levels(data)
        shapes = (size, size), (indexed, levels, size), (indexed, indexed, levels), len(data.scale)
        return BlockCurvature(*(jnp.zeros(shape, self.matrix.dtype) for shape in shapes))

    def cost(self, data: "Tableaux") -> Cost:
        cost, passes = Dense(self.matrix).cost(data), 1 + len(self.parents)
        return Cost(1.5 * cost.evaluation, passes * cost.curvature / 2, passes * cost.floats, len(self.matrix))
