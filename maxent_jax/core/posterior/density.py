"""The posterior density: the engine's likelihood and prior, on coordinates that have no bounds.

The *parameters* are the padded weights. With random effects there follow one number for each entry of the offsets'
factor, and then the effects, which are standard normal (see `core.mixed.design`). A *position* has one coordinate for
each parameter that is not fixed.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.core.data.kernels import gather
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Context, Grammar
from maxent_jax.core.mixed.conditional import add_up
from maxent_jax.core.mixed.design import Design
from maxent_jax.core.priors import Prior

LKJ_SHAPE = 2
"""Of the prior on correlations (Lewandowski, Kurowicka and Joe 2009). At 2 it leans gently away from -1 and 1."""


class Target(NamedTuple):
    """What the density depends on."""

    data: Tableaux
    counts: Array  # (slot,)
    present: Array  # (weight,)
    prior: Prior
    design: Design | None
    deviation_prior: Prior | None


class Coordinates(NamedTuple):
    """The map from a position to the parameters: linear, except that it levels off within a `unit` or so of a bound.

    That is the softplus function. Unlike the usual exponential, it leaves straight the ridges of redundant constraints.
    """

    fixed: Array  # (parameter,): the values of those that are
    free: Array  # (coordinate,): each one's parameter
    unit: Array  # (coordinate,)
    lower: Array  # (coordinate,): in units
    upper: Array | None  # the same, unless none is finite

    def parameters(self, position: Array) -> tuple[Array, Array]:
        """They, and the log of the map's Jacobian determinant, less a constant."""
        value, log_slope = jnp.maximum(position, self.lower), jnp.zeros_like(position)
        bounds = [(self.lower, 1)]
        if self.upper is not None:
            value, bounds = jnp.minimum(value, self.upper), [*bounds, (self.upper, -1)]
        for bound, inward in bounds:
            depth = inward * (position - bound)
            rounding = jnp.log1p(jnp.exp(-jnp.abs(depth)))
            value, log_slope = value + inward * rounding, log_slope + jnp.minimum(depth, 0) - rounding
        where = self.fixed.at[self.free]
        return where.set(value * self.unit, mode="promise_in_bounds", unique_indices=True), log_slope.sum()


class _WithOffsets(NamedTuple):
    """A linear map whose parameters are the weights, and then the offsets (term, tableau)."""

    design: Design

    def harmony(self, weights: Array, data: Tableaux) -> Array:
        design = self.design
        general, offsets = jnp.split(weights, [len(data.scale)])
        by_term = zip(design.violations, offsets.reshape(design.effect.shape), strict=True)
        added = add_up(violations * data.to_slots(own) for violations, own in by_term)
        return design.tableaux.violations.harmony(general, data) + added


def _factor_entries(design: Design, numbers: Array) -> tuple[Array, Array, Array]:
    """The entries of the offsets' factor, the deviations, and the log prior density of the correlations.

    The number on the diagonal is a deviation. The sinh of the others in its row, with a 1 for the diagonal, gives the
    row's direction. Between two terms, the correlation is then the tanh of the one number.
    """
    rows, columns = np.transpose(design.layout.entries)
    is_diagonal, terms = rows == columns, len(design.effect)
    angles = jnp.where(is_diagonal, 0, numbers)
    direction = jnp.where(is_diagonal, 1, jnp.sinh(angles))
    squared_length, deviations = jax.ops.segment_sum(direction**2, rows, terms), numbers[is_diagonal]
    first = np.array([columns[rows == term].min() for term in range(terms)])
    correlated = np.bincount(first)[first]  # How many terms share each one's correlation matrix.
    # The LKJ density, times the Jacobians of normalising a row and of sinh.
    log_p = jnp.sum(jnp.log(jnp.cosh(angles))) - jnp.sum((correlated - 1) / 2 * jnp.log(squared_length))
    log_p -= LKJ_SHAPE * jnp.sum(jnp.log(squared_length))
    return direction * (deviations / jnp.sqrt(squared_length))[rows], deviations, log_p


def with_entries(target: Target, parameters: Array) -> Array:
    """The parameters, with the entries of any factor in place of the numbers that stand for them."""
    if target.design is None:
        return parameters
    own = slice(len(target.present), len(target.design.scale))
    return parameters.at[own].set(_factor_entries(target.design, parameters[own])[0])


def log_posterior(grammar: Grammar, target: Target, parameters: Array) -> tuple[Array, Array]:
    """Less a constant; and its gradient. The priors must be `prepared`."""
    data, design, width = target.data, target.design, len(target.present)

    def weights_and_prior(parameters: Array) -> tuple[Array, Array]:
        weights, log_p = parameters[:width], -target.prior.penalty(parameters[:width])
        if design is None or target.deviation_prior is None:
            return weights, log_p
        numbers, effects = jnp.split(parameters[width:], [len(design.layout.entries)])
        entries, deviations, log_correlations = _factor_entries(design, numbers)
        offsets = design.times_factor(entries, gather(effects, design.effect))
        log_p += log_correlations - target.deviation_prior.penalty(deviations) - jnp.sum(effects**2) / 2
        return jnp.concatenate([weights, offsets.ravel()]), log_p

    if design is not None:
        data = replace(data, violations=_WithOffsets(design))  # type: ignore[arg-type]
    (weights, log_prior), pull_back = jax.vjp(weights_and_prior, parameters)
    context = Context(target.present, jax.lax.stop_gradient(weights))
    [(loglik, gradient)] = grammar.likelihoods([target.counts], data, context)(weights)
    return loglik + log_prior, pull_back((gradient, jnp.ones_like(log_prior)))[0]
