"""DataFrames as grids: for the screen under their own column names, and for a paper under a reader's."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.display.cells import GAP, column_cells, counted, digits_for, is_number, label, phrase, without_dust
from maxent_jax.display.grid import Column, Grid
from maxent_jax.display.headings import HEADINGS, NUMBER_STYLES, parameter_name

MAX_ROWS = 60
MAX_COLUMNS = 16
_MAX_VECTOR = 48  # Characters: a per-constraint prior can hold hundreds of numbers.
_MOST_STUB = 3
_INTERVALS = {("lower", "upper"), ("PredictedLower", "PredictedUpper")}
_ESTIMATES = {"weight", "offset", "mean", "median", "std_error", "sd", "lower", "upper"}
"""The columns that are on the scale of a row's standard error."""


def screen_grid(frame: pd.DataFrame, *, is_cut: bool) -> tuple[Grid, list[str]]:
    """With numbers to four decimals. If `is_cut`, a large table loses its middle, and a note says how large it is."""
    rows, row_gap = _ends(frame.shape[0], MAX_ROWS if is_cut else None)
    places, column_gap = _ends(frame.shape[1], MAX_COLUMNS if is_cut else None)
    shown = frame.iloc[rows, places]
    levels = [_screen_column(name, values, False) for name, values in _levels(shown)]
    columns = [_screen_column(name, values.tolist(), is_cut) for name, values in shown.items()]
    if column_gap is not None:
        columns.insert(column_gap, Column([GAP], [GAP] * len(rows), "c"))
    grid = _grid(levels, columns)
    if row_gap is not None:
        gapped = [replace(each, body=[*each.body[:row_gap], GAP, *each.body[row_gap:]]) for each in grid.columns]
        grid = replace(grid, columns=gapped)
    size = f"[{counted(frame.shape[0], 'row')}, {counted(frame.shape[1], 'column')}]"
    return grid, [] if shown.shape == frame.shape else [size]


def paper_grid(
    frame: pd.DataFrame, digits: int, headings: Mapping[Any, str | None], as_typed: Collection[Any]
) -> tuple[Grid, list[str]]:
    """The grid, and the note if all the rows have the same one. `lower` and `upper` become one interval.

    `headings` adds to the usual ones, with None for a column to leave out. Users named the columns in `as_typed`.
    """
    typed = set(as_typed)
    errors = [values for name, values in frame.items() if name in {"std_error", "sd"} - typed and values.dtype == float]
    decimals = [digits_for(error, digits) for error in errors[0]] if errors else []

    def column(name: Any, values: list) -> Column:
        if name in typed:
            return replace(_column(_name(name), values, column_cells(values, digits)), may_turn=True)
        heading = (name != "lower" and headings.get(name)) or HEADINGS.get(name) or parameter_name(_name(name))
        if decimals and name in _ESTIMATES and all(map(is_number, values)):
            return _column(label(heading), values, list(map(NUMBER_STYLES[name], values, decimals)))
        return _column(label(heading), values, _paper_cells(name, values, digits))

    columns: list[Column] = []
    notes: list[str] = []
    previous = None
    for name, values in frame.items():
        if name not in typed and name in headings and headings[name] is None:
            continue
        made, own = column(name, values.tolist()), None if name in typed else name
        if own == "note" and len(set(made.body)) <= 1 and (not any(made.body) or made.body[0].endswith(".")):
            notes += filter(None, made.body[:1])
        elif (previous, own) in _INTERVALS:
            ends = zip(columns[-1].body, made.body, strict=True)
            cells = [phrase("[{}, {}]", low, high) if low or high else "" for low, high in ends]
            columns[-1] = Column([headings.get(previous) or "Interval"], cells, "r")
        else:
            columns.append(made)
        previous = own
    return _grid([replace(column(*level), may_turn=False) for level in _levels(frame)], columns), notes


def _paper_cells(name: Any, values: list, digits: int) -> list[str]:
    if (style := NUMBER_STYLES.get(name)) and all(map(is_number, values)):
        return [style(value, digits) for value in values]
    if name == "description":
        return [label(text).replace("~", " vs. ") if str(text).count("~") == 1 else label(text) for text in values]
    if name == "constraints":
        values = [", ".join(value) or "(none)" if isinstance(value, tuple) else value for value in values]
    return list(map(parameter_name, values)) if name == "parameter" else column_cells(values, digits)


def _levels(frame: pd.DataFrame) -> list[tuple[Any, list]]:
    """The index as columns, unless it is only unnamed row numbers."""
    index = frame.index
    if index.name is None and pd.api.types.is_integer_dtype(index):
        return []
    return [(name, index.get_level_values(at).tolist()) for at, name in enumerate(index.names)]


def _grid(levels: list[Column], columns: list[Column]) -> Grid:
    labels = len(list(takewhile(lambda column: column.align == "l", columns[:_MOST_STUB])))
    columns = [replace(each, may_turn=False) if at < labels else each for at, each in enumerate(columns)]
    return Grid([*levels, *columns], len(levels) or labels)


def _ends(count: int, limit: int | None) -> tuple[np.ndarray, int | None]:
    """The positions to show, and where among them the gap falls."""
    if limit is None or count <= limit:
        return np.arange(count), None
    first = (limit + 1) // 2
    return np.r_[:first, count - (limit - first) : count], first


def _name(name: object) -> str:
    return "" if name is None else " ".join(map(label, name)).strip() if isinstance(name, tuple) else label(name)


def _column(heading: str, values: list, cells: list[str]) -> Column:
    numeric = all(is_number(value) for value, cell in zip(values, cells, strict=True) if cell)
    return Column([heading], cells, "r" if numeric and any(cells) else "l")


def _screen_column(name: object, values: list, is_cut: bool) -> Column:
    if name == "weight" and all(isinstance(value, float) for value in values):
        values = without_dust(np.array(values)).tolist()
    cells = column_cells(values)
    for row, (value, cell) in enumerate(zip(values, cells, strict=True)):
        if is_cut and len(cell) > _MAX_VECTOR and isinstance(value, tuple | list | np.ndarray):
            cells[row] = f"{cell[:_MAX_VECTOR].rpartition(', ')[0]}, {GAP})"
    return _column(_name(name), values, cells)
