"""Redraw observations, straight into slots.

Things that a fit cannot tell apart are drawn together, which is exact, since a sum of multinomials with the same
probabilities is a multinomial. They are put in an order of their own, so that the caller's row order changes no draw.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.fitting.folds import observed_rows, require_tokens, units
from maxent_jax.fitting.names import whole_number
from maxent_jax.tableaux.cells import label_codes
from maxent_jax.tableaux.compile import Compiled
from maxent_jax.tableaux.table import Table

MAX_TOKENS = 10**15
"""Floats count exactly up to about this."""
BLOCK_FLOATS = 2**19
MIN_BLOCK, MAX_BLOCK = 16, 4096


class Urns(NamedTuple):
    """Urns that each hold the same number of kinds of item."""

    draws: np.ndarray
    """(urn,): how many items to draw from each, with replacement."""
    shares: np.ndarray
    """(urn, kind)."""
    counts: Any
    """Sparse, (urn and kind, slot): the observations that one item brings."""


def draw(urns: list[Urns], total: int, seed: int) -> Iterator[np.ndarray]:
    """`total` data sets, in blocks (data set, slot) of bounded size. A larger total begins with the same ones."""
    floats = max(urns[0].counts.shape[1], *(each.shares.size for each in urns))
    block = int(np.clip(BLOCK_FLOATS // floats, MIN_BLOCK, MAX_BLOCK))
    streams = np.random.default_rng(seed).spawn(len(urns))
    for done in range(0, total, block):
        size = min(block, total - done)
        counts = np.zeros((size, urns[0].counts.shape[1]))
        for rng, each in zip(streams, urns, strict=True):
            counts += rng.multinomial(each.draws, each.shares, (size, len(each.draws))).reshape(size, -1) @ each.counts
        yield counts


def tokens_per_tableau(table: Table, tokens: Any = None) -> np.ndarray:
    """(tableau,): from one number or a dict by input. By default, as many as each has, or one if none has any."""
    totals = np.bincount(table.tableau, table.counts)
    if tokens is None:
        require_tokens(table, "Say how many to draw with `tokens`.")
        return totals if totals.any() else np.ones(len(totals))
    if not isinstance(tokens, Mapping | pd.Series):
        return np.full(len(totals), _token_count(tokens, "tokens", 1))
    given = {str(name): _token_count(count, f"tokens for '{name}'", 0) for name, count in tokens.items()}
    inputs = list(map(str, table.inputs.iloc[np.unique(table.tableau, return_index=True)[1]]))
    own, named = np.split(label_codes(pd.Series([*inputs, *given], dtype=object)), [len(inputs)])
    if (is_unknown := ~np.isin(named, own)).any():
        raise InputError(f"tokens names '{list(given)[is_unknown.argmax()]}', which is not an input here. Remove it.")
    if (is_missing := ~np.isin(own, named)).any():
        raise InputError(f"tokens has no number for the input '{inputs[is_missing.argmax()]}'. Give one for each.")
    by_code = np.zeros(own.max() + 1)
    by_code[named] = list(given.values())
    return by_code[own]


def _token_count(value: Any, what: str, least: int) -> float:
    if whole_number(value, what, least) > MAX_TOKENS:
        raise InputError(f"{what} is over the limit of {MAX_TOKENS:.0e}. Draw fewer.")
    return float(value)


def draw_tokens(shares: np.ndarray, tableau: np.ndarray, tokens: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Counts (data set, candidate): each tableau's `tokens`, in proportion to that data set's own `shares`."""
    counts, order, sizes = np.zeros(shares.shape, np.int64), np.argsort(tableau, kind="stable"), np.bincount(tableau)
    starts, sizes = np.cumsum(sizes) - sizes, sizes * (tokens[: len(sizes)] > 0)
    for size in np.unique(sizes[sizes > 0]):
        alike = np.flatnonzero(sizes == size)
        members = order[starts[alike, None] + np.arange(size)]
        p = shares[:, members]
        counts[:, members] = rng.multinomial(tokens[alike].astype(np.int64), p / p.sum(2, keepdims=True))
    return counts


def simulation_urns(compiled: Compiled, p: np.ndarray, tokens: np.ndarray) -> list[Urns]:
    """Each tableau's `tokens`, drawn from the probabilities `p` of its rows. The table holds the expected counts."""
    rows = np.flatnonzero(compiled.table.counts)
    observed, tableau = np.unique(compiled.table.tableau[rows], return_inverse=True)
    shares, copies, counts = _pool(compiled, rows, tableau, p[rows], tokens[observed])
    sizes, urns = np.diff(shares.indptr), []
    for size in np.unique(sizes):
        alike = shares[sizes == size]
        urns.append(_urns(copies[sizes == size], alike.data.reshape(-1, size), counts[alike.indices]))
    return urns


def bootstrap_urns(compiled: Compiled, by: str) -> list[Urns]:
    """As many tokens, tableaux or groups as were observed, drawn from those."""
    table = compiled.table
    if by == "token":
        require_tokens(table, 'Resample whole tableaux with by="tableau".')
        rows = np.flatnonzero(table.counts)
        tokens, _, counts = _pool(compiled, rows, np.zeros_like(rows), table.counts[rows], np.ones(1))
        return [_urns(tokens.data.sum()[None], tokens.data[None], counts[tokens.indices])]
    rows, unit = units(table, by)
    if not unit.any():
        what = "tableau" if by == "tableau" else f"value of {by}"
        raise InputError(f'Only one {what} has observations, so every resample would be the same. Use by="token".')
    contents, copies, counts = _pool(compiled, rows, unit, table.counts[rows], np.ones(unit.max() + 1))
    return [_urns(copies.sum()[None], copies[None], contents @ counts)]


def _urns(draws: np.ndarray, shares: np.ndarray, counts: Any) -> Urns:
    return Urns(draws.astype(np.int64), shares / shares.sum(1, keepdims=True), counts)


def _pool(
    compiled: Compiled, rows: np.ndarray, unit: np.ndarray, values: np.ndarray, copies: np.ndarray
) -> tuple[Any, np.ndarray, Any]:
    """Sum the `values` of `rows` by unit and outcome, and merge the units that come out equal.

    Returns the sums (distinct unit, outcome), each one's total of `copies`, and the matrix (outcome, slot).
    """
    from scipy.sparse import csr_array

    outcome, slots = _outcomes(compiled)
    sums = csr_array((values, (unit, outcome[rows])), shape=(len(copies), len(slots)))
    sums.sum_duplicates()
    # The last bits of a sum depend on the order of its terms.
    entries = np.column_stack([sums.indices, (sums.data.view(np.int64) + 2**7) >> 8]).astype(">i8").tobytes()
    ends = (16 * sums.indptr.astype(np.int64)).tolist()
    keys = np.array([entries[start:end] for start, end in pairwise(ends)], object)
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    to_slots = csr_array((np.ones(len(slots)), (np.arange(len(slots)), slots)), shape=(len(slots), len(compiled.row)))
    return sums[first], np.bincount(kind, copies), to_slots


def _outcomes(compiled: Compiled) -> tuple[np.ndarray, np.ndarray]:
    """Number what a token can turn out to be, whatever the row order: each row's number, and each number's slot."""
    table = compiled.table
    if table.first_parse is not None:  # An output's slot is that of whichever parse came first, so labels must serve.
        rows, _ = observed_rows(table)
        outcome = np.zeros(len(table.tableau), np.intp)
        outcome[rows] = np.arange(len(rows))
        return outcome, compiled.slot[rows]
    # Rivals with equal violations take their slots in any order, and are equally likely, so the first stands for all.
    real = np.flatnonzero(compiled.row >= 0)
    violations = table.violations[compiled.row[real]]
    profile = np.einsum("sk,k->s", violations, np.random.default_rng(0).random(violations.shape[1]))
    _, first, kind = np.unique(compiled.tableau[real] + 1j * profile, return_index=True, return_inverse=True)
    twin = np.arange(len(compiled.row))
    twin[real] = np.where((violations == violations[first[kind]]).all(1), real[first[kind]], real)
    return twin[compiled.slot], np.arange(len(twin))
