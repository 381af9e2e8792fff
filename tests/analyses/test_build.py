import re
import unicodedata

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import maxent_jax as mx

CANDIDATES = {"bad": ["bad", "bat"], "abdg": ["abdg", "abtk", "ab"]}
CONSTRAINTS = {"*CC": "[bdg][bdg]", "*Coda": "[bdg]$", "Faith": lambda row: row.Input != row["Output"]}


def responses(size=300):
    rng = np.random.default_rng(0)
    pairs = np.array([(source, output) for source, outputs in CANDIDATES.items() for output in outputs])
    frame = pd.DataFrame(pairs[rng.integers(len(pairs), size=size)], columns=["Input", "Output"])
    return frame.assign(Speaker=rng.integers(100, 140, size), Condition=rng.choice(["a", "b"], size))


def count(expression, *outputs):
    return mx.build_tableaux({"x": list(outputs)}, {"C": expression})["C"].tolist()


def test_violations_are_counted_with_overlaps():
    built = mx.build_tableaux(CANDIDATES, CONSTRAINTS)
    assert built.iloc[:, 2:].to_numpy().T.tolist() == [[0] * 5, [0, 0, 2, 0, 0], [1, 0, 1, 0, 1], [0, 1, 0, 1, 1]]
    assert count("^a", "aaa", "ba") == [1, 0]
    assert count("(?i)aa", "AAA", "a") == count(re.compile("aa", re.IGNORECASE), "AAA", "a") == [2, 0]
    assert count(r"(?<=a)b|(.)\1", "abcc", "b") == [2, 0]


def test_responses_are_counted_as_a_plain_loop_counts_them():
    heard = responses()
    built = mx.build_tableaux(CANDIDATES, CONSTRAINTS, heard)
    expected = {
        (*key, output): (group["Output"] == output).sum()
        for key, group in heard.groupby(["Speaker", "Condition", "Input"])
        for output in CANDIDATES[key[2]]
    }
    assert len(built) == len(expected)
    assert built.set_index(["Speaker", "Condition", "Input", "Output"])["Frequency"].to_dict() == expected

    pooled = mx.build_tableaux(CANDIDATES, CONSTRAINTS, heard, by=[])
    assert pooled["Frequency"].tolist() == heard["Output"].value_counts()[pooled["Output"]].tolist()
    apart, together = (mx.optimize_weights(frame, sigma=3) for frame in (built, pooled))
    assert apart.weights.to_dict() == approx(together.weights.to_dict())
    tallied = heard.value_counts().rename("Count").reset_index()
    assert mx.build_tableaux(CANDIDATES, CONSTRAINTS, tallied, by=[]).equals(pooled)


@pytest.mark.parametrize("forms", [("NFC", "NFD", "NFD"), ("NFD", "NFC", "NFC"), ("NFD", "NFD", "NFC")])
def test_composed_and_decomposed_spellings_match(forms):
    candidate, response, expression = (unicodedata.normalize(form, "pã") for form in forms)
    heard = pd.DataFrame({"Input": [response] * 3, "Output": [response, response + " ", "pa"]})
    constraints = {"Nasal": expression, "Set": f"[{expression}]$", "Oral": "a", "Same": lambda r: r.Output == "p\u00e3"}
    built = mx.build_tableaux({candidate: [candidate, "pa"]}, constraints, heard)
    assert built.iloc[:, 2:].to_numpy().tolist() == [[2, 1, 1, 0, 1], [1, 0, 0, 1, 0]]


def test_a_bare_diacritic_is_found_on_any_letter():
    for expression in ("\u0303", r"\u0303", "[aɛ]\u0303", r"\N{COMBINING TILDE}"):
        assert count(expression, "\u00e3", "ɛ\u0303a\u0303", "a") == [1, 2, 0]


def test_finished_columns_labels_parses_and_homophones():
    candidates = pd.DataFrame(
        {"Input": "pat", "Output": ["pat", "pat", "pa", "pat", "pati"], "Hidden": list("12111"), "Max": [0, 0, 1, 0, 0]}
    ).assign(Gloss=["dog"] * 3 + ["cat"] * 2, Use=[2.5] * 3 + [1] * 2)
    heard = pd.DataFrame({"Input": "pat", "Output": ["pat", "pati", "pat"], "Gloss": ["dog", "cat", "dog"]})
    built = mx.build_tableaux(candidates, {"Rare": lambda row: row.Max / row.Use}, heard, labels=["Use"])
    assert built["Frequency"].tolist() == [2, 2, 0, 0, 1]
    assert built["Rare"].tolist() == [0, 0, 0.4, 0, 0]
    assert mx.predict_probabilities(built, {"Max": 0, "Rare": 0}).loglik == approx(2 * np.log(2 / 3) + np.log(1 / 2))


def test_the_candidates_own_tableaux_stay_apart():
    candidates = pd.DataFrame({"Input": "x", "Output": list("abcd"), "Tableau": [1, None, 2, None]})
    built = mx.build_tableaux(candidates, {"C": "[ac]"}, pd.DataFrame({"Input": "x", "Output": ["a", "d"]}))
    assert mx.predict_probabilities(built, [0]).loglik == approx(2 * np.log(1 / 2))


def test_files_keep_their_text(tmp_path):
    (tmp_path / "c.csv").write_text("input,output,Dep\nNA,NA,\n,007,**\n")
    (tmp_path / "r.txt").write_text("Input\tOutput\tSpeaker\nNA\t007\t01\nNA\tNA\t1\n")
    built = mx.build_tableaux(tmp_path / "c.csv", {}, tmp_path / "r.txt")
    assert built[["Frequency", "Dep"]].to_numpy().T.tolist() == [[0, 1, 1, 0], [0, 2, 0, 2]]
    assert built["Speaker"].tolist() == ["01", "01", "1", "1"]
    (tmp_path / "r.txt").write_text("Input\tOutput\nNA\tNA\n\nNA\t7\n")
    with pytest.raises(mx.InputError, match=r"r\.txt, line 4: '7' is not a candidate for input 'NA'"):
        mx.build_tableaux(tmp_path / "c.csv", {}, tmp_path / "r.txt")


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"C": "*Coda"}, "'C' has the expression.*not a valid"),
        ({"C": "[[:alpha:]]"}, "'C' has the expression.*not a valid"),
        ({"C": ""}, "'C' has the expression.*empty"),
        ({"C": "[ɛ\u0303a]"}, "split a letter from its diacritic"),
        ({"C": lambda row: 1 / (row.Output != "bat")}, "row 1: .*'bat' of 'bad', the constraint 'C' failed with Zero"),
        ({"C": lambda row: re.search("d", row.Output)}, "row 0: .*'C' returned <re.Match"),
        ({"C": lambda row: "1"}, "'C' returned '1'"),
        ({"C": lambda row: np.nan}, "'C' returned nan"),
        ({"C": [0, 1]}, "'C' must be a regular expression or a function"),
        ({"Output": "a"}, "name of another column"),
        ({}, "no constraints"),
        (["a"], "must be a dict"),
    ],
)
def test_bad_constraints(constraints, message):
    with pytest.raises(mx.InputError, match=message):
        mx.build_tableaux(CANDIDATES, constraints)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("Output", "zzz", "row 1007: 'zzz' is not a candidate for input .*Its candidates are"),
        ("Input", "zzz", "row 1007: .* for input 'zzz'. It has none"),
        ("Output", None, "row 1007, column 'Output': the cell is blank"),
        ("Condition", " ", "row 1007, column 'Condition': the cell is blank"),
    ],
)
def test_bad_responses(column, cell, message):
    heard = responses().rename(index=lambda row: row + 1000)
    heard.loc[1007, column] = cell
    with pytest.raises(mx.InputError, match=message):
        mx.build_tableaux(CANDIDATES, CONSTRAINTS, heard)


def test_bad_candidates():
    with pytest.raises(mx.InputError, match="must be a list of outputs"):
        mx.build_tableaux({"bad": "bat"}, CONSTRAINTS)
    for heard in (None, responses()):
        with pytest.raises(mx.InputError, match="output 'bat' again"):
            mx.build_tableaux({"bad": ["bat", "bat"]}, CONSTRAINTS, heard)
    with pytest.raises(mx.InputError, match="`by` names 'Subject'"):
        mx.build_tableaux(CANDIDATES, CONSTRAINTS, responses(), by=["Subject"])


def test_one_workbook_holds_the_responses_and_finished_candidates(tmp_path):
    heard, design = responses(), mx.build_tableaux(CANDIDATES, CONSTRAINTS).drop(columns="Frequency")
    expected = mx.build_tableaux(CANDIDATES, CONSTRAINTS, heard, by=["Condition"])

    def workbook(*names):
        with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
            for name, frame in zip(names, (heard, heard[:9], design), strict=True):
                frame.to_excel(book, sheet_name=name, index=False)
        return path

    path = workbook("Responses", "Pilot", "candidates")
    assert mx.build_tableaux(path, responses=path, by=["Condition"]).equals(expected)
    assert mx.build_tableaux(path, responses=path, responses_sheet="Pilot")["Frequency"].sum() == 9
    path = workbook("Data", "Pilot", "Stimuli")
    with pytest.raises(mx.InputError, match=r"'Data', 'Pilot', 'Stimuli'. Choose one with `responses_sheet`"):
        mx.build_tableaux(design, responses=path)
    sheets = {"candidates_sheet": "Stimuli", "responses_sheet": 0}
    assert mx.build_tableaux(path, responses=path, by=["Condition"], **sheets).equals(expected)
    with pytest.raises(mx.InputError, match=r"not in a workbook. Leave `candidates_sheet` out"):
        mx.build_tableaux(design, responses=path, **sheets)


def test_a_words_frequency_is_not_taken_for_a_count_of_responses():
    heard = responses()
    per_million = heard["Input"].map({"bad": 250, "abdg": 3})
    for name in ("Frequency", "freq"):
        with pytest.raises(mx.InputError, match=f"'{name}' has one value for each input"):
            mx.build_tableaux(CANDIDATES, CONSTRAINTS, heard.assign(**{name: per_million}), by=["Speaker"])
    for extra, total in [("WordFrequency", 300), ("Count", per_million.sum())]:
        built = mx.build_tableaux(CANDIDATES, CONSTRAINTS, heard.assign(**{extra: per_million}))
        assert built["Frequency"].sum() == total
    assert mx.build_tableaux(CANDIDATES, CONSTRAINTS, heard.assign(Frequency=2))["Frequency"].sum() == 600
