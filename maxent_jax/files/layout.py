"""From a grid of cells to a frame with a row for each candidate, under the file's own column names."""

from collections import Counter
from itertools import chain, islice

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import formulas, margins, textbook
from maxent_jax.files.grid import HEAD_ROWS, Grid, cell_text
from maxent_jax.files.header import Header, find_header
from maxent_jax.files.numerals import decimal_marks, is_number, plain_numbers
from maxent_jax.tableaux import vocabulary as named
from maxent_jax.tableaux.cells import Origin
from maxent_jax.tableaux.columns import Columns, Request, assign_columns
from maxent_jax.tableaux.contents import Contents
from maxent_jax.tableaux.leading import Leading, find_leading


def holds_tableaux(grid: Grid) -> bool:
    try:
        grid, header = _with_header(grid)
        contents = Contents(_sample(header, _names(header)))
        leading = find_leading(contents, Origin("", str), (), ())
    except InputError:
        return False
    return any(not contents.holds_words(column) for column in contents.used if column not in leading[:3])


def grid_frame(grid: Grid, request: Request, decimal: str | None) -> tuple[pd.DataFrame, Columns, Origin]:
    """The candidates in a grid, with blank inputs left blank; their columns; and how to name a row in a message."""
    grid, header = _with_header(grid)
    written = _names(header)
    names = list(map(formulas.unescape, written)) if grid.has_escapes and formulas.looks_escaped(written) else written
    sample = Contents(_sample(header, names))
    leading = find_leading(sample, Origin(grid.source, str), request.labels, request.constraints or ())
    # Labels are read as text, which keeps a speaker such as 007 as typed.
    labels = [column for column, name in enumerate(names) if name in request.labels or named.is_unit(name)]
    text = {*leading[:2], *leading.reserved.values(), *leading.row_names, *labels} - {leading.frequency}

    def marks_in_sample(columns: list[int]) -> set[str]:
        return decimal_marks({row.cells.get(c) for row in header.sample for c in columns} if grid.decimal else ())

    # The decimal mark is the one that the numbers show, or else the one that such files usually have.
    marks = {decimal} if decimal else marks_in_sample([c for c in range(len(names)) if c not in text])
    tried = next(iter(marks)) if len(marks) == 1 else grid.decimal or "."
    frame, columns, origin = _candidates(grid, header, names, leading, text, request, tried)
    if not decimal:
        unread = (frame.iloc[:, column].unique() for column in _unread(frame, columns))
        marks = marks_in_sample(columns.numeric) | decimal_marks(chain(*unread))
    mark = next(iter(marks)) if len(marks) == 1 else tried if marks else grid.decimal or "."
    if mark != tried:
        frame, columns, origin = _candidates(grid, header, names, leading, text, request, mark)

    _refuse_faults(grid, header, frame, columns)
    _refuse_short_rows(grid, header, columns)
    frame = frame.reset_index(drop=True).set_axis(columns.names, axis=1)
    for column in _unread(frame, columns):
        cells, name = frame.iloc[:, column], columns.names[column]
        frame.isetitem(column, plain_numbers(cells, name, origin, decimal=mark, is_certain=len(marks) == 1).array)
    words = {c: frame.iloc[:, c].to_numpy() for c in {*columns.textual, *columns.found_labels.values()}}
    words |= {c: [cell_text(cell).strip() for cell in cells] for c, cells in words.items() if c not in text}
    if grid.has_escapes and formulas.looks_escaped(chain(written, *words.values())):
        words = {column: list(map(formulas.unescape, cells)) for column, cells in words.items()}
    for column, cells in words.items():
        frame.isetitem(column, pd.Series(cells, dtype="str", copy=False))
    return frame, columns, origin


def _unread(frame: pd.DataFrame, columns: Columns) -> list[int]:
    """The columns of numbers in which some cell is not a plain number."""
    dtypes = frame.dtypes.tolist()
    return [column for column in columns.numeric if dtypes[column].kind == "O"]


def _with_header(grid: Grid) -> tuple[Grid, Header]:
    head = list(islice(grid.rows(), HEAD_ROWS))
    if not head:
        raise InputError(f"{grid.source} is empty.")
    if corner := textbook.find_corner(head):
        grid = textbook.as_table(grid, corner)
        head = list(islice(grid.rows(), HEAD_ROWS))
    if header := find_header(head):
        return grid, header
    start = ", ".join(islice(max((row.cells for row in head[:10]), key=len).values(), 8))[:100]
    raise InputError(
        f"{grid.source} does not look like tableaux: it has no header with candidates and their numbers under it. "
        f"Its first full row has: {start}. Tableaux have a header that names the input, the output, the frequency "
        "and each constraint, separated by commas, tabs or semicolons, and then a row for each candidate."
    )


def _names(header: Header) -> list[str]:
    """A name, or "", for each column of the header and of the rows just under it."""
    names, rows = header.names.cells, [row for row in header.sample if len(row.cells) > 1]
    # R's write.table starts its header one cell early, above the row names.
    first = [row.cells.get(header.names.start, "") for row in rows]
    is_wider = bool(rows) and max(max(row.cells) for row in rows) == max(names) + 1
    if is_wider and len(names) > 2 and len(set(first)) == len(first) and all(first):
        count = next((column for column, name in names.items() if named.is_count(name)), None)
        is_misplaced = count is not None and not any(row.cells.get(count, "0")[0].isdigit() for row in rows)
        if is_misplaced or all(map(str.isdigit, first)):
            names = {column + 1: name for column, name in names.items()}
    return [names.get(column, "") for column in range(max(*names, *(max(row.cells) for row in header.sample)) + 1)]


def _sample(header: Header, names: list[str]) -> pd.DataFrame:
    """The first rows as a frame, without headings, notes and rows of weights, which would blur the columns' roles."""
    left = min(row.start for row in header.sample)
    rows = [row for row in header.sample if len(row.cells) > 1 and row.cells != header.names.cells]
    # Inputs may have rows of their own, and then single cells are no headings.
    is_nested = not any(left in row.cells for row in rows)
    rows = [row for row in rows if row.start < left + 2 or not is_number(row.cells[row.start])]
    rows = header.sample if is_nested or not rows else rows
    cells = np.array([[row.cells.get(column) for column in range(len(names))] for row in rows], object)
    return pd.DataFrame(cells, columns=names, dtype=object)


def _candidates(
    grid: Grid, header: Header, names: list[str], leading: Leading, text: set[int], request: Request, decimal: str
) -> tuple[pd.DataFrame, Columns, Origin]:
    """The rows that are candidates, indexed by their numbers."""
    body = grid.body(header.sample[0].number, inputs=leading.input, text=text, decimal=decimal)
    if body.shape[1] < len(names):
        body = body.reindex(columns=range(len(names)))
    names = names + [""] * (body.shape[1] - len(names))
    for column in text:
        if _has_spaces(cells := body[column].tolist()):
            body[column] = pd.Series(list(map(str.strip, cells)), body.index, dtype=object)
    by_number = Origin(grid.source, lambda number: f"{grid.unit} {number}")
    frame, others = margins.split_rows(body, leading, names, by_number)
    if not len(frame):
        raise InputError(f"{grid.source} has a header but no candidates.")
    frame, lines = frame.set_axis(names, axis=1), frame.index
    frame.attrs["short_names"] = _short_names(header, names)
    origin = Origin(grid.source, lambda row: by_number.row(lines[row]))
    columns = assign_columns(frame, request, origin, leading)
    if len(others):
        margins.require_harmless(others, frame, columns, by_number)
    return margins.without_total(frame, columns, by_number), columns, origin


def _has_spaces(cells: list[str]) -> bool:
    joined = "".join(cells)
    return bool(joined) and joined.split(maxsplit=1) != [joined]


def _short_names(header: Header, names: list[str]) -> dict[str, str]:
    """Only those that point to one constraint, and that are not some constraint's long name."""
    uses = Counter([*header.short_names.values(), *names])
    return {short: names[column] for column, short in header.short_names.items() if uses[short] == 1}


def _refuse_faults(grid: Grid, header: Header, frame: pd.DataFrame, columns: Columns) -> None:
    used = {*columns.textual, *columns.numeric}
    rows = {header.names.number, *frame.index.tolist()} if grid.faults else ()
    for (row, column), problem in sorted(grid.faults.items()):
        if row in rows and column in used:
            raise InputError(f"{grid.source}, {grid.unit} {row}, column '{columns.names[column]}': {problem}")


def _refuse_short_rows(grid: Grid, header: Header, columns: Columns) -> None:
    """If every row stops short of the last constraint, the header probably has a cell too many."""
    if (width := grid.even_width(header.sample[0].number)) is not None and width <= max(columns.numeric):
        raise InputError(
            f"{grid.source}, {grid.unit} {header.names.number}: every row ends before the column "
            f"'{columns.names[width]}'. If one of the names {', '.join(list(columns.constraints)[:12])} was cut at a "
            "comma or semicolon, put it in double quotes. If not, write a 0 in that column."
        )
