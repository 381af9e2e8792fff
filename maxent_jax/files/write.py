"""Write tableaux as CSV, OTSoft, Excel or Praat files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files.atomic import write_atomically, write_together
from maxent_jax.files.formulas import csv_text
from maxent_jax.files.praat_writer import praat_files
from maxent_jax.files.read import load_table
from maxent_jax.files.text import FilePath
from maxent_jax.tableaux.cells import whole_if_possible
from maxent_jax.tableaux.check import check_tableaux
from maxent_jax.tableaux.table import LEADING, RESERVED, Table

FORMATS = ("csv", "otsoft", "excel", "praat")
_SUFFIXES = {".csv": "csv", ".txt": "otsoft", ".xlsx": "excel", ".otgrammar": "praat"}
_LOOKS_QUOTED = re.compile(r'"(?:[^"]|"")*"')


def write_tableaux(
    tableaux: pd.DataFrame | FilePath,
    path: FilePath,
    *,
    format: str | None = None,
    frequencies: FilePath | None = None,
    constraints: Iterable[str] | None = None,
    labels: Iterable[str] = (),
) -> None:
    """Write tableaux to a file that reads back the same. A failed write leaves an existing file whole.

    Parameters
    ----------
    tableaux
        A DataFrame or a path.
    path
        The file to write.
    format
        "csv", "otsoft", "excel" or "praat". By default it follows the suffix: .csv, .txt, .xlsx or .OTGrammar.
    frequencies
        For Praat, where the PairDistribution goes. By default it is `path` with the suffix .PairDistribution.
    constraints, labels
        As for `read_tableaux`.

    Raises
    ------
    InputError
        If the tableaux are bad, if the format cannot hold all that is in them, or if the file cannot be written.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the tableaux first and then the path to write, not a {type(path).__name__}.")
    kind = _format(path, format)
    if frequencies is not None and kind != "praat":
        raise InputError("Only Praat keeps frequencies in a second file. Leave `frequencies` out.")
    table = load_table(tableaux, constraints=constraints, labels=labels)
    frame = _plain_frame(table)
    if kind == "csv":
        write_atomically(path, csv_text(frame).encode("utf-8-sig"))  # Without the mark, Excel garbles IPA.
    elif kind == "excel":
        from maxent_jax.files.workbook import workbook_bytes  # openpyxl is slow to import.

        write_atomically(path, workbook_bytes(frame))
    elif kind == "otsoft":
        write_atomically(path, _otsoft_text(*_in_blocks(frame, table, "OTSoft"), table).encode())
    else:
        grammar, pairs = praat_files(*_in_blocks(frame, table, "Praat"), table.constraints)
        write_together({path: grammar, _pairs_path(path, frequencies): pairs})


def _format(path: FilePath, format: str | None) -> str:
    kind = _SUFFIXES.get(Path(path).suffix.lower()) if format is None else str(format).lower()
    kind = "excel" if kind == "xlsx" else kind
    if kind is None or kind not in FORMATS:
        problem = f"Cannot tell the format from the name {path}" if format is None else f"Unknown format {format!r}"
        raise InputError(f"{problem}. Use .csv, .txt, .xlsx or .OTGrammar, or give `format`: {', '.join(FORMATS)}.")
    return kind


def _pairs_path(path: FilePath, frequencies: FilePath | None) -> FilePath:
    chosen = Path(path).with_suffix(".PairDistribution") if frequencies is None else frequencies
    grammar, pairs = (os.path.realpath(os.path.expanduser(name)) for name in (path, chosen))
    if grammar == pairs:
        raise InputError(f"The grammar and its frequencies cannot both go in {path}. Name another with `frequencies`.")
    if frequencies is None and os.path.exists(pairs) and not os.path.exists(grammar):
        raise InputError(f"The frequencies would replace {chosen}. Say where they should go with `frequencies`.")
    return chosen


def _text(label: object) -> str:
    text = "" if pd.isna(label) else str(label).strip()
    if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
        raise InputError(f"The label {text!a} has a character that no file can hold. Remove it.")
    return text


def _plain_frame(table: Table) -> pd.DataFrame:
    """Labels as text and numbers as integers where possible, with no blanks left to be filled."""
    extras = {name: column for name, column in table.extras.items() if name not in LEADING}
    names = [*LEADING, *extras, *map(_text, table.constraints)]
    if "" in names or len(set(names)) < len(names):
        raise InputError("Each constraint needs a name of its own, other than Input, Output and Frequency.")
    inputs, outputs, *others = (list(map(_text, column)) for column in (table.inputs, table.outputs, *extras.values()))
    frequencies, *violations = map(whole_if_possible, (table.frequencies, *table.violations.T))
    return pd.DataFrame(dict(zip(names, [inputs, outputs, frequencies, *others, *violations], strict=True)))


def _in_blocks(frame: pd.DataFrame, table: Table, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows with each tableau adjacent, and their tableaux, for a format that has an input for each block."""
    if lost := [column for column in table.extras if column not in ("Tableau", *LEADING)]:
        cure = "Write" if lost[0] in RESERVED else "Leave it out by listing the constraints in `constraints`, or write"
        raise InputError(f"{name} files have no place for the column '{lost[0]}'. {cure} CSV or Excel.")
    order = np.argsort(table.tableau, kind="stable")
    frame, tableau = frame.iloc[order], table.tableau[order]
    inputs = frame["Input"].to_numpy(object)
    if (is_mixed := (tableau[1:] == tableau[:-1]) & (inputs[1:] != inputs[:-1])).any():
        row = int(is_mixed.argmax())
        raise InputError(
            f"{name} gives a tableau one input, but '{inputs[row]}' and '{inputs[row + 1]}' share one. "
            "Write CSV or Excel."
        )
    return frame, tableau


def _otsoft_text(frame: pd.DataFrame, tableau: np.ndarray, table: Table) -> str:
    frame = frame.drop(columns="Tableau", errors="ignore")
    frame = frame.assign(Input=frame["Input"].where(np.diff(tableau, prepend=-1) > 0, ""))
    try:
        is_faithful = np.array_equal(check_tableaux(frame, constraints=[]).tableau, tableau)
    except InputError:
        is_faithful = False
    if not is_faithful:
        raise InputError(
            "In OTSoft's layout, a tableau with one candidate would run into another with the same input. "
            "Give them different inputs, or write another format."
        )
    if not table.constraints:
        raise InputError("An OTSoft file needs at least one constraint.")
    short = {long: name for name, long in table.short_names.items()}
    names = frame.columns[len(LEADING) :].tolist()
    header = [["", "", "", *names], ["", "", "", *(short.get(name, name) for name in names)]]
    rows = zip(*(column.tolist() for _, column in frame.items()), strict=True)
    return "".join("\t".join(map(_otsoft_cell, row)) + "\n" for row in (*header, *rows))


def _otsoft_cell(cell: object) -> str:
    """OTSoft knows no quoting, so quotes are added only where a reader would otherwise take the label's own away."""
    if not isinstance(cell, str):
        return str(cell)
    if re.search("[\t\n\r]", cell):
        raise InputError(f"An OTSoft file cannot hold the tab or line break in {cell!r}. Remove it, or write CSV.")
    return '"' + cell.replace('"', '""') + '"' if _LOOKS_QUOTED.fullmatch(cell) else cell
