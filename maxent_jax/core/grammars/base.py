"""Grammars: weights and violations to log probabilities, and the curvature of their likelihood."""

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import product
from maxent_jax.core.data.tableaux import Tableaux


class Context(NamedTuple):
    """What a grammar may need beside the weights."""

    present: Array
    """(constraint,): an absent constraint adds no noise, while one at weight 0 does."""
    anchor: Array
    """(constraint,): the weights at which a sampled grammar freezes its discrete choices."""
    seed: Array | int = 0
    """Picks a sampled grammar's points. Only the estimate of their error uses any but 0."""
    is_rough: Array | None = None
    """Whether curvature that is good to a few digits will do."""


def weigh(counts: Array, log_p: Array) -> Array:
    """The log likelihood `sum(counts * log_p)`, in which an unobserved impossible candidate adds 0, not NaN."""
    return jnp.sum(counts * jnp.where(jnp.isneginf(log_p) & (counts == 0), 0, log_p))


def weigh_terms(tally: tuple[Array, ...], terms: tuple[Array, ...]) -> Array:
    """The log likelihood from `Grammar.tally` and `Grammar.terms`. It has no derivative with respect to the counts."""
    return functools.reduce(jnp.add, (jnp.sum(n * jnp.where(n == 0, 0, x)) for n, x in zip(tally, terms, strict=True)))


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

    def terms(self, weights: Array, data: Tableaux, context: Context) -> tuple[Array, ...]:
        """Vectors whose products with those of `tally` sum to the log likelihood."""
        log_p = self.log_probabilities(weights, data, context)
        return (log_p if data.parses is None else data.parses.pool(log_p)[0],)

    def tally(self, counts: Array, data: Tableaux) -> tuple[Array, ...]:
        """Counts (slot,) in the form that suits `terms`."""
        return (counts if data.parses is None else data.parses.tokens(counts),)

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
