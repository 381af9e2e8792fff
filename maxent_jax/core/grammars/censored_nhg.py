"""Censored Noisy Harmonic Grammar: standard normal noise on each weight, which is then clipped at 0."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Float

from maxent_jax.core.grammars.base import Grammar, Sampling
from maxent_jax.core.grammars.noise import censored_pair, sobol
from maxent_jax.core.grammars.noise.censored_tail import sample_wins
from maxent_jax.core.grammars.noise.gaussian import log_cdf
from maxent_jax.core.grammars.noise.grammar import NoisyGrammar
from maxent_jax.core.grammars.noise.shared import (
    CANDIDATES_AT_ONCE,
    Mask,
    PerCandidate,
    Violations,
    Weights,
    find_twins,
    map_candidates,
    mask_pair,
    matmul,
    prepare,
)

# A count this low says little, and may be a fluke far above the true probability.
FEWEST_WINS = 8


@dataclass(frozen=True, kw_only=True)
class CensoredNHG(NoisyGrammar):
    """Censored Noisy Harmonic Grammar (Flemming 2021): the noisy weights are ``max(0, weights + z)``.

    Candidates tie when every constraint that separates them is clipped, and then share the win evenly. Two
    candidates have exact probabilities, from a one-dimensional integral (see `censored_pair`). For more, winners
    are counted over Sobol points drawn around the anchor. Each candidate also gets a smaller importance sample of
    its own wins (see `censored_tail`), which takes over where the count is low. Points are reweighted by their
    likelihood ratio between the weights and the anchor, so the result is smooth in the weights, and at the anchor
    its gradient is the score function estimate (Rubinstein 1986). Probabilities sum to 1.

    Parameters
    ----------
    points
        Sobol points for each tableau, a power of two. Each candidate's own sample has 1/128 as many.
    """

    points: int = 65536

    name = "censored_nhg"
    is_log_concave = False
    follows_harmony = False
    has_noisy_weights = True
    ranks_constraints = False

    def __post_init__(self) -> None:
        sobol.check_points(self.points)

    def tableau_log_probabilities(
        self, weights: Weights, violations: Violations, is_candidate: Mask, anchor: Weights, seed: Array | int = 0
    ) -> PerCandidate:
        """One tableau's log probabilities, differentiable in the weights; padding gets -inf.

        Beyond two candidates, the error grows like ``exp(|weights - anchor|^2 / 2)``.
        """
        weights, violations = prepare(weights, violations, is_candidate)
        if len(violations) == 2:
            return mask_pair(censored_pair.log_probabilities(weights, violations[1] - violations[0]), is_candidate)
        # Constraints that separate no candidates must not add noise to the likelihood ratios.
        matters = jnp.any(violations != 0, axis=0)
        weights = jnp.where(matters, weights, 0)
        anchor = jnp.where(matters, lax.stop_gradient(jnp.asarray(anchor, weights.dtype)), 0)
        order = _column_order(violations, anchor)
        weights, anchor, violations = weights[order], anchor[order], violations[:, order]

        noise = sobol.normals(len(weights), self.points, seed, weights.dtype)
        log_counted, wins = _count(weights, violations, is_candidate, anchor, noise)
        uniforms = sobol.uniforms(len(weights), self._tail_points, seed, weights.dtype)

        def sample(own: Array) -> tuple[Array, Array]:
            differences = jnp.where(is_candidate[:, None], violations - own[None], 0)
            values, log_share = sample_wins(differences, is_candidate, anchor, uniforms)
            effective_size = 1 / jnp.sum(jax.nn.softmax(log_share) ** 2)
            return jax.nn.logsumexp(log_share + _log_ratio(weights, anchor, values)), effective_size

        log_sampled, effective_size = map_candidates(
            sample, jnp.where(is_candidate[:, None], violations, violations[:1])
        )
        # Each estimate counts in proportion to its precision.
        odds = jnp.maximum(wins - FEWEST_WINS, 0) / effective_size
        log_p = jnp.logaddexp(log_counted + jnp.log(odds), log_sampled) - jnp.log1p(odds)
        first_twin, _ = find_twins(violations, is_candidate)
        log_p = jax.nn.log_softmax(jnp.where(is_candidate, log_p[first_twin], -jnp.inf))
        return jnp.where(is_candidate, log_p, -jnp.inf)

    def tableau_sampling(self, candidates: int) -> Sampling | None:
        return Sampling(precision=0.4 / self.points**0.5, trust_radius=0.5) if candidates > 2 else None

    def safe_margin(self, log_p: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """None is safe, since the constraints that make up the margin may all be clipped."""
        return np.full_like(log_p, np.inf)

    @property
    def _tail_points(self) -> int:
        return max(self.points // 128, 64)

    def workspace(self, candidates: int, constraints: int) -> int:
        if candidates == 2:
            return 8 * censored_pair.BLOCK * constraints
        tails = self._tail_points * candidates * (3 * min(candidates, CANDIDATES_AT_ONCE) + 2 * constraints)
        return self.points * (2 * candidates + 3 * constraints) + tails

    def can_win(self, violations: np.ndarray) -> None:
        """All can, since all tie when every weight is clipped."""
        return None


def _column_order(violations: Violations, anchor: Weights) -> Array:
    """Columns from largest to smallest, by keys that ignore the given order of both rows and columns.

    The largest get the best Sobol dimensions and padding the last, so neither order nor padding changes a result.
    """
    squares = violations**2
    return jnp.lexsort((-anchor, matmul(squares.sum(axis=1), violations), -squares.sum(axis=0)))


def _log_ratio(weights: Weights, anchor: Weights, values: Float[Array, "constraint point"]) -> Float[Array, "point"]:
    """The log likelihood of clipped noisy weights under the weights, less that under the anchor."""
    step = weights - anchor
    if_clipped = log_cdf(-weights) - log_cdf(-anchor)
    if_not = -step * (anchor + 0.5 * step)
    return matmul(step, values) + matmul(if_not - if_clipped, (values > 0).astype(step.dtype)) + if_clipped.sum()


def _count(
    weights: Weights,
    violations: Violations,
    is_candidate: Mask,
    anchor: Weights,
    noise: Float[Array, "constraint point"],
) -> tuple[PerCandidate, PerCandidate]:
    """Log probabilities from counting winners around the anchor and reweighting, and the counts themselves."""
    limits = jnp.finfo(weights.dtype)
    values = jnp.maximum(anchor[:, None] + noise, 0)
    harmony = jnp.where(is_candidate[:, None], matmul(violations, values), jnp.inf)
    # No term is negative, so tied harmonies agree to a few roundings whatever order they were summed in.
    is_best = (harmony <= harmony.min(axis=0, keepdims=True) * (1 + 8 * limits.eps)).astype(weights.dtype)
    share = 1 / is_best.sum(axis=0)
    ratio = jax.nn.softmax(_log_ratio(weights, anchor, values))
    p = matmul(is_best, share * ratio)
    return jnp.log(jnp.maximum(p, limits.tiny**0.25)), matmul(is_best, share)


def create(points: int | None) -> Grammar:
    """The grammar, as `grammar_named` asks for it."""
    return CensoredNHG() if points is None else CensoredNHG(points=points)
