"""Cross-validate a grid of priors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.analyses.binding import bind, pick
from maxent_jax.analyses.fit import fit_model, name_of
from maxent_jax.analyses.folds import given_folds, label_columns, make_folds
from maxent_jax.analyses.grid import Grid, gaussian_grid, listed_grid
from maxent_jax.analyses.model import Model
from maxent_jax.analyses.names import listed
from maxent_jax.analyses.options import FitOptions, takes
from maxent_jax.analyses.problem import Problem, warn_unconverged
from maxent_jax.analyses.report import Report, Reported
from maxent_jax.core.priors import Prior
from maxent_jax.errors import InputError


@dataclass(eq=False, repr=False)
class CrossValidation(Reported):
    """The result of `cross_validate`."""

    scores: pd.DataFrame
    """A row a grid point: model_name, the prior's parameters, folds, mean_ll_test, mean_ll_training and se_ll_test."""
    weights: np.ndarray
    """(grid point, fold, constraint)."""
    held_out: np.ndarray
    """(fold, row): the held-out counts. Pass it as `folds` to score another model on the same folds."""
    converged: np.ndarray
    """(grid point, fold)."""
    _fold_scores: np.ndarray
    _problem: Problem
    _grid: Grid

    @property
    def constraints(self) -> list[str]:
        """The names along the last axis of `weights`."""
        return list(self._problem.table.constraints)

    @property
    def fold_scores(self) -> pd.DataFrame:
        """The held-out log likelihood, a row a grid point and a column a fold."""
        return pd.DataFrame(self._fold_scores).rename_axis(columns="fold")

    @cached_property
    def _best(self) -> int:
        return int(np.argmax(np.fmax(self._fold_scores.mean(1), -np.inf)))  # A failed fit's NaN must not win.

    @property
    def best(self) -> pd.Series:
        """The row of `scores` with the highest mean_ll_test."""
        return self.scores.loc[self._best]

    @cached_property
    def model(self) -> Model:
        """The grammar fitted to all the data under the best prior."""
        prior = bind(self._problem.table, pick(self._grid.priors, self._best), self._problem.options)
        return fit_model(self._problem, prior, self.best["model_name"])

    @cached_property
    def path(self) -> pd.DataFrame:
        """The regularisation path: the weights fitted to all the data, a row a grid point."""
        fits = self._problem.fit(self._grid.priors)
        warn_unconverged(fits.shortfall, lambda _, point: f"grid point {point}")
        varying = {name: values for name, values in self._grid.columns.items() if (values != values[:1]).any()}
        index = None
        if len(varying) == 1 and next(iter(varying.values())).dtype != object:
            index = pd.Index(*varying.values(), name=next(iter(varying)))
        return pd.DataFrame(fits.weights[0], index, self.constraints).rename_axis(getattr(index, "name", "grid point"))

    def plot(self, ax: Any = None) -> Any:
        """Plot the fit per token against the prior, as curves or as a heat map, and return the axes."""
        from maxent_jax.display.plots import plot_scores

        test = self.held_out.sum(1).mean()
        return plot_scores(self.scores, list(self._grid.columns), test, self._problem.compiled.counts.sum() - test, ax)

    def plot_path(self, ax: Any = None) -> Any:
        """Plot `path`, and return the axes."""
        from maxent_jax.display.plots import plot_path

        return plot_path(self.path, ax)

    def report(self) -> Report:
        best = self.best
        values = ", ".join(f"{name} {best[name]:.6g}" for name in self._grid.columns if np.isscalar(best[name]))
        notes = [f"Best: row {self._best}{', ' * bool(values)}{values}; mean_ll_test {best['mean_ll_test']:.4f}."]
        if not self.converged.all():
            notes.append(f"{np.sum(~self.converged)} of {self.converged.size} fits did not converge.")
        return Report(f"{len(self.held_out)}-fold cross-validation", self.scores, notes)


def choose_folds(problem: Problem, k: Any, by: str, folds: Any) -> np.ndarray:
    """(fold, row): the caller's folds, or new ones."""
    table = problem.table
    return make_folds(table, k, by, problem.options.seed) if folds is None else given_folds(table, folds)


def split_counts(problem: Problem, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For held-out counts (fold, row), the training and the test counts (fold, slot)."""
    test = problem.compiled.to_slots(held_out)
    training = problem.compiled.counts - test
    training[training < 1e-11 * test] = 0  # What is left of fractions that were all held out is rounding error.
    return training, test


def refuse_divergent(problem: Problem, is_divergent: np.ndarray, first_fold: int = 0) -> None:
    """Raise if any weight (fold, fit, constraint) has no finite optimum."""
    if is_divergent.any():
        fold = int(is_divergent.any((1, 2)).argmax())
        raise InputError(
            f"Without a prior, the training data of fold {first_fold + fold} push the weights of "
            f"{listed(problem.names[is_divergent[fold].any(0)])} towards infinity, so its held-out score would mean "
            "nothing. Give a prior, such as sigma=10."
        )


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
    problem = Problem.read(tableaux, FitOptions(**options), labels=label_columns(by))
    if priors is None:
        grid = gaussian_grid(problem.table, mu_values, sigma_values, grid_search)
    elif sigma_values is not None or not (np.isscalar(mu_values) and mu_values == 0):
        raise InputError("Give either priors, or mu_values and sigma_values, not both.")
    else:
        grid = listed_grid(problem.table, priors, problem.options)
    held_out = choose_folds(problem, k, by, folds)
    training, test = split_counts(problem, held_out)
    fits = problem.fit(grid.priors, counts=training, held_out=test)
    refuse_divergent(problem, fits.divergent)
    warn_unconverged(fits.shortfall, lambda fold, point: f"grid point {point} in fold {fold}")

    by_fold, count = fits.held_out, len(held_out)
    scores: dict[str, Any] = {"model_name": name_of(tableaux, model_name)} | grid.columns | {"folds": count}
    scores |= {"mean_ll_test": by_fold.mean(0), "mean_ll_training": fits.loglik.mean(0)}
    scores["se_ll_test"] = by_fold.std(0, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    weights = fits.weights.swapaxes(0, 1)
    return CrossValidation(pd.DataFrame(scores), weights, held_out.copy(), fits.converged.T, by_fold.T, problem, grid)
