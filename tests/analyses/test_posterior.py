"""The quick tests share one compiled shape: two weights, and a few tableaux of two candidates."""

import io
import json
import subprocess
import sys
from pathlib import Path

import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from posterior_reference import assert_matches, grid, pair_log_p
from pytest import approx
from reference import simulate, tableaux
from scipy.optimize import linprog
from scipy.special import logsumexp, softmax

import maxent_jax as mx
from maxent_jax.cli import main
from maxent_jax.fitting.options import FitAndPriorOptions
from maxent_jax.fitting.posterior.refusals import refuse_improper
from maxent_jax.fitting.priors import single_prior, stack
from maxent_jax.fitting.problem import Problem

SAVED = Path(__file__).parents[1] / "data" / "posteriors" / "version-1.json"
# The data would have B below 0, so it is pressed against its bound.
FRAME = tableaux(
    ("i", "a", 9, 0, 0), ("i", "b", 2, 1, 0), ("j", "a", 3, 0, 0), ("j", "b", 8, 0, 1), ("k", "a", 5, 0, 1),
    ("k", "b", 1, 1, 0),
)  # fmt: skip
POINTS = grid((0, 7), (0, 2.5), points=300)
LOG_P = pair_log_p(FRAME, POINTS)


def log_density(sigma, counts=FRAME["Frequency"]):
    return LOG_P @ np.asarray(counts) - np.sum(POINTS**2, 1) / (2 * sigma**2)


def refitted(sigma):
    """(row,): the log probability of a token under the exact posterior of all the others."""
    without = [log_density(sigma, FRAME["Frequency"] - (FRAME.index == row)) for row in FRAME.index]
    return np.array([logsumexp(own + LOG_P[:, row]) - logsumexp(own) for row, own in enumerate(without)])


@pytest.fixture(scope="module")
def posterior():
    return mx.sample_posterior(FRAME, sigma=2, model_name="wide")


@pytest.fixture(scope="module")
def narrow():
    return mx.sample_posterior(FRAME[::-1], sigma=0.3, model_name="narrow")


def test_two_weights_match_quadrature_when_one_is_pressed_against_its_bound(posterior):
    assert posterior.converged and posterior.mode.weights["B"] == 0 and posterior.draws.shape == (4000, 2)
    assert (posterior.draws > 0).all(axis=None)
    assert_matches(posterior.draws, POINTS, log_density(2))
    mass, table = softmax(log_density(2)), posterior.intervals(0.8)
    for axis, name in enumerate("AB"):
        below = [mass[POINTS[:, axis] < end].sum() for end in table.loc[name, ["lower", "upper"]]]
        assert below == approx([0.1, 0.9], abs=0.03)
    assert posterior.outweighs("A", "B") == approx(mass[POINTS[:, 0] > POINTS[:, 1]].sum(), abs=0.01)


def test_the_seed_fixes_the_draws_and_more_chains_include_fewer(posterior):
    assert mx.sample_posterior(FRAME, 2, sigma=2).draws.equals(posterior.draws.loc[:1])
    assert not np.isin(mx.sample_posterior(FRAME, 2, sigma=2, seed=1).draws, posterior.draws).any()
    assert not np.isin(posterior.draws.loc[0], posterior.draws.loc[1:]).any()


def test_predictions_are_posterior_means_with_intervals(posterior):
    mass = softmax(log_density(2))
    found = mx.predict_probabilities(FRAME[["Input", "Output", "Frequency", "B", "A"]], posterior, level=0.8)
    table = found.predictions
    assert table["Predicted"].tolist() == approx(mass @ np.exp(LOG_P), abs=0.01)
    assert mass @ (np.exp(LOG_P) < table["PredictedLower"].to_numpy()) == approx(0.1, abs=0.03)
    assert mass @ (np.exp(LOG_P) < table["PredictedUpper"].to_numpy()) == approx(0.9, abs=0.03)
    assert found.loglik == approx(FRAME["Frequency"] @ np.log(table["Predicted"]))
    assert all("posterior means" in text for text in (str(found), found.to_html(), str(found.tableaux())))
    warm = mx.predict_probabilities(FRAME, posterior, 2).predictions["Predicted"]
    assert warm.tolist() == approx(np.exp(pair_log_p(FRAME, posterior.draws.to_numpy() / 2)).mean(0))


def test_loo_matches_exact_refits(posterior, narrow):
    wide, tight, counts = refitted(2), refitted(0.3), FRAME["Frequency"]
    assert posterior.loo()["elpd"].tolist() == approx(wide, abs=0.04)
    table = mx.compare_models(narrow, posterior)
    assert table[["model", "unit", "n", "unreliable"]].to_numpy().tolist() == [
        ["wide", "token", 28, 0],
        ["narrow", "token", 28, 0],
    ]
    assert table["elpd"].tolist() == approx([counts @ wide, counts @ tight], abs=0.1)
    # The second has its rows in another order, so the tokens must be paired by their labels.
    errors = [np.repeat(each, counts).std(ddof=1) * np.sqrt(28) for each in (wide, tight - wide)]
    assert [table["elpd.se"][0], table["delta.se"][1]] == approx(errors, rel=0.03)
    assert "when it alone is left out" in table.to_markdown()


def test_loo_names_a_token_that_sways_the_posterior():
    frame = FRAME.assign(Frequency=[9, 2, 0, 1, 0, 0])
    # The one token of j is all that holds B down.
    wide, tight = (mx.sample_posterior(frame, sigma=sigma) for sigma in ({"A": 2, "B": 10}, 0.3))
    with pytest.warns(mx.FitWarning, match="model_1 is unreliable for j → b "):
        table = mx.compare_models(wide, tight, method="loo")
    assert dict(zip(table["model"], table["unreliable"], strict=True)) == {"model_1": 1, "model_2": 0}


def test_only_posteriors_of_the_same_tokens_are_compared(posterior):
    for others, method, message in [
        (posterior.mode, None, "compares posteriors"),
        (posterior, "bic", "compares posteriors"),
        (mx.load_posterior(SAVED), "loo", "fitted to different data"),
    ]:
        with pytest.raises(mx.InputError, match=message):
            mx.compare_models(posterior, others, method=method)
    with pytest.raises(mx.InputError, match="no whole tokens"):
        mx.sample_posterior(FRAME.assign(Frequency=FRAME["Frequency"] / 2), 2, sigma=1).loo()


def test_too_few_draws_and_divergences_give_one_warning_with_the_cure():
    with pytest.warns(mx.ConvergenceWarning, match="under 400 effective draws.*draws=80 and warmup=1000") as caught:
        short = mx.sample_posterior(FRAME, draws=20, sigma=2)
    assert len(caught) == 1 and not short.converged and "not converged" in short.summary().to_latex()
    ridge = tableaux(("i", "a", 7e6, 1, 0), ("i", "b", 3e6, 0, 1))
    with pytest.warns(mx.ConvergenceWarning, match="diverged.*target_acceptance=0.84"):
        assert mx.sample_posterior(ridge, 2, 100, warmup=100, target_acceptance=0.2, sigma=1).divergences


def is_refused(frame, **options):
    chosen = FitAndPriorOptions(**options)
    problem = Problem.read(frame, chosen)
    try:
        refuse_improper(problem, stack([single_prior(problem.table, chosen)], len(problem.lower)))
    except mx.InputError:
        return True
    return False


def test_improper_posteriors_are_those_in_which_a_linear_program_finds_an_endless_direction():
    verdicts = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        frame = simulate(seed, (3,) * rng.integers(1, 5), 4, tokens=rng.integers(1, 8))
        violations, (signed, capped, held) = frame.iloc[:, 3:].to_numpy(), rng.random((3, 4)) < 0.25
        gaps = [violations[row] - violations[row // 3 * 3 :][:3] for row in np.flatnonzero(frame["Frequency"])]
        bounds = np.transpose([-1.0 * (signed & ~held), ~capped & ~held])
        limits = {"A_ub": np.vstack(gaps), "b_ub": np.zeros(3 * len(gaps)), "bounds": bounds}
        verdicts.append(any(linprog(aim, **limits).fun < -1e-7 for aim in np.vstack([np.eye(4), -np.eye(4)])))
        options = {"sigma": np.where(held, 1, np.inf), "upper_bound": np.where(capped, 5, np.inf)}
        assert is_refused(frame, allow_negative_weights=list(frame.columns[3:][signed]), **options) == verdicts[-1]
    assert 10 < sum(verdicts) < 30


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (mx.datasets.french_onsets(), {}, "improper: the weights of StarComplex, Max can.*sigma=10"),
        (mx.datasets.schwa(), {"grammar": "stochastic_ot"}, "levels off.*sigma=10"),
        (FRAME.assign(Input="i", Hidden=range(6), Output=[*"aabbcc"], Frequency=2), {}, "several parses.*sigma=10"),
        (simulate(0, (9,)).assign(Frequency=0), {"grammar": "censored_nhg", "sigma": 1}, "only estimates"),
        (FRAME, {"chains": 1}, "chains must be a whole number, 2 or more"),
        (FRAME, {"draws": 0.5}, "draws must be"),
        (FRAME, {"target_acceptance": "high"}, "between 0 and 1"),
        (FRAME, {"fixed": {"A": 1, "B": 0}}, "nothing to sample"),
        (FRAME, {"deviation_prior": mx.priors.Gaussian()}, "no effect without random"),
        (FRAME, {"random": {"Input": ["A"]}, "deviation_prior": 2}, "must be a Gaussian"),
        (FRAME, {"draws": 10**12}, "GiB of memory"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.sample_posterior(frame, **options)


@pytest.mark.slow
def test_a_custom_prior_is_refused_only_if_it_leaves_an_endless_direction():
    french = mx.datasets.french_onsets()
    tied = mx.priors.Custom(lambda w: (w[0] - w[1]) ** 2 + w[2] ** 2)
    levelling = mx.priors.Custom(lambda w: jnp.sum(jnp.tanh(w**2)))
    assert is_refused(french, prior=tied) and is_refused(french, prior=levelling)
    assert not is_refused(french, prior=mx.priors.Custom(jnp.var))


def test_saved_draws_come_back_exactly(posterior, narrow, tmp_path):
    posterior.save(path := tmp_path / "wide.json")
    loaded = mx.load_posterior(path)
    assert loaded.draws.equals(posterior.draws) and str(loaded) == str(posterior)
    assert mx.compare_models(loaded, narrow).equals(mx.compare_models(posterior, narrow))
    assert mx.predict_probabilities(FRAME, path).loglik == mx.predict_probabilities(FRAME, posterior).loglik
    with pytest.raises(mx.InputError, match="load_posterior"):
        mx.load_model(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade"),
        ({"format": "maxent_jax model"}, "not a saved posterior"),
        *(({key: value}, "damaged") for key, value in [("draws", 21), ("weights", "?"), ("random", []), ("loo", {})]),
    ],
)
def test_a_damaged_file_is_refused(change, message, tmp_path):
    (path := tmp_path / "damaged.json").write_text(json.dumps(json.loads(SAVED.read_bytes()) | change))
    with pytest.raises(mx.InputError, match=message):
        mx.load_posterior(path)


def test_version_1_opens_whole_and_predicts_for_known_and_new_speakers():
    saved = mx.load_posterior(SAVED)
    assert list(saved.intervals().index) == ["A", "B", "sd(A | Speaker)", "sd(B | Speaker)", "cor(A, B | Speaker)"]
    assert saved.weights.tolist() == approx([1.3128904, 0.3857621]) and saved.loo()["Freq"].sum() == 84
    assert "Gaussian(mu=0, sigma=2)" in str(saved) and "LKJ(2)" in str(saved) and not saved.converged

    frame = pd.concat([FRAME.assign(Speaker=name) for name in ("bo", "new")], ignore_index=True)
    found = mx.predict_probabilities(frame, saved).predictions["Predicted"]
    weights, sigmas = saved.draws.to_numpy(), saved.random_sigmas["Speaker", "A"].to_numpy()
    assert found[:6].tolist() == approx(
        np.exp(pair_log_p(FRAME, weights + saved.offsets["Speaker"]["bo"].values)).mean(0)
    )
    z, mass = np.polynomial.hermite_e.hermegauss(200)
    assert found[6] == approx(np.mean(1 / (1 + np.exp(-weights[:, :1] - np.outer(sigmas, z))) @ mass / mass.sum()))


@pytest.mark.parametrize("kind", ["intervals", "densities"])
def test_plots_show_the_intervals(posterior, kind):
    plt.switch_backend("agg")
    ax = posterior.plot(kind=kind, level=0.5, width=3.3)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A", "B"]
    ends = [segment[:, 0] for segment in ax.collections[-1].get_segments()]
    assert np.array(ends) == approx(posterior.draws.quantile([0.25, 0.75]).to_numpy().T)
    assert len(ax.collections) == (3 if kind == "densities" else 1)
    plt.close("all")


@pytest.mark.filterwarnings("always::maxent_jax.ConvergenceWarning")
def test_the_sample_command(posterior, tmp_path, monkeypatch, capsys):
    def run(line, status=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed.out + printed.err

    monkeypatch.chdir(tmp_path)
    mx.write_tableaux(FRAME, "data.csv")
    text = run("sample data.csv --sigma 2 --save wide.json --outweighs A,B")
    assert f"A outweighs B is {posterior.outweighs('A', 'B'):.3f}" in text
    draws = pd.read_csv(io.StringIO(run("sample data.csv --sigma 1 --chains 2 --save other.json --format csv")))
    assert draws.set_index(["chain", "draw"]).to_numpy() == approx(mx.load_posterior("other.json").draws.to_numpy())
    assert "PredictedLower" in run("predict data.csv wide.json") and "elpd" in run("compare wide.json other.json")
    assert "--draws 80 and --warmup 1000" in run("sample data.csv --sigma 2 --draws 20")
    assert "'C'" in run("sample data.csv --sigma 2 --outweighs A,C", status=2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:\\s*ArviZ:FutureWarning")
def test_arviz_gets_labelled_draws_and_finds_the_same_diagnostics():
    arviz, saved = pytest.importorskip("arviz"), mx.load_posterior(SAVED)
    found = saved.to_arviz()
    assert found.posterior["weights"].sel(constraint="B", chain=1).values.tolist() == saved.draws["B"][1].tolist()
    offsets = found.posterior["offsets_Speaker"].sel(Speaker_value="bo", Speaker_constraint="A")
    assert offsets.values.ravel().tolist() == saved.offsets["Speaker"]["bo", "A"].tolist()
    assert arviz.rhat(found, var_names=["weights"])["weights"].values == approx(saved.r_hat[["A", "B"]].to_numpy())
    assert found.sample_stats["diverging"].values.sum() == saved.divergences


@pytest.mark.slow
def test_fitting_and_predicting_import_neither_blackjax_nor_arviz():
    code = (
        "import sys, maxent_jax as mx; mx.sample_posterior, mx.compare_models; t = mx.datasets.french_onsets(); "
        "mx.predict_probabilities(t, mx.optimize_weights(t, sigma=3)); "
        "print({'blackjax', 'arviz', 'arviz_stats'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=SAVED.parents[3], text=True).strip() == "set()"
