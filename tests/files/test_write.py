import csv
import io
import os
import stat

import numpy as np
import openpyxl
import pandas as pd
import pytest

from maxent_jax.errors import InputError
from maxent_jax.files import csv_text, load_table, read_tableaux, write_tableaux
from maxent_jax.files.atomic import write_atomically

SUFFIXES = [".csv", ".txt", ".xlsx", ".OTGrammar"]
PIECES = [*"ab\"'=+-@#,;.!*\\ 1ʃə😀", "NA", "001", "TRUE", "#N/A", "1e3", "_x0041_", "<&>"]
SIMPLE = pd.DataFrame({"Input": "a", "Output": ["x", "y"], "Frequency": [1, 2], "C": [1, 0]})


def labels(rng, count, pieces):
    found = {}
    while len(found) < count:
        if label := "".join(rng.choice(pieces, rng.integers(1, 4))).strip():
            found[label] = None
    return list(found)


def generated(rng, suffix):
    """Tableaux with awkward labels, homophones and whatever else the format can hold."""
    is_table = suffix in (".csv", ".xlsx")
    pieces = [*PIECES, "\n", "\t"] if suffix != ".txt" else PIECES
    inputs, rows = labels(rng, 4, pieces), []
    has_parses = is_table and rng.random() < 0.4
    for tableau in range(rng.integers(1, 6)):
        source = rng.choice(inputs) + (f"({tableau})" if suffix == ".OTGrammar" else "")
        for output in labels(rng, rng.integers(2, 5), pieces):
            frequency = rng.integers(100) if tableau % 2 else rng.exponential() * 10.0 ** rng.integers(-8, 8)
            for parse in labels(rng, rng.integers(1, 3) if has_parses else 1, pieces):
                rows.append((str(source), output, frequency, f"t{tableau}", parse, inputs[tableau % 4]))
    frame = pd.DataFrame(rows, columns=["Input", "Output", "Frequency", "Tableau", "Hidden", "Group"])
    frame = frame.drop(columns=["Hidden"] * (not has_parses) + ["Group"] * (not is_table))
    for name in labels(rng, rng.integers(1, 5), pieces):
        is_whole = suffix == ".OTGrammar" or rng.random() < 0.5
        frame[name] = rng.integers(-1, 3, len(frame)) if is_whole else rng.normal(size=len(frame))
    return frame


def read_back(path):
    pairs = path.with_suffix(".PairDistribution") if path.suffix == ".OTGrammar" else None
    return read_tableaux(path, frequencies=pairs)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_generated_tableaux_round_trip(tmp_path, suffix):
    path = tmp_path / f"tableaux{suffix}"
    for seed in range(40):
        frame = generated(np.random.default_rng(seed), suffix)
        write_tableaux(frame, path)
        back = read_back(path)
        assert load_table(back).tableau.tolist() == load_table(frame).tableau.tolist(), seed
        ids = [] if suffix in (".csv", ".xlsx") else ["Tableau"]
        assert back.drop(columns=ids, errors="ignore").to_dict("list") == frame.drop(columns=ids).to_dict("list"), seed


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("name", ["interleaved.csv", "repeated-tableaux.csv", "uninformative-tableaux.csv"])
def test_files_convert(tmp_path, inputs, name, suffix):
    def by_tableau(frame):
        return frame.iloc[np.argsort(load_table(frame).tableau, kind="stable")].to_dict("list")

    write_tableaux(inputs / name, path := tmp_path / f"converted{suffix}")
    assert by_tableau(read_back(path)) == by_tableau(read_tableaux(inputs / name))


def test_otsoft_is_written_as_otsoft_reads_it(tmp_path, inputs):
    write_tableaux(inputs / "otsoft-quote-marks.txt", path := tmp_path / "out", format="otsoft")
    assert path.read_text(encoding="utf-8").splitlines()[:4] == [
        "\t\t\t*Coda\tMax-IO\tDep(ə)",
        "\t\t\t*Co\tMax\tDep",
        "pat\t'pat #\t12\t1\t0\t0",
        '\t"pa\t30\t0\t1\t0',
    ]


def test_no_csv_cell_is_a_formula():
    cells = ["=ka", "-ed", "+voi", "@", " =1", "'=ka", "'stad", "-1.5", -2, None]
    frame = pd.DataFrame({"=A1": cells, "kind": pd.Categorical(["-x"] * 10), "w": -0.5}, index=[0] * 10)
    header, *rows = csv.reader(io.StringIO(csv_text(frame)))
    assert header == ["'=A1", "kind", "w"]
    assert [row[0] for row in rows] == ["'=ka", "'-ed", "'+voi", "'@", "' =1", "''=ka", "'stad", "-1.5", "-2", ""]
    assert rows[0][1:] == ["'-x", "-0.5"]
    assert csv_text(SIMPLE) == "Input,Output,Frequency,C\na,x,1,1\na,y,2,0\n"


def test_labels_stay_text_in_a_workbook(tmp_path):
    write_tableaux(SIMPLE.assign(Input="+voi", Output=["=ka", "-ed"]), path := tmp_path / "book.xlsx")
    cells = openpyxl.load_workbook(path).active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [("+voi", "s"), ("=ka", "s"), (1, "n"), (1, "n")]


@pytest.mark.parametrize(
    ("frame", "name", "message"),
    [
        (SIMPLE, "out.doc", "Cannot tell the format"),
        (SIMPLE.assign(C=[0.5, 1]), "out.OTGrammar", "only whole numbers"),
        (SIMPLE.assign(Group="s"), "out.OTGrammar", "no place for the column 'Group'"),
        (SIMPLE.assign(Hidden="h"), "out.OTGrammar", "no place for the column 'Hidden'"),
        (pd.concat([SIMPLE, SIMPLE.assign(C=[0, 1])]), "out.OTGrammar", "Praat would use only the first"),
        (SIMPLE.assign(Hidden="h"), "out.txt", "no place for the column 'Hidden'"),
        (SIMPLE.assign(Input=["a", "b"], Tableau=1), "out.txt", "one input"),
        (pd.concat([SIMPLE] * 2).assign(Tableau=[1, 2, 3, 3], Input=list("aabb")), "out.txt", "one candidate"),
        (SIMPLE.assign(Input="a\tb"), "out.txt", "tab or line break"),
        (SIMPLE.assign(Input="a\x07"), "out.xlsx", "cannot hold"),
        (SIMPLE.assign(Frequency=-1), "out.csv", "negative"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(saved, frame, name, message):
    path = saved("old", name)
    with pytest.raises(InputError, match=message):
        write_tableaux(frame, path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_an_unrelated_pair_distribution_is_not_replaced(saved):
    pairs = saved("old", "data.PairDistribution")
    with pytest.raises(InputError, match="would replace"):
        write_tableaux(SIMPLE, pairs.with_suffix(".OTGrammar"))
    assert pairs.read_text() == "old"


def test_neither_praat_file_changes_unless_both_can(saved):
    path = saved("old", "data.OTGrammar")
    with pytest.raises(InputError, match="folder does not exist"):
        write_tableaux(SIMPLE, path, frequencies=path.parent / "missing" / "pairs")
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_full_disk_leaves_the_old_file(saved, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path = saved("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(path, b"new")
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


@pytest.mark.skipif(os.name != "posix", reason="links and modes are POSIX's")
def test_links_and_permissions_survive(saved, tmp_path):
    path = saved("old")
    write_atomically(tmp_path / "new", b"")
    assert (tmp_path / "new").stat().st_mode == path.stat().st_mode
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    write_atomically(link, b"new")
    assert (link.is_symlink(), path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (True, b"new", 0o640)
