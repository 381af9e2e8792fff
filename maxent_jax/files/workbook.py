"""Excel workbooks, through openpyxl."""

import datetime
import io
import math
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.grid import Grid, Row
from maxent_jax.files.numerals import holds_number

_FORMULA_OR_MERGE = re.compile(rb"[<:](?:f[ >/]|mergeCell )")
_LONGEST_TEXT = 32_767
_AS_TEXT = "Format the column as Text in Excel and type the cell again."


class SheetGrid(Grid):
    unit = "row"

    def __init__(self, sheet: Any, xml: bytes, source: str) -> None:
        self.source = source
        self.faults: dict[tuple[int, int], str] = {}
        self._cells: dict[int, dict[int, object]] = {}
        self._merges: list[tuple[int, int, int, int]] = []
        self._width = 0
        sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
        for number, cells in enumerate(sheet.iter_rows(), 1):
            if filled := {column: self._value(cell) for column, cell in enumerate(cells) if cell.value is not None}:
                self._cells[number] = filled
                self._width = max(self._width, max(filled) + 1)
            limits.require_shape(source, number, 1)
            limits.require_shape(source, len(self._cells), self._width)
        if _FORMULA_OR_MERGE.search(xml):
            self._find_formulas_and_merges(xml)

    def _value(self, cell: Any) -> object:
        value, place = cell.value, (cell.row, cell.column - 1)
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
            self.faults[place] = f"Excel has made a date or time of this cell ({value}). {_AS_TEXT}"
            return str(value)
        if cell.data_type == "e":
            self.faults[place] = f"the cell holds the error {value}. Mend its formula, or for a label: {_AS_TEXT}"
        elif type(value) is int and value >= 0 and cell.has_style and re.fullmatch("00+", cell.number_format):
            return str(value).zfill(len(cell.number_format))
        return value

    def _find_formulas_and_merges(self, xml: bytes) -> None:
        """openpyxl's streaming reader shows neither merged cells nor which blanks are formulas with no saved result."""
        for _, element in ElementTree.iterparse(io.BytesIO(xml)):
            tag = element.tag.rpartition("}")[2]
            if tag == "mergeCell":
                self._merges.append(range_boundaries(element.attrib["ref"]))
            elif tag == "c" and element.find("{*}f") is not None:
                result = element.findtext("{*}v")
                if result is None or (not result and element.get("t") != "str"):
                    row, column = coordinate_to_tuple(element.attrib["r"])
                    formula = f"={element.findtext('{*}f')}"
                    self._cells[row] = dict(sorted((self._cells.get(row, {}) | {column - 1: formula}).items()))
                    self._width = max(self._width, column)
                    self.faults[row, column - 1] = (
                        f"the formula {formula} has no saved result. Open the workbook in Excel and save it."
                    )
            elif tag == "row":
                element.clear()
        self._cells = dict(sorted(self._cells.items()))
        limits.require_shape(self.source, len(self._cells), self._width)

    def rows(self) -> Iterator[Row]:
        for number, cells in self._cells.items():
            if filled := {column: text for column, cell in cells.items() if (text := _text(cell).strip())}:
                yield Row(number, filled)

    def body(self, first: int, *, inputs: int, text: Collection[int], decimal: str) -> pd.DataFrame:
        rows = {number: cells for number, cells in self._cells.items() if number >= first}
        width = max(self._width, max(text) + 1)
        frame = pd.DataFrame(
            {column: pd.Series([cells.get(column) for cells in rows.values()], dtype=object) for column in range(width)}
        ).set_axis(list(rows))
        for left, top, right, bottom in self._merges:
            value = rows.get(top, {}).get(left - 1)
            if right > left and holds_number(value) and left - 1 not in text:
                self.faults[top, left - 1] = "the cell is merged with its neighbour. Give each column its own number."
            elif value is not None and left - 1 != inputs:  # A merged input is one written only on its first row.
                frame.loc[top:bottom, left - 1] = value
        for column in text:
            frame[column] = pd.Series(list(map(_text, frame[column])), frame.index, dtype=object)
        return frame


def _text(cell: object) -> str:
    """A cell as Excel shows it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return "" if cell is None else f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def sheet_grid(data: bytes, source: str, sheet: str | int | None, is_wanted: Callable[[Grid], bool]) -> Grid:
    """The given sheet or, by default, the only visible one for which `is_wanted` holds."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.require(source, unpacked, limits.WORKBOOK_BYTES, "bytes unpacked")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and the like.
            grids = _read_sheets(data, source, sheet)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged workbook can make openpyxl raise nearly anything.
        raise InputError(f"{source} is not a readable Excel workbook ({error}). Save it as .xlsx or CSV.") from error
    filled = {name: grid for name, grid in grids.items() if next(grid.rows(), None)}
    if not filled:
        raise InputError(f"{next(iter(grids.values())).source if grids else source} is empty.")
    wanted = {name: grid for name, grid in filled.items() if is_wanted(grid)} or filled
    if len(wanted) > 1:
        names = ", ".join(f"'{name}'" for name in wanted)
        raise InputError(f"{source} has several sheets that could be meant: {names}. Choose one with `sheet`.")
    return next(iter(wanted.values()))


def _read_sheets(data: bytes, source: str, choice: str | int | None) -> dict[str, Grid]:
    reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.read()
    with reader.archive as archive:
        sheets = reader.wb.worksheets
        names = [sheet.title for sheet in sheets]
        if choice is None:
            sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        elif choice in names:
            sheets = [reader.wb[choice]]
        elif isinstance(choice, int) and 0 <= choice < len(sheets):
            sheets = [sheets[choice]]
        else:
            raise InputError(f"{source} has no sheet {choice!r}. Its sheets are {', '.join(map(repr, names))}.")
        members = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
        return {
            sheet.title: SheetGrid(sheet, archive.read(members[sheet.title]), f"{source}, sheet '{sheet.title}'")
            for sheet in sheets
        }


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
        typed = WriteOnlyCell(sheet, str(value))  # openpyxl's own way with floats drops their last digit.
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
