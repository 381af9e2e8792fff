"""The public core: probabilities and fits as pure functions of rectangular arrays, in the arrays' own precision."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from maxent_jax.core.data.rectangular import Rectangular
from maxent_jax.core.grammars import grammar_named
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.run.placement import refuse_fork
from maxent_jax.core.run.programs import run
from maxent_jax.core.solver.fit import fit as fit_once
from maxent_jax.core.solver.implicit import Objective, loglik, optimum, widen
from maxent_jax.core.solver.state import Effort, Setting, blank_memory
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import InputError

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
    dtype = _float_type(layout.violations, counts)
    prior = jax.tree.map(lambda leaf: leaf.astype(dtype) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf, prior)
    problem = layout, counts, prior.frozen(size, dtype), *limits
    # The solver is compiled apart from the derivatives, which then share it.
    weights, converged = _call(_solve, (chosen, start is None), lax.stop_gradient(problem))
    return Fit._make((*_call(_finish, (chosen,), (problem, weights)), converged))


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
    return _call(_log_probabilities, (grammar_named(grammar, points),), (layout, weights))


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
    return _call(_log_likelihood, (grammar_named(grammar, points),), (layout, counts, weights))


def _array(value: Any) -> Array:
    # While tracing, JAX remembers how it converted each NumPy object, even after the precision has been switched.
    return jnp.asarray(value.copy() if isinstance(value, np.ndarray) else value)


def _check_shape(name: str, array: Array, *shapes: Any) -> Array:
    if array.shape not in map(tuple, shapes):
        raise InputError(
            f"{name} has shape {array.shape}, but the violations call for {tuple(shapes[0])}. For a batch, use vmap."
        )
    return array


def _layout(violations: Any, is_candidate: Any, first_parse: Any) -> Rectangular:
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
    return Rectangular(violations, _check_shape("is_candidate", mask, cells), first_parse)


def _float_type(*arrays: Array) -> Any:
    """The type that the arrays share, and at least float32."""
    return jnp.promote_types(jnp.result_type(*arrays, float), jnp.float32)


def _call(function: Callable[..., Any], static: tuple[Any, ...], arguments: tuple[Any, ...]) -> Any:
    """Run one of the engine's own programs; or, under the caller's transformation, become a part of theirs."""
    refuse_fork()
    leaves = jax.tree.leaves(arguments)
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves) or len(devices := _devices(leaves)) > 1:
        return _jitted(function, len(static))(*static, *arguments)
    return run(function, static, arguments, devices.pop())


def _devices(arrays: list[Array]) -> set[Any]:
    return {device for array in arrays for device in array.devices()}


@cache
def _jitted(function: Callable[..., Any], static: int) -> Callable[..., Any]:
    return jax.jit(function, static_argnums=range(static))


def _pose(
    grammar: Grammar, layout: Rectangular, counts: Array, prior: Prior, *vectors: Array
) -> tuple[Objective, Array]:
    dtype = _float_type(layout.violations, counts)
    data, counts = layout.compile(grammar.reads_tableaux, dtype, counts), layout.to_slots(counts, dtype)
    lower, upper, start = (jnp.broadcast_to(vector.astype(dtype), data.scale.shape) for vector in vectors)
    return Objective(data, counts, prior, lower, upper), jnp.clip(start, lower, upper)


def _solve(grammar: Grammar, chooses_start: bool, *problem: Any) -> tuple[Array, Array]:
    (data, counts, prior, lower, upper), start = _pose(grammar, *problem)
    setting = Setting(counts, jnp.zeros_like(counts), lower, upper, jnp.ones_like(start), start)
    # Derivatives are only as good as the optimum, so the fit is a precise one.
    effort = Effort(jnp.asarray(PRECISE, start.dtype), jnp.zeros((), start.dtype), jnp.zeros((), bool))
    if chooses_start and not prior.convex:  # From 0, a cusp there would hold every weight.
        wide = Gaussian(jnp.zeros_like(start), FIRST_SIGMA / data.scale)
        start = fit_once(grammar, data, setting, wide, effort, blank_memory(wide, start))[0].weights
    solution, _ = fit_once(grammar, data, setting, prior, effort, blank_memory(prior, start))
    return solution.weights, (solution.error <= 1) & jnp.all(lower <= upper) & jnp.all(counts >= 0)


def _finish(grammar: Grammar, problem: Any, weights: Array) -> tuple[Array, Array]:
    objective, _ = _pose(grammar, *problem)
    weights = optimum(grammar, objective, weights)
    return weights, loglik(grammar, objective.data, objective.counts, weights)


def _log_probabilities(grammar: Grammar, layout: Rectangular, weights: Array) -> Array:
    dtype = _float_type(layout.violations, weights)
    data = layout.compile(grammar.reads_tableaux, dtype)
    weights, context = widen(weights.astype(dtype), data)
    [block] = data.blocks(grammar.log_probabilities(weights, data, context))
    return jnp.where(layout.is_candidate, block.T, -jnp.inf)


def _log_likelihood(grammar: Grammar, layout: Rectangular, counts: Array, weights: Array) -> Array:
    dtype = _float_type(layout.violations, weights)
    return loglik(
        grammar,
        layout.compile(grammar.reads_tableaux, dtype, counts),
        layout.to_slots(counts, dtype),
        weights.astype(dtype),
    )
