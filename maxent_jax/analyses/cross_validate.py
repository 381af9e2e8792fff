"""Cross-validate a grid of priors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.errors import InputError, flag
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.folds import label_columns
from maxent_jax.fitting.grid import gaussian_grid, listed_grid
from maxent_jax.fitting.held_out import choose_folds, refuse_divergent, split_counts
from maxent_jax.fitting.options import FitOptions, takes
from maxent_jax.fitting.problem import Problem
from maxent_jax.results.cross_validation import CrossValidation
from maxent_jax.results.fitted import name_of


@takes(FitOptions)
def cross_validate(
    tableaux: Any,
    k: int = 5,
    mu_values: Any = 0,
    sigma_values: Any = None,
    *,
    grid_search: bool = False,
    priors: Sequence[Prior] | None = None,
    by: str = "token",
    folds: Any = None,
    model_name: str | None = None,
    **options: Any,
) -> CrossValidation:
    """Score each of a grid of priors by how well its grammar predicts held-out data.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    k
        The number of folds.
    mu_values, sigma_values
        The Gaussian priors to try. Each point is a number, or a sequence or dict with a value for each constraint.
        The default sigmas are 26 from 0.5 to 100, evenly spaced in log. An infinite sigma is no prior.
    grid_search
        Whether to try every mu with every sigma. Otherwise they pair up, and a single value pairs with all.
    priors
        Priors of any one family, to try instead.
    by
        What is held out together: "token", "tableau", or the name of a column such as the speaker.
    folds
        An array (fold, row) of held-out counts, such as another result's `held_out`. It replaces `k`.
    model_name
        The name in `scores`. By default, that of the file.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> search = mx.cross_validate(mx.datasets.shona(), k=5, sigma_values=[0.1, 3, 1000])
    >>> float(search.best["sigma"])
    3.0
    """
    grid_search = flag(grid_search, "grid_search")
    problem = Problem.read(tableaux, FitOptions(**options), labels=label_columns(by))
    if priors is None:
        grid = gaussian_grid(problem.table, mu_values, sigma_values, grid_search)
    elif sigma_values is not None or not (np.isscalar(mu_values) and mu_values == 0):
        raise InputError("Give either priors, or mu_values and sigma_values, not both.")
    else:
        grid = listed_grid(problem.table, priors, problem.options)
    held_out = choose_folds(problem, k, by, folds)
    training, test = split_counts(problem, held_out)
    fits = problem.fit(grid.priors, counts=training, held_out=test, is_shared=True)
    refuse_divergent(problem, fits.divergent)
    warn_unconverged(fits.error, lambda fold, point: f"grid point {point} in fold {fold}")

    by_fold, count = fits.held_out, len(held_out)
    scores: dict[str, Any] = {"model_name": name_of(tableaux, model_name)} | grid.columns | {"folds": count}
    scores |= {"mean_ll_test": by_fold.mean(0), "mean_ll_training": fits.loglik.mean(0)}
    scores["se_ll_test"] = by_fold.std(0, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    weights = fits.weights.swapaxes(0, 1)
    return CrossValidation(pd.DataFrame(scores), weights, held_out.copy(), fits.converged.T, by_fold.T, problem, grid)
