"""The public core: probabilities and fits as pure functions of rectangular arrays, in the arrays' own precision."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.parses import Parses
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars import grammar_named
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.run.programs import compile_for
from maxent_jax.core.solver import fisher_scoring
from maxent_jax.core.solver.implicit import Objective, loglik, optimum, widen
from maxent_jax.core.solver.state import Effort, Setting, blank_memory
from maxent_jax.errors import InputError

AIM = 1e-6
"""Derivatives are only as good as the optimum, so a fit aims this far inside the usual tolerance."""
FIRST_SIGMA = 10.0


class Fit(NamedTuple):
    """The result of `fit`."""

    weights: Array
    """(constraint,)."""
    loglik: Array
    """The log likelihood of the counts, without the penalty."""
    converged: Array
    """Whether the weights are the optimum. Nothing warns if they are not."""


def fit(
    violations: ArrayLike,
    counts: ArrayLike,
    prior: Prior | None = None,
    *,
    is_candidate: ArrayLike | None = None,
    first_parse: ArrayLike | None = None,
    lower: ArrayLike = 0.0,
    upper: ArrayLike = float("inf"),
    grammar: str = "maxent",
    points: int | None = None,
    start: ArrayLike | None = None,
) -> Fit:
    """Find the weights that minimise ``-loglik + penalty``, differentiably.

    Derivatives reach the prior's parameters, the counts, the bounds and, under MaxEnt, the violations.

    Parameters
    ----------
    violations
        (tableau, candidate, constraint). `maxent_jax.to_arrays` makes these arrays from a DataFrame.
    counts
        (tableau, candidate).
    prior
        Any prior, with numbers or arrays in column order as its parameters. By default there is none.
    is_candidate
        (tableau, candidate): false on the padding of tableaux that have fewer candidates than the largest.
    first_parse
        (tableau, candidate), for hidden structure: the position of the first candidate with the same output, which
        holds that output's count.
    lower, upper
        Bounds, for all weights or for each. Equal bounds fix a weight.
    grammar, points
        As for `maxent_jax.optimize_weights`.
    start
        Where the search begins. If there are several local optima, it finds one near here. By default it is 0 or,
        for a prior that may not be convex, the fit under a wide Gaussian.

    Examples
    --------
    >>> import jax
    >>> import maxent_jax as mx
    >>> def weight(counts):
    ...     return mx.core.fit([[[0.0], [1.0]]], counts).weights[0]
    >>> counts = jax.numpy.array([[40.0, 10.0]])
    >>> [round(float(x), 3) for x in (weight(counts), *jax.grad(weight)(counts)[0])]
    [1.386, 0.025, -0.1]
    """
    if not isinstance(prior, Prior | None):
        raise InputError(f"A prior must come from maxent_jax.priors, as in priors.Gaussian(sigma=3), not be {prior!r}.")
    prior = Gaussian(0.0, float("inf")) if prior is None else prior
    try:
        prior = jax.tree.map(_array, prior, is_leaf=lambda node: isinstance(node, list | tuple | dict))
    except TypeError:
        raise InputError("The core knows no constraint names. Give the prior arrays in column order.") from None
    layout, counts = _layout(violations, is_candidate, first_parse), _array(counts)
    *cells, size = layout.violations.shape
    _check_shape("counts", counts, cells)
    for part in prior.parts:
        for name, value in part.parameters.items() if part.separable else ():
            _check_shape(name, value, [size], [])
    vectors = {"lower": lower, "upper": upper, "start": 0.0 if start is None else start}
    limits = [_check_shape(name, _array(value), [size], []) for name, value in vectors.items()]
    chosen = grammar_named(grammar, points)
    objective, first = _pose(chosen, layout, counts, prior, *limits)
    frozen, first = lax.stop_gradient((objective, first))
    solve = _solver(chosen, any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves((frozen, first))))
    if start is None and not prior.convex:  # From 0, a cusp there would hold every weight.
        first, _ = solve(
            frozen._replace(prior=Gaussian(jnp.zeros_like(first), FIRST_SIGMA / frozen.data.spread)), first
        )
    return _finish(chosen, objective, *solve(frozen, first))


def log_probabilities(
    weights: ArrayLike,
    violations: ArrayLike,
    *,
    is_candidate: ArrayLike | None = None,
    grammar: str = "maxent",
    points: int | None = None,
) -> Array:
    """Each candidate's log probability, (tableau, candidate); minus infinity on padding. Arguments as for `fit`."""
    layout = _layout(violations, is_candidate, None)
    weights = _check_shape("weights", _array(weights), layout.violations.shape[2:])
    return _log_probabilities(grammar_named(grammar, points), layout, weights)


def log_likelihood(
    weights: ArrayLike,
    violations: ArrayLike,
    counts: ArrayLike,
    *,
    is_candidate: ArrayLike | None = None,
    first_parse: ArrayLike | None = None,
    grammar: str = "maxent",
    points: int | None = None,
) -> Array:
    """The sum of counts times log probabilities. The arguments are as for `fit`."""
    layout = _layout(violations, is_candidate, first_parse)
    weights = _check_shape("weights", _array(weights), layout.violations.shape[2:])
    counts = _check_shape("counts", _array(counts), layout.violations.shape[:2])
    return _log_likelihood(grammar_named(grammar, points), layout, counts, weights)


class _Layout(NamedTuple):
    violations: Array
    is_candidate: Array
    first_parse: Array | None

    def to_slots(self, counts: Array, dtype: Any) -> Array:
        return jnp.where(self.is_candidate, counts, 0).astype(dtype).T.ravel()

    def compile(self, grammar: Grammar, dtype: Any, counts: Array | None = None) -> Tableaux:
        """One size class, measured from each tableau's commonest candidate, which keeps rounding errors small."""
        tableaux, candidates, size = self.violations.shape
        is_real = self.is_candidate[..., None]
        violations = jnp.where(is_real, self.violations, 0).astype(dtype)
        violations = violations if isinstance(grammar, MaxEnt) else _constant(violations)
        commonest = jnp.argmax(jnp.where(self.is_candidate, 0 if counts is None else counts, -1), axis=1)
        centre = lax.stop_gradient(violations[jnp.arange(tableaux), commonest])
        matrix = jnp.where(is_real, violations - centre[:, None], 0).T.reshape(size, -1)

        magnitude = jnp.abs(lax.stop_gradient(matrix))
        spread = jnp.where(magnitude.any(1), magnitude.max(1), 1)
        load = jnp.sqrt(jnp.maximum((magnitude / spread[:, None]).sum(0).max(), 1))
        mask = self.is_candidate.at[:, 0].max(~self.is_candidate.any(1)).T.ravel()
        parses = None
        if self.first_parse is not None:
            slots = jnp.arange(len(mask))
            output = (self.first_parse * tableaux + jnp.arange(tableaux)[:, None]).T.ravel()
            parses = Parses(slots, jnp.where(mask, output, slots), slots)
        return Tableaux(Dense(matrix), mask, spread, load, parses, ((candidates, tableaux),))


@jax.custom_jvp
def _constant(violations: Array) -> Array:
    return violations


@_constant.defjvp
def _refuse_derivative(primals: Any, tangents: Any) -> Any:
    raise InputError("Only MaxEnt has derivatives with respect to violations. Wrap them in jax.lax.stop_gradient.")


def _array(value: Any) -> Array:
    # While tracing, JAX remembers how it converted each NumPy object, even after the precision has been switched.
    return jnp.asarray(value.copy() if isinstance(value, np.ndarray) else value)


def _check_shape(name: str, array: Array, *shapes: Any) -> Array:
    if array.shape not in map(tuple, shapes):
        raise InputError(
            f"{name} has shape {array.shape}, but the violations call for {tuple(shapes[0])}. For a batch, use vmap."
        )
    return array


def _layout(violations: Any, is_candidate: Any, first_parse: Any) -> _Layout:
    violations = _array(violations)
    if violations.ndim != 3 or not violations.size:
        raise InputError(
            f"violations must be an array (tableau, candidate, constraint), but has shape {violations.shape}. "
            "maxent_jax.to_arrays makes one from a DataFrame."
        )
    cells = violations.shape[:2]
    mask = jnp.ones(cells, bool) if is_candidate is None else jnp.asarray(is_candidate, bool)
    if first_parse is not None:
        first_parse = _check_shape("first_parse", _array(first_parse), cells)
    return _Layout(violations, _check_shape("is_candidate", mask, cells), first_parse)


def _float_type(*arrays: Array) -> Any:
    """The type that the arrays share, and at least float32."""
    return jnp.promote_types(jnp.result_type(*arrays, float), jnp.float32)


@partial(jax.jit, static_argnums=0)
def _pose(grammar: Grammar, layout: _Layout, counts: Array, prior: Prior, *vectors: Array) -> tuple[Objective, Array]:
    dtype = _float_type(layout.violations, counts)
    data, counts = layout.compile(grammar, dtype, counts), layout.to_slots(counts, dtype)
    prior = jax.tree.map(lambda leaf: leaf.astype(dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf, prior)
    lower, upper, start = (jnp.broadcast_to(vector.astype(dtype), data.spread.shape) for vector in vectors)
    return Objective(data, counts, prior, lower, upper), jnp.clip(start, lower, upper)


@cache
def _solver(grammar: Grammar, is_nested: bool) -> Callable[..., tuple[Array, Array]]:
    """Compiled apart from the derivatives, which then share it. Only an outermost call can have compiler options."""

    def solve(objective: Objective, start: Array) -> tuple[Array, Array]:
        data, counts, prior, lower, upper = objective
        setting = Setting(counts, jnp.zeros_like(counts), lower, upper, jnp.ones_like(start), start)
        effort = Effort(jnp.asarray(AIM, start.dtype), jnp.zeros((), start.dtype), None, jnp.zeros((), bool))
        solution, _ = fisher_scoring.fit(grammar, data, setting, prior, effort, blank_memory(prior, start))
        return solution.weights, (solution.shortfall <= 1) & jnp.all(lower <= upper) & jnp.all(counts >= 0)

    return jax.jit(solve) if is_nested else compile_for(jax.local_devices()[0], solve)


@partial(jax.jit, static_argnums=0)
def _finish(grammar: Grammar, objective: Objective, weights: Array, converged: Array) -> Fit:
    weights = optimum(grammar, objective, weights)
    return Fit(weights, loglik(grammar, objective.data, objective.counts, weights), converged)


@partial(jax.jit, static_argnums=0)
def _log_probabilities(grammar: Grammar, layout: _Layout, weights: Array) -> Array:
    dtype = _float_type(layout.violations, weights)
    data = layout.compile(grammar, dtype)
    weights, context = widen(weights.astype(dtype), data)
    [block] = data.blocks(grammar.log_probabilities(weights, data, context))
    return jnp.where(layout.is_candidate, block.T, -jnp.inf)


@partial(jax.jit, static_argnums=0)
def _log_likelihood(grammar: Grammar, layout: _Layout, counts: Array, weights: Array) -> Array:
    dtype = _float_type(layout.violations, weights)
    return loglik(
        grammar, layout.compile(grammar, dtype, counts), layout.to_slots(counts, dtype), weights.astype(dtype)
    )
