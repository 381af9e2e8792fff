"""The result of fitting many data sets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from maxent_jax.results.frames import titled
from maxent_jax.results.model import Model
from maxent_jax.results.report import Report, Reported


@dataclass(frozen=True, eq=False, repr=False)
class EachFit(Reported):
    """The result of `fit_each`."""

    weights: pd.DataFrame
    """A row a data set. It is blank for a constraint that the data set lacks, and throughout if it failed."""
    scores: pd.DataFrame
    """A row a data set: loglik, n, converged, and divergent, which is whether some weight has no finite optimum."""
    errors: dict[Any, str]
    """Why some data sets could not be fitted."""
    _make_models: Callable[[], dict[Any, Model]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "weights", titled(self.weights, "Weights of each data set", as_typed=self._typed))
        object.__setattr__(self, "scores", titled(self.scores, "Fit of each data set"))

    @property
    def _typed(self) -> list[Any]:
        return [*self.weights.columns, *{self.weights.index.name} - {"data set"}]

    @cached_property
    def models(self) -> dict[Any, Model]:
        """The model of each data set that could be fitted, by its value, key or position."""
        return self._make_models()

    def plot(self, ax: Any = None, *, width: float | None = None) -> Any:
        """Plot the spread of each weight over the data sets, and return the axes."""
        from maxent_jax.display.plots import plot_resamples

        return plot_resamples(self.weights.dropna(how="all"), ax, width=width, rows="fits")

    def report(self) -> Report:
        notes = [f"{key} could not be fitted. {error}" for key, error in self.errors.items()]
        title = f"Weights of {len(self.scores):,} data set{'s' * (len(self.scores) > 1)}"
        return Report(title, pd.concat([self.weights, self.scores], axis=1), notes, as_typed=self._typed)
