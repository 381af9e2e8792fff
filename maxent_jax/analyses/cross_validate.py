"""Cross-validate a grid of priors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.errors import InputError, flag
from maxent_jax.fitting.experiment import Experiment
from maxent_jax.fitting.fits import Fits, warn_unconverged
from maxent_jax.fitting.grid import gaussian_grid, listed_grid
from maxent_jax.fitting.held_out import refuse_divergent
from maxent_jax.fitting.options import FitOptions, takes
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
    test: Any = None,
    each: str | None = None,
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
    test
        Tableaux to score instead of folds, such as the responses of an experiment. Nothing is fitted to them.
    each
        A column, such as the condition. Each of its values gets a grammar of its own under the shared prior, and
        their scores add up. A value without training data is a learner with the prior alone.
    model_name
        The name in `scores`. By default, that of the file.

    Returns
    -------
    CrossValidation
        Its `scores` have a row for each prior, and `model` is the grammar under the best.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> search = mx.cross_validate(mx.datasets.shona(), k=5, sigma_values=[0.1, 3, 1000])
    >>> float(search.best["sigma"])
    3.0
    """
    grid_search = flag(grid_search, "grid_search")
    experiment = Experiment.read(tableaux, FitOptions(**options), test=test, each=each, by=by, folds=folds)
    problem = experiment.problem
    if priors is None:
        grid = gaussian_grid(problem.table, mu_values, sigma_values, grid_search)
    elif sigma_values is not None or not (np.isscalar(mu_values) and mu_values == 0):
        raise InputError("Give either priors, or mu_values and sigma_values, not both.")
    else:
        grid = listed_grid(problem.table, priors, problem.options)
    splits = experiment.split(k, by, folds)
    count, present = splits.folds, experiment.present(splits.folds)
    fits = problem.fit(grid.priors, counts=splits.training, held_out=splits.test, present=present, is_shared=True)
    refuse_divergent(problem, fits.divergent, describe=experiment.describe)
    warn_unconverged(fits.error, lambda setting, point: f"grid point {point} in {experiment.describe(setting)}")

    fits = Fits(*(field.reshape(count, experiment.conditions, *field.shape[1:]) for field in fits))
    by_fold = fits.held_out.sum(1)
    scores: dict[str, Any] = {"model_name": name_of(tableaux, model_name)} | grid.columns | {"folds": count}
    scores |= {"mean_ll_test": by_fold.mean(0), "mean_ll_training": fits.loglik.sum(1).mean(0)}
    scores["se_ll_test"] = by_fold.std(0, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    weights = np.moveaxis(fits.weights, 2, 0)
    return CrossValidation(
        scores=pd.DataFrame(scores),
        weights=weights[:, :, 0] if each is None else weights,
        held_out=splits.held_out,
        converged=np.all(fits.converged, axis=1).T,
        _fold_scores=by_fold.T,
        _tokens=(splits.test.sum() / count, splits.training.sum() / count),
        _experiment=experiment,
        _grid=grid,
    )
