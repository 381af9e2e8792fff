"""Find tableaux that are equal but for labels, row order and a constant added to a column."""

from typing import NamedTuple

import numpy as np

from maxent_jax.tableaux.table import Table


class Merged(NamedTuple):
    """The distinct tableaux, in an order that depends on their violations alone."""

    rows: np.ndarray
    """The table's rows, tableau by tableau, with candidates in a canonical order."""
    starts: np.ndarray
    """(distinct,): where in `rows` one copy of each begins."""
    sizes: np.ndarray
    """(distinct,): its number of candidates."""
    distinct: np.ndarray
    """(row,): which distinct tableau each of `rows` belongs to."""
    position: np.ndarray
    """(row,): its place among the candidates."""


def scramble(bits: np.ndarray) -> np.ndarray:
    """A hash of each 64-bit integer."""
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0x9E3779B97F4A7C15)
    return bits


def merge_tableaux(table: Table) -> Merged:
    """Group equal tableaux by a hash of their violations, and check each match in full."""
    # Whole coefficients keep the hash of whole violations exact, and tying them to names frees it of column order.
    coefficients = np.empty(table.compact.shape[1])
    by_name = sorted(range(len(coefficients)), key=table.constraints.__getitem__)
    coefficients[by_name] = scramble(np.arange(1, len(by_name) + 1, dtype=np.uint64)) >> np.uint64(26)
    profile = np.einsum("rk,k->r", table.compact, coefficients)  # Not BLAS, whose threads would linger.

    # By tableau, then by profile. Sorting both packed in one integer is quicker than `lexsort`.
    by_profile = np.argsort(profile)
    rows = by_profile[np.sort(table.tableau[by_profile].astype(np.int64) << 32 | np.arange(len(profile))) & 0xFFFFFFFF]
    sizes = np.bincount(table.tableau)
    starts = np.cumsum(sizes) - sizes
    first = np.repeat(starts, sizes)
    position = np.arange(len(rows)) - first

    profile = profile[rows]
    keys = np.add.reduceat(scramble((profile - profile[first] + 1).view(np.uint64)), starts)
    for codes in table.groups:
        keys = scramble(keys + codes[rows[starts]].astype(np.uint64))
    _, copies, distinct = np.unique(keys, return_index=True, return_inverse=True)
    original = copies[distinct]
    # Equal violations say nothing of which candidates are parses of one output.
    is_copy = (original != np.arange(len(sizes))) & (sizes[original] == sizes) & (table.first_parse is None)
    for codes in table.groups:
        is_copy &= codes[rows[starts]] == codes[rows[starts[original]]]

    checked = np.flatnonzero(np.repeat(is_copy, sizes))
    twin = np.repeat(starts[original], sizes)[checked] + position[checked]
    for columns in np.array_split(table.compact.T, 1 + len(checked) * len(coefficients) // 2**20):
        offset = np.subtract(columns[:, rows[checked]], columns[:, rows[twin]], dtype=float)
        differs = (offset != offset[:, np.arange(len(checked)) - position[checked]]).any(0)
        is_copy[table.tableau[rows[checked[differs]]]] = False

    unmatched = np.flatnonzero(~is_copy & (original != np.arange(len(sizes))))
    distinct[unmatched] = len(copies) + np.arange(len(unmatched))
    copies = np.concatenate([copies, unmatched])
    return Merged(rows, starts[copies], sizes[copies], np.repeat(distinct, sizes), position)
