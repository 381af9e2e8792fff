"""Tableaux as the rectangular arrays that `maxent_jax.core` takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.files import load_table
from maxent_jax.results.arrays import Arrays


def to_arrays(tableaux: Any, *, constraints: Sequence[str] | None = None, labels: Sequence[str] = ()) -> Arrays:
    """Turn tableaux into arrays for `maxent_jax.core`, with each padded to the size of the largest.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    constraints
        The columns to use. By default, all.
    labels
        Columns that are not constraints, such as the speaker.

    Returns
    -------
    Arrays
        The violations and counts, with their labels.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> mx.to_arrays(mx.datasets.shona()).violations.shape
    (21, 5, 55)
    """
    table = load_table(tableaux, constraints=constraints, labels=labels)
    position = pd.Series(table.tableau).groupby(table.tableau).cumcount().to_numpy()

    def padded(values: np.ndarray, fill: Any) -> np.ndarray:
        array = np.full((table.tableau.max() + 1, position.max() + 1, *values.shape[1:]), fill, values.dtype)
        array[table.tableau, position] = values
        return array

    rows = padded(np.arange(len(position)), -1)
    return Arrays(
        violations=padded(table.violations, 0),
        counts=padded(table.counts, 0),
        is_candidate=rows >= 0,
        first_parse=None if table.first_parse is None else padded(position[table.first_parse], 0),
        constraints=list(table.constraints),
        inputs=table.inputs.iloc[rows[:, 0]].tolist(),
        outputs=padded(table.outputs.to_numpy(object), ""),
        rows=rows,
    )
