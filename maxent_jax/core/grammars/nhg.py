"""Noisy Harmonic Grammar: independent standard normal noise on each weight."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jaxtyping import Bool, Float

from maxent_jax.core.grammars.base import Grammar, Sampling
from maxent_jax.core.grammars.noise import cones, sobol
from maxent_jax.core.grammars.noise.bounds import tightest_bounds
from maxent_jax.core.grammars.noise.cones import Rows
from maxent_jax.core.grammars.noise.gaussian import draw_between, log_cdf, mills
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
    with_derivatives,
)

# The angle, in radians, below which a cone counts as thin.
THIN = 0.1


@dataclass(frozen=True, kw_only=True)
class NHG(sobol.SampledGrammar):
    """Noisy Harmonic Grammar (Boersma and Pater 2016), as Flemming (2021) analyses it.

    Candidate c wins when ``D @ (weights + z) > 0``, where z is standard normal and each row of D is a rival's
    violations minus c's. With one rival, ``p = Phi(d @ weights / |d|)``. With more, the probability comes from the
    GHK simulator of Geweke, Hajivassiliou and Keane on Sobol points, in Genz and Kwong's (2000) form for singular
    covariance: rotate the noise so that each inequality bounds one variable given the earlier ones, draw each
    variable between its bounds, and average the product of the intervals' masses. The draws are tilted towards the
    likeliest noise under which c wins, after Botev (2017), which keeps the relative error small in the tails.

    The estimates are scaled to sum to 1, which keeps their errors from adding up over the tokens of a likelihood.

    Parameters
    ----------
    points
        Sobol points for each candidate, a power of two. The error falls nearly in proportion.
    """

    points: int = 2048

    name = "nhg"
    is_log_concave = True
    follows_harmony = True
    has_noisy_weights = True
    ranks_constraints = False

    def tableau_log_probabilities(
        self, weights: Weights, violations: Violations, is_candidate: Mask, anchor: Weights, seed: Array | int = 0
    ) -> PerCandidate:
        """One tableau's log probabilities, differentiable in the weights; -inf for padding and for sure losers.

        The anchor fixes the order of the inequalities and the tilt. Accuracy is best with the weights as anchor.
        """
        weights, violations = prepare(weights, violations, is_candidate)
        if len(violations) == 2:
            lead = matmul(cones.unit_rows(violations[1] - violations[0]), weights)
            return mask_pair(log_cdf(jnp.stack([lead, -lead])), is_candidate)
        first_twin, twins = find_twins(violations, is_candidate)
        is_rival = is_candidate & (first_twin == jnp.arange(len(violations)))
        constants = lax.stop_gradient(jnp.asarray(anchor, weights.dtype)), violations, is_rival, jnp.asarray(seed)
        log_p = with_derivatives(self._estimate)(weights, *constants)[first_twin] - jnp.log(twins)
        log_p = jnp.where(is_candidate, log_p, -jnp.inf)
        return jnp.where(log_p > -jnp.inf, jax.nn.log_softmax(log_p), -jnp.inf)

    def _estimate(
        self, weights: Weights, anchor: Weights, violations: Violations, is_rival: Mask, seed: Array
    ) -> tuple[PerCandidate, Array]:
        """Log probabilities and their Jacobian, which takes one reverse pass for each candidate."""
        variables = min(len(violations) - 1, len(weights))
        uniforms = sobol.uniforms(variables, self.points, seed, weights.dtype)

        def one(own: Array) -> tuple[Array, Weights]:
            plan = _plan(jnp.where(is_rival[:, None], violations - own[None], 0), anchor, variables)
            log_p, slopes = jax.value_and_grad(_simulate)(matmul(plan.axes, weights), plan, uniforms)
            return jnp.where(plan.is_possible, log_p, -jnp.inf), jnp.where(
                plan.is_possible, matmul(slopes, plan.axes), 0
            )

        return map_candidates(one, violations)

    def tableau_sampling(self, candidates: int) -> Sampling | None:
        return Sampling(precision=1 / self.points, rarest=1.0, trust_radius=1.0) if candidates > 2 else None

    def safe_margin(self, log_p: np.ndarray, distance: np.ndarray) -> np.ndarray:
        from scipy.special import ndtri_exp

        return -ndtri_exp(log_p) * distance

    def workspace(self, candidates: int, constraints: int) -> int:
        if candidates == 2:
            return 2 * constraints
        variables = min(candidates - 1, constraints)
        each = self.points * (3 * candidates + variables * (variables + 6)) + candidates * variables * constraints
        return min(candidates, CANDIDATES_AT_ONCE) * each

    def can_win(self, violations: np.ndarray) -> np.ndarray:
        """Which candidates have a probability above 0: the vertices of the convex hull of the violations.

        A harmonically bounded candidate may be one, since noisy weights can be negative.
        """
        return cones.hull_vertices(violations)


class _Plan(NamedTuple):
    """How to simulate one candidate. The variables are the noisy weights' coordinates along orthonormal axes."""

    is_possible: Bool[Array, ""]
    axes: Float[Array, "variable constraint"]
    # Row r bounds variable v by slopes[v, r] @ variables, from below if side[v, r] is 1 and above if it is -1.
    slopes: Float[Array, "variable row variable"]
    side: Float[Array, "variable row"]
    tilt: Float[Array, "variable"]
    likeliest: Float[Array, "variable"]


def _plan(differences: Rows, anchor: Weights, variables: int) -> _Plan:
    rows = cones.unit_rows(differences)
    # Scaling columns leaves emptiness alone, and stops one large column from making the cone look thin.
    span = jnp.ptp(differences, axis=0, keepdims=True)
    lifted, target = cones.emptiness_problem(differences / jnp.where(span > 0, span, 1))
    # Solved together: emptiness, the dual of the cone's nearest point to the anchor, and the cone's thinnest part.
    nearest = jnp.pad(rows, ((0, 0), (0, 1))), jnp.pad(jnp.where(span[0] > 0, -anchor, 0), (0, 1))
    problems = zip((lifted, target), nearest, cones.emptiness_problem(rows), strict=True)
    average, multipliers, walls = jax.vmap(cones.nonnegative_fit)(*map(jnp.stack, problems))
    # Between nearly opposite inequalities, most draws would overshoot the gap; so the walls tilt them too.
    inward = matmul(walls, rows)
    angle = jnp.maximum(jnp.linalg.norm(inward), cones.thinnest(rows.dtype))
    depth = jnp.maximum(matmul(inward, anchor + matmul(multipliers, rows)) / angle, 0)
    push = walls * jnp.maximum(1 / angle - 1 / THIN, 0) / (2 + depth)
    axes, loadings, is_last = _triangulate(rows, anchor, multipliers, variables)
    pivots = jnp.where(is_last, loadings, 1)
    is_earlier = jnp.tri(variables, k=-1, dtype=bool)
    slopes = jnp.where(is_last[:, :, None] & is_earlier[:, None], -loadings.T[None] / pivots[:, :, None], 0)
    # A variable is truncated by its own inequalities, so only those still to come need to tilt it.
    tilt = matmul(jnp.where(is_last, 0, loadings), multipliers + push)
    likeliest = matmul(axes, anchor) + matmul(loadings, multipliers)
    return _Plan(~cones.is_empty(lifted, target, average), axes, slopes, is_last * jnp.sign(pivots), tilt, likeliest)


def _triangulate(rows: Rows, anchor: Weights, multipliers: Array, variables: int) -> tuple[Array, Array, Array]:
    """Gram-Schmidt on the rows, taking first the inequality least likely to hold (Gibson, Glasbey and Elston 1994).

    Returns the axes (zero beyond the rank), each row's loading on each, and whether that is its last loading.
    """
    negligible = jnp.finfo(rows.dtype).eps ** 0.6
    # Equally likely rows go in order, rather than as rounding has it.
    tie_break = negligible * jnp.arange(len(rows), dtype=rows.dtype)

    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], tuple[Array, Array, Array]]:
        residual, slack = state
        length = jnp.linalg.norm(residual, axis=1)
        is_left = length > 0
        score = slack / jnp.where(is_left, length, 1)
        pivot = jnp.argmin(jnp.where(is_left, score + tie_break, jnp.inf))
        axis = cones.unit_rows(residual[pivot])
        loading = matmul(residual, axis)
        residual = residual - loading[:, None] * axis[None]
        is_spent = jnp.linalg.norm(residual, axis=1) < negligible
        # Later choices suppose that this variable takes its mean, given its pivot's inequality.
        state = jnp.where(is_spent[:, None], 0, residual), slack + loading * mills(score[pivot])
        return state, (axis, loading, is_left & is_spent & (loading != 0))

    return lax.scan(step, (rows, matmul(rows, anchor)), length=variables)[1]


def _simulate(means: Array, plan: _Plan, uniforms: Array) -> Array:
    """The log of the GHK estimate, given the variables' means."""
    variables, points = uniforms.shape

    def step(state: tuple[Array, Array], inputs: tuple[Array, ...]) -> tuple[tuple[Array, Array], None]:
        values, log_weight = state
        index, slope, side, centre, tilt, uniform = inputs
        lower, upper = tightest_bounds(values, slope, side)
        draw, log_mass = draw_between(lower - centre, upper - centre, uniform)
        return (values.at[index].set(centre + draw), log_weight + log_mass - tilt * (draw + 0.5 * tilt)), None

    start = jnp.zeros_like(uniforms), jnp.zeros_like(uniforms[0])
    inputs = jnp.arange(variables), plan.slopes, plan.side, means + plan.tilt, plan.tilt, uniforms
    (_, log_weight), _ = lax.scan(step, start, inputs)
    is_hit = jnp.any(log_weight > -jnp.inf)
    estimate = jax.nn.logsumexp(jnp.where(is_hit, log_weight, 0))
    # A cone so thin that every point misses it is credited with one point, at the density of its likeliest place.
    missed = -0.5 * jnp.sum((plan.likeliest - means) ** 2)
    return jnp.where(is_hit, estimate, missed) - math.log(points)


def create(points: int | None) -> Grammar:
    """The grammar, as `grammar_named` asks for it."""
    return NHG() if points is None else NHG(points=points)
