"""Read a table that is not tableaux, such as a list of responses: a row of names, and then the cells."""

import os
from typing import Any

import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import formulas
from maxent_jax.files.delimited import TextGrid
from maxent_jax.files.read import open_file
from maxent_jax.tableaux.cells import Origin, frame_origin


def load_plain(
    source: Any, what: str, *, sheet: str | int | None = None, encoding: str | None = None
) -> tuple[pd.DataFrame, Origin]:
    """A DataFrame as it is, or a text file or workbook with every cell as text.

    `what` it holds, such as "responses", is also the sheet to prefer, and begins the name of the option for another.
    """
    option = f"`{what}_sheet`"
    if isinstance(source, str | os.PathLike):
        try:
            frame, origin = _read(source, what, sheet, encoding)
        except InputError as error:
            raise InputError(str(error).replace("`sheet`", option)) from error.__cause__
    elif sheet is not None:
        raise InputError(f"The {what} are not in a workbook. Leave {option} out.")
    elif isinstance(source, pd.DataFrame):
        frame, origin = source.rename(columns=str), frame_origin(source)._replace(source=f"The {what}")
    else:
        raise InputError(f"The {what} must be a DataFrame or the path of a file, not {type(source).__name__}.")
    if frame.columns.has_duplicates:
        raise origin.general_error(
            f"Two columns are named '{frame.columns[frame.columns.duplicated()][0]}'. Rename one."
        )
    if not len(frame):
        raise origin.general_error("There are no rows. Give at least one.")
    return frame, origin


def _read(path: Any, what: str, sheet: str | int | None, encoding: str | None) -> tuple[pd.DataFrame, Origin]:
    contents = open_file(path, sheet, encoding, lambda grid: grid.source.lower().endswith(f"sheet '{what}'"))
    grid = TextGrid(contents, str(path)) if isinstance(contents, bytes) else contents
    rows = grid.rows()
    if (header := next(rows, None)) is None or next(rows, None) is None:
        raise InputError(f"{grid.source} needs a row of column names, and at least one row below it.")
    for (row, column), problem in sorted(grid.faults.items()):
        if column in header.cells:
            raise InputError(f"{grid.source}, {grid.unit} {row}, column '{header.cells[column]}': {problem}")
    body = grid.body(header.number + 1, inputs=-1, text=list(header.cells), decimal=".")
    origin = Origin(grid.source, lambda position: f"{grid.unit} {body.index[position]}")
    beyond = body.iloc[:, max(header.cells) + 1 :]
    if (is_long := (beyond.notna() & (beyond != "")).to_numpy().any(1)).any():
        problem = "there are more cells than column names. Put double quotes around a cell that holds the separator."
        raise origin.error(int(is_long.argmax()), problem)
    frame = body[list(header.cells)].fillna("").set_axis(list(header.cells.values()), axis=1)
    if grid.has_escapes and formulas.looks_escaped(frame.to_numpy().ravel()):
        frame = frame.map(formulas.unescape)
    return frame.reset_index(drop=True), origin
