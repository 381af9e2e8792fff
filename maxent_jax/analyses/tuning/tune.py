"""Find the best parameters of a prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.analyses.binding import bind
from maxent_jax.analyses.cross_validation import choose_folds
from maxent_jax.analyses.fit import fit_model, name_of
from maxent_jax.analyses.folds import label_columns
from maxent_jax.analyses.messages import warn
from maxent_jax.analyses.model import Model
from maxent_jax.analyses.names import listed, whole_number
from maxent_jax.analyses.options import FitOptions, takes
from maxent_jax.analyses.problem import Problem, warn_unconverged
from maxent_jax.analyses.report import Report, Reported
from maxent_jax.analyses.tuning.criterion import Criterion, Evidence, Folds, LeaveOneOut, Trial
from maxent_jax.analyses.tuning.search import across_grid, along_line, best_of, climb
from maxent_jax.analyses.tuning.space import Space
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.errors import ConvergenceWarning, FitWarning, InputError

TITLES = {"cv": "cross-validation", "loo": "leave-one-out cross-validation", "evidence": "evidence"}


@dataclass(eq=False, repr=False)
class Tuning(Reported):
    """The result of `tune_prior`."""

    prior: Prior
    """The best prior. Pass it as ``prior=`` to any function that fits."""
    score: float
    criterion: str
    parameters: pd.DataFrame
    """A row a tuned value: value, its limits low and high, and at_edge."""
    curve: pd.Series
    """The scores along one tuned value, which are rough far from the best; with several, those after each step."""
    held_out: np.ndarray | None
    """(fold, row): the folds of "cv"."""
    converged: bool
    """Whether every fit converged, and the score had stopped rising."""
    _problem: Problem
    _name: str

    @property
    def at_edge(self) -> bool:
        """Whether some value lies on one of its limits, so that wider ones might score better."""
        return bool(self.parameters["at_edge"].any())

    @cached_property
    def model(self) -> Model:
        """The grammar fitted to all the data under the best prior."""
        return fit_model(self._problem, bind(self._problem.table, self.prior, self._problem.options), self._name)

    def plot(self, ax: Any = None) -> Any:
        """Plot `curve` with the best point marked, and return the axes."""
        from maxent_jax.display.plots import plot_tuning

        best = self.parameters["value"].iloc[0] if len(self.parameters) == 1 else self.curve.index[-1]
        return plot_tuning(self.curve, best, self.score, ax)

    def _edge_note(self) -> str:
        edges = self.parameters.loc[self.parameters["at_edge"], "value"]
        which = listed(f"{name} = {value:g}" for name, value in edges.items())
        return (
            f"The best value is at the edge of the range searched for {which}. "
            "The score may be as good or better beyond it: widen limits= to see."
        )

    def report(self) -> Report:
        notes = [f"Score ({self.curve.name}): {self.score:.4f}."]
        if self.at_edge:
            notes.append(self._edge_note())
        if len(self.parameters) > 1:
            notes.append("With several tuned values the optimum is local, and the score is optimistic.")
        if not self.converged:
            notes.append("The search did not converge.")
        return Report(f"{type(self.prior).__name__} prior tuned by {TITLES[self.criterion]}", self.parameters, notes)


@takes(FitOptions)
def tune_prior(
    tableaux: Any,
    prior: Prior | None = None,
    criterion: str = "cv",
    k: int = 5,
    *,
    by: str = "token",
    folds: Any = None,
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
    tune
        The parameter to tune, or a list such as ``["mu", "sigma"]``. By default, the spread: sigma, scale, or a factor
        on the covariance.
    groups
        Tune one value for each group of constraints, as in ``{"faith": ["Max", "Dep"], ...}``, or for ``"each"``
        constraint. Constraints in no group keep the prior's values.
    limits
        The lowest and highest spread, or such pairs by parameter. By default 0.1 to 1,000, and -20 to 20 for mu.
    steps
        The most steps uphill, when several values are tuned.
    model_name
        The name of the result's `model`. By default, that of the file.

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
    steps = whole_number(steps, "steps")
    problem = Problem.read(tableaux, FitOptions(**options), labels=label_columns(by))
    space = Space.of(problem, Gaussian() if prior is None else prior, tune, groups, limits)
    held_out = choose_folds(problem, k, by, folds).copy() if criterion == "cv" else None
    scorer: Criterion
    if held_out is not None:
        scorer = Folds(problem, space, held_out)
    else:
        scorer = LeaveOneOut(problem, space) if criterion == "loo" else Evidence(problem, space)

    best, curve, is_finished = _search(scorer, steps)
    points, shortfall = map(np.array, zip(*scorer.shortfalls, strict=True))
    warn_unconverged(shortfall, lambda row: f"{space.labels[0]} {space.values(points[row])[0]:.4g}")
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
        held_out=held_out,
        converged=is_finished and bool((shortfall <= 1).all()),
        _problem=problem,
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
