"""Keep text in a CSV file from running as a formula, in a way that can be undone.

A spreadsheet runs a cell that starts with = + - or @, so such a cell gets an apostrophe in front. So does one that
already has apostrophes before such a sign, which keeps the two apart. Stress marks as in 'stad are left alone.
"""

import csv
import re
from collections.abc import Iterable

import pandas as pd

_RISKY = re.compile(r"['\s]*[-=+@＝＋－＠]|'*[\t\r]")
_QUOTED_ESCAPE = re.compile(f"\"'(?:{_RISKY.pattern})")
_NEGATIVE_NUMBER = re.compile(r"-(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def _is_risky(text: str) -> bool:
    return bool(_RISKY.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text.lstrip("'"))


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_risky(text[1:]) else text


def may_be_escaped(csv_file: bytes) -> bool:
    """`csv_text` quotes each cell that it escapes, which people who type a stress mark do not."""
    return b"'" in csv_file and b"\"'" in csv_file and bool(_QUOTED_ESCAPE.search(csv_file.decode()))


def looks_escaped(texts: Iterable[str]) -> bool:
    """Whether these could be the work of `csv_text`. If any sign stands bare, the apostrophes are the author's."""
    return all(text.startswith("'") for text in set(texts) if _is_risky(text))


def csv_text(frame: pd.DataFrame) -> str:
    """Any frame as CSV, without its index, in which no cell or column name runs as a formula in a spreadsheet."""
    needs_quotes = False

    def escape(cell: object) -> object:
        nonlocal needs_quotes
        if pd.api.types.is_number(cell) or cell is None or cell is pd.NA or cell is pd.NaT:
            return cell
        text = str(cell)
        # Spreadsheets may be set to split at semicolons and tabs as well.
        needs_quotes |= (is_risky := _is_risky(text)) or ";" in text or "\t" in text or "\r" in text
        return "'" + text if is_risky else text

    columns = {
        position: column.array if column.dtype.kind in "biuf" else pd.array(list(map(escape, column)), dtype=object)
        for position, (_, column) in enumerate(frame.items())
    }
    safe = pd.DataFrame(columns).set_axis([escape(name) for name in frame.columns], axis=1)
    # The reader takes an apostrophe for an escape only in a file that quotes it.
    quoting = csv.QUOTE_NONNUMERIC if needs_quotes else csv.QUOTE_MINIMAL
    return str(safe.to_csv(index=False, lineterminator="\n", quoting=quoting))
