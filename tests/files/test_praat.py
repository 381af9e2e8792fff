import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from maxent_jax.errors import InputError
from maxent_jax.files import read_tableaux, write_tableaux

GRAMMAR = '''File type = "ooTextFile"
Object class = "OTGrammar 2"

<OptimalityTheory>
0 ! leak
2 constraints
constraint [1]: "*Coda" 100 100 1 ! "no" 3 codas
constraint [2]: "Max!" 90 90 1

1 fixed rankings
fixedRanking [1]: 1 2

2 tableaus
input [1]: "pat" 2
   candidate [1]: """pat" 1 0
   candidate [2]: "pa" 0 1
input [2]: "ta" 1
   candidate [1]: "ta" 0 0
'''
PAIRS = '"ooTextFile"\n"PairDistribution"\n3 pairs\n"pat" "pa" 30\n"pat" """pat" 10\n"pat" """pat" 2\n'
ROWS = [["pat", '"pat', 12, 1, 0], ["pat", "pa", 30, 0, 1], ["ta", "ta", 0, 0, 0]]


@pytest.fixture
def read_praat(read, saved):
    return lambda grammar, pairs: read(grammar, frequencies=saved(pairs, "pairs"))


@pytest.fixture
def praat(tmp_path):
    if not shutil.which("praat"):
        pytest.skip("Praat is not installed")

    def run(script):
        (tmp_path / "script.praat").write_text(script, encoding="utf-8")
        command = ["praat", "--no-pref-files", "--utf8", "--run", tmp_path / "script.praat"]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8", timeout=60).stdout

    return run


def test_pairs_come_in_any_order_and_add_up(read_praat):
    frame = read_praat(GRAMMAR.encode("utf-16"), PAIRS)
    assert frame.columns.tolist() == ["Input", "Output", "Frequency", "*Coda", "Max!"]
    assert frame.to_numpy().tolist() == ROWS


def test_labels_and_line_breaks_are_decoration(read_praat):
    bare = '"ooTextFile" "OTGrammar" 2 "A" 1 1 "B" 1 1 0 2 "pat" 2 """pat" 1 0 "pa" 0 1 "ta" 1 "ta" 0 0'
    assert read_praat(bare, PAIRS).to_numpy().tolist() == ROWS


def test_repeated_outputs_are_parses(read_praat):
    pairs = '"ooTextFile"\nPairDistribution\n2 pairs\n"pat"\t"pa"\t4\t1\t|pat|\n"ta"\t"ta"\t1\t2\t"ta"\n'
    frame = read_praat(GRAMMAR.replace('"""pat"', '"pa"'), pairs)
    assert frame[["Frequency", "Hidden"]].to_numpy().tolist() == [[4, "parse 1"], [4, "parse 2"], [1, "parse 1"]]


def test_fractions_and_percentages_are_read_as_praat_reads_them(praat, read_praat, tmp_path):
    pairs = PAIRS.replace("30", "30%").replace("10", "1/3")
    frame = read_praat(GRAMMAR, pairs)
    printed = praat('Read from file: "pairs"\na = Get weight: 1\nb = Get weight: 2\nwriteInfoLine: b + 2, " ", a')
    assert frame["Frequency"][:2].tolist() == pytest.approx(list(map(float, printed.split())))
    assert frame["Frequency"][:2].tolist() == pytest.approx([7 / 3, 0.3])


def test_files_without_a_heading(read_praat):
    grammar, pairs = GRAMMAR[GRAMMAR.index("2 constraints") :], PAIRS[PAIRS.index("3 pairs") :]
    assert read_praat(grammar, pairs).to_numpy().tolist() == ROWS


@pytest.mark.parametrize("form", ["text", "short text"])
def test_a_collection_that_praat_saved(praat, tmp_path, form):
    praat(
        f"""Create place assimilation distribution
        Create NoCoda grammar
        Generate inputs: 3
        removeObject: 2
        Create place assimilation grammar
        Generate inputs: 3
        select all
        Save as {form} file: "collection"
        Create NoCoda grammar
        select all
        Save as {form} file: "two"
        """
    )
    frame = read_tableaux(tmp_path / "collection")
    assert frame.iloc[:, 1:3].to_numpy().tolist() == [["anpa", 20], ["ampa", 80], ["atma", 100], ["apma", 0]]
    with pytest.raises(InputError, match="Collection with 2 OTGrammars"):
        read_tableaux(tmp_path / "two")


def test_praat_learns_from_copies_of_a_tableau_as_from_their_sum(praat, tmp_path):
    """Two speakers with 10:30 and 50:10 make 60:40, so the weights must come to differ by log(60/40)."""
    columns = {"Input": "a", "Output": list("xyxy"), "Frequency": [10, 30, 50, 10], "A": [0, 1] * 2, "B": [1, 0] * 2}
    write_tableaux(pd.DataFrame(columns), tmp_path / "ours.OTGrammar")
    printed = praat(
        """random_initializeWithSeedUnsafelyButPredictably (1)
        grammar = Read from file: "ours.OTGrammar"
        Read from file: "ours.PairDistribution"
        plusObject: grammar
        Learn: 0, "Symmetric all", 0.1, 20000, 0.1, 4, 0, "yes", 1
        selectObject: grammar
        a = Get ranking value: 1
        b = Get ranking value: 2
        writeInfoLine: a - b
        """
    )
    assert float(printed) == pytest.approx(np.log(60 / 40), abs=0.1)  # The first copy alone would give -1.1.


@pytest.mark.parametrize(
    ("grammar", "pairs", "message"),
    [
        (GRAMMAR.replace('"pa" 0 1', '"pa" 0'), PAIRS, "line 16: candidate 'pa' needs a number for each of 2"),
        (GRAMMAR.replace("2 tableaus", "3 tableaus"), PAIRS, "ends where an input should be"),
        (GRAMMAR.replace("2 tableaus", "1 tableaus"), PAIRS, "line 17: 'ta' lies beyond"),
        (GRAMMAR.replace("Max!", "*Coda"), PAIRS, "Two columns"),
        (GRAMMAR, PAIRS.replace('"pa"', '"ba"'), "line 4: output 'ba' of input 'pat' is not a candidate"),
        (GRAMMAR, PAIRS.replace("30", "-30"), "line 4: -30"),
        (GRAMMAR, PAIRS.replace("3 pairs", "4 pairs"), "announces 4 pairs but has 3"),
        (GRAMMAR.replace('"ta" 1', '"pat" 1').replace('"ta"', '"pa"'), PAIRS, "is in 2 tableaux"),
        (GRAMMAR, PAIRS.replace("30", "1/0"), "line 4: 1/0"),
        (GRAMMAR.replace("2 constraints", "3 constraints"), PAIRS, "announces 3 constraints but lists 2"),
        (GRAMMAR, GRAMMAR, "not a Praat PairDistribution"),
        (PAIRS, PAIRS, "Pass it as `frequencies`"),
        ("Input,Output,N,A\na,b,1,1", PAIRS, "not a Praat OTGrammar"),
    ],
)
def test_faults_are_named(read_praat, grammar, pairs, message):
    with pytest.raises(InputError, match=message):
        read_praat(grammar, pairs)


@pytest.mark.parametrize("form", ["text", "short text"])
def test_praat_opens_and_saves_what_we_write(praat, tmp_path, inputs, form):
    frame = read_tableaux(inputs / "otsoft-quote-marks.txt").assign(Frequency=np.arange(9) / 4)
    write_tableaux(frame, tmp_path / "ours.OTGrammar")
    printed = praat(
        f"""Read from file: "ours.OTGrammar"
        name$ = Get constraint: 3
        candidate$ = Get candidate: 1, 2
        marks = Get number of violations: 2, 3, 2
        writeInfoLine: name$, " ", candidate$, " ", marks
        Save as {form} file: "grammar"
        Read from file: "ours.PairDistribution"
        Save as {form} file: "pairs"
        """
    )
    assert printed.strip() == 'Dep(ə) "pa 2'
    pd.testing.assert_frame_equal(read_tableaux(tmp_path / "grammar", frequencies=tmp_path / "pairs"), frame)


def test_praats_own_grammars(praat, tmp_path):
    praat(
        """Create place assimilation grammar
        Save as text file: "grammar"
        Create place assimilation distribution
        Save as text file: "pairs"
        Create metrics grammar: "Equal", "FtNonfinal", "no", "no", "no", "Nonfinal", "yes", "no", "no"
        Save as text file: "metrics"
        """
    )
    frame = read_tableaux(tmp_path / "grammar", frequencies=tmp_path / "pairs")
    assert dict(zip(frame["Output"], frame["Frequency"], strict=True)) == {
        "anpa": 20,
        "ampa": 80,
        "atma": 100,
        "apma": 0,
    }
    metrics = read_tableaux(tmp_path / "metrics")
    assert metrics.iloc[0, :4].tolist() == ["|L L|", "[L1 L]", 0, "/(L1) L/"]


def test_praat_and_otsoft_forms_of_russian_prepositions_agree(corpus):
    praat = read_tableaux(corpus / "russian_preps.OTGrammar", frequencies=corpus / "russian_preps.PairDistribution")
    praat, otsoft = (
        frame.set_index(["Input", "Output"]) for frame in (praat, read_tableaux(corpus / "russian_preps.txt"))
    )
    shared = praat.index.intersection(otsoft.index)
    assert len(shared) >= 48
    pd.testing.assert_frame_equal(praat.loc[shared], otsoft.loc[shared])


def test_jarosz_stress_grammar(corpus):
    frame = read_tableaux(corpus / "TS2000Grammar_secondary.txt", frequencies=corpus / "TS1_Dist.txt")
    outputs = frame.drop_duplicates(["Input", "Output"])
    assert outputs.groupby("Input")["Frequency"].sum().tolist() == [1] * 62
    assert len(outputs) < len(frame)
