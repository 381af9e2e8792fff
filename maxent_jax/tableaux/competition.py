"""Which rows compete. Everything here works on integer codes, one a row."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError

Refusal = Callable[[int, int], InputError]
"""Makes the error for a row and an earlier row that it repeats."""


def combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Number the distinct pairs of codes in order of first appearance."""
    return pd.factorize(_pairs(first, second))[0]


def has_repeats(first: np.ndarray, second: np.ndarray) -> bool:
    pairs = np.sort(_pairs(first, second))
    return bool((pairs[1:] == pairs[:-1]).any())


def first_rows(codes: np.ndarray) -> np.ndarray:
    """For each row, the first row with its code. Codes must be numbered in order of first appearance."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))[codes]


def written_blocks(inputs: np.ndarray, is_written: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split inputs that are written only on first rows into their blocks, and say which rows those are.

    The choice is made input by input, so that a stray blank in a fully labelled table cuts no tableau apart.
    """
    is_explicit = np.zeros(inputs.max() + 1, bool)
    is_explicit[inputs[~is_written]] = True
    written_twice_running = is_written[1:] & is_written[:-1] & (inputs[1:] == inputs[:-1])
    is_explicit[inputs[1:][written_twice_running]] = False
    opens_block = is_written[:-1] & ~is_written[1:]
    if not written_twice_running.any() and 2 * opens_block.sum() >= is_written.sum():
        is_explicit[:] = True  # This is the style of the whole table, so a lone row is a tableau too.
    is_explicit = is_explicit[inputs]
    return combine(inputs, np.where(is_explicit, np.cumsum(is_written), 0)), is_explicit


def split_copies(
    pools: np.ndarray,
    is_explicit: np.ndarray | bool,
    candidates: np.ndarray,
    groups: Sequence[np.ndarray],
    violations: np.ndarray,
    refuse: Refusal,
) -> np.ndarray:
    """Make each copy of a list of candidates its own tableau, and refuse every other repeat.

    A pool is the rows of one input, or of one explicit tableau. `groups` are columns such as the speaker: they
    tell copies apart wherever each of their values has the whole list.
    """
    entries = combine(pools, candidates)
    list_size = np.bincount(pools[first_rows(entries) == np.arange(len(pools))])[pools]
    for group in groups:
        parts = combine(pools, group)
        part_entries = combine(parts, candidates)
        is_whole = np.bincount(parts)[parts] == np.bincount(part_entries)[part_entries] * list_size
        pools = combine(pools, np.where(_anywhere_in(pools, ~is_whole), -1, group))
        entries = combine(pools, candidates)

    original = first_rows(entries)
    copy = _count_before(entries)
    is_ragged = np.bincount(pools)[pools] != np.bincount(entries)[entries] * list_size
    is_ambiguous = _anywhere_in(pools, is_ragged) | is_explicit
    tableau = combine(pools, copy)

    differs = np.zeros(len(pools), bool)
    for column in violations.T:
        differs |= column != column[original]
    if differs.any():
        is_scattered = np.arange(len(pools)) - first_rows(tableau) >= list_size
        is_ambiguous |= _anywhere_in(pools, differs) & _anywhere_in(pools, is_scattered)

    if (is_refused := is_ambiguous & (copy > 0)).any():
        row = int(is_refused.argmax())
        raise refuse(row, int(original[row]))
    return tableau


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.astype(np.int64, copy=False) * (int(second.max()) + 2) + second  # Room for the code -1.


def _anywhere_in(codes: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """For each row, whether any row with its code is flagged."""
    return (np.bincount(codes, flags) > 0)[codes]


def _count_before(codes: np.ndarray) -> np.ndarray:
    """For each row, how many earlier rows have its code."""
    sizes = np.bincount(codes)
    counts = np.empty_like(codes)
    counts[np.argsort(codes, kind="stable")] = np.arange(len(codes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return counts
