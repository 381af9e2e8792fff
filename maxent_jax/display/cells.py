"""Labels and numbers as the text of a table's cells."""

import math
import re
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
import pandas as pd

GAP = "..."
"""Stands for what was left out."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def label(value: object) -> str:
    """A label on one line, with control characters spelt out so that they cannot break a table or drive a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), str(value))


def brief_number(value: float) -> str:
    """A number that stands alone: whole if it is whole, and otherwise to four significant digits."""
    if _is_whole(value) or 1e4 <= abs(value) < 1e15:
        return f"{value:z.0f}"
    return f"{value:.4g}"


def fixed_number(value: float, decimals: int) -> str:
    """A number in a column. One too small or too large for the decimals keeps three digits, and NaN is blank."""
    if math.isnan(value):
        return ""
    return f"{value:z.{decimals}f}" if value == 0 or 1e-3 <= abs(value) < 1e12 else f"{value:.2e}"


def without_dust(weights: np.ndarray) -> np.ndarray:
    """Weights to print, with 0 for those that are only rounding error beside the others."""
    return np.where(np.abs(weights) < 1e-10 * np.abs(weights[np.isfinite(weights)]).max(initial=0), 0.0, weights)


def is_number(value: object) -> bool:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)  # Real alone is slow.


def column_cells(values: Sequence) -> list[str]:
    """A column's cells, with its floats to the same decimals: none if they are all whole."""
    if len(values) > 1 and set(map(type, values)) in ({float}, {int}):  # Long columns repeat a few numbers.
        codes, distinct = pd.factorize(np.array(values), use_na_sentinel=False)
        return np.array(_cells(distinct.tolist()), object)[codes].tolist()
    return _cells(values)


def _cells(values: Sequence) -> list[str]:
    whole = all(_is_whole(value) for value in values if is_number(value) and math.isfinite(value))
    cells = []
    for value in values:
        if isinstance(value, tuple | list | np.ndarray):
            cells.append(_vector(np.ravel(np.array(value, dtype=object))))
        elif pd.isna(value):
            cells.append("")
        elif is_number(value) and not isinstance(value, Integral):
            cells.append(brief_number(value) if whole else fixed_number(value, 4))
        else:
            cells.append(label(value))
    return cells


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def _is_whole(value: float) -> bool:
    return abs(value) < 1e15 and value == round(value)


def _vector(items: np.ndarray) -> str:
    return "(" + ", ".join(brief_number(item) if is_number(item) else label(item) for item in items) + ")"
