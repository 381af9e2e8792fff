"""Compile violations that are mostly zero to lists of entries."""

from typing import Any

import numpy as np

from maxent_jax.core.data.sparse import Sparse, Strips
from maxent_jax.tableaux.shapes import round_up

MAX_DENSITY = 0.04
MIN_CELLS = 2**16
MIN_CONSTRAINTS = 32
LEAST_IMPLICIT = 1500
"""From this many constraints, conjugate gradients are faster than factorising the curvature."""


def _runs(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return starts, np.diff(starts, append=len(keys))


def _pairs(group: np.ndarray, constraint: np.ndarray, width: int, limit: int) -> np.ndarray | None:
    """Each item with itself and those before it in its group, or None if there are over `limit` such pairs."""
    order = np.argsort(group, kind="stable").astype(np.int32)
    starts, lengths = _runs(group[order])
    partners = np.arange(1, len(order) + 1) - np.repeat(starts, lengths)
    ends = np.cumsum(partners)
    if len(ends) and ends[-1] > limit:
        return None
    left = np.repeat(order, partners)
    right = order[np.arange(len(left)) - np.repeat(ends - np.arange(1, len(order) + 1), partners)]
    # Padding pairs the last item, which is itself padding, with itself.
    pairs = np.zeros((3, round_up(len(left), steps=8)), np.int32)
    pairs[:2] = round_up(len(group) + 1, steps=8) - 1
    pairs[:, : len(left)] = left, right, np.repeat(constraint[order] * width, partners) + constraint[right]
    return pairs


def _strips(value: np.ndarray, row: np.ndarray, column: np.ndarray) -> Strips:
    """From a list of entries, with the length of strip that is quickest to multiply by."""
    order = np.argsort(row.astype(np.min_scalar_type(row.max(initial=0))), kind="stable")
    starts, lengths = _runs(row[order])
    length = min((2, 4, 8, 16), key=lambda length: np.sum(-(-lengths // length)) * (length + 4))
    strips = -(-lengths // length)
    place = np.arange(len(order)) + np.repeat((np.cumsum(strips) - strips) * length - starts, lengths)
    count = round_up(strips.sum(), steps=8)
    fields: Any = np.zeros((count, length)), np.zeros((count, length), np.int32), np.zeros(count, np.int32)
    fields[0].ravel()[place], fields[1].ravel()[place], fields[2][place // length] = (
        value[order],
        column[order],
        row[order],
    )
    return Strips(*fields)


def compile_sparse(
    violations: np.ndarray, slot: np.ndarray, tableau: np.ndarray, sizes: np.ndarray, width: int
) -> Sparse | None:
    """The sparse form, or None where the dense one is faster.

    `slot` is -1 for rows to leave out, `tableau` numbers each slot's tableau, and `sizes` counts each one's candidates.
    """
    if width < MIN_CONSTRAINTS or len(tableau) * width < MIN_CELLS:
        return None
    is_violated = violations.T != 0
    if np.count_nonzero(is_violated) > MAX_DENSITY * violations.size:
        return None
    constraint, row = np.divmod(np.flatnonzero(is_violated), len(violations))
    constraint, row = constraint[slot[row] >= 0], row[slot[row] >= 0]
    keys = tableau[slot[row]] * width + constraint
    order = np.argsort(keys)
    constraint, row = constraint[order], row[order]
    value, place = violations[row, constraint].astype(float), slot[row]

    starts, lengths = _runs(keys[order])
    cell, cell_tableau = np.repeat(np.arange(len(starts)), lengths), tableau[place[starts]]
    # A cell with an implicit zero stays as it is, since shifting it would fill it in.
    value -= np.where(lengths == sizes[cell_tableau], np.minimum.reduceat(value, starts), 0)[cell]

    pairs: list[Any] = [None, None]
    if width < LEAST_IMPLICIT:
        limit = len(tableau) * width // 2
        pairs = [_pairs(place, constraint, width, limit), _pairs(cell_tableau, constraint[starts], width, limit)]
        if any(each is None for each in pairs):
            return None

    def padded(values: np.ndarray, dtype: type = np.int32) -> np.ndarray:
        return np.pad(values.astype(dtype), (0, round_up(len(values) + 1, steps=8) - len(values)))

    strips = _strips(value, place, constraint), _strips(value, constraint, place)
    lists: Any = padded(value, float), *map(padded, (place, constraint, cell, cell_tableau)), *strips, *pairs
    return Sparse(*lists)
