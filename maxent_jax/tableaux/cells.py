"""What a cell means: a label, a blank or a number."""

import contextlib
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError

_DECIMAL = re.compile(r"[-+]?(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_PLAIN = str.maketrans("−－．＊０１２３４５６７８９", "--.*0123456789")
_MARKS = re.compile(r"\*[*\s]*+!?[*\s]*+")

SPREADSHEET_ERRORS = frozenset(
    {"#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "Err:501", "Err:508", "Err:509", "Err:510"}
    | {"#NOM?", "#NOME?", "#¿NOMBRE?", "#NAAM?", "#NAMN?", "#NAVN?", "#NAZWA?", "#NIMI?", "#NÉV?", "#AD?", "#ИМЯ?"}
)
"""What a spreadsheet, in several languages, leaves of a label such as -ed or +voi that it took for a formula."""


class Origin(NamedTuple):
    """Where rows came from, so that a message can point at one."""

    source: str
    """A file's name, or empty for a DataFrame."""
    row: Callable[[int], str]
    """From a position to words such as "line 6"."""

    def error(self, position: int, problem: str, column: str | None = None) -> InputError:
        place = [self.source, self.row(position), "" if column is None else f"column '{column}'"]
        return InputError(f"{', '.join(filter(None, place))}: {problem}")

    def general_error(self, problem: str) -> InputError:
        return InputError(f"{self.source}: {problem}" if self.source else problem)


def frame_origin(frame: pd.DataFrame) -> Origin:
    return Origin("", lambda position: f"row {frame.index[position]}")


def label_codes(column: pd.Series) -> np.ndarray:
    return coded_labels(column)[0]


def coded_labels(column: pd.Series, *, is_exact: bool = False) -> tuple[np.ndarray, list[object]]:
    """Number the distinct labels in order of appearance, with -1 for a blank, and list them as written.

    Labels that look the same are the same: spaces around them do not count, nor how Unicode composes their accents.
    `is_exact` saves the time that this takes.
    """
    # Labels held as Python objects hash faster from the bare array; Arrow and categories have their own ways.
    is_plain = isinstance(column.dtype, np.dtype) or getattr(column.dtype, "storage", None) == "python"
    codes, distinct = pd.factorize(np.asarray(column.array)) if is_plain else column.array.factorize()
    labels = distinct.tolist()
    with contextlib.suppress(TypeError):  # Not all labels are text.
        if is_exact and all(map(str.strip, labels)):
            return codes, labels
        bare = list(map(str.strip, labels))
        if all(bare) and bare == labels and unicodedata.is_normalized("NFC", "\n".join(bare)):
            return codes, labels
    if distinct.dtype.kind in "biuf":
        return codes, labels
    tidy = [
        unicodedata.normalize("NFC", label.strip()) or None if isinstance(label, str) else label for label in labels
    ]
    return np.append(pd.factorize(pd.Series(tidy, dtype=object))[0], -1)[codes], labels


def last_written(is_written: np.ndarray) -> np.ndarray:
    """For each row, the nearest row at or above it that is written."""
    return np.maximum.accumulate(np.where(is_written, np.arange(len(is_written)), 0))


def text_number(text: str) -> float:
    """Read a decimal, a blank as 0, or violation marks such as `**!`. Anything else is NaN."""
    text = text.strip().translate(_PLAIN)
    if not text:
        return 0.0
    if _DECIMAL.fullmatch(fatal_dropped := text.removesuffix("!").rstrip()):
        return float(fatal_dropped)
    return float(text.count("*")) if _MARKS.fullmatch(text) else np.nan


def cell_number(cell: object, allow_marks: bool) -> float:
    """The number in a cell of any type, or NaN."""
    if isinstance(cell, str):
        return text_number(cell) if allow_marks or "*" not in cell else np.nan
    if isinstance(cell, complex | np.complexfloating | np.datetime64 | np.timedelta64):
        return np.nan
    try:
        return float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        return np.nan


def column_numbers(column: pd.Series, name: str, origin: Origin, *, is_constraint: bool = False) -> np.ndarray:
    """A column of any type as finite floats, with blanks as 0. Each distinct cell is read once."""
    try:
        codes, distinct = column.array.factorize()
    except TypeError:  # Cells such as lists cannot be hashed.
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    numbers = np.array([*(cell_number(cell, is_constraint) for cell in distinct), 0.0])[codes]
    if not (is_finite := np.isfinite(numbers)).all():
        row = int(is_finite.argmin())
        problem = f"'{column.iloc[row]}' is not a finite number. Write a number, or leave the cell blank for 0."
        if is_constraint:
            problem += " If this column is not a constraint, list it in `labels`."
        raise origin.error(row, problem, name)
    return numbers


def whole_if_possible(numbers: np.ndarray) -> np.ndarray:
    is_whole = np.abs(numbers).max(initial=0) < 2**53 and (numbers == np.trunc(numbers)).all()
    return numbers.astype(np.int64) if is_whole else numbers
