"""Predict from a model with random effects."""

import unicodedata
from typing import Any

import numpy as np

from maxent_jax.fitting.mixed.averaging import average_log_probabilities, pool_outputs
from maxent_jax.fitting.mixed.effects import tableau_levels
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.tableaux.table import Table


def value_key(value: Any) -> str:
    """What a label is matched by, so that speaker 7 is the same whether a file gives 7, 7.0 or "7"."""
    return unicodedata.normalize("NFC", str(int(value) if isinstance(value, float) and value % 1 == 0 else value).strip())


def known_values(table: Table, offsets: Offsets) -> np.ndarray:
    """(row,): the place of each row's value among the fitted ones; -1 if it is new, or the table lacks the column."""
    if offsets.column not in table.extras:
        return np.full(len(table.tableau), -1)
    _, first, level = np.unique(tableau_levels(table, offsets.column), return_index=True, return_inverse=True)
    places = {value_key(value): place for place, value in enumerate(offsets.values)}
    return np.array([places.get(value_key(value), -1) for value in table.extras[offsets.column].iloc[first]])[level]


def term_violations(table: Table, offsets: Offsets) -> np.ndarray:
    """(row, constraint): of the constraints that have offsets."""
    return table.violations[:, [table.constraints.index(name) for name in offsets.constraints]]


def mixed_log_probabilities(
    table: Table, weights: np.ndarray, random: tuple[Offsets, ...], temperature: float
) -> tuple[np.ndarray, np.ndarray]:
    """(row,): those of each parse, and of its output. Known values use their offsets, and new ones are averaged over."""
    harmony, loadings = table.violations @ weights, []
    for offsets in random:
        place, violations = known_values(table, offsets), term_violations(table, offsets)
        harmony = harmony + np.where(place < 0, 0, np.sum(violations * offsets.modes[place], 1))
        loadings.append(violations @ offsets.factor * (place < 0)[:, None])
    log_p = average_log_probabilities(harmony / temperature, np.hstack(loadings) / temperature, table.tableau)
    if table.first_parse is None:
        return log_p, log_p
    return log_p, pool_outputs(log_p, table.first_parse, len(log_p))[table.first_parse]
