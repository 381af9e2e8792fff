"""Read tableaux from a file of any supported format."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files import limits, praat
from maxent_jax.files.delimited import TextGrid
from maxent_jax.files.grid import Grid
from maxent_jax.files.layout import grid_frame, holds_tableaux
from maxent_jax.files.text import FilePath, is_workbook, read_bytes, to_utf8
from maxent_jax.tableaux.cells import whole_if_possible
from maxent_jax.tableaux.check import check_rows, check_tableaux, labels_suffice
from maxent_jax.tableaux.columns import Request, assign_columns
from maxent_jax.tableaux.table import LEADING, RESERVED, Table
from maxent_jax.tableaux.vocabulary import is_calculation, is_unit


def read_tableaux(
    path: FilePath,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    frequencies: FilePath | None = None,
    constraints: Iterable[str] | None = None,
    labels: Iterable[str] = (),
) -> pd.DataFrame:
    """Read and check tableaux in maxent.ot, OTSoft, hgR, GLaPL, textbook or Praat form, as text or a workbook.

    The format is told from the contents, not from the file's name.

    Parameters
    ----------
    path
        The file.
    sheet
        A workbook's sheet, by name or by position from 0. Needed only if several sheets hold tableaux.
    encoding
        The text encoding, if it is neither UTF-8 nor UTF-16 with a byte-order mark.
    decimal
        "." or ",". Needed only if the file leaves it open what a number such as 1,234 means.
    frequencies
        The PairDistribution that goes with a Praat OTGrammar. Without it, all frequencies are 0.
    constraints
        The constraints to read, by long or short name. Other columns are left out, and may hold anything.
        By default they are all the columns that are not labels or a spreadsheet's calculations.
    labels
        Columns to keep as text, such as the speaker. The result remembers them, in ``attrs["labels"]``.

    Returns
    -------
    DataFrame
        Input, Output and Frequency; any of Tableau, Hidden and Group; other labels; then the constraints. Blanks are
        filled in. A Tableau column is added where the labels alone would lose the file's boundaries.
        OTSoft's short names are in ``attrs["short_names"]``, which maps them to the long ones.

    Raises
    ------
    InputError
        If the file is unreadable, ambiguous or too large. The message names the place and the cure.

    Warns
    -----
    InputWarning
        If columns that neither `constraints` nor `labels` mentions were set aside.
    """
    request = Request.of(constraints, labels)
    table, frame = _read(path, request, sheet, encoding, decimal, frequencies)
    columns = {"Input": table.inputs, "Output": table.outputs, "Frequency": whole_if_possible(table.frequencies)}
    columns |= {name: column for name, column in table.extras.items() if name not in LEADING}
    # What the file gave as integers need not be converted back.
    is_usable = ~frame.columns.duplicated(keep=False) & (frame.dtypes == np.int64).to_numpy()
    frame.attrs, integers = {}, set(frame.columns[is_usable])
    for name, violations in zip(table.constraints, table.violations.T, strict=True):
        columns[name] = frame[name] if name in integers else whole_if_possible(violations)
    tableaux = pd.DataFrame(columns, copy=False)
    remembered = {
        "short_names": table.short_names,
        "labels": [name for name in table.extras if name not in (*LEADING, *RESERVED)],
        # A later look at the frame must not set aside what the caller chose, or what the whole file showed.
        "constraints": [
            name for name in table.constraints if request.constraints or is_calculation(name) or is_unit(name)
        ],
        "left_out": constraints is not None and sorted(table.left_out),
    }
    tableaux.attrs = {name: value for name, value in remembered.items() if value}
    return tableaux


def otsoft_tableaux_to_df(path: FilePath, *, encoding: str | None = None) -> pd.DataFrame:
    """Read OTSoft tableaux. This is maxent.ot's name for `read_tableaux`."""
    return read_tableaux(path, encoding=encoding)


def load_table(
    source: pd.DataFrame | FilePath,
    *,
    constraints: Iterable[str] | None = None,
    labels: Iterable[str] = (),
    any_sign: bool = False,
    within: str | None = None,
) -> Table:
    """Check tableaux that are given as a DataFrame or as a path. The options are those of `check_tableaux`."""
    if isinstance(source, str | os.PathLike):
        return _read(source, Request.of(constraints, labels, any_sign)._replace(within=within))[0]
    return check_tableaux(source, constraints=constraints, labels=labels, any_sign=any_sign, within=within)


def open_file(
    path: FilePath, sheet: str | int | None, encoding: str | None, is_wanted: Callable[[Grid], bool]
) -> Grid | bytes:
    """A workbook's sheet as a grid, or any other file as UTF-8."""
    data = read_bytes(path)
    if is_workbook(data):
        from maxent_jax.files.sheets import sheet_grid  # openpyxl is slow to import.

        return sheet_grid(data, str(path), sheet, is_wanted)
    if sheet is not None:
        raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}. Leave `sheet` out.")
    return to_utf8(data, str(path), encoding)


def _read(
    path: FilePath,
    request: Request,
    sheet: str | int | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    frequencies: FilePath | None = None,
) -> tuple[Table, pd.DataFrame]:
    """The table, and the frame that it was made from."""
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal` must be '.' or ',', not {decimal!r}.")
    source = str(path)
    contents = open_file(path, sheet, encoding, holds_tableaux)
    if isinstance(contents, bytes) and praat.is_praat(contents):
        pairs = None
        if frequencies is not None:
            text = to_utf8(read_bytes(frequencies), str(frequencies), encoding).decode()
            pairs = praat.read_pairs(text, str(frequencies))
        frame, origin = praat.grammar_frame(contents.decode(), source, pairs, str(frequencies))
        table = check_rows(frame, assign_columns(frame, request, origin), request, origin)
        if "Tableau" not in request.labels and labels_suffice(table):
            table = replace(table, extras={name: cells for name, cells in table.extras.items() if name != "Tableau"})
        return table, frame
    if frequencies is not None:
        raise InputError(f"{path} is not a Praat OTGrammar, and has its own frequencies. Leave `frequencies` out.")

    grid = TextGrid(contents, source) if isinstance(contents, bytes) else contents
    frame, columns, origin = grid_frame(grid, request, decimal)
    limits.require(source, len(frame), limits.CANDIDATES, "candidates")
    limits.require(source, len(columns.constraints), limits.CONSTRAINTS, "constraints")
    table = check_rows(frame, columns, request, origin)
    limits.require(
        source, int(np.bincount(table.tableau).max()), limits.TABLEAU_CANDIDATES, "candidates in one tableau"
    )
    return table, frame
