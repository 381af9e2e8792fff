"""Refit a grammar to simulated data."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import load_table, read_tableaux
from maxent_jax.fitting.draws import simulation_urns, tokens_per_tableau
from maxent_jax.fitting.folds import require_tokens
from maxent_jax.fitting.mixed.resampling import simulate_groups
from maxent_jax.fitting.names import whole_number
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.problem import Problem, read_table
from maxent_jax.fitting.refits import refit
from maxent_jax.fitting.terms import term_options
from maxent_jax.results.predictions import RESULT_COLUMNS, Predictions
from maxent_jax.results.refits import as_refits
from maxent_jax.tableaux.columns import as_names
from maxent_jax.tableaux.identity import row_keys
from maxent_jax.tableaux.table import RESERVED, Table

SUM_TOLERANCE = 0.05
"""How far from 1 a tableau's probabilities may sum, through sampling error or rounding in a saved table."""


@takes(FitAndPriorOptions)
def monte_carlo_weights(
    predictions: Any, num_simul: int, *, tableaux: Any = None, grammar: str | None = None, **options: Any
) -> pd.DataFrame:
    """Simulate data from predicted probabilities, and refit the grammar to each simulation.

    Each tableau gets as many tokens as it has observations, or one if no tableau has any. Under a model with
    `random`, each simulation draws new offsets, and by default is refitted with the same random effects.

    Parameters
    ----------
    predictions
        The result of `predict_probabilities`, which brings its grammar; or its table, as a DataFrame or a path, which
        is refitted as "maxent" unless `grammar` says otherwise. Neither brings a prior or bounds.
    num_simul
        The number of simulations.
    tableaux
        The same rows with the constraints to refit, if those are not the ones that predicted. This simulates from one
        grammar and refits a larger one, as in a power analysis. `constraints` does the same with any columns of the
        tableaux that were given to `predict_probabilities`.

    Returns
    -------
    DataFrame
        The weights, a row a refit and a column a constraint. `plot_resamples` draws them. A warning names any weights
        that the data do not determine, since their refits look more precise than they are.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> tableaux = mx.datasets.french_onsets().drop(columns="Max")
    >>> predictions = mx.predict_probabilities(tableaux, mx.optimize_weights(tableaux, sigma=10))
    >>> mx.monte_carlo_weights(predictions, 100, sigma=10).shape
    (100, 3)
    """
    total = whole_number(num_simul, "num_simul")
    if isinstance(predictions, Predictions):
        grammar, options["points"] = grammar or predictions.grammar, options.get("points") or predictions.points
        if not options.get("slopes") and not options.get("indexed"):
            options |= term_options(predictions.table.terms)
        if predictions.random and options.get("random") is None:
            options["random"] = {each.column: each.constraints for each in predictions.random}
            options.setdefault("correlated", any(each.is_correlated for each in predictions.random))
    chosen = FitAndPriorOptions(grammar=grammar or "maxent", **options)
    if tableaux is None and isinstance(predictions, Predictions):
        table = predictions.table
        unused = table.left_out.intersection(as_names(chosen.constraints or ()))
        if unused or not set(chosen.term_columns) <= set(table.extras):
            tableaux = predictions._source
            chosen = replace(chosen, constraints=chosen.constraints or table.constraints[: table.own])
    if tableaux is None:
        table, p = _read_predictions(predictions, chosen)
    else:
        predicted, p = _read_predictions(predictions, FitAndPriorOptions())
        table = _same_rows(read_table(tableaux, chosen), predicted)
    require_tokens(table, "Put whole counts in the frequency column, or 0 throughout for one token a tableau.")
    tokens = tokens_per_tableau(table)
    # The fit to the expected counts lies amid the refits, so it is the best start for them.
    problem = Problem.of(replace(table, frequencies=p * tokens[table.tableau]), chosen)
    if isinstance(predictions, Predictions) and predictions.random:
        source = predictions.table, predictions.weights.to_numpy(), predictions.random, predictions.temperature
        weights = refit(problem, simulate_groups(problem, *source, tokens, total), total, chosen)
    else:
        weights = refit(problem, simulation_urns(problem.compiled, p, tokens), total, chosen)
    return as_refits(weights, "simulated data")


def _same_rows(table: Table, predicted: Table) -> Table:
    """The tableaux to refit, with the frequencies of the predictions."""
    rows = [np.arange(len(each.tableau)) for each in (table, predicted)]
    is_same = np.array_equal(table.tableau, predicted.tableau)
    if not is_same or (row_keys(table, rows[0]) != row_keys(predicted, rows[1])).any():
        raise InputError(
            "The tableaux to refit must have the inputs and outputs of the predictions, in the same order. "
            "Predict from these same tableaux."
        )
    return replace(table, frequencies=predicted.frequencies)


def _read_predictions(source: Any, options: FitAndPriorOptions) -> tuple[Table, np.ndarray]:
    """The tableaux of a prediction table, and for each row the probability of its output."""
    if isinstance(source, Predictions):
        frame = source.predictions.copy(deep=False)
        labels = [name for name in source.table.extras if name not in RESERVED]
        frame.attrs = {"short_names": source.table.short_names, "left_out": source.table.left_out, "labels": labels}
        frame.attrs["constraints"] = [*source.table.constraints[: source.table.own], "Predicted"]
    else:
        frame = read_tableaux(source) if isinstance(source, str | os.PathLike) else source
    if not isinstance(frame, pd.DataFrame) or "Predicted" not in frame:
        raise InputError(
            "Simulation needs the result of predict_probabilities, or its table with the Predicted column. "
            "To resample observations instead, use bootstrap_weights."
        )
    if list(frame.columns[1:3]) == ["Input", "Output"]:  # pandas saves its index in front, unless told not to.
        frame = frame.iloc[:, 1:]
    frame = frame.drop(columns=[name for name in RESULT_COLUMNS if name != "Predicted"], errors="ignore")
    wanted = None if options.constraints is None else [*as_names(options.constraints), "Predicted"]
    table = load_table(frame, constraints=wanted, labels=options.label_columns)
    place = table.constraints.index("Predicted")
    p, sums = table.violations[:, place], np.bincount(table.tableau, table.violations[:, place])[table.tableau]
    if (is_wrong := (p < 0) | (np.abs(sums - 1) > SUM_TOLERANCE)).any():
        row = int(is_wrong.argmax())
        fault = f"is {p[row]:g} for '{table.outputs.iloc[row]}'" if p[row] < 0 else f"sums to {sums[row]:.4g}"
        raise InputError(
            f"For input '{table.inputs.iloc[row]}', Predicted {fault}. It must hold probabilities that sum to 1 in "
            "each tableau, so keep every row that predict_probabilities gave."
        )
    if table.first_parse is not None:
        p = np.bincount(table.first_parse, p)[table.first_parse]
    names = tuple(name for name in table.constraints if name != "Predicted")
    return replace(table, compact=np.delete(table.compact, place, 1), constraints=names), p
