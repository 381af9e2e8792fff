"""From a grid of cells to a frame of tableaux, in maxent.ot's, OTSoft's or hgR's layout."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import formulas, limits, margins
from maxent_jax.files.grid import HEAD_ROWS, Grid
from maxent_jax.files.header import Header, find_header, find_roles, require_header
from maxent_jax.files.numerals import decimal_marks, holds_number, plain_numbers
from maxent_jax.tableaux.cells import Origin, column_numbers
from maxent_jax.tableaux.columns import LEADING, assign_columns, left_out, not_frequency


def holds_tableaux(grid: Grid) -> bool:
    header = find_header(list(islice(grid.rows(), HEAD_ROWS)))
    return header is not None and len(header.names.cells) > (0 if header.is_otsoft else len(LEADING))


def grid_frame(
    grid: Grid, *, constraints: list[str] | None, labels: list[str], decimal: str | None
) -> tuple[pd.DataFrame, Origin]:
    """The tableaux in a grid, with blank inputs left blank, and how to name their rows in a message."""
    header = require_header(grid, list(islice(grid.rows(), HEAD_ROWS)))
    roles = find_roles(grid, header, labels)
    positions = [*roles.leading, *roles.others]
    written = [header.names.cells.get(position, "") for position in roles.leading] + list(roles.others.values())
    is_escaped = grid.has_escapes and formulas.looks_escaped(written)
    names = [*LEADING, *(map(formulas.unescape, written[3:]) if is_escaped else written[3:])]
    short_names = _short_names(header, dict(zip(positions[3:], names[3:], strict=True)))
    at_header = Origin(f"{grid.source}, {grid.unit} {header.names.number}", str)
    if written[2] in (constraints or ()) and written[2] not in names:
        raise at_header.general_error(not_frequency(written[2]))
    columns = assign_columns(names, at_header, constraints=constraints, labels=labels, short_names=short_names)
    if constraints is None and not columns.constraints:
        raise at_header.general_error("The header names no constraint. Give each a column after the frequency.")
    limits.require(grid.source, len(columns.constraints), limits.CONSTRAINTS, "constraints")

    asked = {name: index for name, index in columns.labels.items() if index not in (2, *columns.reserved.values())}
    text = {name: positions[index] for name, index in ({"Input": 0, "Output": 1} | columns.reserved | asked).items()}
    numeric = {name: positions[index] for name, index in columns.constraints.items()}
    for name, position in numeric.items():
        if name in LEADING:
            raise at_header.general_error(f"A constraint cannot be named '{name}'. Rename it.")
        if position < positions[0] and constraints is None:
            raise at_header.general_error(
                f"Column '{name}' stands before the input. Move it after the frequency if it is a constraint; "
                "if it is not, remove it, name it Group, or list the constraints in `constraints`."
            )
    numeric = {LEADING[2]: positions[2]} | numeric

    body, mark, is_certain = _read_body(grid, header, [*text.values(), *roles.row_names], numeric.values(), decimal)
    words = {name: np.array(list(map(str.strip, body[position].tolist())), object) for name, position in text.items()}
    keep = margins.find_candidates(words["Input"], words["Output"], body[list(numeric.values())])
    if not keep.all():
        body, words = body[keep], {name: cells[keep] for name, cells in words.items()}
    lines = body.index.to_numpy()
    origin = Origin(grid.source, lambda row: f"{grid.unit} {lines[row]}")
    if not len(body):
        raise InputError(f"{grid.source} has a header but no candidates.")
    _refuse_faults(grid, {header.names.number, *lines.tolist()} if grid.faults else set(), text | numeric)
    _refuse_unnamed(body, {*positions, *roles.row_names}, origin)

    numbers = {
        name: _numbers(body[position], name, origin, decimal=mark, is_certain=is_certain)
        for name, position in numeric.items()
    }
    rows = len(body) - margins.ends_in_total(words["Input"], words["Output"], numbers["Frequency"], origin)
    _refuse_stray_note(words, numbers, lines, origin)
    if grid.has_escapes and formulas.looks_escaped(chain(written, *words.values())):
        words = {name: np.array(list(map(formulas.unescape, cells)), object) for name, cells in words.items()}
    data = {name: pd.Series(cells[:rows], dtype="str", copy=False) for name, cells in words.items()}
    data |= {name: cells[:rows] for name, cells in numbers.items()}
    frame = pd.DataFrame({name: data[name] for name in chain(LEADING, data)}, copy=False)
    if short_names := {short: long for short, long in short_names.items() if long in numeric}:
        frame.attrs["short_names"] = short_names
    if constraints is not None:
        frame.attrs["left_out"] = left_out(names, columns, short_names)
    return frame, origin


def _short_names(header: Header, names: dict[int, str]) -> dict[str, str]:
    """Only those that point to one constraint, and that are not some constraint's long name."""
    uses = Counter([*header.short_names.values(), *names.values()])
    return {
        short: names[column] for column, short in header.short_names.items() if uses[short] == 1 and column in names
    }


def _read_body(
    grid: Grid, header: Header, text: list[int], numeric: Iterable[int], decimal: str | None
) -> tuple[pd.DataFrame, str, bool]:
    """The rows under the header, the decimal mark, and whether that mark is more than a habit of the format."""
    numeric = list(numeric)

    def read(mark: str) -> pd.DataFrame:
        body = grid.body(header.sample[0].number, inputs=text[0], text=text, decimal=mark)
        return body if max(numeric) in body else body.reindex(columns=range(max(numeric) + 1))

    if decimal:
        return read(decimal), decimal, True
    usual = grid.decimal or "."
    marks = decimal_marks(
        {row.cells.get(column) for row in header.sample for column in numeric} if grid.decimal else ()
    )
    body = read(tried := next(iter(marks)) if len(marks) == 1 else usual)
    marks |= decimal_marks(chain(*(body[column].unique() for column in numeric if body[column].dtype.kind == "O")))
    mark = next(iter(marks)) if len(marks) == 1 else tried
    return body if mark == tried else read(mark), mark, len(marks) == 1


def _numbers(column: pd.Series, name: str, origin: Origin, *, decimal: str, is_certain: bool) -> np.ndarray:
    """Integers if they all are, and floats otherwise."""
    if column.dtype.kind == "i":
        return column.to_numpy()
    if column.dtype.kind == "f" and not np.isinf(column.to_numpy()).any():
        numbers = np.nan_to_num(column.to_numpy())
    else:
        if column.dtype.kind == "O":
            column = plain_numbers(column, name, origin, decimal=decimal, is_certain=is_certain)
        numbers = column_numbers(column, name, origin, is_constraint=name != "Frequency")
    return whole_if_possible(numbers)


def whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    is_whole = np.abs(numbers).max(initial=0) < 2**53 and (numbers == np.trunc(numbers)).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _refuse_faults(grid: Grid, rows: set[int], columns: dict[str, int]) -> None:
    names = {position: name for name, position in columns.items()}
    for (row, column), problem in grid.faults.items():
        if row in rows and column in names:
            raise InputError(f"{grid.source}, {grid.unit} {row}, column '{names[column]}': {problem}")


def _refuse_unnamed(body: pd.DataFrame, named: set[int], origin: Origin) -> None:
    """Remarks in the margin are harmless, but a number there is a nameless constraint or a row that has slipped."""
    for position in body.columns.difference(list(named)):
        column = body[position]
        for row in np.flatnonzero(margins.is_filled(column)):
            if holds_number(cell := column.iloc[row]):
                problem = (
                    f"'{cell}' stands in column {position + 1}, which has no name. Name the column, or clear it; "
                    "a cell that holds the separator, as 0,5 may, needs double quotes around it."
                )
                raise origin.error(int(row), problem)


def _refuse_stray_note(
    words: dict[str, np.ndarray], numbers: dict[str, np.ndarray], lines: np.ndarray, origin: Origin
) -> None:
    """A note under the outputs would pass for a candidate that violates nothing."""
    is_apart = len(lines) > 1 and lines[-1] > lines[-2] + 1
    if is_apart and not words["Input"][-1] and not any(cells[-1] for cells in numbers.values()):
        problem = (
            f"is '{words['Output'][-1]}' a note or a candidate? Remove it if it is a note; "
            "otherwise remove the empty row above it."
        )
        raise origin.error(len(lines) - 1, problem)
