import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from maxent_jax.display.tables import html_table, text_table


def cells(frame, **options):
    page = ElementTree.fromstring(html_table(frame, **options))
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def test_text_is_aligned_under_a_title():
    frame = pd.DataFrame({"weight": [1.5, np.nan], "note": ["", "fixed"]}, index=pd.Index(["ɛ̃", "Max"], name="name"))
    assert text_table(frame, title="Weights").split("\n") == [
        "Weights",
        "name  weight  note",
        "----  ------  -----",
        "ɛ̃     1.5000",
        "Max           fixed",
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([-258.97866, 1.0, -0.0], ["-258.9787", "1.0000", "0.0000"]),
        ([7.9134e-14, 0.05, 3e20], ["7.91e-14", "0.0500", "3.00e+20"]),
        ([400.0, 12345678.0, np.inf, np.nan], ["400", "12345678", "inf", ""]),
        ([True, False], ["True", "False"]),
        (pd.array([1, None], dtype="Int64"), ["1", ""]),
        (["nan", "001", None], ["nan", "001", ""]),
        ([(0.0, 1 / 3), 2.5], ["(0, 0.3333)", "2.5000"]),
    ],
)
def test_values_are_readable(values, expected):
    assert [row[0] for row in cells(pd.DataFrame({"x": values}))[1:]] == expected


def test_a_large_table_keeps_its_ends_and_gives_its_size():
    frame = pd.DataFrame(np.arange(100_000).reshape(1000, 100))
    assert cells(frame, max_rows=2, max_columns=2) == [
        ["0", "...", "99"],
        ["0", "...", "99"],
        ["...", "...", "..."],
        ["99900", "...", "99999"],
    ]
    assert text_table(frame).endswith("[1,000 rows, 100 columns]")
    assert len(cells(frame.iloc[:, :1], max_rows=None)) == 1001


def test_a_long_vector_is_cut_only_when_the_table_may_be():
    frame = pd.DataFrame({"mu": [tuple(range(400))]})
    assert cells(frame)[1][0].endswith(", ...)")
    assert cells(frame, max_columns=None)[1][0] == str(tuple(range(400)))


def test_series_empty_tables_and_indexes():
    assert cells(pd.Series({"Max": 2.5}, name="weight")) == [["", "weight"], ["Max", "2.5000"]]
    assert cells(pd.DataFrame({"a": []})) == [["a"]]
    assert cells(pd.DataFrame({"a": [7]}), index=True) == [["", "a"], ["0", "7"]]
    assert cells(pd.DataFrame({"a": ["x"], "b": [2], "c": [3]}).set_index(["a", "b"]))[1] == ["x", "2", "3"]


def test_users_text_stays_text():
    text = "<b>$a$ & b</b>"
    frame = pd.DataFrame({text: [text]}, index=[text])
    page = ElementTree.fromstring(html_table(frame, title=text))
    assert list(page.itertext()).count(text) == 4
    assert set(page.get("class").split()) == {"tex2jax_ignore", "mathjax_ignore"}
    assert text_table(pd.DataFrame({"a": ["x\ny\x1b[0m"]})).split("\n")[2:] == ["x\\ny\\x1b[0m"]


def test_text_and_html_do_not_load_matplotlib():
    script = "import sys, maxent_jax.display.tables, maxent_jax.display.tableaux; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False, timeout=120).returncode == 0
