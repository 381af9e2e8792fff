"""Normal MaxEnt: independent standard normal noise on each candidate's harmony."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.noise.gaussian import log_cdf, log_mills, mills
from maxent_jax.core.grammars.noise.grammar import NoisyGrammar
from maxent_jax.core.grammars.noise.shared import (
    Mask,
    PerCandidate,
    State,
    Violations,
    Weights,
    find_twins,
    mask_pair,
    matmul,
    prepare,
    with_derivatives,
)

BLOCK = 64
# Every integrand falls at least as fast as a standard normal density, so this far from its peak it is below 1e-13.
WINDOW = 8.0


@dataclass(frozen=True)
class NormalMaxEnt(NoisyGrammar):
    """Normal MaxEnt (Flemming 2021), the multinomial probit model with independent errors.

    With harmonies ``h = violations @ weights``, candidate c wins with probability::

        p_c = integral of phi(x + h_c) * product over j != c of Phi(x + h_j) dx

    For two candidates that is ``Phi((h_j - h_c) / sqrt(2))``. For more, all the integrals share one grid in x and
    one product, so the cost grows with the number of candidates and not its square. The trapezoidal rule converges
    geometrically on such integrands (Trefethen and Weideman 2014); summed in log space, it gives log
    probabilities to about 1e-10 however small the probabilities are.
    """

    name = "normal_maxent"
    is_log_concave = True
    follows_harmony = True
    has_noisy_weights = False
    ranks_constraints = False

    def tableau_log_probabilities(
        self, weights: Weights, violations: Violations, is_candidate: Mask, anchor: Weights, seed: Array | int = 0
    ) -> PerCandidate:
        """One tableau's log probabilities, differentiable in the weights; padding gets -inf. Ignores the anchor."""
        weights, violations = prepare(weights, violations, is_candidate)
        if len(violations) == 2:
            lead = matmul(violations[1] - violations[0], weights) * math.sqrt(0.5)
            return mask_pair(log_cdf(jnp.stack([lead, -lead])), is_candidate)
        first_twin, _ = find_twins(violations, is_candidate)
        if len(violations) < len(weights):  # Then derivatives in the harmonies are fewer than those in the weights.
            weights, violations = matmul(violations, weights), jnp.eye(len(violations), dtype=weights.dtype)
        log_p = integrate(weights, violations, is_candidate)[first_twin]
        return jnp.where(is_candidate, log_p, -jnp.inf)

    def tableau_sampling(self, candidates: int) -> None:
        return None

    def safe_margin(self, log_p: np.ndarray, distance: np.ndarray) -> np.ndarray:
        from scipy.special import ndtri_exp

        return -ndtri_exp(log_p) * math.sqrt(2)

    def workspace(self, candidates: int, constraints: int) -> int:
        return candidates * (constraints if candidates == 2 else 4 * (BLOCK + constraints) + candidates)

    def can_win(self, violations: np.ndarray) -> None:
        return None


@with_derivatives
def integrate(weights: Weights, violations: Violations, is_candidate: Mask) -> tuple[Array, Array]:
    """Log probabilities and their Jacobian, from blocks of nodes that walk down until every integrand is spent."""
    harmony = matmul(violations, weights)
    harmony = jnp.where(is_candidate, harmony - jnp.min(harmony, where=is_candidate, initial=jnp.inf), 0)
    count = is_candidate.sum().astype(weights.dtype)
    # A log integrand's curvature lies between 1 and the count, which makes the rule's error at most 2 exp(-30).
    spacing = 0.8 / jnp.sqrt(count + 2)
    nodes = spacing * jnp.arange(BLOCK, dtype=weights.dtype)
    is_real = is_candidate[:, None]

    def add_block(state: State) -> State:
        start, peak, mass, moment, _, blocks = state
        shifted = harmony[:, None] + (start - nodes)[None]
        log_ratio = log_mills(shifted)
        log_integrand = log_ratio + jnp.sum(jnp.where(is_real, log_cdf(shifted), 0), axis=0, keepdims=True)
        ratio = jnp.where(is_real, jnp.exp(log_ratio), 0)
        new_peak = lax.stop_gradient(jnp.maximum(peak, log_integrand.max(axis=1)))
        terms, rescale = jnp.exp(log_integrand - new_peak[:, None]), jnp.exp(peak - new_peak)
        mass = rescale * mass + terms.sum(axis=1)
        # The log integrand's gradient is the sum over rivals of ratio_j * (violations_j - violations_c).
        pull = matmul(terms, matmul(ratio.T, violations)) - matmul(terms, ratio.sum(axis=0))[:, None] * violations
        moment = rescale[:, None] * moment + pull

        # Bounded curvature keeps a peak at least slope / count away, so wide gaps in harmony can be jumped.
        last = lax.stop_gradient(shifted[:, -1])
        slope = last + mills(last) - jnp.sum(mills(last), where=is_candidate)
        is_unfinished = is_candidate & ((slope > 0) | (log_integrand[:, -1] > new_peak - 0.5 * WINDOW**2))
        jump = jnp.maximum(jnp.min(slope, where=is_unfinished, initial=jnp.inf) / count - WINDOW, 0)
        start = jnp.where(is_unfinished.any(), start - BLOCK * spacing - jump, start)
        return start, new_peak, mass, moment, is_unfinished.any(), blocks + 1

    zeros = jnp.zeros_like(harmony)
    state = (jnp.asarray(WINDOW, weights.dtype), zeros - jnp.inf, zeros, 0 * violations, jnp.array(True), jnp.array(0))
    # The limit on blocks matters only when harmonies are so large that rounding swallows the spacing.
    _, peak, mass, moment, *_ = lax.while_loop(lambda s: s[4] & (s[5] < 1000 + 100 * count), add_block, state)
    return jnp.minimum(peak + jnp.log(mass * spacing), 0), moment / mass[:, None]


def create(points: int | None) -> Grammar:
    """The grammar, as `grammar_named` asks for it."""
    return NormalMaxEnt()
