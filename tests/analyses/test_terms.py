"""Slopes and indexed constraints, against the same columns written out by hand."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import Objective, simulate
from scipy.optimize import minimize
from scipy.stats import norm

import maxent_jax as mx
from maxent_jax.cli import main
from maxent_jax.priors import Gaussian, Laplace, StudentT

pytestmark = pytest.mark.filterwarnings("ignore:The data do not determine")
TERMS = {"slopes": {"Age": ["C0"]}, "indexed": {"Word": ["C1", "C2"], "Speaker": ["C3"]}}


def study(words, seed=0, candidates=3):
    frame = simulate(seed, [candidates] * (3 * words), 4, tokens=20)
    tableau = np.arange(len(frame)) // candidates
    return frame.assign(Word=[f"w{t // 3}" for t in tableau], Speaker=tableau % 3, Age=(tableau % 3 - 1) * 1.5)


def by_hand(frame, names):
    """The frame with a plain column for each weight."""
    columns = {}
    for name in names:
        parent, _, rest = name.replace("[", ":").rstrip("]").partition(":")
        is_word = rest.startswith("w")
        factor = (
            1
            if not rest
            else frame["Age"]
            if rest == "Age"
            else frame["Word" if is_word else "Speaker"].astype(str) == rest
        )
        columns[name] = frame[parent] * factor
    return pd.concat([frame.iloc[:, :3], pd.DataFrame(columns)], axis=1)


SIZES = pytest.mark.parametrize("words", [4, 40], ids=["as columns", "by elimination"])


@SIZES
def test_a_fit_is_that_of_the_columns_written_out(words):
    frame = study(words)
    model = mx.optimize_weights(frame, mu=0.5, sigma=2, upper_bound={"C1": 0.8}, **TERMS)
    names = model.weights.index
    assert [*names[:6], names[-1]] == ["C0", "C1", "C2", "C3", "C0:Age", "C3[0]", f"C2[w{min(words - 1, 9)}]"]
    is_slope, upper = names == "C0:Age", np.where(names.str.startswith("C1"), 0.8, np.inf)
    truth = Objective(by_hand(frame, names), np.where(is_slope, 0, 0.5), 2)
    assert model.weights.tolist() == approx(truth.minimise(np.where(is_slope, -np.inf, 0), upper), abs=1e-5)
    assert mx.predict_probabilities(frame[::-1], model).loglik == approx(model.loglik, abs=1e-9)

    options = {"mu": truth.mu, "sigma": 2, "upper_bound": upper, "allow_negative_weights": ["C0:Age"]}
    plain = mx.optimize_weights(by_hand(frame, names), **options)
    pd.testing.assert_frame_equal(model.intervals(), plain.intervals(), atol=1e-6)
    assert (model.k, model.rank, model.uncertainty.ridges) == (plain.k, plain.rank, plain.uncertainty.ridges)


@SIZES
@pytest.mark.parametrize("copies", [Laplace(scale=0.5), Gaussian(0.1, 0.3)], ids=str)
@pytest.mark.slow
def test_copies_take_their_own_prior(words, copies, tmp_path):
    frame = study(words)
    options = {"indexed": {"Word": ["C1", "C2"]}, "labels": ["Age", "Speaker"], "indexed_prior": copies}
    model = mx.optimize_weights(frame, sigma=3, **options)
    is_copy = np.arange(model.k) >= 4
    if isinstance(copies, Gaussian):
        truth = Objective(by_hand(frame, model.weights.index), 0.1 * is_copy, np.where(is_copy, 0.3, 3))
        slope = 0 * is_copy
    else:  # On weights of 0 or more, the lasso is linear.
        truth, slope = Objective(by_hand(frame, model.weights.index), 0, np.where(is_copy, np.inf, 3)), 2.0 * is_copy
    gradient = truth.gradient(model.weights.to_numpy()) + slope
    assert np.where(model.weights > 0, np.abs(gradient), -gradient).max() < 1e-5
    model.save(tmp_path / "m.json")
    loaded = mx.load_model(tmp_path / "m.json")
    assert str(loaded.summary()) == str(model.summary())
    assert f"copies {type(copies).__name__}" in loaded.summary()
    assert mx.predict_probabilities(frame, loaded).loglik == approx(model.loglik)


@SIZES
def test_an_unseen_value_follows_the_general_grammar(words):
    frame = study(words)
    model = mx.optimize_weights(frame, sigma=2, indexed={"Word": ["C1", "C2"]}, labels=["Age", "Speaker"])
    mixed = frame.assign(Word=frame["Word"].where(frame.index >= 9, "wug"))
    expected = np.exp(Objective(by_hand(mixed, model.weights.index)).log_probabilities(model.weights.to_numpy()))
    result = mx.predict_probabilities(mixed, model)
    assert result.predictions["Predicted"].tolist() == approx(expected)
    assert "C1[w1]" in str(result.tableaux())


@SIZES
@pytest.mark.filterwarnings("ignore::maxent_jax.FitWarning")
def test_the_analyses_agree_with_the_columns_written_out(words):
    frame = study(words)
    names = mx.optimize_weights(frame, sigma=2, **TERMS).weights.index
    plain, signed = by_hand(frame, names), {"allow_negative_weights": ["C0:Age"]}
    search = mx.cross_validate(frame, 3, sigma_values=[0.5, 2], by="Speaker", **TERMS)
    expected = mx.cross_validate(plain, sigma_values=[0.5, 2], folds=search.held_out, **signed)
    assert search.fold_scores.to_numpy() == approx(expected.fold_scores.to_numpy(), abs=2e-4)
    ours, theirs = (mx.optimize_weights(f, **o) for f, o in ((frame, TERMS), (plain, signed)))
    assert ours.weights.tolist() == approx(theirs.weights.tolist(), abs=1e-3)
    ours, theirs = (mx.drop_constraints(f, sigma=2, **o) for f, o in ((frame, TERMS), (plain, signed)))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)
    assert list(mx.bootstrap_weights(frame, 3, sigma=2, **TERMS)) == list(names)
    predictions = mx.predict_probabilities(frame, search.model)
    assert list(mx.monte_carlo_weights(predictions, 3, sigma=2)) == list(names)


def test_a_slope_is_tested_on_both_sides():
    frame = study(10)
    small, large = (
        mx.optimize_weights(frame, labels=["Word", "Speaker", "Age"], slopes=s) for s in (None, TERMS["slopes"])
    )
    test = mx.compare_models(small, large).iloc[0]
    assert (test.k_delta, test.p_value_boundary >= test.p_value) == (1, True)


@pytest.mark.slow
def test_hidden_structure_and_a_prior_that_is_not_convex():
    frame = study(4, candidates=4)
    hidden = frame.assign(Hidden=frame["Output"], Output=frame.index // 2, Frequency=3 + frame.index // 2 % 5)
    model = mx.optimize_weights(hidden, sigma=1, **TERMS)
    plain = by_hand(hidden, model.weights.index).assign(Hidden=hidden["Hidden"])
    assert model.loglik == approx(mx.optimize_weights(plain, sigma=1, allow_negative_weights=["C0:Age"]).loglik)
    heavy = mx.optimize_weights(study(40), sigma=3, indexed_prior=StudentT(scale=0.3, df=1e6), starts=2, **TERMS)
    light = mx.optimize_weights(study(40), sigma=3, indexed_prior=Gaussian(sigma=0.3), **TERMS)
    assert heavy.weights.tolist() == approx(light.weights.tolist(), abs=1e-3)


def test_under_nhg_a_slope_adds_no_noise_and_a_copy_has_its_own():
    frame = study(6, candidates=2)
    model = mx.optimize_weights(frame, grammar="nhg", sigma=2, allow_negative_weights=True, **TERMS)
    violations = by_hand(frame, model.weights.index).iloc[:, 3:]
    differences, counts = np.diff(violations, axis=0)[::2], frame["Frequency"].to_numpy().reshape(-1, 2)
    noise = np.linalg.norm(differences[:, violations.columns != "C0:Age"], axis=1).clip(1e-9)

    def loglik(weights):
        return np.sum(counts * norm.logcdf(np.outer(differences @ weights / noise, [1, -1])))

    best = minimize(lambda w: w @ w / 8 - loglik(w), np.zeros(model.k), tol=1e-10).x
    assert model.weights.tolist() == approx(best, abs=1e-4)
    assert model.loglik == approx(loglik(model.weights.to_numpy()))


@pytest.mark.parametrize("grammar", ["nhg", "censored_nhg"])
@pytest.mark.slow
def test_a_sampled_grammar_gives_each_tableau_its_own_weights(grammar):
    frame = study(2).assign(C3=[0, 0, 1] * 6, C2=[0, 1, 0] * 6)
    options = {"grammar": grammar, "points": 256}
    model = mx.optimize_weights(frame, slopes={"Age": ["C0"]}, labels=["Word", "Speaker"], sigma=1, **options)
    found = mx.predict_probabilities(frame, model).predictions["Predicted"]
    weights = model.weights[:4] + np.array([1.5 * model.weights["C0:Age"], 0, 0, 0])
    old = frame[frame["Age"] == 1.5].iloc[:, :7]
    assert found[old.index].tolist() == approx(
        mx.predict_probabilities(old, weights, **options).predictions["Predicted"]
    )


def test_the_persian_slopes(corpus):
    case = json.loads((corpus / "expected_speakers.json").read_text(encoding="utf-8"))["cases"]["persian, slopes"]
    model = mx.optimize_weights(corpus / case["file"], **case["options"])
    assert model.loglik == approx(case["loglik"], abs=1e-3)
    assert model.weights[list(case["weights"])].to_dict() == approx(case["weights"], abs=5e-3)


def test_the_shell(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study(4).to_csv("study.csv", index=False)
    flags = "--slopes Age=C0 --indexed Word=C1,C2 --indexed Speaker=C3 --indexed-prior laplace:scale=1 --sigma 2"
    for line in (f"fit study.csv {flags} --save m.json", "predict study.csv m.json --format json"):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main(line.split())
    expected = mx.optimize_weights(study(4), sigma=2, indexed_prior=Laplace(), **TERMS).loglik
    assert json.loads(capsys.readouterr().out)["loglik"] == approx(expected)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"slopes": {"Agee": ["C0"]}}, "no column 'Agee'"),
        ({}, {"indexed": {"Word": ["C9"]}}, "'C9'"),
        ({}, {"indexed": {"Word": []}}, "list of constraints"),
        ({}, {"indexed": ["Word"]}, "by column"),
        ({}, {"indexed_prior": Laplace()}, "without indexed"),
        ({}, {"slopes": {"Word": ["C0"]}}, "needs a number"),
        ({"Age": [np.nan] * 3 + [1.0] * 33}, {"slopes": {"Age": ["C0"]}}, "'Age' is blank"),
        ({"Age": range(36)}, {"slopes": {"Age": ["C0"]}}, "several values within"),
        ({"Word": range(36)}, {"indexed": {"Word": ["C0"]}}, "several values within"),
        ({"Age": 3}, {"slopes": {"Age": ["C0"]}}, "one value in all"),
        ({"Word": "w"}, {"indexed": {"Word": ["C0"]}}, "one value in all"),
        ({"C0:Age": 1}, {"slopes": {"Age": ["C0"]}}, "Two weights would be named"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.optimize_weights(study(4).assign(**change), labels=["Word", "Speaker", "Age"], sigma=1, **options)


def test_the_copies_spread_is_tuned_apart_from_the_general_one():
    frame, options = study(40), {"indexed": {"Word": ["C1"]}, "labels": ["Speaker", "Age"]}
    tuned = mx.tune_prior(frame, limits=(0.01, 100), **options)
    general, copies = tuned.parameters.loc[["sigma (general)", "sigma (copies)"], "value"]
    assert copies < general / 3  # The words were simulated alike.

    def score(general, copies):
        apart = {"sigma_values": [general], "indexed_prior": Gaussian(sigma=copies), "folds": tuned.held_out}
        return mx.cross_validate(frame, **apart, **options).fold_scores.to_numpy().mean()

    assert score(general, copies) == approx(tuned.score, abs=1e-3)
    assert max(score(general, 3 * copies), score(general / 3, copies), score(copies, copies)) < tuned.score


@pytest.mark.slow
def test_the_evidence_by_elimination_is_that_of_the_columns_written_out():
    frame, options = study(40), {"criterion": "evidence", "groups": {"first": ["C0", "C1"]}, "fixed": {"C3": 0.5}}
    tuned = mx.tune_prior(frame, indexed={"Word": ["C1", "C2"]}, labels=["Speaker", "Age"], **options)
    names = tuned.model.weights.index
    options["groups"] = {"first": names[tuned.model.prior.sigma == tuned.model.prior.sigma[0]]}
    plain = mx.tune_prior(by_hand(frame, names), **options)
    assert tuned.score == approx(plain.score, abs=1e-3)
    assert tuned.model.prior.sigma == approx(plain.model.prior.sigma, rel=0.02)
