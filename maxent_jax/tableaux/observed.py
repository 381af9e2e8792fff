"""Give each of many data sets that share one compiled table arrays of only the tableaux that it observes."""

from typing import Any

import numpy as np

from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.tableaux.compile import Compiled
from maxent_jax.tableaux.shapes import round_up

LEAST_SAVING = 8
"""How many times smaller they must be, to be worth a compilation of their own."""


def observed_tableaux(compiled: Compiled, counts: np.ndarray) -> tuple[Tableaux, np.ndarray] | None:
    """For counts (data set, slot): tableaux of one shape with a leading axis of data sets, and their counts.

    It is None if that would save little, or if the violations are anything but a plain matrix.
    """
    data, count = compiled.data, len(counts)
    if count < LEAST_SAVING or data.parses is not None or not isinstance(data.violations, Dense):
        return None
    is_observed = np.zeros((count, compiled.tableau[-1] + 1), bool)
    member, slot = np.nonzero(counts)
    is_observed[member, compiled.tableau[slot]] = True
    tableaux = round_up(is_observed.sum(1).max(), least=8, steps=1)
    if LEAST_SAVING * tableaux > is_observed.shape[1]:
        return None

    member, slot = np.nonzero(is_observed[:, compiled.tableau] & (compiled.row >= 0))
    position = np.concatenate([np.repeat(np.arange(size), number) for size, number in data.classes])[slot]
    candidates = round_up(position.max(initial=0) + 1, least=4, steps=1)
    place = position * tableaux + np.cumsum(is_observed, 1)[member, compiled.tableau[slot]] - 1
    matrix = np.zeros((count, compiled.width, candidates * tableaux))
    own_counts, is_candidate = np.zeros(matrix.shape[::2]), np.zeros(matrix.shape[::2], bool)
    matrix[member, :, place] = data.violations.matrix.T[slot]
    own_counts[member, place], is_candidate[member, place] = counts[member, slot], True
    is_candidate[:, :tableaux] = True

    magnitude = np.abs(matrix)
    scale = np.where(magnitude.any(2), magnitude.max(2), 1)
    gain = np.sqrt(np.maximum((magnitude / scale[..., None]).sum(1).max(1), 1))
    fields: Any = Dense(matrix), is_candidate, scale, gain, None, ((candidates, tableaux),)  # type: ignore[arg-type]
    return Tableaux(*fields), own_counts
