"""Maximum entropy grammar (Goldwater and Johnson 2003): multinomial logistic regression on the violations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.kernels import join, max_candidates, sum_candidates
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar, Likelihoods, weigh
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature


@dataclass(frozen=True)
class MaxEnt(Grammar):
    """P(candidate) is proportional to exp(-harmony) within its tableau."""

    name = "maxent"
    is_log_concave = True
    follows_harmony = True
    has_noisy_weights = False
    ranks_constraints = False
    reads_tableaux = False

    def sampling(self, data: Tableaux) -> None:
        return None

    def can_win(self, violations: np.ndarray) -> None:
        return None

    def safe_margin(self, log_p: np.ndarray, distance: np.ndarray) -> np.ndarray:
        return -log_p

    def cost(self, data: Tableaux) -> Cost:
        cost = data.violations.cost(data)
        if self._has_closed_form(data):
            return cost if data.parses is None else Cost(2 * cost.evaluation, 2 * cost.curvature, 2 * cost.floats)
        # Autodiff repeats the evaluation for every constraint, all at once.
        size = len(data.scale)
        return Cost(2 * cost.evaluation, 2 * size * cost.evaluation, size * cost.floats)

    def score(self, weights: Array, data: Tableaux) -> Array:
        """(slot,): minus the harmony; finite on padding too."""
        if len(weights) < len(data.is_candidate):  # Negating takes a pass of its own, so the shorter is negated.
            return data.violations.harmony(-weights, data)
        return -data.violations.harmony(weights, data)

    def log_probabilities(self, weights: Array, data: Tableaux, context: Context) -> Array:
        parts = _normalise(self.score(weights, data), data)
        return jnp.concatenate([(shifted - jnp.log(total)[None]).ravel() for _, shifted, total in parts])

    def likelihoods(self, counts: Sequence[Array], data: Tableaux, context: Context) -> Likelihoods:
        """The gradient with respect to the scores is the observed counts less the expected ones."""
        totals = [data.to_tableaux(each) for each in counts]
        by_slot = [data.to_slots(each) for each in totals]

        def observed(score: Array, counts: Array) -> Array:
            if data.parses is None:
                return jnp.sum(counts * score)
            return weigh(data.parses.tokens(counts), data.parses.pool(score)[0])

        def evaluate(weights: Array) -> list[tuple[Array, Array]]:
            score, pull_back = jax.vjp(lambda w: self.score(w, data), weights)
            p, log_normaliser = _softmax(score, data)
            results = []
            for each, total, tokens in zip(counts, totals, by_slot, strict=True):
                value, shares = jax.value_and_grad(observed)(score, each)
                results.append((value - jnp.sum(total * log_normaliser), pull_back(shares - tokens * p)[0]))
            return results

        return evaluate

    def information(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Array:
        if data.parses is not None:
            return super().information(weights, counts, data, context)
        return self.curvature(weights, counts, data, context).to_matrix()

    def zero_curvature(self, data: Tableaux) -> Curvature | None:
        return data.violations.zero_covariance(data) if data.parses is None else None

    def curvature(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Curvature:
        """The covariance of violations in each tableau, less that among each output's parses (Louis 1982)."""
        if not self._has_closed_form(data):
            return super().curvature(weights, counts, data, context)
        score = self.score(weights, data)
        covariance = data.violations.covariance(_softmax(score, data)[0], data.to_tableaux(counts), data)
        if data.parses is None:
            return covariance
        assert isinstance(data.violations, Dense)
        among_parses = data.parses.covariance(data.violations.matrix, data.parses.pool(score)[1], counts)
        return DenseCurvature(covariance.to_matrix() - among_parses, covariance.magnitude)

    def _has_closed_form(self, data: Tableaux) -> bool:
        return data.parses is None or isinstance(data.violations, Dense)


def _normalise(score: Array, data: Tableaux) -> Iterator[tuple[Array, Array, Array]]:
    """For each size class: each tableau's top score, the scores less that, and the sum of their exponentials."""
    for block, mask in zip(data.blocks(score), data.blocks(data.is_candidate), strict=True):
        top = max_candidates(jnp.where(mask, lax.stop_gradient(block), -jnp.inf))
        shifted = jnp.where(mask, block - top[None], -jnp.inf)
        yield top, shifted, sum_candidates(jnp.exp(shifted))


def _softmax(score: Array, data: Tableaux) -> tuple[Array, Array]:
    """The probabilities (slot,), and the log of each tableau's normaliser."""
    parts = list(_normalise(score, data))
    p = join([jnp.exp(shifted) * (1 / total)[None] for _, shifted, total in parts])
    return p, join([top + jnp.log(total) for top, _, total in parts])


def create(points: int | None) -> Grammar:
    """The grammar, as `grammar_named` asks for it."""
    return MaxEnt()
