"""The result of a cross-validated search."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.display.cells import phrase
from maxent_jax.display.headings import parameter_setting
from maxent_jax.fitting.experiment import Experiment
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.grid import Grid
from maxent_jax.fitting.priors import pick
from maxent_jax.results.best_prior import BestPrior
from maxent_jax.results.frames import titled, weight_frame
from maxent_jax.results.report import Report

_LEFT_OUT = {"model_name": None, "folds": None}
"""From a paper's table, since they are the same in every row."""


@dataclass(eq=False, repr=False)
class CrossValidation(BestPrior):
    """The result of `cross_validate`."""

    scores: pd.DataFrame
    """A row a grid point: model_name, the prior's parameters, folds, mean_ll_test, mean_ll_training and se_ll_test."""
    weights: np.ndarray
    """(grid point, fold, constraint). With `each`, an axis of its values comes before the constraints."""
    held_out: np.ndarray | None
    """(fold, row): the held-out counts, or None with `test`. Pass it as `folds` to use the same folds again."""
    converged: np.ndarray
    """(grid point, fold)."""
    _fold_scores: np.ndarray
    _tokens: tuple[float, float]
    """Those that a fold tests on and trains on, on average."""
    _experiment: Experiment
    _grid: Grid

    def __post_init__(self) -> None:
        self.scores = titled(self.scores, self._title(), headings=_LEFT_OUT)

    def _title(self) -> str:
        return "Scores on the test data" if self.held_out is None else f"{len(self.held_out)}-fold cross-validation"

    @property
    def constraints(self) -> list[str]:
        """The names along the last axis of `weights`."""
        return list(self._experiment.problem.names)

    @property
    def fold_scores(self) -> pd.DataFrame:
        """The held-out log likelihood, a row a grid point and a column a fold."""
        return titled(pd.DataFrame(self._fold_scores).rename_axis(columns="fold"), "Held-out log likelihood by fold")

    @cached_property
    def _best(self) -> int:
        return int(np.argmax(np.fmax(self._fold_scores.mean(1), -np.inf)))  # A failed fit's NaN must not win.

    @property
    def best(self) -> pd.Series:
        """The row of `scores` with the highest mean_ll_test."""
        return self.scores.loc[self._best]

    def _choice(self) -> tuple[Prior, str]:
        return pick(self._grid.priors, self._best), self.best["model_name"]

    @cached_property
    def path(self) -> pd.DataFrame:
        """The regularisation path: the weights fitted to all the training data, a row a grid point."""
        experiment, names = self._experiment, self.constraints
        fits = experiment.problem.fit(
            self._grid.priors, counts=experiment.training, present=experiment.present(), aim=PRECISE
        )
        if experiment.values is not None:
            names = [f"{name} ({value})" for value in experiment.values for name in names]
        warn_unconverged(fits.error, lambda _, point: f"grid point {point}")
        varying = {name: values for name, values in self._grid.columns.items() if (values != values[:1]).any()}
        index = None
        if len(varying) == 1 and next(iter(varying.values())).dtype != object:
            index = pd.Index(*varying.values(), name=next(iter(varying)))
        path = pd.DataFrame(np.hstack(list(fits.weights)), index, names)
        return weight_frame(path.rename_axis(getattr(index, "name", "grid point")), "Weights under each prior")

    def plot(self, ax: Any = None, *, width: float | None = None) -> Any:
        """Plot the fit per token against the prior, as curves or as a heat map, and return the axes."""
        from maxent_jax.display.plots import plot_scores

        test, training = self._tokens
        return plot_scores(self.scores, list(self._grid.columns), test, training or np.nan, ax, width=width)

    def plot_path(self, ax: Any = None, *, width: float | None = None) -> Any:
        """Plot `path`, and return the axes."""
        from maxent_jax.display.plots import plot_path

        return plot_path(self.path, ax, width=width)

    def report(self) -> Report:
        best = self.best
        setting = {name: best[name] for name in self._grid.columns if np.isscalar(best[name])}
        values = "".join(f", {name} {value:.6g}" for name, value in setting.items())
        found = f"Best: row {self._best}{values}; mean_ll_test {best['mean_ll_test']:.4f}."
        failed = np.sum(~self.converged)
        notes = [f"{failed} of {self.converged.size} fits did not converge."] if failed else []
        where = parameter_setting(setting) if len(setting) == len(self._grid.columns) else f"row {self._best + 1}"
        summary = phrase("The held-out log likelihood is highest, {}, at {}.", float(best["mean_ll_test"]), where)
        return Report(
            self._title(),
            self.scores,
            [found, *notes],
            paper_notes=[summary, *["Scores are means over the folds."] * (self.held_out is not None)],
            screen_only=[found],
            headings=_LEFT_OUT,
        )
