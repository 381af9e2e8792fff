"""Hidden structure: which candidates are parses of one output."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import gather, gram, scatter_sum


class Parses(NamedTuple):
    """Outputs and their parses: all of them, or only those that a fit observes. Padding points out of range."""

    slot: Array  # (parse,)
    output: Array  # (parse,)
    output_slot: Array  # (output,): that of its first parse, which holds its count

    def pool(self, log_p: Array) -> tuple[Array, Array]:
        """Each output's log probability, and each parse's share of it."""
        own = log_p.at[self.slot].get(mode="fill", fill_value=-math.inf)
        top = jax.ops.segment_max(jax.lax.stop_gradient(own), self.output, len(self.output_slot))
        is_possible = top > -jnp.inf
        mass = jnp.exp(own - gather(jnp.where(is_possible, top, 0), self.output))
        total = jnp.where(is_possible, scatter_sum(len(top), self.output, mass), 1)
        return top + jnp.log(total), mass / gather(total, self.output)

    def tokens(self, counts: Array) -> Array:
        """(output,): from counts by slot."""
        return counts.at[self.output_slot].get(mode="fill", fill_value=0)

    def covariance(self, matrix: Array, shares: Array, counts: Array) -> Array:
        """The covariance of violations among each output's parses, summed over its tokens."""
        violations = matrix.T.at[self.slot].get(mode="clip")
        mean = jax.ops.segment_sum(violations * shares[:, None], self.output, len(self.output_slot))
        centred = violations - gather(mean, self.output)
        return gram(centred.T, shares * gather(self.tokens(counts), self.output))
