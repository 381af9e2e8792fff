"""Write an Excel workbook, through openpyxl."""

import io
import math
import re

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from maxent_jax.errors import InputError

_LONGEST_TEXT = 32_767
_LOOKS_ESCAPED = re.compile("_(?=x[0-9A-Fa-f]{4}_)")
"""In a workbook _x0041_ stands for A, unless its first underscore is itself written in that way."""


def workbook_bytes(frame: pd.DataFrame, *, title: str = "Tableaux", frozen: str = "D2") -> bytes:
    """A workbook of one sheet, in which text stays text even when it is edited."""
    columns = [[name, *column.tolist()] for name, column in frame.items()]
    for text in {value for column in columns for value in column if isinstance(value, str)}:
        if len(text) > _LONGEST_TEXT or ILLEGAL_CHARACTERS_RE.search(text) or re.search("[\ufffe\uffff]", text):
            raise InputError(f"A workbook cannot hold the label {text[:50]!r}. Change it, or write CSV.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)
    sheet.freeze_panes = frozen

    def cell(value: object) -> object:
        if isinstance(value, int):
            return value
        if value is None or (isinstance(value, float) and not math.isfinite(value)):
            return None if pd.isna(value) else str(value)
        # openpyxl's own way with floats drops their last digit.
        typed = WriteOnlyCell(sheet, _LOOKS_ESCAPED.sub("_x005F_", str(value)))
        if isinstance(value, str):
            typed.data_type, typed.number_format = "s", "@"
        else:
            typed.data_type = "n"
        return typed

    for row in zip(*columns, strict=True):
        sheet.append(list(map(cell, row)))
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()
