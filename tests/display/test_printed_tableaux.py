from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from maxent_jax import datasets, predict_probabilities
from maxent_jax.errors import InputError

AWKWARD = ["[ʃʁɛ.ˈŋə]", "*a_b$c%&#{}", "\\input{x}~^", "<b>\"a--b'`|,,"]


def printed(frame, weights, **options):
    return predict_probabilities(frame, weights).tableaux(**options)


def tables(html):
    page = ElementTree.fromstring(html)
    return [[["".join(cell.itertext()) for cell in row] for row in table.iter("tr")] for table in page.iter("table")]


def shona(**options):
    frame = datasets.shona()
    return printed(frame, dict(zip(frame.columns[3:], np.linspace(0, 3, 55), strict=True)), **options)


def awkward():
    return printed(pd.DataFrame({"Input": AWKWARD[2], "Output": AWKWARD, "Freq": 1, AWKWARD[1]: 1}), {AWKWARD[1]: 1})


def test_text_has_every_part_and_aligns_combining_marks():
    frame = pd.DataFrame({"Input": "bɔ̃d", "Output": ["bɔ̃d", "bot"], "Freq": [1, 3], "*Voice": [2, 0], "Id": [0, 1]})
    assert str(printed(frame, {"*Voice": 1, "Id": 1})).split("\n") == [
        "   bɔ̃d | *Voice |  Id   | Harmony  Predicted  Observed",
        "       | 1.000  | 1.000 |",
        "-------+--------+-------+-----------------------------",
        "   bɔ̃d |   2    |       |   2.000      0.269     0.250",
        "☞  bot |        |   1   |   1.000      0.731     0.750",
    ]


def test_interleaved_rows_ties_parses_and_unobserved_tableaux():
    frame = pd.DataFrame(
        {"Input": list("abab"), "Output": list("wxyz"), "Hidden": list("pqrs"), "Freq": [0, 1, 0, 1], "C": [1, 1, 1, 0]}
    )
    tied, other = tables(printed(frame, {"C": 2}).to_html())
    assert tied[2:] == [["☞", "w", "p", "1", "2.000", "0.500", ""], ["☞", "y", "r", "1", "2.000", "0.500", ""]]
    assert [row[:2] for row in other[2:]] == [["", "x"], ["☞", "z"]]


def test_wide_grammars_hide_what_a_tableau_does_not_violate():
    (hidden,) = tables(shona(inputs="speja").to_html())
    assert hidden[0][2:-3] == [f"Dep-{vowel}{context}" for context in ("", "/C_T") for vowel in "iueoa"]
    *starts, end = tables(shona(inputs=["speja"], hide_unviolated=False).to_html())
    assert [name for table in starts for name in table[0][2:-1]] + end[0][2:-3] == list(datasets.shona().columns[3:])
    assert [row[-3:] for row in hidden] == [row[-3:] for row in end]


def test_wide_text_continues_underneath_and_loses_nothing():
    tableau = shona(inputs="tʃitof", hide_unviolated=False)
    lines = tableau.to_text(width=100).split("\n")
    assert max(map(len, lines)) <= 100
    names = [cell.strip() for line in lines if "Dep" in line for cell in line.split("|")[1:-1]]
    assert names == list(datasets.shona().columns[3:])
    assert len(tableau.to_text(width=None).split("\n")) == 8


def test_a_preview_is_short_and_the_rest_is_whole():
    tableaux = shona()
    assert tableaux._repr_html_().count("Harmony") == 10
    assert "first 10 of 21 tableaux" in repr(tableaux)
    assert tableaux.to_html().count("Harmony") == len(tableaux) == 21
    for whole in (str(tableaux), tableaux.to_latex()):
        assert all(output in whole for output in datasets.shona().Output)


def test_a_preview_of_many_candidates_keeps_the_winner_and_what_was_observed():
    frame = pd.DataFrame({"Input": "a", "Output": [f"o{i}" for i in range(200)], "Freq": 0, "C": range(200, 0, -1)})
    frame.loc[50, "Freq"] = 9
    (table,) = tables(printed(frame, {"C": 1})._repr_html_())
    assert len(table) == 22
    assert (table[2][1], table[-1][:2]) == ("o50", ["☞", "o199"])


def test_an_unknown_input_is_refused():
    with pytest.raises(InputError, match=r"'team'.*'tim'"):
        shona(inputs="team")


def test_html_keeps_labels_as_text():
    (table,) = tables(awkward().to_html())
    assert table[0][1:3] == [AWKWARD[2], AWKWARD[1]]
    assert [row[1] for row in table[2:]] == AWKWARD


def test_counts_labels_and_short_names():
    frame = pd.DataFrame({"Input": "bad", "Output": ["bad", "bat"] * 2, "Freq": [1, 3, 5, 7], "*Voice": [1, 0] * 2})
    frame = frame.assign(Speaker=["ann", "ann", "bo", "bo"], Kind=["same", "devoiced"] * 2)
    frame.attrs["short_names"] = {"*V": "*Voice"}
    result = predict_probabilities(frame, [np.log(3)], labels=["Speaker"], constraints=["*Voice"])
    chosen = result.tableaux(where={"Speaker": "bo"}, counts=True, labels=["Speaker", "Kind"], short_names=True)
    assert tables(chosen.to_html(digits=2)) == [
        [
            ["", "bad", "Kind", "*V", "Harmony", "Predicted", "Observed", "Count"],
            ["", "Speaker: bo", "", "1.10", "", "", "", ""],
            ["", "bad", "same", "1", "1.10", "0.25", "0.42", "5"],
            ["☞", "bat", "devoiced", "", "0.00", "0.75", "0.58", "7"],
        ]
    ]
    assert str(chosen).endswith("*V = *Voice.")
    assert "Speaker: ann" in str(result.tableaux())
    assert "Speaker" not in str(result.tableaux(labels=[], short_names={"*Voice": "V"}))
    for options, message in [({"labels": "Town"}, "no column 'Town'"), ({"short_names": {"Max": "M"}}, "'Max'")]:
        with pytest.raises(InputError, match=message):
            result.tableaux(**options)


def test_ranked_constraints_stand_in_order_and_have_no_harmony():
    frame = pd.DataFrame({"Input": "a", "Output": ["x", "y"], "Freq": 1, "Low": [1, 0], "High": [0, 1]})
    (table,) = tables(predict_probabilities(frame, [0, 2], grammar="stochastic_ot").tableaux().to_html())
    assert table[0][2:] == ["High", "Low", "Predicted", "Observed"]
