"""Numbers as different countries write them: 1,234.5 and 1.234,5 and 1 234,5."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

import pandas as pd

from maxent_jax.tableaux.cells import Origin, text_number

_OTHER = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(
        rf"[-+−]?[1-9][0-9]{{0,2}}([{other} '’\u00a0\u2009\u202f])[0-9]{{3}}(?:\1[0-9]{{3}})*(?:[{mark}][0-9]+)?"
    )
    for mark, other in _OTHER.items()
}


def _reading(text: str, mark: str) -> float:
    """The value of `text` if `mark` is the decimal mark, or NaN."""
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped[1], "")
    return math.nan if _OTHER[mark] in text else text_number(text.replace(mark, "."))


def _readings(text: str) -> dict[str, float]:
    return {mark: value for mark in _OTHER if not math.isnan(value := _reading(text.strip(), mark))}


@lru_cache(4096)  # The same few numbers fill most cells.
def is_number(text: str) -> bool:
    return bool(text.strip() and _readings(text))


def holds_number(cell: object) -> bool:
    return is_number(cell) if isinstance(cell, str) else not pd.isna(cell)


def decimal_marks(cells: Iterable[object]) -> set[str]:
    """The decimal marks shown by cells that can be read in only one way."""
    marked = (_readings(cell) for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell))
    return {mark for readings in marked if len(readings) == 1 for mark in readings}


def plain_numbers(column: pd.Series, name: str, origin: Origin, *, decimal: str, is_certain: bool) -> pd.Series:
    """Turn the cells that hold local forms of numbers into floats, and leave the rest as they are.

    Unless `decimal` is certain, a cell such as 1,234 is refused where it would be read as a thousand and more.
    """
    codes, distinct = pd.factorize(column.to_numpy(object))
    cells = distinct.tolist()
    for code, cell in enumerate(cells):
        if not isinstance(cell, str) or "*" in cell or not (readings := _readings(cell)):
            continue
        if len(set(readings.values())) > 1 and _OTHER[decimal] in cell and not is_certain:
            low, high = sorted(readings.values(), key=abs)
            problem = (
                f"'{cell}' could mean {low:g} or {high:g}. Write numbers without thousands separators and with a "
                "decimal point, or name the decimal mark with decimal=',' or decimal='.'."
            )
            raise origin.error(int((codes == code).argmax()), problem, name)
        cells[code] = readings.get(decimal, next(iter(readings.values()))) if cell.strip() else None
    return pd.Series([*cells, None], dtype=object).take(codes)
