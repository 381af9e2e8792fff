"""Add slopes and indexed copies to a table, as further columns of violations."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux.competition import first_rows
from maxent_jax.tableaux.table import Table, Term


def label_text(value: object) -> str:
    """The same text for a speaker's number whether it was read from a file, or stands in a frame as 7 or 7.0."""
    is_whole = isinstance(value, float) and value.is_integer()
    return unicodedata.normalize("NFC", str(int(value) if is_whole else value).strip())  # type: ignore[call-overload]


def _by_tableau(table: Table, column: str, values: np.ndarray) -> np.ndarray:
    """The values by row, if each tableau has just one."""
    if (differs := values != values[first_rows(table.tableau)]).any():
        raise InputError(
            f"Column '{column}' has several values within the tableau of '{table.inputs.iloc[int(differs.argmax())]}'. "
            "A weight is the same for all the candidates of a tableau, so give each tableau one value."
        )
    return values


def levels(table: Table, column: str) -> tuple[np.ndarray, np.ndarray]:
    """A label column's values as text, in alphabetical order, and each row's position among them."""
    codes, distinct = pd.factorize(table.complete_label(column))
    values, order = np.unique(np.array([label_text(value) for value in distinct.tolist()], object), return_inverse=True)
    return values, _by_tableau(table, column, order[codes])


def covariate(table: Table, column: str) -> np.ndarray:
    """A label column as numbers, by row."""
    cells = table.complete_label(column)
    numbers = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    if not (is_finite := np.isfinite(numbers)).all():
        row = int(is_finite.argmin())
        raise InputError(
            f"Column '{column}' has '{cells.iloc[row]}' for input '{table.inputs.iloc[row]}', but a slope needs a "
            "number, with a point for decimals. Code two conditions as 0 and 1. For more categories, use `indexed` or "
            "`random`."
        )
    return _by_tableau(table, column, numbers)


def with_terms(table: Table, terms: Sequence[Term]) -> Table:
    """The table with the terms' columns. Slopes must come first. A value that a term does not list gets no copy."""
    from scipy.sparse import csr_array, hstack

    slopes, copies, groups = [], [], {}
    for term in terms:
        parent = table.violations[:, table.constraints.index(term.constraint)]
        if term.values is None:
            slopes.append(parent * covariate(table, term.column))
            continue
        if term.column not in groups:
            groups[term.column] = levels(table, term.column)
        values, codes = groups[term.column]
        copy = pd.Index(term.values).get_indexer(values)[codes]
        rows = np.flatnonzero((copy >= 0) & (parent != 0))
        copies.append(csr_array((parent[rows], (rows, copy[rows])), shape=(len(parent), len(term.values))))
    names = (*table.constraints, *(name for term in terms for name in term.names))
    if len(set(names)) < len(names):
        raise InputError(
            f"Two weights would be named '{Counter(names).most_common(1)[0][0]}'. Rename the column, or the values "
            "that two indexed columns share."
        )
    return replace(
        table,
        compact=np.column_stack([table.compact, *slopes]) if slopes else table.compact,
        constraints=names,
        terms=tuple(terms),
        copies=hstack(copies, "csr") if copies else None,
        groups=(*table.groups, *(codes for _, codes in groups.values())),
    )
