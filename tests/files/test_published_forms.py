"""The forms in which people publish tableaux, each also saved again in other formats."""

import csv
import json
import warnings
from functools import partial
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from maxent_jax.errors import InputError, InputWarning
from maxent_jax.files import load_table, read_tableaux

FORMS = Path(__file__).parents[1] / "data" / "inputs" / "published-forms"
EXPECTED = json.loads((FORMS / "expected.json").read_text(encoding="utf-8"))["files"]
TABLES = [name for name in EXPECTED if name.endswith((".csv", ".txt", ".xlsx")) and "praat" not in name]
TABLES.remove("uncalculated-formulas.xlsx")

read_excel = partial(pd.read_excel, engine="openpyxl")
pytestmark = pytest.mark.filterwarnings("ignore::maxent_jax.errors.InputWarning")


def check(source, name):
    expected = EXPECTED[name]
    if "error_names" in expected:
        with pytest.raises(InputError) as error:
            load_table(source)
        assert all(word in str(error.value).replace(str(source), "") for word in expected["error_names"])
        return
    tables = [load_table(source)]
    if isinstance(source, Path):
        frame = read_tableaux(source)
        with warnings.catch_warnings(action="error", category=InputWarning):  # The user has been told once.
            tables.append(load_table(frame))
    for table in tables:
        assert list(table.constraints) == expected["constraints"]
        assert (table.counts.sum(), table.tableau.max() + 1) == pytest.approx((expected["n"], expected["tableaux"]))


def cells(name):
    if name.endswith(".xlsx"):
        return [list(row) for row in openpyxl.load_workbook(FORMS / name).active.iter_rows(values_only=True)]
    lines = (FORMS / name).read_text(encoding="utf-8").splitlines()
    return list(csv.reader(lines, delimiter="," if name.endswith(".csv") else "\t"))


@pytest.mark.parametrize("name", EXPECTED)
def test_as_published(name):
    check(FORMS / name, name)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("name", TABLES)
def test_saved_as_text(tmp_path, name, separator):
    with (path := tmp_path / "twin").open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, delimiter=separator).writerows(cells(name))
    check(path, name)


@pytest.mark.parametrize("name", TABLES)
def test_saved_as_a_workbook_with_a_title_and_a_margin(tmp_path, name):
    book = openpyxl.Workbook()
    for row in [["Codas"], [], *([None, *row] for row in cells(name))]:
        book.active.append(row)
    book.save(path := tmp_path / "twin.xlsx")
    check(path, name)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("solver-columns.xlsx", lambda path: read_excel(path, header=1)),
        *((name, read_excel) for name in ("total-in-header.xlsx", "side-table.xlsx")),
        *((name, pd.read_table) for name in ("tab-prob.txt", "negative-violations.txt", "lexeme-column.txt")),
        *((name, pd.read_csv) for name in TABLES if name.endswith(".csv") and not name.startswith(("text", "nest"))),
    ],
)
def test_as_a_dataframe(name, read):
    check(read(FORMS / name), name)
