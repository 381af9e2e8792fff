"""Cut checked tables into parts, and join them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux.cells import Origin
from maxent_jax.tableaux.competition import first_rows
from maxent_jax.tableaux.responses import tidy_text
from maxent_jax.tableaux.table import Table


def number_parts(table: Table, name: str) -> tuple[np.ndarray, list[Any]]:
    """Number the values of a label column in order of appearance: each row's number, and the values."""
    column = table.complete_label(name)
    part = pd.factorize(tidy_text(column, Origin("", str)))[0]
    if (is_split := part != part[first_rows(table.tableau)]).any():
        source = table.inputs.iloc[int(is_split.argmax())]
        raise InputError(f"Column '{name}' varies within the tableau of '{source}'. Give each tableau one value.")
    return part, column.iloc[np.unique(part, return_index=True)[1]].tolist()


def rows_of_parts(part: np.ndarray) -> list[np.ndarray]:
    """The rows that have each number, in order."""
    order, ends = np.argsort(part, kind="stable"), np.cumsum(np.bincount(part)).tolist()
    return [order[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def take_rows(table: Table, rows: np.ndarray) -> Table:
    """Some whole tableaux, each with its rows in their order, as a table of their own."""
    first_parse = None
    if table.first_parse is not None and (table.first_parse[rows] != rows).any():
        first_parse = first_rows(pd.factorize(table.first_parse[rows])[0])
    return replace(
        table,
        inputs=table.inputs.take(rows),
        outputs=table.outputs.take(rows),
        extras={name: column.take(rows) for name, column in table.extras.items()},
        frequencies=table.frequencies[rows],
        compact=table.compact[rows],
        tableau=pd.factorize(table.tableau[rows])[0],
        first_parse=first_parse,
    )


def join_tables(first: Table, second: Table) -> Table:
    """One below the other. They must have the same constraints, and a label that one lacks is blank there."""
    tables, size = (first, second), len(first.tableau)

    def joined(columns: Sequence[pd.Series | None]) -> pd.Series:
        blanks = (pd.Series(None, table.inputs.index, object) for table in tables)
        filled = [blank if column is None else column for column, blank in zip(columns, blanks, strict=True)]
        return pd.concat(filled, ignore_index=True)

    parses = [np.arange(len(table.tableau)) if table.first_parse is None else table.first_parse for table in tables]
    is_hidden = any(table.first_parse is not None for table in tables)
    return replace(
        first,
        inputs=joined([first.inputs, second.inputs]),
        outputs=joined([first.outputs, second.outputs]),
        extras={
            name: joined([table.extras.get(name) for table in tables]) for name in {**first.extras, **second.extras}
        },
        frequencies=np.concatenate([first.frequencies, second.frequencies]),
        compact=np.concatenate([first.compact, second.compact]),
        tableau=np.concatenate([first.tableau, second.tableau + first.tableau.max() + 1]),
        first_parse=np.concatenate([parses[0], parses[1] + size]) if is_hidden else None,
    )
