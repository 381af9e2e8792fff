"""The result of tuning a prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.priors import bind
from maxent_jax.fitting.problem import Problem
from maxent_jax.results.fitted import fit_model
from maxent_jax.results.model import Model
from maxent_jax.results.report import Report, Reported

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
    """The scores along one tuned value; with several, those after each step."""
    held_out: np.ndarray | None
    """(fold, row): the folds of "cv"."""
    converged: bool
    """Whether every fit converged, and the score had stopped rising."""
    _problem: Problem
    _bound_prior: Prior
    _name: str

    @property
    def at_edge(self) -> bool:
        """Whether some value lies on one of its limits, so that wider ones might score better."""
        return bool(self.parameters["at_edge"].any())

    @cached_property
    def model(self) -> Model:
        """The grammar fitted to all the data under the best prior."""
        return fit_model(self._problem, bind(self._problem.table, self._bound_prior, self._problem.options), self._name)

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
