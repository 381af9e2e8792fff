"""Results as tables, for a terminal or a notebook."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from maxent_jax.display.cells import GAP, column_cells, counted, is_number, label, without_dust
from maxent_jax.display.grid import Grid, page_html, page_text
from maxent_jax.display.latex import grid_latex, page_latex

MAX_ROWS = 60
MAX_COLUMNS = 16
_PAGE_ROWS = 36
_MAX_VECTOR = 48  # Characters: a per-constraint prior can hold hundreds of numbers.


def text_table(
    frame: pd.DataFrame | pd.Series,
    *,
    title: str | None = None,
    index: bool | None = None,
    max_rows: int | None = MAX_ROWS,
    max_columns: int | None = MAX_COLUMNS,
) -> str:
    """A table as aligned text, with numbers to four decimals and missing values blank.

    Parameters
    ----------
    frame
        The table.
    title
        Text to put above it.
    index
        Whether to show the index. By default it is shown unless it is only unnamed row numbers.
    max_rows, max_columns
        A larger table loses its middle, and says how large it is. ``None`` shows everything.
    """
    grid, note = _layout(frame, index, max_rows, max_columns)
    return page_text([grid], title=_title(title), note=note)


def html_table(
    frame: pd.DataFrame | pd.Series,
    *,
    title: str | None = None,
    index: bool | None = None,
    max_rows: int | None = MAX_ROWS,
    max_columns: int | None = MAX_COLUMNS,
    notes: Sequence[str] = (),
) -> str:
    """The same table as `text_table`, with `notes` under it, as HTML in which all text is escaped."""
    grid, note = _layout(frame, index, max_rows, max_columns)
    return page_html([grid], title=_title(title), note=" ".join(filter(None, [note, *notes])))


def latex_table(frame: pd.DataFrame, *, standalone: bool = False) -> str:
    """The whole of the same table as LaTeX, in which all text is escaped. A long one continues in further tables."""
    grid, _ = _layout(frame, None, None, None)
    starts = range(0, max(len(grid.body), 1), _PAGE_ROWS)
    pages = (replace(grid, body=grid.body[start : start + _PAGE_ROWS]) for start in starts)
    return page_latex(map(grid_latex, pages), standalone=standalone)


def _title(title: str | None) -> str | None:
    return title and "\n".join(map(label, title.split("\n")))


def _layout(
    table: pd.DataFrame | pd.Series, index: bool | None, max_rows: int | None, max_columns: int | None
) -> tuple[Grid, str | None]:
    frame = table.to_frame("" if table.name is None else table.name) if isinstance(table, pd.Series) else table
    rows, row_gap = _ends(frame.shape[0], max_rows)
    places, column_gap = _ends(frame.shape[1], max_columns)
    shown = frame.iloc[rows, places]

    columns = [_column(name, values.tolist(), cut=max_columns is not None) for name, values in shown.items()]
    if column_gap is not None:
        columns.insert(column_gap, ([GAP] * (len(rows) + 1), "c"))
    if index is None:
        index = any(name is not None for name in frame.index.names) or not pd.api.types.is_integer_dtype(frame.index)
    if index:
        levels = enumerate(shown.index.names)
        columns[:0] = [_column(name, shown.index.get_level_values(at).tolist(), cut=False) for at, name in levels]

    lines = [[cells[line] for cells, _ in columns] for line in range(len(rows) + 1)]
    if row_gap is not None:
        lines.insert(row_gap + 1, [GAP] * len(columns))
    size = f"[{counted(frame.shape[0], 'row')}, {counted(frame.shape[1], 'column')}]"
    grid = Grid(lines[:1], lines[1:], "".join(side for _, side in columns))
    return grid, None if shown.shape == frame.shape else size


def _ends(count: int, limit: int | None) -> tuple[np.ndarray, int | None]:
    """The positions to show, and where among them the gap falls."""
    if limit is None or count <= limit:
        return np.arange(count), None
    first = (limit + 1) // 2
    return np.r_[:first, count - (limit - first) : count], first


def _column(name: object, values: list, *, cut: bool) -> tuple[list[str], str]:
    """A column's heading and cells, and its alignment."""
    if name == "weight" and all(isinstance(value, float) for value in values):
        values = without_dust(np.array(values)).tolist()
    cells = column_cells(values)
    for row, (value, cell) in enumerate(zip(values, cells, strict=True)):
        if cut and len(cell) > _MAX_VECTOR and isinstance(value, tuple | list | np.ndarray):
            cells[row] = f"{cell[:_MAX_VECTOR].rpartition(', ')[0]}, {GAP})"
    numeric = all(is_number(value) for value, cell in zip(values, cells, strict=True) if cell)
    return ["" if name is None else label(name), *cells], "r" if numeric and any(cells) else "l"
