"""Read a table that is not tableaux, such as a list of responses: a row of names, and then the cells."""

import os
from typing import Any

import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import formulas
from maxent_jax.files.delimited import TextGrid
from maxent_jax.files.read import open_file
from maxent_jax.tableaux.cells import Origin, frame_origin


def load_plain(source: Any, what: str, *, encoding: str | None = None) -> tuple[pd.DataFrame, Origin]:
    """A DataFrame as it is, or a text file or workbook with every cell as text. `what` names it in messages."""
    if isinstance(source, pd.DataFrame):
        frame, origin = source.rename(columns=str), frame_origin(source)._replace(source=what)
    elif isinstance(source, str | os.PathLike):
        frame, origin = _read(source, encoding)
    else:
        raise InputError(f"{what} must be a DataFrame or the path of a file, not {type(source).__name__}.")
    if frame.columns.has_duplicates:
        raise origin.general_error(
            f"Two columns are named '{frame.columns[frame.columns.duplicated()][0]}'. Rename one."
        )
    if not len(frame):
        raise origin.general_error("There are no rows. Give at least one.")
    return frame, origin


def _read(path: Any, encoding: str | None) -> tuple[pd.DataFrame, Origin]:
    contents = open_file(path, None, encoding, lambda grid: any(True for _ in grid.rows()))
    grid = TextGrid(contents, str(path)) if isinstance(contents, bytes) else contents
    rows = grid.rows()
    if (header := next(rows, None)) is None or next(rows, None) is None:
        raise InputError(f"{path} needs a row of column names, and at least one row below it.")
    for (row, column), problem in sorted(grid.faults.items()):
        if column in header.cells:
            raise InputError(f"{path}, {grid.unit} {row}, column '{header.cells[column]}': {problem}")
    body = grid.body(header.number + 1, inputs=-1, text=list(header.cells), decimal=".")
    origin = Origin(str(path), lambda position: f"{grid.unit} {body.index[position]}")
    beyond = body.iloc[:, max(header.cells) + 1 :]
    if (is_long := (beyond.notna() & (beyond != "")).to_numpy().any(1)).any():
        problem = "there are more cells than column names. Put double quotes around a cell that holds the separator."
        raise origin.error(int(is_long.argmax()), problem)
    frame = body[list(header.cells)].fillna("").set_axis(list(header.cells.values()), axis=1)
    if grid.has_escapes and formulas.looks_escaped(frame.to_numpy().ravel()):
        frame = frame.map(formulas.unescape)
    return frame.reset_index(drop=True), origin
