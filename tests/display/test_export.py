import pickle
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import docx
import numpy as np
import optax
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from pytest import approx

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets()
AWKWARD = ["[ʃʁɛ.ˈŋə]", "*a_b$c%&#{}", "\\input{x}~^", "<b>\"a--b'`|,,", "**χ**_a_", "[a](b)&amp;\\|", "~~a~~:b:", "k"]
needs_latex = pytest.mark.skipif(not (shutil.which("xelatex") and shutil.which("pdftotext")), reason="needs XeLaTeX")


@pytest.fixture(scope="module")
def models():
    return mx.optimize_weights(FRENCH, "basic", constraints=["StarComplex"]), mx.optimize_weights(FRENCH, "full")


@pytest.fixture(autouse=True)
def plain_install(monkeypatch):
    for name in ("jinja2", "tabulate"):
        monkeypatch.setitem(sys.modules, name, None)


def parts(html):
    """The rows of the tables, and the paragraphs around them."""
    page = ElementTree.fromstring(f"<div>{html}</div>")
    rows = [["".join(cell.itertext()) for cell in row] for row in page.iter("tr")]
    return rows, ["".join(text.itertext()) for text in page.iter("p")]


def read_back(result, folder, **options):
    """The same from HTML, Markdown and Word, each through a parser of its own."""
    result.to_word(folder / "table.docx", **options)
    document = docx.Document(folder / "table.docx")
    rows = [[cell.text for cell in row.cells] for table in document.tables for row in table.rows]
    markdown = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(result.to_markdown(**options))
    found = parts(result.to_html(**options))
    assert parts(markdown) == found == (rows, [text.text for text in document.paragraphs if text.text])
    return found


def compiled(document, folder, engine="xelatex"):
    (folder / "t.tex").write_text(document, encoding="utf-8")
    run = {"cwd": folder, "check": True, "capture_output": True, "timeout": 120}
    subprocess.run([engine, "-halt-on-error", "-interaction=nonstopmode", "t.tex"], **run)
    log = (folder / "t.log").read_text(encoding="utf-8", errors="replace")
    assert "Missing character" not in log
    assert "Overfull" not in log
    return "".join(subprocess.run(["pdftotext", "-raw", "-enc", "UTF-8", "t.pdf", "-"], **run).stdout.decode().split())


def awkward():
    table = pd.DataFrame([AWKWARD], pd.Index([AWKWARD[4]], name="name"), AWKWARD)
    return mx.Report(AWKWARD[1], table, [*AWKWARD, "1. a", "- a", "# a", "> a", "===", "a) b"], as_typed=AWKWARD)


def test_a_test_has_a_readers_headings_in_every_format(models, tmp_path):
    test = mx.compare_models(*models)
    rows = [["Models", "χ²", "df", "p"], ["full vs. basic", "60.3", "3", "< .001"]]
    assert read_back(test, tmp_path, digits=1) == (rows, ["Likelihood ratio test"])
    assert test.to_text(digits=1).split("\n")[-1].split("  ") == ["full vs. basic", "60.3", " 3", "< .001"]
    assert "\\toprule\nModels & $\\chi$\\textsuperscript{2} & df & \\textit{p} \\\\\n\\midrule" in test.to_latex()
    values = pd.concat([test.assign(p_value=p) for p in (0.00099, 0.001, 0.0496, 1)])
    assert [row[-1] for row in parts(values.to_html(digits=1))[0][1:]] == ["< .001", ".001", ".050", "1.000"]


def test_latex_keeps_the_title_the_likelihood_and_the_notes(models):
    full = models[1]
    plain, numbered = full.summary().to_latex(), full.to_latex(digits=1, caption="5% more", label="tab:a_b")
    for words in ("Weights of full (MaxEnt, no prior)", "Log likelihood $-$228.8", "cannot tell apart StarComplex"):
        assert words in plain and words in numbered
    assert r"\begin{table}" not in plain
    assert r"\caption{5\% more}\label{tab:a_b}" in numbered
    assert "SSP & 1.0 & 0.2 & {[}0.6, 1.5] &" in numbered
    assert "Log likelihood" not in full.to_latex(notes=[])


def test_users_text_stays_text(tmp_path):
    report = awkward()
    _, paragraphs = parts(report.to_html())
    assert paragraphs == [report.title, *report.notes]
    for start in (0, 4):
        names = AWKWARD[start : start + 4]
        narrow = mx.Report(report.title, report.table[names], report.notes, as_typed=AWKWARD)
        assert read_back(narrow, tmp_path) == ([["name", *names], [AWKWARD[4], *names]], paragraphs)
    assert "<i>" not in report.to_html()


def test_models_stand_side_by_side(models, tmp_path):
    rows, notes = read_back(mx.tabulate(*models), tmp_path, digits=2)
    # Alone, *Complex has the log odds of 260 to 140, with a variance of 1/260 + 1/140.
    loglik = 260 * np.log(0.65) + 140 * np.log(0.35)
    assert rows[0] == ["Constraint", "basic", "(SE)", "full", "(SE)"]
    assert rows[1] == ["StarComplex", f"{np.log(260 / 140):.2f}", f"({(1 / 260 + 1 / 140) ** 0.5:.2f})", "0.96", "ᵃ"]
    assert rows[4] == ["SSP", "", "", "1.00", "(0.23)"]
    fit = [f"−{-loglik:.2f}", "1", "400", f"{2 - 2 * loglik:.2f}", f"{np.log(400) - 2 * loglik:.2f}"]
    assert {row[0]: row[1] for row in rows[5:]} == dict(
        zip(["Log likelihood", "k", "n", "AIC", "BIC"], fit, strict=True)
    )
    assert "ᵃ Not identified." in notes
    other = mx.optimize_weights(FRENCH[:6], "basic", constraints=["StarComplex"])
    assert "different data" in mx.tabulate([models[0], other])
    assert list(mx.tabulate(models[0], other).table)[::2] == ["basic (1)", "basic (2)"]


def test_results_that_are_frames_stay_frames(models, tmp_path):
    ranked = mx.compare_models(*models, method="bic")
    assert isinstance(ranked, pd.DataFrame)
    assert ranked.to_csv(index=False).split()[0] == "model,k,n,bic,bic.delta,bic.wt,cum.wt,ll"
    pd.testing.assert_frame_equal(ranked, pd.DataFrame(ranked))
    for same in (pickle.loads(pickle.dumps(ranked)), ranked.copy(), ranked[::-1].sort_values("bic"), ranked.round(9)):
        assert same.to_latex() == ranked.to_latex()
    merged = ranked[["model", "bic"]].merge(pd.DataFrame({"model": ["full"], "Source": ["here"]}))
    assert parts(merged.to_html(digits=0))[0] == [["Model", "BIC", "Source"], ["full", "482", "here"]]
    assert r"\midrule" in ranked.describe().to_latex()
    assert "Constraint" not in models[1].intervals().to_latex(index=False)
    assert ranked.to_html(classes="mine") == pd.DataFrame(ranked).to_html(classes="mine")
    assert ranked.to_html(tmp_path / "t.html") is None
    assert '<meta charset="utf-8">' in (tmp_path / "t.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: table.to_latex(digits=-1), "digits"),
        (lambda table: table.to_latex(2), "digits=2"),
        (lambda table: table.to_latex(label="a}\\input{b"), "label"),
        (lambda table: table.to_markdown(notes=False), "notes"),
        (lambda table: table.to_html(caption=3), "caption"),
        (lambda table: table.to_word("weights.doc"), r"\.docx"),
        (lambda table: table.to_markdown(tablefmt="grid"), "tablefmt is an option of pandas.*digits"),
        (lambda table: mx.tabulate(table, table), "takes models"),
        (lambda _: mx.tabulate(), "nothing"),
    ],
)
def test_bad_options_are_refused(models, call, message):
    with pytest.raises(mx.InputError, match=message):
        call(models[0].intervals())


def test_word_says_what_to_install(models, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "docx", None)
    monkeypatch.delitem(sys.modules, "maxent_jax.display.formats.word", raising=False)
    with pytest.raises(mx.InputError, match="pip install python-docx"):
        models[0].to_word(tmp_path / "t.docx")


def test_long_lists_of_selected_constraints_show_as_differences():
    names = {name: name * 4 for name in FRENCH.columns[3:]}
    found = mx.select_constraints(FRENCH.rename(columns=names), method="exhaustive")
    assert found.report().table["constraints"][:3].tolist() == ["(chosen)", "with " + "Max" * 4, "without " + "SSP" * 4]


@needs_latex
def test_latex_compiles_and_prints_labels_as_typed(tmp_path):
    frame = pd.DataFrame({"Input": AWKWARD[2], "Output": AWKWARD, "Freq": 1, AWKWARD[1]: 1})
    wide = mx.predict_probabilities(mx.datasets.shona(), 1).tableaux("tim", hide_unviolated=False).to_latex(label="t")
    more = mx.predict_probabilities(frame, 1).tableaux().to_latex() + wide
    document = awkward().to_latex(standalone=True, caption=AWKWARD[3])
    text = compiled(document.replace("\\end{document}", f"{more}\\end{{document}}"), tmp_path)
    assert all(text.count(label) >= 3 for label in AWKWARD)
    assert "Dep-a/liq_" in text and "Table2" in text


@pytest.fixture(scope="module")
def mixed():
    french = FRENCH.drop(columns="Max")
    frame = pd.concat([mx.simulate_tableaux(french, [w, 1, 1], seed=w).assign(Speaker=f"s{w}") for w in range(4)])
    return frame, mx.optimize_weights(frame, "mixed", random={"Speaker": ["StarComplex"]})


@pytest.mark.slow
def test_a_speakers_tableau_adds_up_under_that_speakers_weights(mixed):
    frame, model = mixed
    printed = mx.predict_probabilities(frame, model).tableaux("ˈstad", where={"Speaker": "s0"})
    _, weights, *rows = parts(printed.to_html(digits=6))[0]
    own = model.weights["StarComplex"] + model.offsets["Speaker"].loc["s0", "StarComplex"]
    assert float(weights[2].replace("−", "-")) == approx(own, abs=1e-6)
    harmony, predicted = np.array([[float(cell.replace("−", "-")) for cell in row[-3:-1]] for row in rows]).T
    assert predicted == approx(np.exp(-harmony) / np.exp(-harmony).sum(), abs=1e-5)
    assert mx.tabulate(model).table.loc["SD of StarComplex by Speaker", "mixed"] == model.random_sigmas.iloc[0]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::maxent_jax.FitWarning")
def test_every_result_exports_without_code_names(models, mixed, tmp_path):
    (frame, model), full = mixed, models[1]
    search, tuned, each = mx.cross_validate(FRENCH), mx.tune_prior(FRENCH), mx.fit_each(frame, "Speaker")
    predicted, chosen = mx.predict_probabilities(FRENCH, full), mx.select_constraints(FRENCH, criterion="cv")
    run, chains = mx.learn(FRENCH, optax.sgd(0.1), steps=5), mx.iterate_learning(FRENCH, 2, 2, sigma=3)
    refits, ranked = mx.bootstrap_weights(FRENCH, 9), mx.optimize_weights(FRENCH, grammar="stochastic_ot", sigma=5)
    results = [
        *(full, full.report(), full.intervals(), full.summary().table, mx.tabulate(full.weights)),
        *(model, model.offsets["Speaker"], model.offset_intervals(), ranked, ranked.outranking(), ranked.bias_params),
        *(search, search.scores, search.fold_scores, search.path, tuned, tuned.parameters, chosen, chosen.scores),
        *(each, each.weights, each.scores, mx.tabulate(each.models), run, run.final_weights, chains),
        *(refits, refits.summary(), mx.monte_carlo_weights(predicted, 3), mx.fit_temperature(FRENCH, full)),
        *(mx.compare_models(*models, method=method) for method in ("lrt", "aic", "aic_c", "bic", "loglik")),
        *(mx.drop_constraints(FRENCH), predicted, predicted.outputs, predicted.pooled(), predicted.tableaux()),
        mx.simulate_tableaux(FRENCH, full),
    ]
    for result in results:
        result.to_word(tmp_path / "t.docx")
        assert docx.Document(tmp_path / "t.docx").tables
        assert "|" in result.to_markdown()
        assert [name for name in parts(result.to_html())[0][0] if "_" in name or ".d" in name or ".w" in name] == []
    if shutil.which("pdflatex") and shutil.which(
        "pdftotext"
    ):  # Without IPA, any TeX will do, in its narrow default page.
        body = "".join(result.to_latex(label=f"t{at}") + "\\clearpage" for at, result in enumerate(results))
        body = "".join(letter for letter in body if letter not in "ˈʁɛ")
        document = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,graphicx}"
        assert f"Table{len(results)}" in compiled(
            rf"{document}\begin{{document}}{body}\end{{document}}", tmp_path, "pdflatex"
        )


@pytest.mark.slow
def test_printing_and_exporting_load_no_plots_and_no_word():
    script = """
import sys, maxent_jax as mx
model = mx.optimize_weights(mx.datasets.french_onsets())
print(model, model.to_latex(), mx.predict_probabilities(mx.datasets.french_onsets(), model).tableaux())
sys.exit(bool({'matplotlib', 'docx', 'jinja2'} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], check=False, timeout=120).returncode == 0


def test_a_slice_loses_the_notes_that_sum_up_all_the_rows(models):
    result = mx.predict_probabilities(FRENCH, models[1])
    for frame, note in [(result.predictions, "Log likelihood"), (result.pooled(), "r² =")]:
        assert note in pickle.loads(pickle.dumps(frame)).sort_values("Predicted").to_text()
        assert note not in frame.head(2).to_text()
        assert note not in frame.groupby("Input")[["Predicted"]].max().to_text()
    wug = mx.predict_probabilities(FRENCH.assign(Frequency=0), models[1])
    assert "loglik" not in str(wug) and "Log likelihood" not in wug.to_text()


def test_one_end_of_an_interval_is_not_headed_as_the_interval(models):
    assert parts(models[0].intervals()[["upper", "lower"]].to_html())[0][0] == ["Constraint", "Upper", "Lower"]


def test_a_weight_on_a_large_scale_does_not_print_as_zero():
    frame = FRENCH.drop(columns="Max")
    usual, model = (mx.optimize_weights(frame.assign(SSP=frame["SSP"] * scale)) for scale in (1, 10_000))
    weight, error = f"{usual.weights['SSP'] / 1e4:.6f}", f"{usual.std_errors['SSP'] / 1e4:.6f}"
    assert parts(model.to_html())[0][3][:3] == ["SSP", weight, error]
    assert parts(mx.tabulate(model).to_html())[0][3] == ["SSP", weight, f"({error})"]
    printed = mx.predict_probabilities(frame.assign(SSP=frame["SSP"] * 10_000), model).tableaux("ˈstad")
    assert f"{model.weights['SSP']:.4g}" in printed.to_text()


def test_many_models_stay_in_one_table_with_their_errors_underneath(models):
    basic = models[0]
    table = mx.tabulate({f"Model {at}": basic for at in range(6)})
    rows, notes = parts(table.to_html())
    assert rows[1:4] == [
        ["StarComplex", *[f"{basic.weights.iloc[0]:.3f}"] * 6],
        ["", *[f"({basic.std_errors.iloc[0]:.3f})"] * 6],
        ["Log likelihood", *[f"−{-basic.loglik:.3f}"] * 6],
    ]
    assert "Standard errors are in parentheses." in notes and "continued" not in table.to_latex()


def test_numbers_that_label_a_series_are_printed():
    assert parts(mx.tabulate(pd.Series({101: 0.5, 205: 0.25})).to_html())[0][1:] == [["101", "0.500"], ["205", "0.250"]]


def test_a_narrow_terminal_hides_no_column_of_a_comparison(models, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    with pd.option_context("display.max_columns", 0):
        assert "bic.delta" in repr(mx.compare_models(*models, method="bic"))
