"""Tableaux as textbooks print them: each has a header of its own, with the input in the corner."""

import re
from itertools import chain, pairwise, takewhile

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.grid import CellGrid, Grid, Row
from maxent_jax.files.header import mostly_words
from maxent_jax.files.margins import END, WEIGHT_CAPTIONS
from maxent_jax.files.numerals import is_number
from maxent_jax.tableaux.vocabulary import names_input_and_output

_CORNER = re.compile(r"(?:Input: *|(?=/.+/$))(.+)", re.IGNORECASE)
_PROSE = re.compile(r"^```|^# |^[A-Z]\w{3,}: |(\S+ ){4}")
_TOP_ROWS = 20


def find_corner(head: list[Row]) -> Row | None:
    """The first tableau's header: its corner is written as an input, or its names come again under another corner."""
    for index, row in enumerate(head[:_TOP_ROWS]):
        if not _is_header(row):
            continue
        if names_input_and_output(row.cells.values()):
            return None
        names, below = row.cells_from(row.start + 1), head[index + 1 : index + 4]
        corners = {other.cells[other.start] for other in head[index:] if other.cells_from(row.start + 1) == names}
        # In an ordinary table, the second column has both a name and words.
        has_outputs = row.start + 1 in names and mostly_words(_column(below, row.start + 1))
        has_numbers = any(is_number(cell) for other in below for cell in other.cells.values())
        is_input = len(corners) > 1 or _CORNER.fullmatch(row.cells[row.start])
        if is_input and has_numbers and not has_outputs and all(other.start >= row.start for other in below):
            return row
    return None


def as_table(grid: Grid, corner: Row) -> Grid:
    """The same tableaux under one header, with each input beside its first candidate."""
    rows = [row for row in grid.rows() if row.number >= corner.number]
    rows = list(takewhile(lambda row: not END.match(row.cells[row.start]), rows))
    left, names = corner.start, corner.cells_from(corner.start + 1)
    sample = [row for row in rows[1:_TOP_ROWS] if len(row.cells) > 1 and not _is_header(row)]
    # The candidates stand under the corner or in the next column. Either way they move to column 1.
    outputs = left + (left + 1 not in names and mostly_words(_column(sample, left + 1)))
    move = 1 - outputs
    # The MaxEnt Grammar Tool writes no cell above the frequencies.
    is_short = outputs + 1 in names and all(max(row.cells) == max(names) + 1 for row in sample)

    table = CellGrid(grid.source)
    table.unit, table.decimal = grid.unit, grid.decimal
    table.faults = {(row, column + move): fault for (row, column), fault in grid.faults.items()}
    table.merges = [(top, a + move, bottom, b + move) for top, a, bottom, b in grid.merges if a > outputs]
    table.cells[corner.number] = {0: "Input", 1: "Output"} | {c + move + is_short: name for c, name in names.items()}
    starts = [index for index, row in enumerate(rows) if row.start == left and _is_header(row, len(names) // 2)]
    for start, stop in pairwise([*starts, len(rows)]):
        source: str | None = _input(rows[start], corner, grid)
        for row in _without_notes(rows[start:stop])[1:]:
            table.cells[row.number] = {column + move: cell for column, cell in row.cells_from(outputs).items()}
            if source and row.cells.get(outputs, "") not in ("", *WEIGHT_CAPTIONS):
                table.cells[row.number][0], source = source, None
    limits.require_shape(grid.source, len(table.cells), max(chain(*table.cells.values())))
    return table


def _input(header: Row, first: Row, grid: Grid) -> str:
    place, corner = f"{grid.source}, {grid.unit} {header.number}", header.cells[header.start]
    if header.cells_from(header.start + 1) != first.cells_from(first.start + 1):
        raise InputError(
            f"{place}: this tableau's constraints differ from the first one's. Give all the same, in one order."
        )
    if fault := grid.faults.get((header.number, header.start)):
        raise InputError(f"{place}: {fault}")
    return written[1] if (written := _CORNER.fullmatch(corner)) else corner


def _without_notes(block: list[Row]) -> list[Row]:
    """A lone cell at the end of a tableau is a candidate with no marks, unless it stands apart or is prose."""
    end = len(block)
    for index in range(len(block) - 1, 1, -1):
        row = block[index]
        if len(row.cells) > 1:
            break
        is_spaced = block[1].number > block[0].number + 1  # Then every row stands apart.
        if (row.number > block[index - 1].number + 1 and not is_spaced) or _PROSE.search(row.cells[row.start]):
            end = index
    return block[:end]


def _is_header(row: Row, fewest: int = 0) -> bool:
    """Whether more than `fewest` names follow the first cell, and nothing else."""
    names = list(row.cells.values())[1:]
    return len(names) > fewest and all(re.search(r"[\w*]", name) and not is_number(name) for name in names)


def _column(rows: list[Row], column: int) -> list[str]:
    return [row.cells[column] for row in rows if column in row.cells]
