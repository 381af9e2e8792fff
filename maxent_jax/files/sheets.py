"""Read the sheets of a workbook: .xlsx through openpyxl, and .ods and .xls through calamine.

Neither library shows every merged cell, error or formula without a result, so those are looked up in the XML.
"""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from typing import Any
from xml.etree import ElementTree

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.grid import CellGrid, Grid

Choice = str | int | None

_FORMULA_OR_MERGE = re.compile(rb"[<:](?:f[ >/]|mergeCell )")
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_AS_TEXT = "Format the column as Text and type the cell again."


def sheet_grid(data: bytes, source: str, sheet: Choice, is_wanted: Callable[[Grid], bool]) -> Grid:
    """The given sheet or, by default, the only visible one for which `is_wanted` holds."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles and the like.
            grids = dict(_read_sheets(data, source, sheet))
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Damage can raise nearly anything, and a panic in calamine is no Exception.
        raise InputError(
            f"{source} is not a readable workbook ({error}). Save it as .xlsx or CSV, with no password."
        ) from error
    filled = {name: grid for name, grid in grids.items() if next(grid.rows(), None)}
    if not filled:
        raise InputError(f"{next(iter(grids.values())).source if grids else source} is empty.")
    wanted = {name: grid for name, grid in filled.items() if is_wanted(grid)} or filled
    if len(wanted) > 1:
        names = ", ".join(f"'{name}'" for name in wanted)
        raise InputError(f"{source} has several sheets that could be meant: {names}. Choose one with `sheet`.")
    return next(iter(wanted.values()))


def _read_sheets(data: bytes, source: str, choice: Choice) -> Iterator[tuple[str, Grid]]:
    if not data.startswith(b"PK"):
        return _calamine_sheets(data, source, choice, None)
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        limits.require(source, unpacked, limits.WORKBOOK_BYTES, "bytes unpacked")
        if "content.xml" in archive.namelist():
            return _calamine_sheets(data, source, choice, _survey_ods(archive.read("content.xml"), source))
    return _xlsx_sheets(data, source, choice)


def _chosen(is_visible: dict[str, bool], choice: Choice, source: str) -> list[str]:
    names = list(is_visible)
    if choice is None:
        return [name for name in names if is_visible[name]]
    if choice in names or (isinstance(choice, int) and 0 <= choice < len(names)):
        return [names[choice] if isinstance(choice, int) else choice]
    raise InputError(f"{source} has no sheet {choice!r}. Its sheets are {', '.join(map(repr, names))}.")


def _new_grid(source: str, name: str) -> CellGrid:
    return CellGrid(f"{source}, sheet '{name}'")


def _put(grid: CellGrid, row: int, column: int, value: object, *, is_error: bool = False) -> None:
    if is_error:
        grid.faults[row, column] = f"the cell holds the error {value}. Mend its formula, or for a label: {_AS_TEXT}"
    elif isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        grid.faults[row, column] = f"Excel has made a date or time of this cell ({value}). {_AS_TEXT}"
        value = str(value)
    grid.cells.setdefault(row, {})[column] = value


def _put_uncalculated(grid: CellGrid, row: int, column: int, formula: str) -> None:
    grid.cells.setdefault(row, {})[column] = formula
    grid.faults[row, column] = (
        f"the formula {formula} has no saved result. Open the workbook in a spreadsheet, recalculate it, and save it."
    )


def _xlsx_sheets(data: bytes, source: str, choice: Choice) -> Iterator[tuple[str, Grid]]:
    reader = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    reader.read()
    with reader.archive as archive:
        members = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
        is_stale = bool(_RECALCULATE.search(archive.read(reader.parser.workbook_part_name)))
        is_visible = {sheet.title: sheet.sheet_state == "visible" for sheet in reader.wb.worksheets}
        for name in _chosen(is_visible, choice, source):
            grid, sheet, width = _new_grid(source, name), reader.wb[name], 0
            sheet.reset_dimensions()  # Some programs state a wrong size, which would cut the table short.
            for number, cells in enumerate(sheet.iter_rows(), 1):
                for column, cell in enumerate(cells):
                    if cell.value is not None:
                        _put(grid, number, column, _as_shown(cell), is_error=cell.data_type == "e")
                width = max(width, max(grid.cells.get(number, [0])) + 1)
                limits.require_shape(grid.source, number, 1)
                limits.require_shape(grid.source, len(grid.cells), width)
            if _FORMULA_OR_MERGE.search(xml := archive.read(members[name])):
                _survey_xlsx(grid, xml, is_stale)
            yield name, grid


def _as_shown(cell: Any) -> object:
    """A label such as 001 may be stored as the number 1, with a format that pads it."""
    value = cell.value
    if type(value) is int and value >= 0 and cell.has_style and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def _survey_xlsx(grid: CellGrid, xml: bytes, is_stale: bool) -> None:
    """Note merged cells and uncalculated formulas. `is_stale` says that the workbook asks to be recalculated."""
    results: dict[tuple[int, int, str], str | None] = {}
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            left, top, right, bottom = range_boundaries(element.attrib["ref"])
            grid.merges.append((top, left - 1, bottom, right - 1))
        elif tag == "c" and (formula := element.findtext("{*}f")) is not None:
            row, column = coordinate_to_tuple(element.attrib["r"])
            result = element.findtext("{*}v")
            results[row, column - 1, f"={formula}"] = result if result or element.get("t") == "str" else None
        elif tag == "row":
            element.clear()
    # XlsxWriter stores 0 for every formula, and leaves the calculation to whatever opens the file.
    has_placeholders = is_stale and set(results.values()) <= {"0", "", None}
    for place, result in results.items():
        if result is None or has_placeholders:
            _put_uncalculated(grid, *place)
    limits.require_shape(grid.source, len(grid.cells), max(map(max, grid.cells.values()), default=0) + 1)


def _calamine_sheets(
    data: bytes, source: str, choice: Choice, surveys: dict[str, CellGrid] | None
) -> Iterator[tuple[str, Grid]]:
    """`surveys` has what `_survey_ods` found, and is None for .xls, which cannot hold many cells."""
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        for name in _chosen(
            {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}, choice, source
        ):
            sheet = book.get_sheet_by_name(name, load_merged_cells=surveys is None)
            grid = _new_grid(source, name) if surveys is None else surveys[name]
            limits.require_shape(grid.source, sheet.height, sheet.width)
            if surveys is None:
                grid.merges = [(top + 1, left, end[0] + 1, end[1]) for (top, left), end in sheet.merged_cell_ranges]
            rows: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            for number, cells in enumerate(rows, 1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, CellError):
                        _put(grid, number, column, cell.value, is_error=True)
                    elif cell != "" and (number, column) not in grid.faults:
                        _put(grid, number, column, cell)
            yield name, grid


def _survey_ods(xml: bytes, source: str) -> dict[str, CellGrid]:
    """Each sheet's merged cells, errors and uncalculated formulas.

    This also applies the limits before calamine spells out repeated cells, of which a tiny file can hold billions.
    """
    grids: dict[str, CellGrid] = {}
    grid, row, width = _new_grid(source, ""), 1, 0
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        if event == "start" and element.tag.endswith("}table"):
            name = _attributes(element).get("name", "")
            grid, row, width = grids.setdefault(name, _new_grid(source, name)), 1, 0
        elif event == "end" and element.tag.endswith("}table-row"):
            column, next_row = 0, row + int(_attributes(element).get("number-rows-repeated", 1))
            for cell in element:
                facts = _attributes(cell)
                next_column = column + int(facts.get("number-columns-repeated", 1))
                if "value-type" in facts or "formula" in facts:
                    limits.require_shape(grid.source, next_row - 1, width := max(width, next_column))
                    down, across = (int(facts.get(f"number-{way}-spanned", 1)) - 1 for way in ("rows", "columns"))
                    if down or across:
                        grid.merges.append((row, column, row + down, column + across))
                    if "value-type" not in facts:
                        _put_uncalculated(grid, row, column, facts["formula"].removeprefix("of:"))
                    elif "formula" in facts and "error" in cell.attrib.values():
                        _put(grid, row, column, "".join(cell.itertext()), is_error=True)
                column = next_column
            row = next_row
            element.clear()
    return grids


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}
