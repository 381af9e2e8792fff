"""Predicted probabilities beside the observed ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.sampling_error import Sampled, SamplingError
from maxent_jax.results.mixed_predictions import prediction_notes
from maxent_jax.results.model import Model
from maxent_jax.results.report import Report, Reported
from maxent_jax.tableaux.table import Table

if TYPE_CHECKING:
    from maxent_jax.display.tableaux import PrintedTableaux

RESULT_COLUMNS = ("Predicted", "PredictedOutput", "Observed", "Error")


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Reported, Sampled):
    """The result of `predict_probabilities`."""

    loglik: float
    predictions: pd.DataFrame
    """Input, Output, Freq, any reserved columns, the constraints, Predicted, Observed and Error, in the caller's order.

    With hidden structure, Predicted is each parse's probability, and PredictedOutput, Observed and Error its output's.
    """
    grammar: str
    points: int | None
    weights: pd.Series
    temperature: float
    table: Table
    _find_sampling_error: Callable[[], SamplingError]
    model: Model | None = field(kw_only=True)
    """The model that predicted, unless the weights were given by hand."""
    _source: Any = field(kw_only=True)
    """The tableaux as they were given, with any columns that the grammar does not use."""

    @property
    def random(self) -> tuple[Offsets, ...]:
        """The random effects of `model`, if any."""
        return () if self.model is None else self.model.random

    @property
    def outputs(self) -> pd.DataFrame:
        """A row an output, summed over any parses: its labels, Freq, Predicted, Observed and Error."""
        frame = self.predictions.drop(columns=[*self.weights.index, "Hidden"], errors="ignore")
        if self.table.first_parse is None:
            return frame
        frame["Predicted"] = frame.pop("PredictedOutput")
        return frame[self.table.first_parse == np.arange(len(frame))]

    def tableaux(self, inputs: str | Iterable[str] | None = None) -> "PrintedTableaux":
        """The tableaux as linguists print them, with `to_text`, `to_html` and `to_latex`; all, or those of `inputs`."""
        from maxent_jax.display.tableaux import PrintedTableaux

        frame, table = self.predictions, self.table
        if table.terms:  # They count towards the harmony, so they are printed as columns.
            added = pd.DataFrame(table.all_violations()[:, table.own :], frame.index, table.constraints[table.own :])
            frame = pd.concat([frame, added], axis=1)
        return PrintedTableaux(frame, table.tableau, self.weights, inputs=inputs)

    def plot(self, ax: Any = None) -> Any:
        """Plot observed against predicted probabilities, sized by frequency, and return the axes."""
        from maxent_jax.display.plots import plot_predictions

        table = self.table
        rows = slice(None) if table.first_parse is None else np.unique(table.first_parse)
        return plot_predictions(self.outputs, np.bincount(table.tableau, table.counts)[table.tableau[rows]], ax)

    def report(self) -> Report:
        heat = "" if self.temperature == 1 else f" at temperature {self.temperature:g}"
        return Report(
            f"{self.grammar} predictions{heat}; loglik {self.loglik:.4f}",
            self.predictions,
            prediction_notes(self.table, self.random),
        )
