"""Draw frequencies from a grammar."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.analyses.predict_probabilities import predict_probabilities
from maxent_jax.errors import InputError
from maxent_jax.files import read_tableaux
from maxent_jax.fitting.draws import draw_tokens, tokens_per_tableau
from maxent_jax.fitting.names import whole_number
from maxent_jax.results.frames import weight_frame
from maxent_jax.results.mixed_predictions import prediction_notes
from maxent_jax.tableaux.cells import frame_origin
from maxent_jax.tableaux.columns import Request, as_names, assign_columns


def simulate_tableaux(
    tableaux: Any,
    model: Any,
    tokens: Any = None,
    *,
    temperature: float = 1,
    grammar: str | None = None,
    constraints: Sequence[str] | None = None,
    labels: Sequence[str] = (),
    points: int | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Copy the tableaux, with frequencies that are drawn from a grammar.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads. Columns that the model does not use are kept.
    model
        A model or its .json file; or weights, in column order or by name.
    tokens
        How many to draw for each tableau: one number, or a dict by input. By default, as many as it has, or one if no
        tableau has any.
    temperature, grammar, constraints, labels, points
        As for `predict_probabilities`.
    seed
        Fixes the draws.

    Returns
    -------
    DataFrame
        The tableaux, with the drawn frequencies.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> int(mx.simulate_tableaux(mx.datasets.french_onsets(), [2, 1, 0, 0], 10)["Frequency"].sum())
    40
    """
    rng = np.random.default_rng(whole_number(seed, "seed", 0))
    given: dict[str, Any] = {"grammar": grammar, "constraints": constraints, "labels": labels, "points": points}
    predicted = predict_probabilities(tableaux, model, temperature, **given)
    table, p = predicted.table, predicted.predictions["Predicted"].to_numpy()
    if prediction_notes(table, predicted.random):
        raise InputError(
            "With random, simulate_tableaux takes only speakers and words that the model has offsets for. "
            "For new ones, use monte_carlo_weights."
        )
    counts = draw_tokens(p[None], table.tableau, tokens_per_tableau(table, tokens), rng)[0]
    if table.first_parse is not None:
        counts = np.bincount(table.first_parse, counts)[table.first_parse].astype(np.int64)

    labels = [
        *as_names(labels or ()),
        *(term.column for term in table.terms),
        *(each.column for each in predicted.random),
    ]
    frame = tableaux.copy() if isinstance(tableaux, pd.DataFrame) else read_tableaux(tableaux, labels=labels)
    columns = assign_columns(frame, Request.of(table.constraints[: table.own], labels), frame_origin(frame))
    frame.isetitem(columns.leading.frequency, counts)
    # A tab.prob column would multiply the new counts.
    frame = frame if columns.scale is None else frame.drop(columns=frame.columns[columns.scale])
    return weight_frame(frame, "Simulated tableaux")
