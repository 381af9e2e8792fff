import pandas as pd
import pytest

from maxent_jax.errors import InputError, InputWarning
from maxent_jax.files import limits, load_table, read_tableaux

HEADER = "Input,Output,Frequency,A,B\n"
ROWS = "pat,pat,12,1,0\npat,pa,30,0,2\nta,ta,5,0,0\nta,tat,0,1,1\n"
FIRST_ROWS = "pat,pat,12,1,\n,pa,30,,2\nta,ta,5,,\n,tat,,1,1\n"
CLEAN = pd.DataFrame(
    {
        "Input": ["pat", "pat", "ta", "ta"],
        "Output": ["pat", "pa", "ta", "tat"],
        "Frequency": [12, 30, 5, 0],
        "A": [1, 0, 0, 1],
        "B": [0, 2, 0, 1],
    }
)


def each_line(text, form):
    return "".join(form.format(line, number=number) + "\n" for number, line in enumerate(text.splitlines(), 1))


SAME = {
    "other names": "UR,SR,how many,A,B\n" + ROWS,
    "a first column named Tableau": "Tableau,Form,Count,A,B\n" + ROWS,
    "output before input": "output,input,n,A,B\npat,pat,12,1,0\npa,pat,30,0,2\nta,ta,5,0,0\ntat,ta,0,1,1\n",
    "pandas index": ",UR,SR,x,A,B\n" + each_line(ROWS, "{number},{}"),
    "index saved twice": ",Unnamed: 0," + HEADER + each_line(ROWS, "{number},{number},{}"),
    "named row numbers": "id," + HEADER + each_line(ROWS, "{number},{}"),
    "worded row names": "," + HEADER + each_line(ROWS, "r{number},{}"),
    "R's write.table": HEADER + each_line(ROWS, '"{number}",{}'),
    "title with commas": "Codas, pilot, run by us, spring\nVersion,2\n\n" + HEADER + ROWS,
    "title above OTSoft": "Codas, pilot, run by us, spring\n,,,A,B\n,,,a,b\n" + FIRST_ROWS,
    "title above one OTSoft row": "Codas\n,,,A,B\n" + FIRST_ROWS,
    "names typed into OTSoft's first row": HEADER + ",,,a,b\n" + FIRST_ROWS,
    "names typed into OTSoft's second row": ",,,A,B\nInput,Output,Frequency,a,b\n" + FIRST_ROWS,
    "only the frequency named": ",,Freq,A,B\n" + FIRST_ROWS,
    "weights under the header": HEADER + ",,,1.5,2\n" + ROWS,
    "weights above the header": ",,weight,1.5,2\n" + HEADER + ROWS,
    "banner above the header": ",,,Markedness,\n" + HEADER + ROWS,
    "margins": ",,,,,,,,\n" + each_line(HEADER + ROWS, ",,{},,"),
    "margins around OTSoft": each_line(",,,A,B\n,,,a,b\n" + FIRST_ROWS, ",{}"),
    "empty column inside": "Input,Output,Frequency,,A,B\npat,pat,12,,1\npat,pa,30,,,2\nta,ta,5\nta,tat,,,1,1",
    "spaces": (HEADER + FIRST_ROWS).replace(",", " ,\u00a0") + "  \n",
    "spaces around quotes": HEADER + ROWS.replace("pa,30", ' "pa" , "30"'),
    "old Mac line ends": (HEADER + ROWS).replace("\n", "\r"),
    "separator line": "sep=;\n" + (HEADER + ROWS).replace(",", ";"),
    "notation": HEADER + "pat,pat,1.2E+01,1!,0\npat,pa,+30.,,*!*\nta,ta,５,0,0\nta,tat,0,*,1e0\n",
    "totals": HEADER + ROWS + "Total,,47,2,3\n",
    "totals under the outputs": HEADER + FIRST_ROWS + ",Total,47,2,3\n",
    "totals with no label": HEADER + FIRST_ROWS + ",,47,,\n",
    "totals and notes": HEADER + ROWS + ",Total,47\n\nSource: our survey\nCounts, as ever, are tokens\n",
    "headings": HEADER + "Long words\n" + ROWS.replace("ta,ta,5", "\n# short words\nta,ta,5"),
    "remarks in the margin": HEADER + ROWS.replace("0,2", "0,2,check this"),
    "frequency last": "Input,Output,A,B,Frequency\npat,pat,1,0,12\npat,pa,0,2,30\nta,ta,0,0,5\nta,tat,1,1,0\n",
    "empty column among the constraints": "Input,Output,Frequency,A,,B\npat,pat,12,1\n,pa,30,,,2\nta,ta,5\n,tat,,1,,1",
    "priors above OTSoft": "mu,sigma,,\n0,10,,\n,,weights,1.5,2\n,,,A,B\n,,,A,B\n" + FIRST_ROWS,
    "priors above other names": ",,penalty,0.1,0.2\nsigma:,10,mu:,0,0\nWord,Form,N,A,B\n" + ROWS,
    "captioned weights under the header": HEADER + "mu,,,0,0\n,Weights,,1.5,2\n" + ROWS,
    "weights under the table": HEADER + ROWS + "weights,,,1,2\n\nLog likelihood,-36.2\n",
    "a table of weights below": HEADER + ROWS + "\nConstraint,Weight\nA,1.2\nB,0.8\n",
    "weights between tableaux": HEADER + ROWS.replace("ta,ta,5", ",,,1,2\nta,ta,5"),
    "a second block": HEADER + ROWS.replace("ta,ta,5", "\nWugs\n,,,1,2\n" + HEADER + "ta,ta,5"),
    "a second block of OTSoft": ",,,A,B\n" + FIRST_ROWS.replace("ta,ta,5", "\n,,,A,B\nta,ta,5"),
    "headings with commas": HEADER + "Nouns, long\n" + ROWS.replace("ta,ta,5", "Nouns, short\nta,ta,5"),
    "inputs on rows of their own": HEADER + "pat\n,pat,12,1\n,pa,30,,2\nta\n,ta,5\n,tat,,1,1\n",
    "textbook": "Codas\npat,,A,B\npat,12,*\npa,30,,**!\n\nShort words\nta,,A,B\nta,5\ntat,,*,*\nSource: us\n",
    "textbook with weights": "pat,N,A,B\nweights,,2,1\npat,12,1\npa,30,,2\nta,N,A,B\nweights,,2,1\nta,5\ntat,,1,1\n",
    "textbook with letters": "Input: pat,,,A,B\na.,pat,12,*\nb.,pa,30,,**\nInput: ta,,,A,B\na.,ta,5\nb.,tat,,*,*\n",
    "Grammar Tool output": "Input: pat,A,B\npat,12,1,0,\npa,30,0,2,\n\nInput: ta,A,B\nta,5,0,0,\ntat,0,1,1,\n"
    + "A had its own mu and sigma.\nB had its own mu and sigma.\n|weights| after optimization:\nA,1\n",
    "OT-Help": ",,,A,B\n,,,A,B\n" + FIRST_ROWS + "[end of tableaux]\n[minimal weight],1\nother,options,1\n",
    "title with a line break": '"Codas,\nspring"\n' + HEADER + ROWS,
}


@pytest.mark.parametrize("name", SAME)
def test_an_ordinary_file_reads_as_the_clean_one(read, name):
    pd.testing.assert_frame_equal(read(SAME[name]), CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no header with candidates"),
        (ROWS, "no header"),
        ("Constraint,Mu,Sigma\nA,0,1\n", "not look like tableaux"),
        ("Input,Output,*A,B\npat,pa,1,0\npat,pat,0,1\n", "where the frequency column belongs"),
        ("Input,Output,Frequency,*i,u,B\n" + ROWS, "every row ends before the column 'B'"),
        ("Input,Output,Frequency,Id[hi,lo],B\n" + "a,x,1,1\n,y,2,,1\n", "one name that was cut at a comma"),
        ("Max\t2.5\nDep\t0.1\n", "not look like tableaux"),
        ("Constraint,Weight\nMax,2.5\nDep,0.1\n", "not look like tableaux.*Constraint, Weight"),
        ("/pat/,A,B\npat,*,\npa,,**\n/ta/,A,B\nta,,\ntat,*,*\n", "'A' stands where the frequency"),
        ("/pat/,,A,B\npat,1,*,\npa,,,**\n/ta/,,B,A\nta,1\ntat,,*,*\n", "line 4.*constraints differ"),
        ("UR,SR,p,HR,A\nta\n,TA,1\n,ta,0\n,,,(ta),1\n", "line 3: output 'TA' has no parse"),
        (HEADER + FIRST_ROWS.replace(",pa,30", ",,30"), "line 3, column 'Output'"),
        (HEADER + FIRST_ROWS.replace(",tat,", ",,"), "line 5, column 'Output'"),
        (b"\x1f\x8b\x08 and so on", "R data.*write.csv"),
        (",,,A,B\n,pa,30,1,0\n,pat,3,0,1\n", "not look like tableaux"),
        (HEADER + FIRST_ROWS.removeprefix("pat"), "line 2, column 'Input': the first row is blank"),
        (HEADER + "pat,pat,x,1,0\n" + ROWS, "line 2, column 'Frequency': 'x'"),
        (HEADER + "pat,pat,W,L,e\n", "line 2, column 'Frequency': 'W'"),
        (HEADER + "\n\n" + ROWS.replace("0,2", "NA,2"), "line 5, column 'A': 'NA'"),
        (HEADER + ROWS.replace("0,2", "nan,2"), "line 3, column 'A': 'nan'"),
        (HEADER + ROWS.replace("0,2", "1e999,2"), "line 3, column 'A'"),
        (HEADER + '"a\nb",c,1,0,0\nd,e,-1,0,0\n', "line 4, column 'Frequency'"),
        (HEADER + ROWS.replace("30", "30,5"), "line 3.*column 6, which has no name"),
        (HEADER + ROWS.replace("pa,30", ",30"), "line 3, column 'Output'"),
        (HEADER + ROWS + "ta,,0,0,0\n", "line 6, column 'Output'"),
        (HEADER + ROWS + "ka\n,ka,3,0,0\n", "line 6, column 'Output'"),
        (HEADER + ROWS + HEADER.replace("A,B", "B,A") + ROWS, "line 6: this header has 'B'"),
        (HEADER + FIRST_ROWS + "\n,from our survey\n", "line 7.*a note or a candidate"),
        (HEADER + FIRST_ROWS + ",Total,5,1,1\n", "line 6.*sum of its tableau"),
        ((HEADER + ROWS).encode("utf-16-le"), "encoding='utf-16-le'"),
        (b"\xd0\xcf\x11\xe0 and so on", "Save it as .xlsx"),
    ],
)
def test_an_unclear_file_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def with_frequencies(separator, cells):
    rows = [HEADER.strip().split(","), *(["a", f"out{n}", f'"{cell}"', "1", "0"] for n, cell in enumerate(cells))]
    return "\n".join(map(separator.join, rows))


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", ["1,234", "2"], [1.234, 2]),
        (";", ["1.234", "0,5"], [1234, 0.5]),
        (";", ["1.234", "0.5"], [1.234, 0.5]),
        (";", ["1.234,5", "1 000"], [1234.5, 1000]),
        (",", ["1.234", "2"], [1.234, 2]),
        (",", ["1,234", "0,5"], [1.234, 0.5]),
        (",", ["1,234", "0.5"], [1234, 0.5]),
        ("\t", ["1,234", "1,234,567"], [1234, 1234567]),
        ("\t", ["1,5e-1", "0,125"], [0.15, 0.125]),
        ("\t", ["1.234", *["1"] * 150, "0,5"], [1234, *[1] * 150, 0.5]),
    ],
)
def test_decimal_marks(read, separator, cells, expected):
    assert read(with_frequencies(separator, cells))["Frequency"].tolist() == expected


@pytest.mark.parametrize(("separator", "mark", "other"), [(",", ",", "."), ("\t", ",", "."), (";", ".", ",")])
def test_a_number_with_two_readings_needs_the_decimal_mark(read, separator, mark, other):
    text = with_frequencies(separator, ["2", f"1{mark}234"])
    with pytest.raises(InputError, match=r"line 3.*could mean 1.234 or 1234.*decimal"):
        read(text)
    assert read(text, decimal=mark)["Frequency"][1] == 1.234
    assert read(text, decimal=other)["Frequency"][1] == 1234


@pytest.mark.parametrize("separator", "\t,;")
def test_quotes_are_stress_marks_unless_they_wrap_a_cell(read, separator):
    written = ['"pa', 'pe_"', 'pa"ta', '"pa"ta', '"""ka"', f'"a{separator.strip()}b"', "#a#", "'@p", "'stad", "NA"]
    meant = ['"pa', 'pe_"', 'pa"ta', '"pa"ta', '"ka', f"a{separator.strip()}b", "#a#", "'@p", "'stad", "NA"]
    text = HEADER.replace(",", separator) + "".join(separator.join(["a", cell, "1", "0", "1\n"]) for cell in written)
    assert read(text)["Output"].tolist() == meant


@pytest.mark.parametrize(
    "text",
    [
        "UR,SR,p,HR,A\nta\n,TA,3\n,,,(T)A,1\n,,,(TA),0\n,ta,1\n,,,(ta),2\n",
        "UR, SR, p, HR, A\nta\n, TA, 3\n, , , (T)A, 1\n, , , (TA), 0\n, ta, 1\n, , , (ta), 2\n",
        "Input,Output,Hidden,Count,A\nta,TA,(T)A,3,1\n,,(TA),,0\n,ta,(ta),1,2\n",
        "input,candidate,surface,obs.prob,A\nta,(T)A,TA,3,1\nta,(TA),TA,3,0\nta,(ta),ta,1,2\n",
    ],
)
def test_layouts_of_hidden_structure(read, text):
    expected = [["ta", "TA", 3, "(T)A", 1], ["ta", "TA", 3, "(TA)", 0], ["ta", "ta", 1, "(ta)", 2]]
    assert read(text).to_numpy().tolist() == expected


def test_labels_that_no_one_named_stay_as_typed(read):
    with pytest.warns(InputWarning, match="'Speaker', 'Note'"):
        frame = read("Speaker,Input,Output,N,A,Note\n007,a,x,1,1,odd\n007,a,y,2,0,\n")
    assert frame[["Speaker", "Note"]].to_numpy().tolist() == [["007", "odd"], ["007", ""]]


def test_a_side_table_may_be_longer_than_the_tableaux(read):
    with pytest.warns(InputWarning):
        pd.testing.assert_frame_equal(read(each_line(HEADER + ROWS + ",,,,\n", "{},,,{number}")), CLEAN)


def test_words_like_total_can_be_candidates(read):
    assert len(read(HEADER + "a,b,1,0,0\nsum,sam,1,0,1\n,sum,2,1,0\n")) == 3


def test_a_first_candidate_may_be_all_blanks(read):
    assert read("\t\t\tA\npat\tpat\n\tpa\t3\t1\n").to_numpy().tolist() == [["pat", "pat", 0, 0], ["pat", "pa", 3, 1]]
    hgr = read("input\toutput\thidden\tprobability\tA\na\tx\t(x)\na\ty\t(y)\t1\t1\n")
    assert hgr.to_numpy().tolist() == [["a", "x", 0, "(x)", 0], ["a", "y", 1, "(y)", 1]]


def test_constraints_may_be_numbered(read):
    assert read("Input,Output,Frequency,1,2\n" + ROWS).columns[3:].tolist() == ["1", "2"]
    assert read(",,,1,2\n" + ROWS).columns[3:].tolist() == ["1", "2"]


def test_short_names_are_kept_and_can_pick(read):
    text = ",,,Max-IO,Dep-IO\n,,,Max,Dep\n" + ROWS
    assert read(text).attrs["short_names"] == {"Max": "Max-IO", "Dep": "Dep-IO"}
    assert read(text, constraints=["Dep"]).columns[3:].tolist() == ["Dep-IO"]


def test_a_tableau_column_appears_only_where_labels_would_lose_boundaries(read):
    assert read(HEADER + "a,x,1\n,y,1\na,x,1\n,z,1,1\n")["Tableau"].tolist() == list("1122")
    assert "Tableau" not in read(HEADER + "a,x,1\n,y,1\na,x,1\n,y,1,1\n")


def test_label_columns_may_stand_anywhere_and_hold_text(saved):
    path = saved("group,speaker,Input,Output,Frequency,Gloss,A\n01,007,a,x,1,cat,1\n,,a,y,2,dog,0\n")
    frame = read_tableaux(path, constraints=["A"], labels=["speaker"])
    assert frame.columns.tolist() == ["Input", "Output", "Frequency", "Group", "speaker", "A"]
    assert frame.iloc[1].tolist() == ["a", "y", 2, "01", "007", 0]
    assert load_table(path, labels=["speaker", "Gloss", "group"]).extras["group"].tolist() == ["01", "01"]


def test_other_encodings_must_be_named(inputs):
    assert read_tableaux(inputs / "bad-latin1.csv", encoding="latin-1").columns[-1] == "Dep(é)"
    with pytest.raises(InputError, match="Unknown encoding"):
        read_tableaux(inputs / "clean.csv", encoding="hex")


def test_long_ragged_files(read):
    rows = "".join(f'a{n}\tx\t{n}\n\t"y\t1' + "\t" * 38 + f"{'*' if n > 19_990 else 1}\n" for n in range(20_000))
    frame = read("\t\t\t" + "\t".join(f"C{n}" for n in range(38)) + "\n" + rows)
    assert frame["Frequency"][::2].tolist() == list(range(20_000))
    assert frame["C37"].tolist() == [0, 1] * 20_000


@pytest.mark.parametrize(
    ("limit", "what"),
    [
        ("TEXT_BYTES", "bytes"),
        ("CANDIDATES", "candidates"),
        ("CONSTRAINTS", "constraints"),
        ("TABLEAU_CANDIDATES", "candidates in one tableau"),
        ("CELLS", "cells"),
    ],
)
def test_limits(read, monkeypatch, limit, what):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=rf"limit of 1 {what}\."):
        read(HEADER + ROWS)


def test_paths_that_are_no_files(tmp_path):
    with pytest.raises(InputError, match="There is no file"):
        read_tableaux(tmp_path / "missing.csv")
    with pytest.raises(InputError, match="Cannot read"):
        read_tableaux(tmp_path)
