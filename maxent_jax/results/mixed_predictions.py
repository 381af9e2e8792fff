"""Predict from a model with random effects."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.fitting.mixed.averaging import average_log_probabilities, pool_outputs
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.tableaux.table import Table, Term
from maxent_jax.tableaux.terms import label_text, levels

T = TypeVar("T")


def known_values(table: Table, offsets: Offsets) -> np.ndarray:
    """(row,): the place of each row's value among the fitted ones; -1 if it is new, or the table lacks the column."""
    if offsets.column not in table.extras:
        return np.full(len(table.tableau), -1)
    values, level = levels(table, offsets.column)
    return pd.Index(list(map(label_text, offsets.values))).get_indexer(values)[level]


def prediction_notes(table: Table, random: tuple[Offsets, ...]) -> list[str]:
    """Say where offsets were averaged over, so that a misspelt speaker shows."""
    counts = {each.column: len(np.unique(table.tableau[known_values(table, each) < 0])) for each in random}
    return [
        f"In {count:,} of {table.tableau.max() + 1:,} tableaux {column} is new or not given, and is averaged over."
        for column, count in counts.items()
        if count
    ]


def known_offsets(table: Table, random: tuple[Offsets, ...]) -> dict[str, np.ndarray]:
    """For each constraint that has offsets, (row,): what the row's known values add to its weight."""
    added: dict[str, np.ndarray] = {}
    for offsets in random:
        place = known_values(table, offsets)
        for name, modes in zip(offsets.constraints, offsets.modes.T, strict=True):
            added[name] = added.get(name, 0) + np.where(place < 0, 0, modes[place])
    return added


def read_with_any(columns: Sequence[str], read: Callable[[list[str]], T], terms: Sequence[Term]) -> T:
    """``read(labels)`` with those of the columns that the tableaux have. They must have those of a model's `terms`."""
    try:
        return read(list(columns))
    except InputError as error:
        if lacking := [term.column for term in terms if f"There is no column '{term.column}'." in str(error)]:
            raise InputError(
                f"The model's weights depend on the column '{lacking[0]}', which these tableaux lack. Add it, with "
                "the values to predict for."
            ) from None
        if len(kept := [name for name in columns if f"There is no column '{name}'." not in str(error)]) == len(columns):
            raise
    return read_with_any(kept, read, terms)


def mixed_log_probabilities(
    table: Table, weights: np.ndarray, random: tuple[Offsets, ...], temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    """(row,): those of each parse, and of its output. Known values use their offsets; new ones are averaged over."""
    harmony = table.harmony(weights)
    for name, added in known_offsets(table, random).items():
        harmony = harmony + added * table.violations[:, table.constraints.index(name)]
    loadings = [offsets.loadings(table) * (known_values(table, offsets) < 0)[:, None] for offsets in random]
    log_p = average_log_probabilities(harmony / temperature, np.hstack(loadings) / temperature, table.tableau)
    if table.first_parse is None:
        return log_p, log_p
    return log_p, pool_outputs(log_p, table.first_parse, len(log_p))[table.first_parse]
