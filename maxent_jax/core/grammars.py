"""Grammars: weights and violations to log probabilities, and the curvature of their likelihood."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.arrays import Dense, Tableaux
from maxent_jax.core.kernels import FEW_SLOTS, product, sum_candidates, update_if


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


@dataclass(frozen=True)
class MaxEnt(Grammar):
    """P(candidate) is proportional to exp(-harmony) within its tableau."""

    @property
    def name(self) -> str:
        return "maxent"

    def score(self, weights: Array, data: Tableaux) -> Array:
        """(slot,): minus the harmony; finite on padding too."""
        if len(weights) < len(data.is_candidate):  # Negating takes a pass of its own, so the shorter is chosen.
            return data.violations.harmony(-weights, data)
        return -data.violations.harmony(weights, data)

    def log_probabilities(self, weights: Array, data: Tableaux, context: Context) -> Array:
        parts = _normalise(self.score(weights, data), data, is_exact=True)
        return jnp.concatenate([(shifted - jnp.log(total)[None]).ravel() for _, shifted, total in parts])

    def terms(self, weights: Array, data: Tableaux, context: Context) -> tuple[Array, ...]:
        """The scores, and each tableau's normaliser, which spares several passes over the slots."""
        score = self.score(weights, data)
        normaliser = jnp.concatenate([shift + jnp.log(total) for shift, _, total in _normalise(score, data)])
        return score if data.parses is None else data.parses.pool(score)[0], -normaliser

    def tally(self, counts: Array, data: Tableaux) -> tuple[Array, ...]:
        return *super().tally(counts, data), data.to_tableaux(counts)

    def information(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Array:
        if data.parses is not None:
            return super().information(weights, counts, data, context)
        return self.curvature(weights, counts, data, context)[0]

    def curvature(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> tuple[Array, Array]:
        if data.parses is not None and not isinstance(data.violations, Dense):
            return super().curvature(weights, counts, data, context)
        score = self.score(weights, data)
        p = jnp.concatenate([(jnp.exp(shifted) / total[None]).ravel() for _, shifted, total in _normalise(score, data)])
        covariance, rounding = data.violations.moments(p, data.to_tableaux(counts), data, context.is_rough)
        if data.parses is not None and isinstance(data.violations, Dense):
            covariance -= data.parses.covariance(data.violations.matrix, data.parses.pool(score)[1], counts)
        return covariance, rounding


def _normalise(score: Array, data: Tableaux, *, is_exact: bool = False) -> Iterator[tuple[Array, Array, Array]]:
    """For each size class: a shift for each tableau, the scores less that, and the sum of their exponentials.

    The shift is the top score. That is slow to find, so unless `is_exact`, many scores that cannot overflow get none.
    """
    fixed = jax.lax.stop_gradient(score)

    def highest() -> list[Array]:
        return [block.max(0) for block in data.blocks(jnp.where(data.is_candidate, fixed, -jnp.inf))]

    if is_exact or len(score) <= FEW_SLOTS:
        shifts = highest()
    else:
        is_safe = jnp.all(jnp.abs(fixed) < 0.7 * math.log(jnp.finfo(score.dtype).max))
        shifts = update_if(~is_safe, highest, [jnp.zeros(count, score.dtype) for _, count in data.classes])
    for block, mask, shift in zip(data.blocks(score), data.blocks(data.is_candidate), shifts, strict=True):
        shifted = jnp.where(mask, block - shift[None], -jnp.inf)
        yield shift, shifted, sum_candidates(jnp.exp(shifted))
