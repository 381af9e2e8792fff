"""Labels and numbers as the text of a table's cells."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Real
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

GAP = "..."
"""Stands for what was left out."""

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_MARKUP = re.compile(r"(\{\}|\*[^*]+\*)")


class Phrase(str):
    """The library's own words, which may have italics and symbols. Any other string is printed as it was typed."""

    template: str
    values: tuple[object, ...]
    rows: int | None = None
    """For a note that sums up a table's rows, how many they are. It is untrue of a slice, which leaves it out."""


class Run(NamedTuple):
    """A stretch of text in one style."""

    text: str
    style: Literal["typed", "roman", "italic"]


def phrase(template: str, *values: object, rows: int | None = None) -> Phrase:
    """Words in which ``*p*`` is italic, and each ``{}`` is a value: a float to be rounded, or text to keep as it is."""
    made = Phrase("".join(run.text for run in _filled(template, values)))
    made.template, made.values, made.rows = template, values, rows
    return made


def runs(text: str) -> Iterator[Run]:
    """Text in pieces, for a format to escape and style."""
    return _filled(text.template, text.values) if isinstance(text, Phrase) else iter([Run(text, "typed")])


def rounded(text: str, digits: int) -> str:
    """A title or note on one line, with any floats of a phrase to these decimals."""
    if not isinstance(text, Phrase):
        return label(text)
    return phrase(text.template, *(paper_number(v, digits) if isinstance(v, float) else v for v in text.values))


def _filled(template: str, values: Sequence[object]) -> Iterator[Run]:
    remaining = iter(values)
    for piece in filter(None, _MARKUP.split(template)):
        if piece == "{}":
            value = next(remaining)
            yield from runs(fixed_number(value, 4) if isinstance(value, float) else label(value))
        else:
            yield Run(piece[1:-1], "italic") if piece[0] == "*" else Run(piece, "roman")


def label(value: object) -> str:
    """A label on one line, with control characters spelt out so that they cannot break a table or drive a terminal."""
    if isinstance(value, Phrase):
        return value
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


def paper_number(value: float, digits: int) -> str:
    """A number as journals print it, with a true minus sign. NaN is blank."""
    if math.isnan(value):
        return ""
    return typeset(f"{value:z.{digits}f}" if abs(value) < 1e12 else f"{value:.2e}")


def digits_for(error: float, digits: int) -> int:
    """The decimals for an estimate: more than were asked for if a small standard error would print as 0.

    A slope on milliseconds, say, is tiny without being negligible. Below 1e-9 an error is only rounding.
    """
    return 1 - math.floor(math.log10(error)) if 1e-9 < error < 0.5 * 10.0 ** -max(digits, 2) else digits


def typeset(number: str) -> str:
    return number.replace("-", "−").replace("inf", "∞")


def without_dust(weights: np.ndarray) -> np.ndarray:
    """Weights to print, with 0 for those that are only rounding error beside the others."""
    return np.where(np.abs(weights) < 1e-10 * np.abs(weights[np.isfinite(weights)]).max(initial=0), 0.0, weights)


def is_number(value: object) -> bool:
    return isinstance(value, float | int | Real) and not isinstance(value, bool)  # Real alone is slow.


def column_cells(values: Sequence, digits: int | None = None) -> list[str]:
    """A column's cells, with its floats to the same decimals: none if they are all whole.

    `digits` asks for a paper's style; without it they are for the screen.
    """
    if len(values) > 1 and set(map(type, values)) in ({float}, {int}):  # Long columns repeat a few numbers.
        codes, distinct = pd.factorize(np.array(values), use_na_sentinel=False)
        return np.array(_cells(distinct.tolist(), digits), object)[codes].tolist()
    return _cells(values, digits)


def _cells(values: Sequence, digits: int | None) -> list[str]:
    whole = all(_is_whole(value) for value in values if is_number(value) and math.isfinite(value))
    number: Callable[[float], str]
    if digits is None:
        number = brief_number if whole else lambda value: fixed_number(value, 4)
    else:
        number = lambda value: paper_number(value, 0 if whole else digits)  # noqa: E731
    cells = []
    for value in values:
        if isinstance(value, tuple | list | np.ndarray):
            cells.append(_vector(np.ravel(np.array(value, dtype=object))))
        elif pd.isna(value):
            cells.append("")
        elif is_number(value) and not isinstance(value, Integral):
            cells.append(number(value))
        elif digits is not None and isinstance(value, bool | np.bool_):
            cells.append("yes" if value else "no")
        else:
            cells.append(typeset(str(value)) if digits is not None and is_number(value) else label(value))
    return cells


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def _is_whole(value: float) -> bool:
    return abs(value) < 1e15 and value == round(value)


def _vector(items: np.ndarray) -> str:
    return "(" + ", ".join(brief_number(item) if is_number(item) else label(item) for item in items) + ")"
