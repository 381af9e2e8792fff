"""What calamine does not show of a workbook, looked up in its XML: formulas without results, merges and padded numbers.

The limits on size are applied here too, before calamine spells out a table that a tiny file can make vast.
"""

import datetime
import io
import re
from xml.etree import ElementTree
from zipfile import ZipFile

from maxent_jax.files import limits
from maxent_jax.files.grid import CellGrid

_FORMULA_OR_MERGE = re.compile(rb"[<:](?:f[ >/]|mergeCell )")
_FAR_CELL = re.compile(rb"r=.(?:[A-Z]{3}|[A-Z]{2}\d{6}|[A-Z]?\d{7})")
"""A sheet without such a reference is well within the limits."""
_RECALCULATE = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_AS_TEXT = "Format the column as Text and type the cell again."


def new_grid(source: str, name: str) -> CellGrid:
    return CellGrid(f"{source}, sheet '{name}'")


def put(grid: CellGrid, row: int, column: int, value: object, *, is_error: bool = False) -> None:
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


def survey_xlsx(archive: ZipFile, source: str, name: str) -> CellGrid:
    """One sheet's merged cells, uncalculated formulas, and labels such as 001 that are numbers with a format."""
    grid, book, digits = new_grid(source, name), archive.read("xl/workbook.xml"), _padded_styles(archive)
    sheets = {
        sheet.get("name"): _attributes(sheet)["id"] for sheet in ElementTree.fromstring(book).iterfind("*/{*}sheet")
    }
    links = {link.get("Id"): link.attrib["Target"] for link in _parse(archive, "xl/_rels/workbook.xml.rels")}
    target = links[sheets[name]]
    xml = archive.read("xl/" + target.lstrip("/").removeprefix("xl/"))
    if not (digits or _FORMULA_OR_MERGE.search(xml) or _FAR_CELL.search(xml)):
        return grid
    results: dict[tuple[int, int, str], str | None] = {}
    height = width = 0
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            corners = element.attrib["ref"].split(":")
            grid.merges.append((*_place(corners[0]), *_place(corners[-1])))
        elif tag == "c" and len(element) and "r" in element.attrib:
            row, column = _place(element.attrib["r"])
            if row > height or column >= width:
                limits.require_shape(grid.source, height := max(height, row), width := max(width, column + 1))
            facts = {child.tag.rpartition("}")[2]: child.text or "" for child in element}
            value, kind = facts.get("v"), element.get("t", "n")
            if "f" in facts:
                results[row, column, f"={facts['f']}"] = value if value or kind == "str" else None
            if value and kind == "n" and value.isdigit() and (style := element.get("s")) in digits:
                put(grid, row, column, value.zfill(digits[style]))
        elif tag == "row":
            element.clear()
    # XlsxWriter stores 0 for every formula, and leaves the calculation to whatever opens the file.
    has_placeholders = _RECALCULATE.search(book) and set(results.values()) <= {"0", "", None}
    for place, result in results.items():
        if result is None or has_placeholders:
            _put_uncalculated(grid, *place)
    return grid


def _parse(archive: ZipFile, member: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(member) if member in archive.namelist() else "<absent/>")


def _padded_styles(archive: ZipFile) -> dict[str | None, int]:
    """For each style that pads a number with zeros, to how many digits."""
    root = _parse(archive, "xl/styles.xml")
    codes = {each.get("numFmtId"): each.attrib["formatCode"] for each in root.iterfind("{*}numFmts/*")}
    styles = enumerate(codes.get(style.get("numFmtId"), "") for style in root.iterfind("{*}cellXfs/*"))
    return {str(number): len(code) for number, code in styles if re.fullmatch("00+", code)}


def _place(reference: str) -> tuple[int, int]:
    """From "B3" to row 3 and column 1."""
    letters, column = reference.rstrip("0123456789"), 0
    for letter in letters:
        column = 26 * column + int(letter, 36) - 9
    return int(reference[len(letters) :]), column - 1


def survey_ods(xml: bytes, source: str) -> dict[str, CellGrid]:
    """Each sheet's merged cells, errors and uncalculated formulas."""
    grids: dict[str, CellGrid] = {}
    grid, row, width = new_grid(source, ""), 1, 0
    for event, element in ElementTree.iterparse(io.BytesIO(xml), ("start", "end")):
        if event == "start" and element.tag.endswith("}table"):
            name = _attributes(element).get("name", "")
            grid, row, width = grids.setdefault(name, new_grid(source, name)), 1, 0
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
                        put(grid, row, column, "".join(cell.itertext()), is_error=True)
                column = next_column
            row = next_row
            element.clear()
    return grids


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {key.rpartition("}")[2]: value for key, value in element.items()}
