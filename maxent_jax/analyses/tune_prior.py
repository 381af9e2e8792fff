"""Find the best parameters of a prior."""

from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.errors import ConvergenceWarning, FitWarning, InputError, warn
from maxent_jax.fitting.experiment import Experiment
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.names import whole_number
from maxent_jax.fitting.options import FitOptions, takes
from maxent_jax.fitting.priors import pick
from maxent_jax.fitting.tuning.criterion import Criterion, Evidence, Folds, LeaveOneOut, Trial
from maxent_jax.fitting.tuning.search import across_grid, along_line, best_of, climb
from maxent_jax.fitting.tuning.space import Space
from maxent_jax.results.fitted import name_of
from maxent_jax.results.tuning import TITLES, Tuning


@takes(FitOptions)
def tune_prior(
    tableaux: Any,
    prior: Prior | None = None,
    criterion: str = "cv",
    k: int = 5,
    *,
    by: str = "token",
    folds: Any = None,
    test: Any = None,
    each: str | None = None,
    tune: Any = None,
    groups: Any = None,
    limits: Any = None,
    steps: int = 200,
    model_name: str | None = None,
    **options: Any,
) -> Tuning:
    """Find the parameters of a prior under which the grammar generalises best.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    prior
        The family, with the values of the parameters that are not tuned. By default ``Gaussian()``, with mu 0.
    criterion
        "cv" is the mean_ll_test of `cross_validate`, and "loo" the same with a fold for every token. "evidence", for
        a Gaussian prior, is a Laplace approximation to the log probability of all the data.
    k, by, folds
        The folds of "cv", as for `cross_validate`.
    test, each
        Tableaux to score instead of folds, and a column whose values each get a grammar, as for `cross_validate`.
    tune
        The parameter to tune, or a list such as ``["mu", "sigma"]``. By default, the spread: sigma, scale, or a factor
        on the covariance. "mu_factor" multiplies the whole of mu, and so tunes the strength of a bias.
    groups
        Tune one value for each group of constraints, as in ``{"faith": ["Max", "Dep"], ...}``, or for ``"each"``
        constraint. Constraints in no group keep the prior's values. By default, `indexed` copies that have no
        `indexed_prior` get one spread, and the general constraints another.
    limits
        The lowest and highest spread, or such pairs by parameter. By default 0.1 to 1,000; -20 to 20 for mu, and
        0.01 to 100 for mu_factor.
    steps
        The most steps uphill, when several values are tuned.
    model_name
        The name of the result's `model`. By default, that of the file.

    Returns
    -------
    Tuning
        The best `prior`, its `score`, and the `model` fitted under it.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> tuned = mx.tune_prior(mx.datasets.shona())
    >>> 2 < tuned.prior.sigma < 20
    True
    """
    if not isinstance(criterion, str) or criterion not in TITLES:
        raise InputError(f"There is no criterion {criterion!r}. Choose from {', '.join(TITLES)}.")
    if criterion != "cv" and (folds is not None or by != "token"):
        raise InputError(f'The criterion "{criterion}" has no folds to choose. Leave out by and folds, or use "cv".')
    if criterion != "cv" and test is not None:
        raise InputError(f'The criterion "{criterion}" scores the training data. Leave out either it or test.')
    steps = whole_number(steps, "steps")
    experiment = Experiment.read(tableaux, FitOptions(**options), test=test, each=each, by=by, folds=folds)
    space = Space.of(experiment.problem, Gaussian() if prior is None else prior, tune, groups, limits)
    splits = experiment.split(k, by, folds) if criterion == "cv" else None
    scorer: Criterion
    if splits is not None:
        scorer = Folds(experiment, space, splits)
    else:
        scorer = LeaveOneOut(experiment, space) if criterion == "loo" else Evidence(experiment, space)

    best, curve, is_finished = _search(scorer, steps)
    points, error = map(np.array, zip(*scorer.errors, strict=True))
    warn_unconverged(error, lambda row: f"{space.labels[0]} {space.values(points[row])[0]:.4g}")
    if not is_finished:
        warn(f"The score was still rising after {steps} steps. Raise steps, or tune fewer values.", ConvergenceWarning)

    values, (low, high) = space.values(best.point), space.limits
    table = {"value": values, "low": low, "high": high, "at_edge": (values == low) | (values == high)}
    result = Tuning(
        prior=space.prior_at(best.point),
        score=best.score,
        criterion=criterion,
        parameters=pd.DataFrame(table, space.labels),
        curve=curve,
        held_out=None if splits is None else splits.held_out,
        converged=is_finished and bool((error <= 1).all()),
        _experiment=experiment,
        _bound_prior=pick(space.batch(best.point[None]), 0),
        _name=name_of(tableaux, model_name),
    )
    if np.any(table["at_edge"]):
        warn(result._edge_note(), FitWarning)
    return result


def _search(criterion: Criterion, steps: int) -> tuple[Trial, pd.Series, bool]:
    """The best trial, the curve to plot, and whether the search came to its end."""
    space, line = criterion.space, along_line(criterion)
    best = best_of(line)
    if not np.isfinite(best.score):
        raise InputError(
            "No prior in the range gives the data a finite score, since the grammar gives some observed candidate no "
            "probability. Find it with predict_probabilities, or use another grammar."
        )
    if len(space.labels) == 1:
        # Where the curve flattens out towards an edge, rounding errors must not make a peak.
        if (edge := best_of([line[0], line[-1]])).score >= best.score - criterion.tolerance(best.score):
            best = edge
        index = pd.Index(space.values(np.array([trial.point for trial in line]))[:, 0], name=space.labels[0])
        return best, pd.Series([trial.score for trial in line], index, name=criterion.label), True
    starts = [best, across_grid(criterion)] if len(space.parameters) > 1 else [best]
    best, scores, is_finished = max((climb(criterion, start, steps) for start in starts), key=lambda end: end[0].score)
    return best, pd.Series(scores, name=criterion.label).rename_axis("step"), is_finished
