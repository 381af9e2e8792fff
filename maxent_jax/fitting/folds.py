"""Split observations into folds: arrays (fold, row) of held-out counts."""

from typing import Any

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.fitting.names import numbers, whole_number
from maxent_jax.tableaux.identity import label_ranks, row_keys
from maxent_jax.tableaux.table import Table


def label_columns(by: str) -> list[str]:
    """The column that `by` names, if it names one."""
    if not isinstance(by, str):
        raise InputError(f"by must be 'token', 'tableau' or the name of a column, not {by!r}.")
    return [] if by in ("token", "tableau") else [by]


def require_tokens(table: Table, cure: str) -> None:
    """Refuse to split or redraw fractions as if they were tokens."""
    if (is_fraction := table.frequencies % 1 != 0).any():
        row = int(is_fraction.argmax())
        raise InputError(
            f"The frequency of '{table.outputs.iloc[row]}' for '{table.inputs.iloc[row]}' is "
            f"{table.frequencies[row]:g}, and fractional frequencies are not tokens. {cure}"
        )


def observed_rows(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The rows with observations, and their keys, in an order that does not depend on the caller's."""
    counts = table.counts
    rows = np.flatnonzero(counts)
    keys = row_keys(table, rows)
    order = np.lexsort((counts[rows], keys))
    if "Tableau" in table.extras and not np.diff(keys[order]).all():
        order = np.lexsort((label_ranks(table.extras["Tableau"])[rows], counts[rows], keys))
    return rows[order], keys[order]


def units(table: Table, by: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows with observations, and for each the number of its tableau or group, whatever the caller's row order."""
    rows, keys = observed_rows(table)
    if by != "tableau":
        return rows, label_ranks(table.complete_label(by).iloc[rows])
    _, first, unit = np.unique(table.tableau[rows], return_index=True, return_inverse=True)
    order = np.lexsort((first, np.bincount(unit, table.counts[rows]), np.bincount(unit, keys)))
    return rows, np.argsort(order)[unit]


def _draw(counts: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """A uniform sample of `size` tokens without replacement: a binomial one, with its small excess put right."""
    sample = rng.binomial(counts, size / counts.sum())
    excess = int(sample.sum()) - size
    pool = np.cumsum(sample if excess > 0 else counts - sample)
    chosen = np.searchsorted(pool, rng.choice(pool[-1], abs(excess), replace=False, shuffle=False), side="right")
    return sample - np.sign(excess) * np.bincount(chosen, minlength=len(counts))


def make_folds(table: Table, k: Any, by: str, seed: int) -> np.ndarray:
    """`k` folds of tokens, equal to within one; or of whole tableaux or groups, equal to within one of those."""
    k, rng = whole_number(k, "k", 2), np.random.default_rng(seed)
    if by == "token":
        require_tokens(table, 'Hold out whole tableaux with by="tableau".')
        rows, _ = observed_rows(table)
        left = table.counts[rows].astype(np.int64)
        count, what = int(left.sum()), "tokens"
    else:
        rows, unit = units(table, by)
        count, what = int(unit.max()) + 1, "observed tableaux" if by == "tableau" else f"observed values of {by}"
    if k > count:
        raise InputError(f"{k} folds are more than the {count} {what}. Use fewer folds.")
    held_out = np.zeros((k, len(table.tableau)))
    if by == "token":
        for fold in range(k):
            held_out[fold, rows] = sample = _draw(left, (count + k - 1 - fold) // k, rng)
            left = left - sample
    else:
        held_out[(rng.permutation(count) % k)[unit], rows] = table.counts[rows]
    return held_out


def given_folds(table: Table, folds: Any) -> np.ndarray:
    """Check the caller's own folds."""
    held_out = numbers(folds, "folds")
    if held_out.ndim != 2 or held_out.shape[1] != len(table.tableau) or not len(held_out):
        raise InputError(
            f"folds must be held-out counts, a row a fold and a column for each of the {len(table.tableau)} rows of "
            f"the tableaux, but has shape {held_out.shape}. For a number of folds, use k."
        )
    if table.first_parse is not None:
        by_output = np.zeros_like(held_out)
        np.maximum.at(by_output.T, table.first_parse, held_out.T)
        held_out = np.where(held_out < 0, held_out, by_output)
    counts = table.counts
    if held_out.min() < 0 or (held_out.max(0) > counts * (1 + 1e-12)).any():
        fold, row = np.argwhere((held_out < 0) | (held_out > counts * (1 + 1e-12)))[0]
        raise InputError(
            f"Fold {fold} holds out {held_out[fold, row]:g} of '{table.outputs.iloc[row]}' for "
            f"'{table.inputs.iloc[row]}', whose frequency is {counts[row]:g}. Give counts from 0 to the frequency."
        )
    if (is_empty := held_out.sum(1) >= counts.sum() * (1 - 1e-12)).any():
        raise InputError(f"Fold {is_empty.argmax()} holds out every observation. Leave some to train on.")
    return held_out
