"""Predict candidates' probabilities from given weights."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from maxent_jax.analyses.grammars import choose_grammar, log_probabilities_at
from maxent_jax.analyses.model import Model, load_model, weight_series
from maxent_jax.analyses.names import numbers, per_constraint
from maxent_jax.analyses.report import Report, Reported
from maxent_jax.analyses.sampling_error import Sampled, SamplingError, find_sampling_error
from maxent_jax.analyses.winners import refuse_impossible
from maxent_jax.core.noisy_grammar import Noisy
from maxent_jax.errors import InputError
from maxent_jax.files import load_table
from maxent_jax.tableaux.compile import compile_tableaux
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

        return PrintedTableaux(self.predictions, self.table.tableau, self.weights, inputs=inputs)

    def plot(self, ax: Any = None) -> Any:
        """Plot observed against predicted probabilities, sized by frequency, and return the axes."""
        from maxent_jax.display.plots import plot_predictions

        table = self.table
        rows = slice(None) if table.first_parse is None else np.unique(table.first_parse)
        return plot_predictions(self.outputs, np.bincount(table.tableau, table.counts)[table.tableau[rows]], ax)

    def report(self) -> Report:
        heat = "" if self.temperature == 1 else f" at temperature {self.temperature:g}"
        return Report(f"{self.grammar} predictions{heat}; loglik {self.loglik:.4f}", self.predictions)


def weighted_table(
    tableaux: Any, weights: Any, grammar: str | None, constraints: Sequence[str] | None, points: int | None
) -> tuple[Table, np.ndarray, str, int | None]:
    """The table, its weights in column order, and the grammar and points, any of which a model may bring."""
    if isinstance(weights, str | os.PathLike) and os.fspath(weights).endswith(".json"):
        weights = load_model(weights)
    if isinstance(weights, Model):
        if grammar not in (None, weights.grammar):
            raise InputError(
                f"The model was fitted as {weights.grammar}, not {grammar}. To use its weights in another grammar, "
                "pass model.weights."
            )
        if constraints is not None and set(constraints) != set(weights.weights.index):
            raise InputError("A model brings its own constraints. Leave `constraints` out, or pass model.weights.")
        grammar, constraints = weights.grammar, list(weights.weights.index)
        points, weights = points or weights.points, weights.weights
    table = load_table(tableaux, constraints=constraints)
    values = per_constraint(table, weights, "constraint_weights")
    if np.isinf(values).any():
        raise InputError("constraint_weights holds an infinite weight. Give a large finite one.")
    return table, values, grammar or "maxent", points


def predict_probabilities(
    tableaux: Any,
    constraint_weights: Any,
    temperature: float = 1,
    *,
    grammar: str | None = None,
    constraints: Sequence[str] | None = None,
    points: int | None = None,
) -> Predictions:
    """Compute each candidate's probability, and the log likelihood of any observations.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    constraint_weights
        A model or its .json file, which brings its grammar and constraints; a sequence in column order; or a dict
        or Series by name.
    temperature
        Divides the weights. Above 1 it evens the probabilities out, below 1 it sharpens them, and below 0 it
        reverses them.
    grammar, constraints, points
        As for `optimize_weights`.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> round(mx.predict_probabilities(mx.datasets.french_onsets(), [2, 1, 0, 0]).loglik, 4)
    -265.3047
    """
    table, weights, grammar, points = weighted_table(tableaux, constraint_weights, grammar, constraints, points)
    heat = numbers(temperature, "temperature")
    if heat.ndim or heat == 0:
        raise InputError(f"temperature must be one number other than 0, not {temperature!r}.")
    if taken := {"Input", "Output", "Freq", *RESULT_COLUMNS}.intersection(table.constraints):
        raise InputError(f"A constraint is named '{min(taken)}', which predictions need for a column. Rename it.")
    rule = choose_grammar(grammar, points)
    compiled = compile_tableaux(table, noisy=isinstance(rule, Noisy))
    parses, outputs = log_probabilities_at(compiled, rule, weights / heat)
    refuse_impossible(compiled, rule, outputs)
    log_output = outputs[compiled.slot if table.first_parse is None else compiled.slot[table.first_parse]]

    counts = table.counts
    totals = np.bincount(table.tableau, counts)[table.tableau]
    observed = table.frequencies / np.where(totals > 0, totals, np.nan)
    results = {"Predicted": np.exp(parses[compiled.slot])}
    if table.first_parse is not None:
        results["PredictedOutput"] = np.exp(log_output)
    results |= {"Observed": observed, "Error": np.exp(log_output) - observed}
    labels = {"Input": table.inputs.array, "Output": table.outputs.array, "Freq": table.frequencies}
    labels |= {name: column.array for name, column in table.extras.items()}
    frame = pd.DataFrame(
        labels | dict(zip(table.constraints, table.violations.T, strict=True)) | results, table.inputs.index
    )
    loglik = float(np.sum(counts[counts > 0] * log_output[counts > 0]))
    named = weight_series(weights, table.constraints)
    find_error = partial(find_sampling_error, compiled, rule, weights / heat)
    return Predictions(loglik, frame, grammar, points, named, float(heat), table, find_error)
