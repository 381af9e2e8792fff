"""Tables of each constraint's mu and sigma."""

import re
from itertools import dropwhile, islice

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import formulas, limits
from maxent_jax.files.delimited import TextGrid
from maxent_jax.files.grid import HEAD_ROWS, Grid, Row
from maxent_jax.files.numerals import decimal_marks, is_number, plain_numbers
from maxent_jax.files.read import open_file
from maxent_jax.files.text import FilePath
from maxent_jax.tableaux.cells import Origin, column_numbers, frame_origin, label_codes

_COLUMNS = ("Constraint", "Mu", "Sigma")
_SQUARED = re.compile(r".*(sigma|σ)\W*(2|²|_?sq.*)|var(iance)?", re.IGNORECASE)


def read_bias(
    source: pd.DataFrame | FilePath, *, sheet: str | int | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read and check a Gaussian prior for each constraint.

    Parameters
    ----------
    source
        A DataFrame, or a text file or workbook with or without a header, that gives name, mu and sigma.
        For a MaxEnt Grammar Tool file, which looks the same, use `read_grammar_tool_bias`.
    sheet, encoding
        As for `read_tableaux`.

    Returns
    -------
    DataFrame
        Constraint, Mu and Sigma.
    """
    if not isinstance(source, pd.DataFrame):
        return _checked(*_file_columns(source, sheet, encoding, is_squared=False))
    origin = frame_origin(source)._replace(source="The bias table")
    positions = _positions(dict(enumerate(map(str, source.columns))), origin, is_squared=False)
    return _checked([source.iloc[:, position] for position in positions], origin)


def otsoft_bias_to_df(path: FilePath, *, encoding: str | None = None) -> pd.DataFrame:
    """Read a headerless file of name, mu and sigma. This is maxent.ot's name for `read_bias`."""
    return read_bias(path, encoding=encoding)


def read_grammar_tool_bias(path: FilePath, *, encoding: str | None = None) -> pd.DataFrame:
    """Read a MaxEnt Grammar Tool constraint file as Constraint, Mu and Sigma.

    That tool divides ``(w - mu)**2`` by the file's third column, which is therefore ``2 * sigma**2``, although the
    tool calls it sigma^2.
    """
    bias = _checked(*_file_columns(path, None, encoding, is_squared=True))
    return bias.assign(Sigma=np.sqrt(bias["Sigma"] / 2))


def _positions(names: dict[int, str], origin: Origin, *, is_squared: bool) -> list[int]:
    """Columns are found by name where possible, and otherwise taken in order."""
    lower = {name.strip().lower(): position for position, name in names.items()}
    named = [lower.get(name.lower()) for name in _COLUMNS]
    rest = [position for position in names if position not in named]
    if len(rest) != named.count(None) and not (None not in named[1:] and (rest or None not in named)):
        raise origin.general_error(f"Expected the columns Constraint, Mu and Sigma, but found {list(names.values())}.")
    positions = [rest.pop(0) if position is None else position for position in named]
    if not is_squared and _SQUARED.fullmatch(spread := names[positions[2]]):
        raise origin.general_error(f"Column '{spread}' seems to be a variance. Give sigma itself, in a column Sigma.")
    return positions


def _table_rows(grid: Grid, limit: int) -> list[Row]:
    """Titles have fewer than three cells, and no number."""
    rows = islice(grid.rows(), limit)
    return list(dropwhile(lambda row: len(row.cells) < 3 and not any(map(is_number, row.cells.values())), rows))


def _holds_bias(grid: Grid) -> bool:
    return max((len(row.cells) for row in _table_rows(grid, HEAD_ROWS)), default=0) == len(_COLUMNS)


def _file_columns(
    path: FilePath, sheet: str | int | None, encoding: str | None, *, is_squared: bool
) -> tuple[list[pd.Series], Origin]:
    contents = open_file(path, sheet, encoding, _holds_bias)
    grid = TextGrid(contents, str(path)) if isinstance(contents, bytes) else contents
    rows = _table_rows(grid, limits.CONSTRAINTS + HEAD_ROWS)
    header = None
    while rows and not any(map(is_number, rows[0].cells.values())):
        header = rows.pop(0)
    while rows and len(rows[-1].cells) == 1:  # Notes under the table.
        rows.pop()
    if not rows:
        raise InputError(f"{grid.source} has no rows of constraint, mu and sigma, separated by tabs or commas.")
    limits.require(grid.source, len(rows), limits.CONSTRAINTS, "constraints")
    origin = Origin(grid.source, lambda row: f"{grid.unit} {rows[row].number}")
    left = min(row.start for row in rows)
    positions = _positions(header.cells, origin, is_squared=is_squared) if header else [left, left + 1, left + 2]
    for index, row in enumerate(rows):
        for column, cell in row.cells.items():
            if column in positions and (row.number, column) in grid.faults:
                raise origin.error(index, grid.faults[row.number, column])
            if column > max(header.cells if header else positions) and is_number(cell):
                raise origin.error(index, f"'{cell}' is one cell too many. Give a name, mu and sigma.")

    names, *numbers = ([row.cells.get(position, "") for row in rows] for position in positions)
    if grid.has_escapes and formulas.looks_escaped(names):
        names = list(map(formulas.unescape, names))
    marks = decimal_marks(numbers[0] + numbers[1])
    is_certain = len(marks) == 1 and grid.decimal is not None
    decimal = marks.pop() if is_certain else grid.decimal or "."
    columns = [
        plain_numbers(pd.Series(cells, dtype=object), name, origin, decimal=decimal, is_certain=is_certain)
        for name, cells in zip(_COLUMNS[1:], numbers, strict=True)
    ]
    return [pd.Series(names), *columns], origin


def _checked(columns: list[pd.Series], origin: Origin) -> pd.DataFrame:
    if not len(columns[0]):
        raise origin.general_error("There are no rows. Give one for each constraint.")
    codes = label_codes(columns[0])
    names = [str(name).strip() for name in columns[0]]
    if (is_bad := codes != np.arange(len(codes))).any():
        row = int(is_bad.argmax())
        raise origin.error(row, f"'{names[row]}' is listed twice." if codes[row] >= 0 else "the name is blank.")
    mu, sigma = (column_numbers(column, name, origin) for column, name in zip(columns[1:], _COLUMNS[1:], strict=True))
    if (sigma <= 0).any():
        row = int((sigma <= 0).argmax())
        raise origin.error(row, f"sigma must be above 0, but for '{names[row]}' it is {sigma[row]:g}.", "Sigma")
    return pd.DataFrame({"Constraint": names, "Mu": mu, "Sigma": sigma})
