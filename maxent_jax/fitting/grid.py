"""Grids of priors: a batch for the solver, and the columns that describe each point."""

from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.errors import InputError
from maxent_jax.fitting.names import is_named, means, numbers, per_constraint
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.priors import bind_batch
from maxent_jax.tableaux.table import Table

DEFAULT_SIGMAS = np.geomspace(0.5, 100, 26)
_SCORE_COLUMNS = {"model_name", "folds", "mean_ll_test", "mean_ll_training", "se_ll_test"}


class Grid(NamedTuple):
    """Priors with a leading axis, and each parameter as a column: of numbers, or of tuples where a point has many."""

    priors: Prior
    columns: dict[str, np.ndarray]


def _column(values: np.ndarray) -> np.ndarray:
    values = values.reshape(len(values), -1)
    is_scalar = (values == values[:, :1]).all(1)
    if values.size and is_scalar.all():
        return values[:, 0]
    cells = (row[0] if row and scalar else tuple(row) for row, scalar in zip(values.tolist(), is_scalar, strict=True))
    return np.fromiter(cells, object, len(values))


def _points(table: Table, values: Any, what: str, default: float | None) -> np.ndarray:
    """(point,) if every point is a scalar, and otherwise (point, constraint)."""
    if is_named(values) or isinstance(values, str) or not np.iterable(values):
        values = [values]
    if not isinstance(values, np.ndarray):
        values = list(values)
    if not len(values):
        raise InputError(f"{what} is empty. Give at least one value.")
    if (isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object) or all(
        map(np.isscalar, values)
    ):
        return numbers(values, what).copy()  # The result refits later, when the caller's array may have changed.
    return np.stack([per_constraint(table, point, f"A point of {what}", default=default) for point in values])


def gaussian_grid(table: Table, mu_values: Any, sigma_values: Any, grid_search: bool) -> Grid:
    """Every mu with every sigma, mu outermost; or, without `grid_search`, the two in pairs."""
    mu = _points(table, 0.0 if mu_values is None else mu_values, "mu_values", 0.0)
    sigma = _points(table, DEFAULT_SIGMAS if sigma_values is None else sigma_values, "sigma_values", None)
    if grid_search or 1 in (len(mu), len(sigma)):
        mu, sigma = np.repeat(mu, len(sigma), axis=0), np.concatenate([sigma] * len(mu))
    elif len(mu) != len(sigma):
        raise InputError(
            f"{len(mu)} mu values cannot pair up with {len(sigma)} sigma values. Give equally many, or try every "
            "combination with grid_search=True."
        )
    return Grid(Gaussian(means(table, mu), sigma), {"mu": _column(mu), "sigma": _column(sigma)})


def listed_grid(table: Table, priors: Any, options: FitOptions) -> Grid:
    """One prior, or several of one family."""
    priors = list(priors) if np.iterable(priors) and not isinstance(priors, str) else [priors]
    if not priors:
        raise InputError("priors is empty. Give at least one, as in priors=[Laplace(scale=s) for s in (1, 3, 10)].")
    batch = bind_batch(table, priors, options)
    if len(priors) > 1 and not batch.parameters:
        raise InputError("These priors have no parameters to differ in. Pass what varies: Custom(function, s=s).")
    if taken := _SCORE_COLUMNS & batch.parameters.keys():
        raise InputError(f"The scores have a column {min(taken)} already. Give that parameter another name.")
    return Grid(batch, {name: _column(values) for name, values in batch.parameters.items()})
