"""Tableaux as textbooks print them: each has a header of its own, with the input in the corner."""

import re

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.grid import CellGrid, Grid, Row
from maxent_jax.files.header import mostly_words
from maxent_jax.files.margins import END
from maxent_jax.files.numerals import is_number
from maxent_jax.tableaux import vocabulary as named

_CORNER = re.compile(r"Input: *(.+)|(/.+/)", re.IGNORECASE)


def find_corner(head: list[Row]) -> Row | None:
    """The first tableau's header, if the rows have this layout.

    Its corner is written as an input, or its names come again under another corner.
    """
    for index, row in enumerate(head[:-1]):
        if _is_header(row):
            names = row.cells_from(row.start + 1)
            if named.names_input_and_output(row.cells.values()) or all(map(named.is_unit, names.values())):
                return None
            corners = {other.cells[other.start] for other in head[index:] if other.cells_from(row.start + 1) == names}
            has_numbers = any(
                map(is_number, (cell for other in head[index : index + 4] for cell in other.cells.values()))
            )
            is_alone = row.start + 1 not in names or not any(
                other.cells.get(row.start + 1) and not is_number(other.cells[row.start + 1])
                for other in head[index + 1 : index + 3]
            )
            is_leftmost = row.start <= min(other.start for other in head[index : index + 4])
            if (
                is_alone
                and is_leftmost
                and has_numbers
                and (len(corners) > 1 or _CORNER.fullmatch(row.cells[row.start]))
            ):
                return row
        elif any(map(is_number, row.cells.values())) and index > 10:
            break
    return None


def _is_header(row: Row) -> bool:
    names = list(row.cells.values())[1:]
    return bool(names) and not any(map(is_number, names))


def as_table(grid: Grid, corner: Row) -> Grid:
    """The same tableaux under one header, in OTSoft's layout: a column is put in front for the inputs."""
    rows = [row for row in grid.rows() if row.number >= corner.number]
    rows = rows[: next((index for index, row in enumerate(rows) if END.match(row.cells[row.start])), None)]
    left, names = corner.start, corner.cells_from(corner.start + 1)
    sample = [row for row in rows[1:10] if not _is_header(row)]
    # The candidates stand under the corner, or in the next column.
    beside = [row.cells[left + 1] for row in sample if left + 1 in row.cells]
    outputs = left + 1 if left + 1 not in names and mostly_words(beside) else left
    # The MaxEnt Grammar Tool writes no cell above the frequencies.
    shift = int(outputs + 1 in names and all(max(row.cells) == max(names) + 1 for row in sample))

    table = CellGrid(grid.source)
    table.unit, table.decimal = grid.unit, grid.decimal
    table.faults = {(row, column - outputs + 1): fault for (row, column), fault in grid.faults.items()}
    if isinstance(grid, CellGrid):
        table.merges = [
            (top, a - outputs + 1, bottom, b - outputs + 1) for top, a, bottom, b in grid.merges if a > outputs
        ]
    header = {column + shift - outputs + 1: name for column, name in names.items()}
    table.cells[corner.number] = {0: "Input", 1: "Output", **header}
    source = None
    for row in rows:
        first = row.cells.get(left, "")
        if row.start == left and _is_header(row) and len(row.cells) > len(names) / 2 + 1 - (len(names) == 1):
            if row.cells_from(left + 1) != names:
                raise InputError(
                    f"{grid.source}, {grid.unit} {row.number}: this tableau's constraints differ from the first one's. "
                    "Give every tableau the same constraints, in the same order."
                )
            source = written[written.lastindex or 0] if (written := _CORNER.fullmatch(first)) else first
            if (row.number, left) in grid.faults:
                raise InputError(f"{grid.source}, {grid.unit} {row.number}: {grid.faults[row.number, left]}")
        elif cells := row.cells_from(outputs):
            table.cells[row.number] = {column - outputs + 1: cell for column, cell in cells.items()}
            if source and outputs in cells:
                table.cells[row.number][0], source = source, None
            elif len(cells) == 1 and outputs in cells and row.number - 1 not in table.cells:
                raise InputError(
                    f"{grid.source}, {grid.unit} {row.number}: is '{cells[outputs]}' a note or a candidate? Remove it "
                    "if it is a note; otherwise remove the empty row above it."
                )
    limits.require_shape(grid.source, len(table.cells), max(map(max, table.cells.values())))
    return table
