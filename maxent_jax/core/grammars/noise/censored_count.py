"""Count the winners under draws of clipped weights, and estimate how the counts change with the weights.

A count is a step function, so its slope comes from the score function (Rubinstein 1986): the sum, over a candidate's
wins, of the gradient of each draw's log density. That is as noisy along a ridge of the likelihood as across it, and
would leave a fit wandering. So each win is split into a softmax of the harmonies and a remainder. The softmax is
differentiated directly, which gives exactly 0 along a ridge unless a weight is clipped. Only the remainder needs the
score, and it vanishes except near a tie. The sum is unbiased at any temperature.
"""

import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Float

from maxent_jax.core.grammars.noise.gaussian import mills
from maxent_jax.core.grammars.noise.shared import Mask, PerCandidate, Violations, Weights, matmul

Values = Float[Array, "point constraint"]

TEMPERATURE = 0.02
"""As a share of the most noise that a difference in harmony can have."""


def score(weights: Weights, values: Values) -> tuple[Values, Float[Array, "point"]]:
    """The gradient of each draw's log density; and zeros with that gradient, through which second derivatives pass."""
    scores = jnp.where(values > 0, values - weights[None], -mills(-weights)[None])
    return scores, matmul(scores, weights - lax.stop_gradient(weights))


def count_wins(
    weights: Weights, violations: Violations, is_candidate: Mask, values: Values
) -> tuple[PerCandidate, Array]:
    """Each candidate's wins, with ties shared, and their Jacobian. The least violation in each column must be 0."""
    dtype, ones = weights.dtype, jnp.ones_like(violations[:, 0])
    harmony = matmul(violations, values.T) + jnp.where(is_candidate, 0, jnp.inf)[:, None]
    least = harmony.min(axis=0, keepdims=True)
    # No term is negative, so tied harmonies agree to a few roundings whatever order they were summed in.
    best = (harmony <= least * (1 + 8 * jnp.finfo(dtype).eps)).astype(dtype)
    noise = jnp.linalg.norm(violations.max(axis=0))
    temperature = TEMPERATURE * jnp.where(noise > 0, noise, 1)
    soft = jnp.exp((least - harmony) / temperature)
    soft /= matmul(ones, soft)[None]
    scores, log_ratio = score(weights, values)
    ratio, share = 1 + log_ratio[None], 1 / matmul(ones, best)[None]
    wins, is_unclipped = best * share * ratio, (values > 0).astype(dtype)
    expected, soft = matmul(soft.T, violations) * is_unclipped, soft * ratio
    direct = matmul(soft, expected) - violations * matmul(soft, is_unclipped)
    return matmul(wins, jnp.ones_like(log_ratio)), direct / temperature + matmul(wins - soft, scores)
