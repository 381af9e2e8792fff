import datetime
import zipfile

import openpyxl
import pytest

from maxent_jax.errors import InputError
from maxent_jax.files import limits, read_bias, read_tableaux

HEADER = ["Input", "Output", "Frequency", "A", "B"]
TABLE = [HEADER, ["pat", "pat", 12, 1, None], [None, "pa", 30, None, "**!"]]
ROWS = [["pat", "pat", 12, 1, 0], ["pat", "pa", 30, 0, 2]]


@pytest.fixture
def workbook(tmp_path):
    def save(edit=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in (sheets or {"Data": TABLE}).items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        if edit:
            edit(book["Data"])
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def rows(path, **options):
    return read_tableaux(path, **options).to_numpy().tolist()


def replace_in_sheet(path, old, new):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    assert old in members["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data.replace(old, new))


def test_the_only_sheet_of_its_kind_is_found(workbook):
    path = workbook(Notes=[["Read me"]], Priors=[["Constraint", "Mu", "Sigma"], ["A", 0, 2]], Data=TABLE, Empty=[])
    assert rows(path) == ROWS
    assert read_bias(path).to_numpy().tolist() == [["A", 0, 2]]


def test_several_sheets_of_tableaux_need_a_choice(workbook, inputs):
    path = workbook(Pilot=TABLE, Data=TABLE)
    with pytest.raises(InputError, match=r"'Pilot', 'Data'.*sheet"):
        read_tableaux(path)
    assert rows(path, sheet="Data") == rows(path, sheet=1) == ROWS
    with pytest.raises(InputError, match=r"no sheet 'data'.*'Pilot', 'Data'"):
        read_tableaux(path, sheet="data")
    with pytest.raises(InputError, match="not a workbook"):
        read_tableaux(inputs / "clean.csv", sheet="Data")


def test_otsoft_layout_away_from_the_corner(workbook):
    table = [[None] * 3 + ["A", "B"], [None] * 3 + ["a", "b"], *TABLE[1:], ["Total", None, "=SUM(E5:E6)"]]
    path = workbook(Data=[["Pilot", datetime.date(2020, 1, 1)], [], *([None, None, *row] for row in table)])
    assert rows(path) == ROWS


def test_a_wrong_stated_size_loses_no_rows(workbook):
    replace_in_sheet(path := workbook(), b"A1:E3", b"A1:D2")
    assert rows(path) == ROWS


def test_numbers_as_labels_read_as_they_are_shown(workbook):
    def pad(sheet):
        sheet["B3"].number_format = "000"

    path = workbook(pad, Data=[HEADER, [1, 1, 1, 0, 1], [1.0, 1, 1, 1, 0], [1, True, 0, 1, 1]])
    assert [row[:2] for row in rows(path)] == [["1", "1"], ["1", "001"], ["1", "TRUE"]]


@pytest.mark.parametrize(
    ("cell", "value", "message"),
    [
        ("B3", datetime.date(2020, 3, 1), "row 3, column 'Output': Excel has made a date"),
        ("D2", datetime.date(2020, 5, 1), "row 2, column 'A': Excel has made a date"),
        ("B3", "#NAME?", "row 3, column 'Output': the cell holds the error"),
        ("D3", "=1+1", "row 3, column 'A': the formula =1\\+1 has no saved result"),
        ("C3", "1,234", "could mean"),
    ],
)
def test_cells_that_excel_has_spoilt(workbook, cell, value, message):
    with pytest.raises(InputError, match=message):
        read_tableaux(workbook(lambda sheet: sheet.__setitem__(cell, value)))


def test_formulas_give_their_saved_results(workbook):
    path = workbook(Data=[HEADER, ["pat", "pat", "=6*2", 1, 0], TABLE[2]])
    with zipfile.ZipFile(path) as archive:
        formula = b"<f>6*2</f>"
        blank = archive.read("xl/worksheets/sheet1.xml").split(formula)[1].split(b"</c>")[0]
    replace_in_sheet(path, formula + blank, formula + b"<v>12</v>")
    assert rows(path) == ROWS


def test_merged_cells_hold_for_all_their_rows(workbook):
    def merge(sheet):
        for cells in ("A2:A3", "A4:A5", "D2:D3", "F2:F5"):
            sheet.merge_cells(cells)

    table = [[*HEADER, "Group"], ["a", "x", 1, 2, 0, "s"], [None, "y", 1], ["a", "z", 1], [None, "w", 1, 0, 1]]
    frame = read_tableaux(workbook(merge, Data=table))
    assert frame[["Tableau", "Group", "A"]].to_numpy().T.tolist() == [list("1122"), list("ssss"), [2, 2, 0, 0]]
    with pytest.raises(InputError, match="row 2, column 'A': the cell is merged"):
        read_tableaux(workbook(lambda sheet: sheet.merge_cells("D2:E2")))


def test_the_size_limit_is_on_the_unpacked_workbook(workbook, monkeypatch):
    path = workbook()
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", path.stat().st_size)
    with pytest.raises(InputError, match="bytes unpacked"):
        read_tableaux(path)


@pytest.mark.parametrize("name", ["libreoffice.ods", "libreoffice.xls"])
def test_workbooks_that_libreoffice_saved(inputs, name):
    path = inputs / name
    assert rows(path, sheet="Data") == rows(path, sheet=0) == ROWS
    merged = read_tableaux(path, sheet="Merged")
    assert merged[["Tableau", "A"]].to_numpy().T.tolist() == [list("1122"), [2, 2, 0, 0]]
    for sheet, message in {
        None: "several sheets",
        "Error": "row 3, column 'A': the cell holds the error #DIV/0!",
        "Label": "row 3, column 'Input': the cell holds the error #",
        "Date": "row 3, column 'Output': Excel has made a date",
    }.items():
        with pytest.raises(InputError, match=message):
            read_tableaux(path, sheet=sheet)


def ods_with_row(inputs, tmp_path, row):
    with zipfile.ZipFile(inputs / "libreoffice.ods") as old, zipfile.ZipFile(tmp_path / "new.ods", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</table:table-row>", b"</table:table-row>" + row.encode(), 1))
    return tmp_path / "new.ods"


@pytest.mark.parametrize(
    ("down", "across", "what"), [(10**9, 1, "candidates"), (1, 10**6, "constraints"), (10**6, 5000, "cells")]
)
def test_limits_come_before_repeated_cells_are_spelled_out(inputs, tmp_path, down, across, what):
    cell = f'<table:table-cell table:number-columns-repeated="{across}" office:value-type="float" office:value="1"/>'
    row = f'<table:table-row table:number-rows-repeated="{down}">{cell}</table:table-row>'
    with pytest.raises(InputError, match=f"over the limit of .* {what}"):
        read_tableaux(ods_with_row(inputs, tmp_path, row), sheet="Data")


def test_an_ods_formula_without_a_result(inputs, tmp_path):
    label = '<table:table-cell office:value-type="string"><text:p>pat</text:p></table:table-cell>'
    row = f'<table:table-row>{label * 2}<table:table-cell table:formula="of:=1+1"/></table:table-row>'
    with pytest.raises(InputError, match=r"row 2, column 'Frequency': the formula =1\+1 has no saved result"):
        read_tableaux(ods_with_row(inputs, tmp_path, row), sheet="Data")


def test_the_limits_cover_xls(inputs, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", 10)
    with pytest.raises(InputError, match="limit of 10 cells"):
        read_tableaux(inputs / "libreoffice.xls", sheet="Data")
