import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import docx
import openpyxl
import pandas as pd
import pytest
from matplotlib.image import imread
from pytest import approx

import maxent_jax as mx
from maxent_jax.cli import main
from maxent_jax.cli.values import as_flags, by_constraint
from maxent_jax.fitting import progress as messages


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("MAXENT_JAX_NO_CACHE", "1")
    mx.write_tableaux(mx.datasets.french_onsets(), "french.csv")


@pytest.fixture
def run(capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def table(run):
    return lambda line: pd.read_csv(io.StringIO(run(f"{line} --format csv").out))


def test_fit_predict_and_compare(run, table):
    assert "0.6190" in run("fit french.csv --constraints StarComplex,Max --save basic.json").out
    record = json.loads(run("fit french.csv --save full.json --format json").out)
    assert (record["loglik"], record["k"], record["name"]) == (approx(-228.811026), 4, "full")
    assert table("predict french.csv basic.json")["Predicted"][0] == approx(0.35)
    assert "-239.3805" in run("predict french.csv --model full.json --temperature 2").out
    assert json.loads(run("predict french.csv --weights 2,1,0,0 --format json").out)["loglik"] == approx(-265.3047)
    assert table("compare basic.json full.json --method bic")["model"].tolist() == ["full", "basic"]
    assert table("temperature french.csv full.json")["temperature"][0] == approx(1, abs=1e-4)
    run("predict french.csv full.json -o tableaux.tex")
    assert "tabular" in Path("tableaux.tex").read_text()


def test_ways_to_give_a_prior(table):
    Path("bias.txt").write_text("StarComplex\t2\t1\nMax\t0\t1\nMaxStressed\t0\t0.1\nSSP\t1\t1\n")
    Path("tool.txt").write_text("StarComplex\t2\t2\nMax\t0\t2\nMaxStressed\t0\t0.02\nSSP\t1\t2\n")
    for flags in ("--mu SSP=1 --mu StarComplex=2 --sigma 1,1,0.1,1", "--bias bias.txt", "--grammar-tool-bias tool.txt"):
        assert table(f"fit french.csv {flags}")["weight"].tolist() == approx([1.1705, 0.8295, 0.2499, 0.8893], abs=1e-3)
    assert table("fit french.csv --prior laplace:scale=0.001,mu=0.25")["weight"].tolist() == [0.25] * 4
    assert table("fit french.csv --fixed Max=0.5 --upper-bound 1")["weight"][:3].tolist() == [1, 0.5, 1]


def test_cv_matches_the_library(run, table):
    expected = mx.cross_validate("french.csv", 4, [0, 1], [0.5, 5, 50], grid_search=True, seed=3)
    found = table(
        "cv french.csv -k 4 --mu 0:1:2 --sigma 0.5:50:3 --grid-search --seed 3 --save best.json --plot cv.png"
    )
    assert found["mean_ll_test"].tolist() == approx(expected.scores["mean_ll_test"].tolist())
    assert mx.load_model("best.json").weights.tolist() == approx(expected.model.weights.tolist())
    assert Path("cv.png").read_bytes().startswith(b"\x89PNG")
    assert table("cv french.csv --prior laplace:scale=0.1:10:3")["scale"].tolist() == approx([0.1, 1, 10])


def test_tune_matches_the_library(table):
    groups = {"markedness": ["StarComplex", "SSP"], "faithfulness": ["Max", "MaxStressed"]}
    with warnings.catch_warnings(action="ignore", category=mx.FitWarning):  # A value may end on its limit.
        expected = mx.tune_prior("french.csv", groups=groups, limits=(0.2, 20))
        found = table(
            "tune french.csv --group markedness=StarComplex,SSP --group faithfulness=Max,MaxStressed --limits 0.2:20"
        )
    assert found["score"].tolist() == approx([expected.score] * 2)


@pytest.mark.filterwarnings("ignore:The data do not determine")
def test_refitting_commands(run, table):
    assert table("drop french.csv").set_index("constraint")["chi_sq"]["SSP"] == approx(19.8, abs=0.01)
    assert "Chosen: StarComplex, MaxStressed, SSP" in run("select french.csv --method exhaustive").out
    assert table("select french.csv --method exhaustive")["constraints"][0] == "StarComplex, MaxStressed, SSP"
    for command in ("bootstrap", "simulate"):
        assert table(f"{command} french.csv -n 200")["SSP"].mean() == approx(1, abs=0.1)


def test_result_files_are_what_their_names_say(run):
    names = {"StarComplex": "=ə", "Max": "<b>_"}
    mx.write_tableaux(mx.datasets.french_onsets().rename(columns=names), "odd.csv")
    for suffix in ("xlsx", "tex", "html", "csv"):
        run(f"fit odd.csv -o ~/out.{suffix}")
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert (sheet["A2"].value, sheet["A2"].data_type, sheet["C3"].value) == ("=ə", "s", None)
    assert sheet["B2"].value == approx(0.959, abs=1e-3)
    latex, page = (Path(name).read_text("utf-8") for name in ("out.tex", "out.html"))
    assert r"\begin{document}" in latex
    assert r"\textless{}b\textgreater{}\_ & 0.000 " in latex
    assert r"\begin{document}" not in run("drop odd.csv --format latex").out
    assert '<meta charset="utf-8">' in page
    assert "&lt;b&gt;_" in page
    assert Path("out.csv").read_text("utf-8").startswith("\ufeff")


def test_tables_and_figures_for_a_paper(run, table):
    run("fit french.csv --constraints StarComplex --save basic.json")
    run("fit french.csv --save full.json -o full.docx --plot full.png --width 3")
    assert docx.Document("full.docx").tables[0].cell(1, 1).text == "0.959"
    assert imread("full.png").shape[1] == 900
    run("tabulate basic.json full.json --digits 1 --caption Fits --label tab:fits --fragment -o both.tex")
    latex = Path("both.tex").read_text("utf-8")
    assert r"\caption{Fits}\label{tab:fits}" in latex and "$-$259.0 &  & $-$228.8" in latex and "document" not in latex
    assert table("tabulate basic.json full.json").set_index("constraint").loc["k", "full"] == 4
    assert "| < .001 |" in run("compare basic.json full.json --format markdown").out

    pd.concat([mx.datasets.french_onsets().assign(Speaker=name) for name in "ab"]).to_csv("two.csv", index=False)
    printed = run(
        "predict two.csv full.json --where Speaker=b --inputs ˈstad --counts --colour Speaker --plot p.svg"
    ).out
    assert (printed.count("Speaker: b"), printed.count("Count"), printed.split()[-1]) == (1, 1, "60")


@pytest.mark.slow
def test_tables_of_offsets_and_rankings(run, table):
    french = mx.datasets.french_onsets().drop(columns="Max")
    speakers = [mx.simulate_tableaux(french, [w, 1, 1], seed=w).assign(Speaker=f"s{w}") for w in range(4)]
    pd.concat(speakers).to_csv("four.csv", index=False)
    run("fit four.csv --random Speaker=StarComplex --save mixed.json")
    expected = mx.load_model("mixed.json").offsets["Speaker"]["StarComplex"].to_dict()
    assert table("offsets mixed.json --plot o.png").set_index("Speaker")["offset"].to_dict() == approx(expected)
    run("fit french.csv --grammar stochastic_ot --sigma 5 --save ranked.json")
    assert table("outranking ranked.json")["Max"][0] == approx(mx.load_model("ranked.json").outranking().iloc[0, 1])


@pytest.mark.filterwarnings("ignore:The data do not determine")
def test_a_speaker_column_is_a_label_in_every_command(run, table):
    tableaux = mx.datasets.french_onsets()
    pd.concat([tableaux.assign(Speaker=name) for name in "ab"]).to_csv("two.csv", index=False)
    with warnings.catch_warnings(action="always"):
        assert "Set aside as not constraints: 'Speaker'" in run("fit two.csv").err
    assert table("fit two.csv --labels Speaker")["weight"][0] == approx(0.959, abs=1e-3)
    assert table("simulate two.csv --labels Speaker -n 20").columns.tolist() == tableaux.columns[3:].tolist()
    assert table("predict two.csv --labels Speaker --weights 1")["Speaker"].tolist() == ["a"] * 8 + ["b"] * 8
    run("convert two.csv two.xlsx --labels Speaker")
    assert set(mx.read_tableaux("two.xlsx", labels="Speaker")["Speaker"]) == {"a", "b"}


def test_example_and_convert(run):
    run("example schwa schwa.xlsx")
    run("convert schwa.xlsx schwa.txt")
    pd.testing.assert_frame_equal(mx.read_tableaux("schwa.txt"), mx.datasets.schwa(), check_dtype=False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit missing.csv", "missing.csv"),
        ("fit french.csv --sigma 0", "above 0"),
        ("fit french.csv --sigma wide", "'wide'"),
        ("fit french.csv --mu 1", "--sigma 10"),
        ("fit french.csv --sigmas 1", "--sigma"),
        ("fit french.csv --fixed 3", "--fixed Max=0"),
        ("fit french.csv --prior cauchy", "laplace"),
        ("fit french.csv --prior laplace:sigma=1", "scale"),
        ("fit french.csv -o ./french.csv", "twice"),
        ("fit french.csv --save nowhere/model.json", "folder"),
        ("fit french.csv --plot picture.doc", ".png"),
        ("cv french.csv --sigma 1:2", "FIRST:LAST:COUNT"),
        ("cv french.csv --sigma 0:2:5", "above 0"),
        ("fit ~/french.csv -o french.csv", "twice"),
        ("example shona ~/french.csv", "exists"),
        ("fit french.csv --save weights.csv", ".json"),
        ("fit french.csv -o weights.pdf", "--plot"),
        ("fit french.csv --format excel", "--output"),
        ("fit french.csv --format word -o weights.txt", ".docx"),
        ("fit french.csv --digits 2 -o weights.csv", "full data"),
        ("fit french.csv --label Speaker", "--labels"),
        ("predict french.csv --weights 1 --where Speaker", "Speaker=ann,bo"),
        ("predict french.csv --weights 1 --counts --format csv", "printed tableaux"),
        ("predict full.json french.csv", "french.csv full.json"),
        ("predict french.csv", "--weights"),
        ("compare french.csv french.csv", "not a saved model"),
        ("example shona french.csv", "exists"),
    ],
)
def test_bad_input_gives_one_line(run, line, message):
    before = Path("french.csv").read_bytes()
    printed = run(line, status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err
    assert Path("french.csv").read_bytes() == before


def test_messages_speak_of_flags():
    assert as_flags('Widen limits= to see, or use by="tableau".') == "Widen --limits to see, or use --by tableau."


def test_a_full_disk_gives_one_line(run, monkeypatch):
    def write(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(sys.stdout, "write", write)
        assert "No space left" in run("fit french.csv", status=2).err


def test_names_may_hold_commas():
    assert by_constraint(["AGREE(back,local)=1,[+cor,+son]=2", r"a\,b=3"], "") == {
        "AGREE(back,local)": 1,
        "[+cor,+son]": 2,
        "a,b": 3,
    }


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_only_on_a_terminal(run, monkeypatch, is_terminal):
    monkeypatch.setattr(messages, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    assert ("/5000" in run("cv french.csv --sigma 1:2:1000").err) == is_terminal


def python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_help_imports_neither_jax_nor_pandas():
    code = "import atexit, sys; atexit.register(lambda: print({'jax', 'pandas'} & set(sys.modules)))\n"
    assert python(code + "from maxent_jax.cli import main; main(['fit', '--help'])").endswith("set()\n")


def test_the_cache_is_private_and_a_fit_loads_only_what_it_needs(tmp_path):
    code = """
import atexit, sys
slow = {'matplotlib', 'optax', 'openpyxl', 'docx'}
atexit.register(lambda: print(slow & set(sys.modules), sys.modules['jax'].config.x64_enabled))
from maxent_jax.cli import main
main(['fit', 'french.csv'])
"""
    assert python(code, MAXENT_JAX_NO_CACHE="0", MAXENT_JAX_CACHE=str(tmp_path / "cache")).endswith("set() False\n")
    assert list((tmp_path / "cache" / "compiled").glob("*-cache"))
    assert (tmp_path / "cache").stat().st_mode & 0o077 == 0
    (tmp_path / "cache").chmod(0o777)
    assert mx.use_compilation_cache(tmp_path / "cache") is None


def test_build_takes_expressions_and_runs_no_code(run):
    Path("c.csv").write_text("Input,Output,Ident\nbad,bad,0\nbad,bat,1\n")
    Path("r.csv").write_text("Speaker,Input,Output\nann,bad,bat\nbo,bad,bad\nbo,bad,bad\n")
    Path("e.csv").write_text('Constraint,Expression\nCode,lambda row: 1\nStop,"[bd]{1,2}"\n')
    run("build c.csv t.csv --responses r.csv --expressions e.csv -c Coda=d(?=$)")
    built = mx.read_tableaux("t.csv", labels=["Speaker"]).set_index(["Speaker", "Input", "Output"])
    assert built.to_numpy().tolist() == [[0, 0, 0, 2, 1], [1, 1, 0, 1, 0], [2, 0, 0, 2, 1], [0, 1, 0, 1, 0]]
    assert "not a valid" in run("build c.csv t.csv -c Coda=(", 2).err
    assert "given twice" in run("build c.csv r.csv --responses r.csv -c A=a", 2).err


@pytest.mark.filterwarnings("ignore::maxent_jax.FitWarning")
def test_commands_for_experiments_match_the_library(run, table):
    french = mx.datasets.french_onsets()
    run("fit french.csv --constraints StarComplex,Max --sigma 3 --save small.json")
    run("simulate-tableaux french.csv small.json --tokens 20 --seed 2 -o drawn.csv")
    drawn = mx.simulate_tableaux(french, "small.json", 20, seed=2)
    assert mx.read_tableaux("drawn.csv").to_numpy().tolist() == drawn.to_numpy().tolist()

    Path("bad.csv").write_text("nothing")
    expected = mx.fit_each([french, drawn], sigma=3).scores["loglik"].tolist()
    assert table("fit-each french.csv drawn.csv bad.csv --sigma 3")["loglik"].dropna().tolist() == approx(expected)
    both = pd.concat([french.assign(Condition=1), drawn.assign(Condition=2)])
    mx.write_tableaux(both, "both.csv", labels=["Condition"])
    assert table("fit-each both.csv --by Condition --sigma 3")["loglik"].tolist() == approx(expected)
    assert table("cv both.csv --test both.csv --each Condition --sigma 3")["mean_ll_test"][0] == approx(sum(expected))
    tuned = mx.tune_prior(french, mx.priors.Gaussian({"StarComplex": 1}, 0.1), test=drawn, tune="mu_factor")
    found = table("tune french.csv --test drawn.csv --prior gaussian:sigma=0.1 --mu StarComplex=1 --tune mu_factor")
    assert found["score"][0] == approx(tuned.score)

    weights = mx.iterate_learning(french, 3, 2, 10, sigma=3).weights.reshape(6, 4)
    assert table("iterate french.csv --generations 3 --chains 2 --tokens 10 --sigma 3").to_numpy()[:, 2:] == approx(
        weights
    )
    predictions = mx.predict_probabilities(drawn, "small.json")
    for names in (["StarComplex", "Max"], ["StarComplex", "Max", "SSP"]):
        refits = mx.monte_carlo_weights(predictions, 5, sigma=3, constraints=names)
        more = f"--constraints {','.join(names)}" * (len(names) > 2)
        assert table(f"simulate drawn.csv small.json -n 5 --sigma 3 {more}").to_numpy() == approx(refits.to_numpy())


def test_build_names_its_own_flag_for_a_sheet(run):
    with pd.ExcelWriter("study.xlsx") as book:
        for name, outputs in [("Candidates", ["bad", "bat"]), ("Day1", ["bat"]), ("Day2", ["bad"] * 3)]:
            pd.DataFrame({"Input": "bad", "Output": outputs}).to_excel(book, sheet_name=name, index=False)
    line = "build study.xlsx built.csv -c Coda=d$ --responses study.xlsx"
    assert "Choose one with --responses-sheet." in run(line, 2).err
    run(f"{line} --responses-sheet Day2")
    assert pd.read_csv("built.csv")["Frequency"].tolist() == [3, 0]


def test_predicting_without_the_column_of_a_term_says_to_add_it(run):
    french = mx.datasets.french_onsets()
    mx.optimize_weights(french.assign(Fast=french.index >= 4), slopes={"Fast": ["SSP"]}, sigma=1).save("model.json")
    assert "depend on the column 'Fast'" in run("predict french.csv model.json", 2).err
    with pytest.raises(mx.InputError, match="depend on the column 'Fast'"):
        mx.predict_probabilities(french, "model.json")
