"""The Laplace approximation to MaxEnt's marginal likelihood, and its derivatives.

Let g be the log likelihood given the effects u, less |u|^2 / 2, and H be minus its Hessian in u. The approximation is
g - log(det(H)) / 2 at the *mode*, the u that maximises g. The mode moves with the parameters, so derivatives follow it
by implicit differentiation, as in Kristensen et al. (2016).
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import gather, product, scatter_sum
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import weigh
from maxent_jax.core.grammars.maxent import MaxEnt, softmax
from maxent_jax.core.mixed.design import Design
from maxent_jax.core.mixed.elimination import invert

MAX_STEPS = 200
LAST_STEP = 1e-6
"""Newton's method squares the error, so a step this short ends within rounding error of the mode."""


class Scores(NamedTuple):
    """Minus the harmonies, as a linear function of the effects."""

    general: Array  # (slot,)
    loadings: Array  # (term, slot)


class Joint(NamedTuple):
    """g, and its derivatives in the effects."""

    value: Array
    gradient: Array  # (effect,)
    curvature: Array  # (term, term, tableau): what each tableau adds to H


def scores_at(design: Design, parameters: Array) -> Scores:
    weights, factor = design.split(parameters)
    return Scores(MaxEnt().score(weights, design.tableaux), -product(factor.T, design.violations))


def _among_parses(data: Tableaux, counts: Array, score: Array, loadings: Array) -> tuple[Array, Array, Array]:
    """The observed outputs' summed scores, their tokens shared out (slot,), and each parse's centred loadings."""
    assert data.parses is not None
    slot, output, _ = data.parses
    tokens, (pooled, shares) = data.parses.tokens(counts), data.parses.pool(score)
    own = loadings.T.at[slot].get(mode="clip")
    centred = own - gather(jax.ops.segment_sum(own * shares[:, None], output, len(tokens)), output)
    shared = jnp.zeros_like(score).at[slot].add(shares * gather(tokens, output), mode="drop")
    return weigh(tokens, pooled), shared, jnp.zeros_like(loadings.T).at[slot].add(centred, mode="drop").T


def joint(design: Design, counts: Array, scores: Scores, effects: Array, is_exact: Array | bool = True) -> Joint:
    """Unless `is_exact`, the curvature is as if the parses had been observed, which is never negative."""
    data, loadings = design.tableaux, scores.loadings
    to_slots, totals = jax.vmap(data.to_slots), data.to_tableaux(counts)
    score = scores.general + sum(loadings * to_slots(gather(effects, design.effect)))
    p, log_normaliser = softmax(score, data)
    expected = p * data.to_slots(totals)

    def moments(centred: Array, mass: Array) -> Array:
        return data.to_tableaux(centred[:, None] * (centred * mass[None])[None])

    curvature = moments(loadings - to_slots(data.to_tableaux(loadings * p[None])), expected)
    observed, shared = jnp.sum(counts * score), counts
    if data.parses is not None:
        observed, shared, centred = _among_parses(data, counts, score, loadings)
        curvature -= moments(centred, shared * is_exact)
    gradient = scatter_sum(len(effects), design.effect, data.to_tableaux(loadings * (shared - expected)[None]))
    return Joint(observed - jnp.sum(totals * log_normaliser) - jnp.sum(effects**2) / 2, gradient - effects, curvature)


class _Search(NamedTuple):
    effects: Array
    value: Array
    step: Array
    is_exact: Array
    is_found: Array
    turns: Array


def find_mode(design: Design, counts: Array, parameters: Array) -> Array:
    """(effect,): by Newton's method from 0, halving any step that fails. It is NaN if that does not converge."""
    scores = scores_at(design, parameters)
    noise = 1e3 * jnp.finfo(parameters.dtype).eps * counts.sum() * (1 + jnp.abs(scores.general).max())

    def turn(state: _Search) -> _Search:
        effects = state.effects + state.step
        at = joint(design, counts, scores, effects, state.is_exact)
        step = invert(at.curvature, design).solve(at.gradient)
        length, is_better = jnp.abs(step).max(), at.value >= state.value - noise
        # With hidden structure g need not be concave. Where it is not, the next turn takes a safe step instead.
        is_concave = jnp.isfinite(step.sum())
        return _Search(
            jnp.where(is_better, effects, state.effects),
            jnp.where(is_better, at.value, state.value),
            jnp.where(is_better, jnp.where(is_concave, step, 0), state.step / 2),
            is_concave | ~is_better,
            is_better & is_concave & (length < LAST_STEP),
            state.turns + 1,
        )

    zeros, no = jnp.zeros(design.layout.effects, parameters.dtype), jnp.zeros((), bool)
    first = _Search(zeros, zeros[0] - jnp.inf, zeros, ~no, no, jnp.zeros((), jnp.int32))
    last = lax.while_loop(lambda state: ~state.is_found & (state.turns < MAX_STEPS), turn, first)
    return jnp.where(last.is_found, last.effects + last.step, jnp.nan)


def marginal(design: Design, counts: Array, parameters: Array, mode: Array) -> tuple[Array, Array]:
    """The log likelihood, and its gradient."""
    at, pull_back = jax.vjp(lambda x, u: joint(design, counts, scores_at(design, x), u), parameters, mode)
    inverse = invert(at.curvature, design)
    # The derivative of log(det(H)) in H is inv(H). What it asks of the mode, it asks of g's gradient through inv(H).
    wanted = Joint(jnp.ones_like(at.value), jnp.zeros_like(mode), -inverse.by_tableau(design) / 2)
    gradient = pull_back(wanted._replace(gradient=inverse.solve(pull_back(wanted)[1])))[0]
    return at.value - inverse.log_determinant / 2, gradient


def hessian(design: Design, counts: Array, parameters: Array, mode: Array) -> tuple[Array, Array]:
    """That of minus the log likelihood; and what its diagonal would be if the mode stood still, roughly."""
    at, push = jax.linearize(lambda x: joint(design, counts, scores_at(design, x), mode), parameters)
    inverse = invert(at.curvature, design)
    _, differentiate = jax.linearize(partial(marginal, design, counts), parameters, mode)

    def column(move: Array) -> tuple[Array, Array]:
        force = push(move).gradient
        shift = inverse.solve(force)
        return -differentiate(move, shift)[1], jnp.sum(force * shift)

    matrix, absorbed = lax.map(column, jnp.eye(len(parameters), dtype=parameters.dtype))
    return (matrix + matrix.T) / 2, jnp.abs(jnp.diagonal(matrix)) + absorbed


def describe_mode(design: Design, counts: Array, parameters: Array) -> tuple[Array, Array, Array]:
    """The log likelihood; and for each (term, tableau), the offset and its variance given the parameters."""
    mode, factor = find_mode(design, counts, parameters), design.split(parameters)[1]
    at = joint(design, counts, scores_at(design, parameters), mode)
    inverse = invert(at.curvature, design)
    squares = (factor[:, :, None] * factor[:, None, :]).reshape(len(factor), -1)
    variances = product(squares, inverse.by_tableau(design).reshape(factor.size, -1))
    return at.value - inverse.log_determinant / 2, product(factor, gather(mode, design.effect)), variances
