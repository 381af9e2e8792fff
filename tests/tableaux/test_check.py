import numpy as np
import pandas as pd
import pytest

from maxent_jax.errors import InputError
from maxent_jax.tableaux.check import check_tableaux


def frame(rows, **columns):
    """Rows such as "pat:pa", or ":pa" for a blank input, with one constraint that no one violates."""
    inputs, outputs = zip(*(row.split(":") for row in rows.split()), strict=True)
    return pd.DataFrame({"In": inputs, "Out": outputs, "N": 1, "C": 0} | columns)


@pytest.mark.parametrize(
    ("rows", "columns", "expected"),
    [
        ("a:x a:y b:x b:y", {}, "0011"),
        ("b:x a:x b:y a:y", {}, "0101"),
        ("a:x :y a:x :z", {}, "0011"),
        ("a:x :y a:z :w", {}, "0011"),
        ("a:x b:x :y a:y c:x :y", {}, "011233"),
        ("a:x a:y a:z b:x :y", {}, "00011"),
        ("a:x a:y :z a:w", {}, "0000"),
        ("a:x b:x a:y b:y c:x :y", {}, "010122"),
        ("a:x a:y a:x a:y", {}, "0011"),
        ("a:x a:x a:y a:y", {}, "0101"),
        ("a:x a:y a:y a:x", {"C": [0, 1, 1, 0]}, "0011"),
        ("a:x a:y b:x a:y a:x", {"C": [0, 1, 0, 2, 3]}, "00122"),
        ("a:x a:x a:y a:y", {"Group": list("pqqp")}, "0110"),
        ("a:x a:x a:y a:y", {"Group": list("pqpq"), "C": [0, 1, 2, 3]}, "0101"),
        ("a:x a:y a:x a:y a:x a:y", {"Group": list("ppppqq")}, "001122"),
        ("a:x a:y a:x a:y", {"Group": ["p", None, "q", None]}, "0011"),
        ("a:x a:y", {"Group": list("pq")}, "00"),
        ("a:x a:y a:z a:w", {"Tableau": [7, 3, 7, 3]}, "0101"),
        ("a:x b:y a:x a:y", {"tableau": [1, None, 2, None]}, "0011"),
        ("a:x a:y a:x a:y", {"Tableau": 1, "Group": list("ppqq")}, "0011"),
        ("a:x a:x a:y a:x a:x a:y", {"Hidden": list("121121")}, "000111"),
        ("\u00e9:x e\u0301:y", {}, "00"),
        ("001:x 1:x NA:x nan:x nan:y", {}, "01233"),
    ],
)
def test_which_rows_compete(rows, columns, expected):
    assert "".join(map(str, check_tableaux(frame(rows, **columns)).tableau)) == expected


@pytest.mark.parametrize(
    ("rows", "columns"),
    [
        ("pat:x pat:y pat:x", {}),
        ("pat:x pat:y pat:x pat:z", {}),
        ("pat:x pat:x pat:y pat:y", {"C": [0, 1, 0, 0]}),
        ("pat:x pat:y pat:x b:x pat:y", {"C": [0, 0, 1, 0, 0]}),
        ("pat:x :y :x :y", {}),
        ("pat:x pat:x", {"Tableau": 1}),
        ("pat:x pat:y pat:x", {"Group": list("pqr")}),
        ("pat:x pat:x pat:y", {"Hidden": "h"}),
    ],
)
def test_other_repeats_are_refused(rows, columns):
    with pytest.raises(InputError, match=r"input 'pat'.*Tableau.*Hidden"):
        check_tableaux(frame(rows, **columns))


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_speakers_keep_their_own_tableaux(seed):
    rng = np.random.default_rng(seed)
    rows = [
        (f"in{item}", f"out{candidate}", 1, rng.integers(3), f"s{speaker}")
        for item, size in enumerate(rng.integers(1, 5, 6))
        for speaker in range(rng.integers(1, 4))
        for candidate in range(size)
    ]
    shuffled = pd.DataFrame(rows, columns=["In", "Out", "N", "C", "speaker"]).sample(frac=1, random_state=seed)
    table = check_tableaux(shuffled, labels=["speaker"])
    assert table.tableau.tolist() == shuffled.groupby(["In", "speaker"], sort=False).ngroup().tolist()
    assert table.constraints == ("C",)
    assert table.extras["speaker"].equals(shuffled["speaker"])


def test_boundaries_outlive_the_filling_of_inputs():
    table = check_tableaux(frame("a:x :y a:z :w"))
    assert table.inputs.tolist() == list("aaaa")
    assert table.extras["Tableau"].tolist() == list("1122")
    assert not check_tableaux(frame("a:x :y a:x :y")).extras


def test_an_output_is_counted_once_for_all_its_parses():
    table = check_tableaux(frame("a:x a:y a:x", N=[3, 1, 3], Hidden=["(x)", "y", "x"]))
    assert table.first_parse.tolist() == [0, 1, 0]
    assert table.counts.tolist() == [3, 1, 0]
    assert check_tableaux(frame("a:x a:y", Hidden=["x", "y"])).first_parse is None
    with pytest.raises(InputError, match=r"row 2.*2 here but 3 on row 0"):
        check_tableaux(frame("a:x a:y a:x", N=[3, 1, 2], Hidden=["(x)", "y", "x"]))


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize(
    "cells",
    [
        [np.nan, 0, 1],
        [None, "", "1"],
        [" ", "0.0", "*!"],
        [False, False, True],
        pd.array([None, 0, 1], dtype="Int64"),
        pd.array([None, "", "1e0"], dtype="string"),
        pd.Categorical([None, 0, 1]),
    ],
)
def test_blank_numbers_are_zero_and_the_frame_is_untouched(cells, copies):
    given = pd.concat([frame("a:x :y :z", C=cells)] * copies)
    before = given.copy(deep=True)
    assert check_tableaux(given).violations[:, 0].tolist() == [0, 0, 1] * copies
    pd.testing.assert_frame_equal(given, before)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_labels_of_any_dtype(dtype):
    given = frame("a:x a:y b:x b:y", In=pd.Series(["a", None, "b ", " "], dtype=dtype))
    assert check_tableaux(given).tableau.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"C": [0, np.inf]}, "row 1, column 'C': 'inf'"),
        ({"C": [0, "nan"]}, "row 1, column 'C': 'nan'"),
        ({"C": [0, "1_0"]}, "row 1, column 'C': '1_0'"),
        ({"C": [[1], 0]}, "row 0, column 'C'"),
        ({"C": [1j, 0]}, "row 0, column 'C'"),
        ({"C": pd.to_datetime(["2020-01-01"] * 2)}, "row 0, column 'C'"),
        ({"N": [1, -2]}, "row 1, column 'N': the frequency -2"),
        ({"N": [1, "*"]}, "row 1, column 'N'"),
        ({"Out": ["x", None]}, "row 1, column 'Out': the output is blank"),
        ({"In": [None, "a"]}, "row 0, column 'In'"),
        ({"In": [["a"], ["a"]]}, "must hold labels"),
    ],
)
def test_bad_cells_are_named(columns, message):
    with pytest.raises(InputError, match=message):
        check_tableaux(frame("a:x a:y", **columns))


def test_constraints_are_picked_by_long_or_short_name():
    given = frame("a:x a:y", C=[1, 2], Gloss="cat", Max=[3, 4])
    given.attrs["short_names"] = {"M": "Max", "G": "Gloss"}
    table = check_tableaux(given, constraints=["M", "C"])
    assert (table.constraints, table.short_names) == (("Max", "C"), {"M": "Max"})
    assert table.violations.tolist() == [[3, 1], [4, 2]]
    assert check_tableaux(given, constraints=[]).violations.shape == (2, 0)


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        (frame("a:x", Max=1), {"constraints": ["Maxx"]}, "no constraint 'Maxx'. Did you mean 'Max'"),
        (frame("a:x"), {"constraints": ["C", "C"]}, "'C' twice"),
        (frame("a:x", Group=1), {"constraints": ["Group"]}, "reserved"),
        (frame("a:x"), {"labels": ["speaker"]}, "no column 'speaker'"),
        (frame("a:x", D=1).rename(columns={"D": "C"}), {}, "Two columns are named 'C'"),
        (frame("a:x").iloc[:0], {}, "no rows"),
        (frame("a:x").iloc[:, :2], {}, "input, output and frequency"),
        ([1, 2], {}, "DataFrame"),
    ],
)
def test_bad_tables_are_refused(given, options, message):
    with pytest.raises(InputError, match=message):
        check_tableaux(given, **options)
