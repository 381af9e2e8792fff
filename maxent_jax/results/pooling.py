"""Pool the observations of like tableaux, so that observed shares can be set against predicted ones."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux.cells import label_codes
from maxent_jax.tableaux.competition import first_rows
from maxent_jax.tableaux.table import Table

Columns = Mapping[str, pd.Series]
_MEASURES = ("tableaux", "tokens", "Predicted", "Observed")


def pooled_shares(
    table: Table, predicted: np.ndarray, pool: bool | Columns, split: Columns, named: Columns
) -> pd.DataFrame:
    """A row for each kind of candidate in each pool of observed tableaux, in order of appearance.

    Parameters
    ----------
    predicted
        (row,): the probability of each row's output.
    pool
        The columns to pool by; or whether to pool the tableaux that have the same violations.
    split
        Further columns whose different values are kept apart.
    named
        Further columns to report. Where a pool has several values, the first stands for them, as in "bat +2".
    """
    by = pool if isinstance(pool, Mapping) else {}
    if taken := {*by, *split, *named}.intersection(_MEASURES):
        raise InputError(f"The pooled table needs the name '{min(taken)}' itself. Choose another column, or rename it.")
    everything = np.arange(len(predicted))
    output = everything if table.first_parse is None else table.first_parse
    totals = np.bincount(table.tableau, table.counts)[table.tableau]
    rows = np.flatnonzero((output == everything) & (totals > 0))
    if not len(rows):
        raise InputError("No tableau has observations to set against the predictions. Give some frequencies above 0.")

    keys = [label_codes(column) for column in by.values()]
    if pool is False:
        keys = [everything]
    elif all((key == key[first_rows(table.tableau)]).all() for key in keys):  # Nothing tells candidates apart yet.
        keys += _candidate_kinds(table, output, rows, keys)
    point = _numbered(key[rows] for key in [*keys, *map(label_codes, split.values())])

    # A tableau's tokens count once in a point, even if several of its candidates fall there.
    is_new = ~pd.DataFrame({"point": point, "tableau": table.tableau[rows]}).duplicated().to_numpy()
    tokens = np.bincount(point, totals[rows] * is_new)
    first = rows[np.unique(point, return_index=True)[1]]
    shown = {**by, **split, "Input": table.inputs, "Output": table.outputs, **named}
    frame = pd.DataFrame({name: column.to_numpy()[first] for name, column in shown.items()})
    for name in named.keys() - by.keys() - split.keys():
        others = pd.Series(label_codes(named[name])[rows]).groupby(point).nunique() - 1
        frame[name] = [f"{value} +{n}" if n else value for value, n in zip(frame[name], others, strict=True)]
    return frame.assign(
        tableaux=np.bincount(point, is_new).astype(int),
        tokens=tokens,
        Predicted=np.bincount(point, (predicted * totals)[rows]) / tokens,
        Observed=np.bincount(point, table.counts[rows]) / tokens,
    )


def r_squared(points: pd.DataFrame) -> float:
    """Pearson's r, squared. It is NaN if either column is constant, as far as a fit's precision can tell."""
    shares = points[["Predicted", "Observed"]].to_numpy(float).T
    return float(np.corrcoef(shares)[0, 1] ** 2) if np.ptp(shares, axis=1).min() > 1e-9 else np.nan


def _candidate_kinds(table: Table, output: np.ndarray, rows: np.ndarray, pools: list[np.ndarray]) -> list[np.ndarray]:
    """Keys by row that are equal for the corresponding candidates of tableaux that can be pooled."""
    names = pd.factorize(table.outputs.astype(str), sort=True)[0]
    if pools:
        pool, rivals = _numbered(key[rows] for key in pools), _same_members(table.tableau, names)[rows]
        if _numbered([pool, rivals]).max() == pool.max():
            return [names]
    # Slopes and copies are left out: they are the same violations, at a weight that depends on a label.
    profile = _same_members(output, _numbered([np.zeros(len(output)), *table.violations[:, : table.own].T]))
    # Candidates of one tableau that have the same violations are told apart by alphabetical order.
    twins = pd.Series(names[rows]).groupby([table.tableau[rows], profile[rows]]).rank(method="first")
    place = np.zeros(len(output))
    place[rows] = twins
    return [_same_members(table.tableau, profile), profile, place]


def _numbered(keys: Iterable[np.ndarray]) -> np.ndarray:
    """Number the distinct combinations of keys, in order of appearance."""
    numbers = np.zeros(1, int)
    for key in keys:
        codes, distinct = pd.factorize(key)
        numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def _same_members(group: np.ndarray, members: np.ndarray) -> np.ndarray:
    """(row,): a number that is the same for the rows of all the groups that have the same members, in any order."""
    order = np.lexsort([members, group])
    distinct, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
    kinds, used = np.zeros(len(distinct), int), 0
    for size in np.unique(sizes):
        chosen = sizes == size
        kinds[chosen] = used + _numbered(members[order[starts[chosen] + at]] for at in range(size))
        used = kinds.max() + 1
    return kinds[np.searchsorted(distinct, group)]
