"""Turn priors as users write them into arrays in column order, with a leading axis for the batch."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
import pandas as pd

from maxent_jax.core.priors import Custom, Gaussian, MultivariateGaussian, Prior, Sum
from maxent_jax.core.priors.split import Split
from maxent_jax.core.run.placement import refuse_fork
from maxent_jax.errors import InputError
from maxent_jax.files import read_bias
from maxent_jax.fitting.custom_priors import examine, ignored_weights
from maxent_jax.fitting.names import described, is_named, means, numbers, per_constraint
from maxent_jax.fitting.options import FitAndPriorOptions, FitOptions
from maxent_jax.tableaux.table import Table


def _join(parts: Sequence[Prior]) -> Prior:
    return parts[0] if len(parts) == 1 else Sum(*parts)


def _order(table: Table, labels: pd.Index, what: str) -> np.ndarray:
    """Where each constraint stands among some labels."""
    return per_constraint(table, pd.Series(range(len(labels)), labels.astype(str)), what).astype(int)


def _matrix(table: Table, value: Any, name: str) -> np.ndarray:
    """An array as given, except that a DataFrame's rows, and its columns if they have the same names, go by name."""
    if not isinstance(value, pd.DataFrame):
        return numbers(value, name)
    if len(value.columns) and not pd.api.types.is_numeric_dtype(value.iloc[:, 0]):
        value = value.set_index(value.columns[0])
    if is_named(value.index.to_series(), table):
        is_square = name == "covariance" or set(value.columns) == set(value.index)
        value = value.iloc[_order(table, value.index, name)]
    else:
        is_square = name == "covariance" and is_named(value.columns.to_series(), table)
        if is_square and len(value) == len(value.columns):  # The rows have no names, so they follow the columns.
            value = value.iloc[_order(table, value.columns, name)]
    return numbers(value.iloc[:, _order(table, value.columns, name)] if is_square else value, name)


def _match(table: Table, prior: Prior, name: str, value: Any) -> np.ndarray:
    """One parameter, in column order."""
    size = len(table.constraints)
    if isinstance(prior, MultivariateGaussian) and name == "covariance":
        matrix = _matrix(table, value, name)
        if matrix.shape != (size, size):
            raise InputError(
                f"covariance has the shape {matrix.shape}, but there are {size} constraints. Give a row and a column "
                "for each, or a DataFrame with their names on both axes."
            )
        return matrix
    if isinstance(prior, Custom) and (isinstance(value, pd.DataFrame) or not is_named(value, table)):
        array = _matrix(table, value, name)
        if not array.size:
            raise InputError(f"{name} is empty. Give at least one number.")
        return array[:, 0] if isinstance(value, pd.DataFrame) and array.shape[1] == 1 else array
    return per_constraint(table, value, name, default=0.0 if name == "mu" else None)


def _gather(table: Table, priors: Sequence[Prior], name: str) -> np.ndarray:
    """One parameter of many priors: (prior,) if it is always a number."""
    values = [prior.parameters[name] for prior in priors]
    if all(isinstance(value, int | float | np.number) for value in values):
        return (
            means(table, np.array(values, float))
            if name == "mu" and not isinstance(priors[0], Custom)
            else np.array(values, float)
        )
    distinct = {id(value): value for value in values}
    matched = {key: _match(table, priors[0], name, value) for key, value in distinct.items()}
    shapes = {array.shape for array in matched.values()}
    if len(shapes - {()}) > 1:
        raise InputError(f"{name} must have one shape in all the priors, but has {' and '.join(map(str, shapes))}.")
    matched = {key: np.broadcast_to(array, max(shapes)) for key, array in matched.items()}
    return np.stack([matched[id(value)] for value in values])


def _family(parts: list[Prior]) -> list[Any]:
    return [(type(part), part.parameters.keys()) for part in parts]


def _mixed_families(priors: Sequence[Prior], number: int) -> InputError:
    return InputError(
        f"The priors must be of one family, but the first is {priors[0]!r:.80} and number {number + 1} is "
        f"{priors[number]!r:.80}. Custom priors must share their function and their parameters' names. "
        "To compare families, search each in its own call, on the same folds."
    )


def _freeze(batch: Prior, size: int) -> Prior:
    """A batch whose code, if it is a user's, has been traced on one of its priors."""
    refuse_fork()
    with jax.enable_x64(True):
        frozen = pick(batch, 0).frozen(size, np.float64)
    return jax.tree.unflatten(jax.tree.structure(frozen), jax.tree.leaves(batch))


def bind_batch(table: Table, priors: Sequence[Prior], options: FitOptions | None = None) -> Prior:
    """Priors of one family as one batch, checked. The options give the bounds within which to try a custom penalty."""
    for prior in priors:
        if not isinstance(prior, Prior):
            raise InputError(
                f"A prior must come from maxent_jax.priors, as in priors.Gaussian(sigma=3), not be {described(prior)}."
            )
    terms = [prior.parts for prior in priors]
    for number, parts in enumerate(terms):
        if _family(parts) != _family(terms[0]):
            raise _mixed_families(priors, number)
    batches = []
    for alike in zip(*terms, strict=True):
        batch = alike[0].replace(**{name: _gather(table, alike, name) for name in alike[0].parameters})
        batch = batch if batch.parameters else batch.noting(_blank=np.zeros(len(alike)))
        batch.check()
        batch = _freeze(batch, len(table.constraints))
        # A lambda in a loop makes a new function each time, so functions are compared by what they compute.
        functions = {id(part.formula.function): n for n, part in enumerate(alike) if isinstance(part, Custom)}
        for number in functions.values() if len(functions) > 1 else ():
            other = _freeze(batch.noting(formula=alike[number].formula), len(table.constraints))
            if other.formula.key != batch.formula.key:
                raise _mixed_families(priors, number)
        if isinstance(batch, Custom):
            batch = examine(batch, len(table.constraints), None if options is None else options.bounds(table))
        batches.append(batch)
    return _join(batches)


def bind(table: Table, prior: Prior, options: FitOptions | None = None) -> Prior:
    """The prior with each parameter as an array in column order. Only a custom prior's scalars stay scalars."""

    def broadcast(value: np.ndarray) -> np.ndarray:
        return value if value.ndim else np.full(len(table.constraints), value)

    parts = pick(bind_batch(table, [prior], options), 0).parts
    return _join([part if isinstance(part, Custom) else jax.tree.map(broadcast, part) for part in parts])


def single_prior(table: Table, options: FitAndPriorOptions) -> Prior | None:
    """The one prior that the options describe, bound, or None."""
    mu, sigma = options.mu, options.sigma
    if (options.prior is not None) + (options.bias_input is not None) + (mu is not None or sigma is not None) > 1:
        raise InputError("Give the prior in one way only: as mu and sigma, as bias_input, or as prior.")
    if options.prior is not None:
        return bind(table, options.prior, options)
    if options.bias_input is not None:
        bias = read_bias(options.bias_input)
        mu, sigma = (per_constraint(table, bias[["Constraint", name]], "The bias table") for name in ("Mu", "Sigma"))
    if sigma is None and mu is not None:
        raise InputError("mu has no effect without sigma. Give sigma too, such as sigma=10.")
    return None if sigma is None else bind(table, Gaussian(0.0 if mu is None else mu, sigma))


def stack(priors: Sequence[Prior | None], size: int) -> Prior:
    """Bound priors of one family as one batch. None stands for no prior, which is an infinitely wide Gaussian."""
    flat = Gaussian(np.zeros(size), np.full(size, np.inf))
    batches = []
    for alike in zip(*((flat if prior is None else prior).parts for prior in priors), strict=True):
        leaves = map(np.stack, zip(*(part.tree_flatten()[0] for part in alike), strict=True))
        batch = alike[0].tree_unflatten(alike[0].tree_flatten()[1], list(leaves))
        if batch.convex and not all(part.convex for part in alike):
            batch = batch.noting(convex=False)
        if isinstance(batch, Custom):
            kinks = tuple(dict.fromkeys(name for part in alike for name in part.kinked_at))
            batch = batch.noting(is_diagonal=all(part.is_diagonal for part in alike), kinked_at=kinks)
        batches.append(batch)
    return _join(batches)


def pick(priors: Prior, index: Any) -> Prior:
    """Index a batch of priors."""
    return jax.tree.map(lambda leaf: leaf[index], priors)


def unpenalised(priors: Prior) -> np.ndarray:
    """(prior, constraint or 1): which weights each prior of a batch leaves entirely to the data."""
    if isinstance(priors, Sum):
        return functools.reduce(np.logical_and, map(unpenalised, priors.parts))
    if isinstance(priors, Split):
        return np.where(priors.is_copy > 0, unpenalised(priors.indexed), unpenalised(priors.general))
    if isinstance(priors, Gaussian):
        return np.isinf(priors.sigma).reshape(len(priors.sigma), -1)
    if isinstance(priors, Custom):
        return ignored_weights(priors)
    return np.zeros((count_priors(priors), 1), bool)


def count_priors(priors: Prior) -> int:
    """The length of a batch."""
    return len(jax.tree.leaves(priors)[0])
