from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from maxent_jax import Report, tabulate


def cells(frame):
    page = ElementTree.fromstring(tabulate(frame)._repr_html_())
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def test_text_is_aligned_under_a_title():
    frame = pd.DataFrame({"weight": [1.5, np.nan], "note": ["", "fixed"]}, index=pd.Index(["ɛ̃", "Max"], name="name"))
    assert str(Report("Weights", frame)).split("\n") == [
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
    shown = cells(frame)[-62:]
    assert (shown[1][-1], set(shown[31]), shown[-1][-1]) == ("99", {"..."}, "99999")
    assert repr(tabulate(frame)).endswith("[1,000 rows, 100 columns]")
    assert len(str(tabulate(frame.iloc[:, :1])).split("\n")) == 1002


def test_a_wide_table_wraps_its_text_and_then_continues_with_its_row_names():
    numbers = {f"column{n}": [n, n + 100] for n in range(30)}
    frame = pd.DataFrame({"words": [" ".join(["long"] * 40), "short"]} | numbers, pd.Index(["a", "b"], name="row"))
    text = tabulate(frame).to_text(width=80)
    assert max(map(len, text.split("\n"))) <= 80
    assert text.count("long") == 40
    last_rows = [piece.split("\n")[-1].split() for piece in text.split("\n\n")]
    assert {row[0] for row in last_rows} == {"b"}
    assert [cell for row in last_rows for cell in row[1:]] == ["short", *map(str, range(100, 130))]


def test_a_long_vector_is_cut_only_when_the_table_may_be():
    frame = pd.DataFrame({"mu": [tuple(range(400))]})
    assert cells(frame)[1][0].endswith(", ...)")
    assert " ".join(str(tabulate(frame)).split()[2:]) == str(tuple(range(400)))


def test_series_empty_tables_and_indexes():
    assert cells(pd.Series({"Max": 2.5}, name="weight")) == [["", "weight"], ["Max", "2.5000"]]
    assert cells(pd.DataFrame({"a": []})) == [["a"]]
    assert cells(pd.DataFrame({"a": ["x"], "b": [2], "c": [3]}).set_index(["a", "b"]))[1] == ["x", "2", "3"]


def test_users_text_stays_text():
    text = "<b>$a$ & b</b>"
    frame = pd.DataFrame({text: [text]}, index=[text])
    page = ElementTree.fromstring(Report(text, frame)._repr_html_())
    assert list(page.itertext()).count(text) == 4
    assert set(page.get("class").split()) == {"tex2jax_ignore", "mathjax_ignore"}
    assert str(tabulate(pd.DataFrame({"a": ["x\ny\x1b[0m"]}))).split("\n")[2:] == ["x\\ny\\x1b[0m"]
