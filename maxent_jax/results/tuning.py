"""The result of tuning a prior."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.display.cells import phrase
from maxent_jax.fitting.experiment import Experiment
from maxent_jax.fitting.names import listed
from maxent_jax.results.best_prior import BestPrior
from maxent_jax.results.frames import titled
from maxent_jax.results.report import Report

TITLES = {"cv": "cross-validation", "loo": "leave-one-out cross-validation", "evidence": "evidence"}


@dataclass(eq=False, repr=False)
class Tuning(BestPrior):
    """The result of `tune_prior`."""

    prior: Prior
    """The best prior. Pass it as ``prior=`` to any function that fits."""
    score: float
    """Its score under the criterion, higher for better."""
    criterion: str
    parameters: pd.DataFrame
    """A row a tuned value: value, its limits low and high, and at_edge."""
    curve: pd.Series
    """The scores along one tuned value; with several, those after each step."""
    held_out: np.ndarray | None
    """(fold, row): the folds of "cv", unless it scored test data."""
    converged: bool
    """Whether every fit converged, and the score had stopped rising."""
    _experiment: Experiment
    _bound_prior: Prior
    _name: str

    def __post_init__(self) -> None:
        self.parameters = titled(self.parameters, self._title())

    def _title(self) -> str:
        how = "on the test data" if self._experiment.is_test.any() else f"by {TITLES[self.criterion]}"
        return f"{type(self.prior).__name__} prior tuned {how}"

    @property
    def at_edge(self) -> bool:
        """Whether some value lies on one of its limits, so that wider ones might score better."""
        return bool(self.parameters["at_edge"].any())

    def _choice(self) -> tuple[Prior, str]:
        return self._bound_prior, self._name

    def plot(self, ax: Any = None, *, width: float | None = None) -> Any:
        """Plot `curve` with the best point marked, and return the axes."""
        from maxent_jax.display.plots import plot_tuning

        best = self.parameters["value"].iloc[0] if len(self.parameters) == 1 else self.curve.index[-1]
        return plot_tuning(self.curve.rename(self._score_name()), best, self.score, ax, width=width)

    def _edge_note(self) -> str:
        edges = self.parameters.loc[self.parameters["at_edge"], "value"]
        which = listed(f"{name} = {value:g}" for name, value in edges.items())
        return (
            f"The best value is at the edge of the range searched for {which}. "
            "The score may be as good or better beyond it: widen limits= to see."
        )

    def report(self) -> Report:
        notes = []
        if len(self.parameters) > 1:
            notes.append("With several tuned values the optimum is local, and the score is optimistic.")
        if not self.converged:
            notes.append("The search did not converge.")
        found = [f"Score ({self.curve.name}): {self.score:.4f}.", *([self._edge_note()] if self.at_edge else [])]
        return Report(
            self._title(),
            self.parameters.rename_axis("parameter"),
            found + notes,
            paper_notes=[phrase("{} {}.", self._score_name(), float(self.score))],
            screen_only=found,
        )

    def _score_name(self) -> str:
        return "Log evidence" if self.criterion == "evidence" else "Held-out log likelihood"
