"""The Laplace approximation to MaxEnt's marginal likelihood, and its derivatives.

Let g be the log likelihood given the effects u, less |u|^2 / 2, and H be minus its Hessian in u. The approximation is
g - log(det(H)) / 2 at the *mode*, the u that maximises g. The mode moves with the parameters, so derivatives follow it
by implicit differentiation, as in Kristensen et al. (2016).
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.data.kernels import gather, join, product, row, scatter_sum, with_row
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.mixed.conditional import Conditional, SizeClass, add_up, condition
from maxent_jax.core.mixed.design import Design
from maxent_jax.core.mixed.elimination import Inverse, invert

MAX_STEPS = 200
LAST_STEP = 1e-6
"""Newton's method squares the error, so a step this short ends within rounding error of the mode."""
DIFFERENCE = 1e-5
"""In natural units. It balances truncation against rounding, at an error of about 1e-10 of the Hessian."""


class Joint(NamedTuple):
    """g, and its derivatives in the effects."""

    value: Array
    gradient: Array  # (effect,)
    inverse: Inverse  # of H
    classes: list[Conditional]

    @property
    def marginal(self) -> Array:
        """The log likelihood, if this is the mode."""
        return self.value - self.inverse.log_determinant / 2


def _lay_out(design: Design, counts: Array, parameters: Array) -> list[SizeClass]:
    data, (weights, entries) = design.tableaux, design.split(parameters)
    general, tokens, mask = map(data.blocks, (MaxEnt().score(weights, data), counts, data.is_candidate))
    outputs = [None] * len(mask) if design.output is None else data.blocks(design.output)
    loadings = [-design.times_factor(entries, block, transposed=True) for block in data.blocks(design.violations)]
    return list(map(SizeClass, loadings, general, tokens, mask, outputs))


def _by_class(design: Design, values: Array) -> Sequence[Array]:
    """Split a last axis of tableaux."""
    return lax.split(values, [tableaux for _, tableaux in design.tableaux.classes], values.ndim - 1)


def _collect(design: Design, parts: Iterable[Array]) -> Array:
    """Sum each class's (term, tableau) by effect."""
    return scatter_sum(design.layout.effects, design.effect, jnp.concatenate(list(parts), -1))


def _joint(design: Design, classes: list[SizeClass], effects: Array, is_exact: Array | bool = True) -> Joint:
    own = _by_class(design, gather(effects, design.effect))
    at = list(map(partial(condition, is_exact=is_exact), classes, own))
    gradient = _collect(design, (each.to_effects(each.residual) for each in at)) - effects
    inverse = invert(jnp.concatenate([each.curvature() for each in at], -1), design)
    return Joint(sum(each.loglik for each in at) - jnp.sum(effects**2) / 2, gradient, inverse, at)


class _Search(NamedTuple):
    effects: Array
    value: Array
    step: Array
    is_exact: Array
    is_found: Array
    turns: Array


def find_mode(
    design: Design, counts: Array, parameters: Array, start: Array, last_step: Array | float = LAST_STEP
) -> Array:
    """(effect,): by Newton's method, halving any step that fails. It is NaN if that does not converge."""
    classes = _lay_out(design, counts, parameters)
    noise = 100 * jnp.finfo(parameters.dtype).eps * counts.sum() * (1 + jnp.abs(parameters * design.scale).sum())

    def turn(state: _Search) -> _Search:
        effects = state.effects + state.step
        at = _joint(design, classes, effects, state.is_exact)
        step = at.inverse.solve(at.gradient)
        length, is_better = jnp.abs(step).max(), at.value >= state.value - noise
        # With hidden structure g need not be concave. Where it is not, the next turn takes a safe step instead.
        is_concave = jnp.isfinite(step.sum())
        return _Search(
            jnp.where(is_better, effects, state.effects),
            jnp.where(is_better, at.value, state.value),
            jnp.where(is_better, jnp.where(is_concave, step, 0), state.step / 2),
            is_concave | ~is_better,
            is_better & is_concave & (length < last_step),
            state.turns + 1,
        )

    zeros, no = jnp.zeros_like(start), jnp.zeros((), bool)
    first = _Search(start, zeros[0] - jnp.inf, zeros, ~no, no, jnp.zeros((), jnp.int32))
    last = lax.while_loop(lambda state: ~state.is_found & (state.turns < MAX_STEPS), turn, first)
    return jnp.where(last.is_found, last.effects + last.step, jnp.nan)


def _to_weights(design: Design, values: Array) -> Array:
    """From a derivative in the scores (slot,) to that in the weights."""
    return jax.linear_transpose(partial(MaxEnt().score, data=design.tableaux), design.tableaux.scale)(values)[0]


def _gradient(design: Design, at: Joint, mode: Array) -> Array:
    data, inverses = design.tableaux, _by_class(design, at.inverse.by_tableau(design))
    slopes = list(map(Conditional.volume_slopes, at.classes, inverses))
    # g is level at the mode, but the determinant is not. This adjoint carries its slope back to the parameters.
    adjoint = at.inverse.solve(_collect(design, map(Conditional.to_effects, at.classes, (s for s, _ in slopes))))
    effects, adjoints = (_by_class(design, gather(values, design.effect)) for values in (mode, adjoint))
    scores, entries = [], []
    for each, (by_score, by_loading), u, v, violations in zip(
        at.classes, slopes, effects, adjoints, data.blocks(design.violations), strict=True
    ):
        scores.append(each.residual - by_score + each.response(v))
        loadings = scores[-1][None] * u[:, None] - by_loading - each.residual[None] * v[:, None]
        entries.append(
            jnp.stack([-product(violations[i].ravel(), loadings[j].ravel()) for i, j in design.layout.entries])
        )
    return jnp.concatenate([_to_weights(design, join(scores)), add_up(entries)])


def marginal(design: Design, counts: Array, parameters: Array, mode: Array) -> tuple[Array, Array]:
    """The log likelihood, and its gradient."""
    at = _joint(design, _lay_out(design, counts, parameters), mode)
    return at.marginal, _gradient(design, at, mode)


def average_information(design: Design, counts: Array, parameters: Array, mode: Array) -> tuple[Array, Array]:
    """A cheap stand-in for the Hessian (Gilmour, Thompson and Cullis 1995), and its `Curvature.magnitude`.

    It takes the entries of the factor for weights on the mode, and leaves out the determinant, except that this doubles
    the curvature in a deviation.
    """
    data, at = design.tableaux, _joint(design, _lay_out(design, counts, parameters), mode)
    own = _by_class(design, gather(mode, design.effect))
    regressors = [
        jnp.stack([-((1 + (i == j)) ** 0.5) * violations[i] * effects[j][None] for i, j in design.layout.entries])
        for violations, effects in zip(data.blocks(design.violations), own, strict=True)
    ]
    regressor = jnp.concatenate([block.reshape(len(block), -1) for block in regressors], 1)

    def column(move: Array) -> tuple[Array, Array]:
        weights, entries = design.split(move)
        scores = data.blocks(MaxEnt().score(weights, data) + product(entries, regressor))
        reactions = list(map(Conditional.reaction, at.classes, scores))
        force = _collect(design, map(Conditional.to_effects, at.classes, reactions))
        shift = at.inverse.solve(force)
        responses = map(Conditional.response, at.classes, _by_class(design, gather(shift, design.effect)))
        left = join(list(map(jnp.subtract, reactions, responses)))
        return jnp.concatenate([_to_weights(design, left), product(regressor, left)]), jnp.sum(force * shift)

    matrix, absorbed = lax.map(column, jnp.eye(len(parameters), dtype=parameters.dtype))
    # That is the curvature in the variances. Squaring a deviation adds this, which is all that remains as it nears 0.
    is_deviation = np.r_[np.zeros(len(data.scale), bool), np.equal(*np.transpose(design.layout.entries))]
    added = jnp.where(is_deviation & (parameters != 0), jnp.maximum(-_gradient(design, at, mode) / parameters, 0), 0)
    return (matrix + matrix.T) / 2 + jnp.diag(added), jnp.abs(jnp.diagonal(matrix)) + absorbed + added


class Survey(NamedTuple):
    """What there is to know at some parameters."""

    loglik: Array
    offsets: Array  # (term, tableau)
    variances: Array  # (term, tableau): of the offsets, given the parameters
    hessian: Array  # (parameter, parameter): of minus the log likelihood; 0 unless it was wanted


def survey(design: Design, counts: Array, parameters: Array, wants_hessian: Array | bool) -> Survey:
    """The Hessian comes from central differences of the gradient, which compile far faster than its derivative."""
    size, steps = len(parameters), DIFFERENCE / design.scale
    points = parameters[None] + jnp.concatenate([0 * steps[None], jnp.diag(steps), -jnp.diag(steps)])

    def visit(number: Array, carry: tuple[Array, tuple[Array, ...]]) -> tuple[Array, tuple[Array, ...]]:
        (gradients, centre), point = carry, row(points, number)
        # One step from the mode at the centre leaves an error that is the same on both sides, and so cancels.
        mode = find_mode(design, counts, point, centre[0], jnp.where(number == 0, LAST_STEP, jnp.inf))
        at = _joint(design, _lay_out(design, counts, point), mode)
        found = mode, at.marginal, at.inverse.by_tableau(design)
        centre = jax.tree.map(partial(jnp.where, number == 0), found, centre)
        return with_row(gradients, number, _gradient(design, at, mode)), centre

    shapes = design.layout.effects, (), (len(design.effect), *design.effect.shape)
    first = jnp.zeros_like(points), tuple(jnp.zeros(shape, points.dtype) for shape in shapes)
    gradients, (mode, loglik, inverse) = lax.fori_loop(0, jnp.where(wants_hessian, len(points), 1), visit, first)
    hessian = (gradients[1 + size :] - gradients[1 : 1 + size]) / (2 * steps[:, None])
    scale = partial(design.times_factor, design.split(parameters)[1])
    variances = jnp.diagonal(scale(scale(inverse).swapaxes(0, 1))).T
    return Survey(loglik, scale(gather(mode, design.effect)), variances, (hessian + hessian.T) / 2)
