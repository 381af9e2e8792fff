"""Maximum entropy grammar (Goldwater and Johnson 2003): multinomial logistic regression on the violations."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.kernels import FEW_SLOTS, sum_candidates, update_if
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar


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
