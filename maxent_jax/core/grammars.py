"""Grammars: weights and violations to log probabilities, and the curvature of their likelihood."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.arrays import Dense, Tableaux, product


class Context(NamedTuple):
    """What a noisy grammar needs beside the weights. MaxEnt needs neither."""

    present: Array
    """(constraint,): an absent constraint adds no noise, while one at weight 0 does."""
    anchor: Array
    """(constraint,): the weights at which a sampled grammar freezes its discrete choices."""
    seed: Array | int = 0
    """Picks a sampled grammar's points. Only the estimate of their error uses any but 0."""


def weigh(counts: Array, log_p: Array) -> Array:
    """The log likelihood `sum(counts * log_p)`, in which an unobserved impossible candidate adds 0, not NaN."""
    return jnp.sum(counts * jnp.where(jnp.isneginf(log_p) & (counts == 0), 0, log_p))


@dataclass(frozen=True)
class Grammar:
    """What the solver asks of a grammar. A subclass must define `log_probabilities`; the rest has defaults."""

    @property
    def name(self) -> str:
        raise NotImplementedError

    def log_probabilities(self, weights: Array, data: Tableaux, context: Context) -> Array:
        """(slot,): minus infinity on padding and on candidates that cannot win."""
        raise NotImplementedError

    def pool_parses(self, log_p: Array, data: Tableaux) -> Array:
        """Each output's log probability, on the slot of its first parse; minus infinity on its other slots."""
        if data.parses is None:
            return log_p
        return jnp.full_like(log_p, -jnp.inf).at[data.parses.output_slot].set(data.parses.pool(log_p)[0], mode="drop")

    def log_outputs(self, weights: Array, data: Tableaux, context: Context) -> Array:
        """As `log_probabilities`, summed over the parses of each output."""
        return self.pool_parses(self.log_probabilities(weights, data, context), data)

    def is_convex(self, data: Tableaux) -> bool:
        """Whether every local maximum of the likelihood is global."""
        return data.parses is None

    def is_sampled(self, data: Tableaux) -> bool:
        """Whether the probabilities are estimates, smooth only near `Context.anchor`."""
        return False

    @property
    def follows_harmony(self) -> bool:
        """Whether weights that give the same differences in harmony give the same probabilities."""
        return True

    @property
    def reach(self) -> float:
        """How far a weight may move from the anchor of a sampled likelihood."""
        return math.inf

    @property
    def precision(self) -> float:
        """Roughly the error of a log probability that is sampled."""
        return 0.0

    def spread(self, data: Tableaux) -> Array:
        """(constraint,): the inverse of a change in weight that changes probabilities noticeably."""
        return data.spread

    def information(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Array:
        """The expected (Fisher) information of as many tokens in each tableau as `counts` has."""

        def log_p(weights: Array) -> tuple[Array, Array]:
            values = self.log_outputs(weights, data, context)
            return jnp.where(jnp.isneginf(values), 0, values), values

        slopes, values = jax.jacfwd(log_p, has_aux=True)(weights)
        return product(slopes.T * (jnp.exp(values) * data.to_slots(data.to_tableaux(counts)))[None], slopes)

    def curvature(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> tuple[Array, Array]:
        """The Hessian of minus the log likelihood, and for each constraint the scale of its rounding errors."""
        if self.is_sampled(data):  # An estimate has kinks, so its own Hessian is a poor guide.
            matrix = self.information(weights, counts, data, context)
        else:
            matrix = -jax.hessian(lambda w: weigh(counts, self.log_outputs(w, data, context)))(weights)
        return matrix, jnp.abs(jnp.diagonal(matrix))


@dataclass(frozen=True)
class MaxEnt(Grammar):
    """P(candidate) is proportional to exp(-harmony) within its tableau."""

    @property
    def name(self) -> str:
        return "maxent"

    def log_probabilities(self, weights: Array, data: Tableaux, context: Context) -> Array:
        def normalise(score: Array) -> Array:
            score -= jax.lax.stop_gradient(score).max(0, keepdims=True)
            return score - jnp.log(jnp.exp(score).sum(0, keepdims=True))

        return data.map_blocks(
            normalise, jnp.where(data.is_candidate, -data.violations.harmony(weights, data), -jnp.inf)
        )

    def information(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Array:
        if data.parses is not None:
            return super().information(weights, counts, data, context)
        return self.curvature(weights, counts, data, context)[0]

    def curvature(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> tuple[Array, Array]:
        if data.parses is not None and not isinstance(data.violations, Dense):
            return super().curvature(weights, counts, data, context)
        log_p = self.log_probabilities(weights, data, context)
        covariance, rounding = data.violations.moments(jnp.exp(log_p), data.to_tableaux(counts), data)
        if data.parses is not None and isinstance(data.violations, Dense):
            covariance -= data.parses.covariance(data.violations.matrix, data.parses.pool(log_p)[1], counts)
        return covariance, rounding
