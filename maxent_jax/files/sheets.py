"""Read the sheets of a workbook, whether .xlsx, .ods or .xls, through calamine."""

import io
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from maxent_jax.errors import InputError
from maxent_jax.files import limits
from maxent_jax.files.grid import CellGrid, Grid
from maxent_jax.files.sheet_xml import new_grid, put, survey_ods, survey_xlsx

Choice = str | int | None


def sheet_grid(data: bytes, source: str, sheet: Choice, is_wanted: Callable[[Grid], bool]) -> Grid:
    """The given sheet or, by default, the only visible one for which `is_wanted` holds."""
    try:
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
    archive = zipfile.ZipFile(io.BytesIO(data))
    unpacked = sum(member.file_size for member in archive.infolist())
    limits.require(source, unpacked, limits.WORKBOOK_BYTES, "bytes unpacked")
    if "content.xml" in archive.namelist():
        return _calamine_sheets(data, source, choice, survey_ods(archive.read("content.xml"), source).__getitem__)
    return _calamine_sheets(data, source, choice, partial(survey_xlsx, archive, source))


def _chosen(is_visible: dict[str, bool], choice: Choice, source: str) -> list[str]:
    names = list(is_visible)
    if choice is None:
        return [name for name in names if is_visible[name]]
    if choice in names or (isinstance(choice, int) and 0 <= choice < len(names)):
        return [names[choice] if isinstance(choice, int) else choice]
    raise InputError(f"{source} has no sheet {choice!r}. Its sheets are {', '.join(map(repr, names))}.")


def _calamine_sheets(
    data: bytes, source: str, choice: Choice, survey: Callable[[str], CellGrid] | None
) -> Iterator[tuple[str, Grid]]:
    """`survey` gives what a sheet's XML shows. It is None for .xls, which has none, and cannot hold many cells."""
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        for name in _chosen(
            {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}, choice, source
        ):
            grid = new_grid(source, name) if survey is None else survey(name)
            sheet = book.get_sheet_by_name(name, load_merged_cells=survey is None)
            limits.require_shape(grid.source, sheet.height, sheet.width)
            if survey is None:
                grid.merges = [(top + 1, left, end[0] + 1, end[1]) for (top, left), end in sheet.merged_cell_ranges]
            rows: Any = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            for number, cells in enumerate(rows, 1):
                known = grid.cells.get(number, {})
                filled = {column: cell for column, cell in enumerate(cells) if cell != "" and column not in known}
                if filled:
                    grid.cells[number] = filled | known
                if not {str, float, int}.issuperset(map(type, cells)):
                    for column, cell in filled.items():
                        is_error = isinstance(cell, CellError)
                        put(grid, number, column, cell.value if is_error else cell, is_error=is_error)
            yield name, grid
