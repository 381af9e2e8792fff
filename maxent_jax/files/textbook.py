"""Tableaux as textbooks print them: each has a header of its own, with the input in the corner."""

import re
from itertools import takewhile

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
    sample = [row for row in rows[1:_TOP_ROWS] if not _is_header(row)]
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
    source = None
    for row, after in zip(rows, [*rows[1:], None], strict=True):
        place, cells = f"{grid.source}, {grid.unit} {row.number}", row.cells_from(outputs)
        if row.start == left and _is_header(row) and len(row.cells) - 1 > len(names) / 2:
            if row.cells_from(left + 1) != names:
                problem = "this tableau's constraints differ from the first one's. Give all the same, in one order."
                raise InputError(f"{place}: {problem}")
            if fault := grid.faults.get((row.number, left)):
                raise InputError(f"{place}: {fault}")
            source = written[1] if (written := _CORNER.fullmatch(row.cells[left])) else row.cells[left]
        elif cells:
            # A word alone at the end of a tableau is a candidate with no marks, unless it stands apart or is prose.
            is_last = list(cells) == [outputs] and not source and (after is None or _is_header(after))
            if is_last and (row.number - 1 not in table.cells or _PROSE.search(cells[outputs])):
                continue
            table.cells[row.number] = {column + move: cell for column, cell in cells.items()}
            if source and outputs in cells and cells[outputs] not in WEIGHT_CAPTIONS:
                table.cells[row.number][0], source = source, None
    limits.require_shape(grid.source, len(table.cells), max(map(max, table.cells.values())))
    return table


def _is_header(row: Row) -> bool:
    names = list(row.cells.values())[1:]
    return any(re.search(r"[^\W\d]", name) for name in names) and not any(map(is_number, names))


def _column(rows: list[Row], column: int) -> list[str]:
    return [row.cells[column] for row in rows if column in row.cells]
