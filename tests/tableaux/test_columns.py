"""Which column is which. Each case is tried as a DataFrame and as a file."""

import warnings

import numpy as np
import pandas as pd
import pytest

from maxent_jax.errors import InputError, InputWarning
from maxent_jax.files import load_table, read_tableaux

CODAS = pd.DataFrame(
    {
        "Input": ["lut"] * 3 + ["mesk"] * 3,
        "Output": ["lut", "lu", "luta", "mesk", "mes", "meska"],
        "Frequency": [12, 30, 8, 3, 14, 9],
        "*Coda": [1, 0, 0, 2, 1, 1],
        "Max": [0, 1, 0, 0, 1, 0],
        "Dep": [0, 0, 1, 0, 0, 1],
    }
)
NAMES = ["*Coda", "Max", "Dep"]
MARKS = [0, 1, 0, 0, 0, 1]


def solver(names, weights=(1.1, 0.2, 1.3), sign=1):
    """The columns of an Excel Solver sheet, in their usual order."""
    harmony = CODAS[NAMES] @ weights
    value = np.exp(-harmony)
    z = value.groupby(CODAS["Input"]).transform("sum")
    columns = [sign * harmony, value, z, value / z, np.log(value / z), CODAS["Frequency"] * np.log(value / z)]
    return {name: column.round(3) for name, column in zip(names, columns, strict=False) if name}


@pytest.fixture(params=["frame", "file"])
def load(request, tmp_path):
    def load(frame, **options):
        """The table, and the notices."""
        if request.param == "file":
            frame.to_csv(frame := tmp_path / "tableaux.csv", index=False)
        with warnings.catch_warnings(record=True, action="always") as notices:
            return load_table(frame, **options), [str(notice.message) for notice in notices]

    return load


def assert_codas(table, names=NAMES):
    assert sorted(table.constraints) == sorted(names)
    assert (
        table.violations[:, [table.constraints.index(name) for name in NAMES]].tolist() == CODAS[NAMES].values.tolist()
    )
    assert table.frequencies.tolist() == CODAS["Frequency"].tolist()
    assert table.outputs.tolist() == CODAS["Output"].tolist()
    assert table.tableau.tolist() == [0, 0, 0, 1, 1, 1]


ASIDE = [
    solver(["H", "eH", "Z", "p", "ln p", "Likelihood"], sign=-1),
    solver(["Harmony", "exp(-H)", "Z", "Predicted", "log(P)", "LL"]),
    solver(["Score", "MaxEnt value", "Sum", "Probability"]),
    solver(["Harmonie", "Wert", "Summe", "Anteil"]),
    solver(["Harmony", "eHarmony", "Z", "P"], weights=(0, 0, 0)),
    solver(["Harmony", "e^-H", "Z", "P"], weights=(1, 2, 3)),
    solver(["Harmony"]),
    solver(["H"], weights=(1, 2, 3)),
    solver([None, None, None, "P"]),
    solver([None, None, None, "pred.prob", "logLik"]),
    {"Target proportion": 0.3, "Predicted proportion": 0.4},
    {"Input proportions": 0.3, "Predicted probabilities": 0.4},
    {"Objective:": np.nan, "-36.2": np.nan},
    {"Subject": [1, 1, 1, 2, 2, 2]},
    {"participant_id": 7, "ItemNo": [1, 1, 1, 2, 2, 2]},
    {"Speaker": [1, None, None, 1, None, None]},
    {"Gloss": ["cat", None, None, "dog", None, None], "Notes": [None, "see 2", None, None, None, None]},
    {"Comments": np.nan, "Speaker": [3, 3, 3, None, None, None]},
    {"Cand#": [1, 2, 3, 1, 2, 3]},
]


@pytest.mark.parametrize("columns", ASIDE, ids=lambda columns: " ".join(columns))
def test_other_columns_are_set_aside_in_one_line(load, columns):
    table, notices = load(CODAS.assign(**columns))
    assert_codas(table)
    assert len(notices) == 1
    assert "\n" not in notices[0]
    assert all(f"'{name}'" in notices[0] for name in columns)


@pytest.mark.parametrize(
    "columns",
    [
        *({name: MARKS} for name in ("Harmony", "H", "P", "Z", "Subject", "ID", "Parse", "Weight", "*Obs", "N")),
        {"Subject": [1, None, None, 1, None, None]},
        {"Always": 1, "Never": np.nan, "Long": [0, 0, 0, 1, 1, 1]},
        {"LogFreq": [0.1, 2.5, 0, 1, 0, 3.2], "Similarity": [0.9, 0.4, 0.1, 0.7, 0.3, 0.2]},
        {name: [0.1, 0.7, 0.4, 0.9, 0.3, 0.2] for name in "XZP"},
        {"Reward": [0, -1, 0, -1, 0, 0]},
        {"*[σCC": MARKS, "*CC]σ": MARKS, "*V:": MARKS},
    ],
    ids=lambda columns: " ".join(columns),
)
def test_constraints_that_look_like_something_else(load, columns):
    table, notices = load(CODAS.assign(**columns))
    assert_codas(table, [*NAMES, *columns])
    assert not notices


def test_vowel_harmony_beside_a_solver_sheet(load):
    table, _ = load(CODAS.assign(Harmony=[0, 1, 0, 1, 0, 0], **solver(["H", "eH", "Z", "P"])))
    assert_codas(table, [*NAMES, "Harmony"])


def test_named_columns_need_no_notice_and_overrule_the_rules(load, tmp_path):
    frame = CODAS.assign(Speaker=1, Remarks=["odd", *[None] * 5], **solver(["H", "eH"]))
    table, notices = load(frame, constraints=["Max", "H", "Speaker"])
    assert (table.constraints, dict(table.extras), notices) == (("Max", "H", "Speaker"), {}, [])
    table, notices = load(frame, labels=["Speaker", "Remarks", "H", "eH"])
    assert (list(table.constraints), list(table.extras), notices) == (NAMES, ["Speaker", "Remarks", "H", "eH"], [])
    frame.to_csv(tmp_path / "a.csv", index=False)
    assert load_table(read_tableaux(tmp_path / "a.csv", constraints=["Max", "eH"])).constraints == ("Max", "eH")


def test_the_notice_points_at_the_callers_line():
    with pytest.warns(InputWarning) as notices:
        load_table(CODAS.assign(Speaker=1))
    assert notices[0].filename == __file__


def test_speakers_tell_tableaux_apart_even_when_the_constraints_are_listed(load):
    frame = pd.concat([CODAS.assign(Speaker=1), CODAS.assign(Speaker=2, Max=2 * CODAS["Max"])]).sort_index(
        kind="stable"
    )
    expected = frame.groupby(["Input", "Speaker"], sort=False).ngroup().tolist()
    assert load(frame)[0].tableau.tolist() == expected
    assert load(frame, constraints=NAMES)[0].extras["Tableau"].tolist() == [str(number + 1) for number in expected]


@pytest.mark.parametrize(
    "names", [("Input", "Output", "Frequency"), ("ur", "SR", "N"), ("input", "candidate", "obs.prob")]
)
def test_named_columns_in_any_order(load, names):
    frame = CODAS.set_axis([*names, *NAMES], axis=1).assign(Speaker=1, Gloss="cat")
    for seed in range(30):
        assert_codas(load(frame.sample(frac=1, axis=1, random_state=seed))[0])


@pytest.mark.parametrize("name", ["N", "count", "obs.prob", "", "Freq. in input file", "TokenCount", "winner", "p"])
def test_names_for_the_frequency(load, name):
    table, _ = load(CODAS.assign(Frequency=MARKS).rename(columns={"Frequency": name}))
    assert (list(table.constraints), table.frequencies.tolist()) == (NAMES, MARKS)


@pytest.mark.parametrize("values", [[12, 30, 8, 3, 14, 9], [0.2, 0.5, 0.3, 0.33, 0.33, 0.33]])
def test_values_that_cannot_be_violations_need_no_name(load, values):
    assert load(CODAS.assign(Frequency=values).rename(columns={"Frequency": "Pilot"}))[0].frequencies.tolist() == values


@pytest.mark.parametrize("values", [MARKS, [0, 3, 0, 1, 0, 6], [0.5, 1.2, 0, 0, 2, 0.1], ["*", "", "**", "", "*", ""]])
@pytest.mark.parametrize("name", ["FtBin", "WSP", "C1", "Harmony", "NoVoicedObs", "*Obs", "Parse", "Subject"])
def test_a_missing_frequency_column(load, name, values):
    with pytest.raises(InputError, match=r"frequency column belongs.*name it Frequency"):
        load(CODAS.assign(Frequency=values).rename(columns={"Frequency": name}))


def test_a_blank_header_over_blank_frequencies(load):
    table, _ = load(CODAS.assign(Frequency=np.nan).rename(columns={"Frequency": ""}))
    assert (list(table.constraints), table.frequencies.any()) == (NAMES, False)


@pytest.mark.parametrize("scales", [[50, 50, 50, 26, 26, 26], [50, None, None, 26, None, None]])
@pytest.mark.parametrize("constraints", [None, NAMES])
def test_tab_prob_scales_the_probabilities(load, scales, constraints):
    frame = CODAS.assign(Frequency=CODAS["Frequency"] / np.repeat([50, 26], 3), **{"tab.prob": scales})
    table, notices = load(frame, constraints=constraints)
    assert (list(table.constraints), notices) == (NAMES, [])
    assert table.frequencies == pytest.approx(CODAS["Frequency"])


def test_negative_violations_need_a_penalty_among_them_or_weights_of_either_sign(load):
    negated = CODAS.assign(**-CODAS[NAMES])
    for constraints in (None, NAMES):
        with pytest.raises(InputError, match="Take the minus signs off"):
            load(negated, constraints=constraints)
    assert load(negated, any_sign=True)[0].violations.min() == -2
    assert load(negated.iloc[:, :4])[0].constraints == ("*Coda",)


RESULTS = CODAS.iloc[:, :3].assign(**{"Target proportion": 0.3, "Predicted proportion": 0.4})


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (RESULTS, {}, "not look like tableaux: no column holds violations"),
        (RESULTS, {"labels": ["Target proportion"]}, "no column holds violations"),
        (CODAS.iloc[:, :3].assign(Observed=0.3, Predicted=0.4), {}, "no column holds violations"),
        (CODAS.iloc[:, :3].assign(Speaker=1), {}, "no column holds violations"),
        (pd.DataFrame({"Max": [1.5, 1.5], "Dep": [0.2, 0.3], "SSE": 20, "Fit": 1}), {}, "'Max' holds measurements"),
        (CODAS.assign(Input=list("abcdef")), {}, "nothing competes"),
        (CODAS.assign(Output=["#NAME?", *"bcdef"]), {}, "column 'Output'.*#NAME"),
        (CODAS.rename(columns={"Max": "#NAME?"}), {}, "name into #NAME"),
        (CODAS.assign(Long=["x", None, None, "x", None, None]), {}, "column 'Long': 'x'"),
        (CODAS.assign(Max=[None, "one", None, None, "one", None]), {}, "column 'Max': 'one'"),
        (CODAS.assign(**{"tab.prob": [1, 1, 2, 3, 3, 3]}), {}, "'tab.prob'.*one number"),
        (CODAS.assign(**{"tab.prob": [1, 1, 1, None, None, None]}), {}, "'tab.prob'.*one number"),
        (CODAS.rename(columns={"Frequency": "", "Dep": "obs.prob"}), {}, "Both column 3 and 'obs.prob'"),
        (CODAS.rename(columns={"Frequency": "F", "Dep": "Count"}), {}, "Both 'F' and 'Count'"),
        (
            CODAS.rename(columns={"Input": "Word", "Output": "Form"}).assign(L="en").iloc[:, [6, *range(6)]],
            {},
            "'Form'",
        ),
    ],
)
def test_refusals(load, frame, options, message):
    with pytest.raises(InputError, match=message):
        load(frame, **options)


def test_a_label_may_have_blanks_unless_it_groups_the_observations(load):
    table, _ = load(CODAS.assign(Speaker=["s1", *[None] * 5], Age=[0.5] * 6), labels=["Speaker", "Age"])
    assert table.complete_label("Age").astype(float).tolist() == [0.5] * 6
    with pytest.raises(InputError, match="'Speaker' is blank for input 'mesk'"):
        table.complete_label("Speaker")
