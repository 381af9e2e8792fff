"""Stochastic OT, against closed forms, simulation and Praat."""

import itertools
import shutil
import subprocess
from functools import cache

import numpy as np
import optax
import pandas as pd
import pytest
from scipy import special

import maxent_jax as mx
from maxent_jax.cli import main
from maxent_jax.core.grammars.ranking import survivors

OT = {"grammar": "stochastic_ot"}
SCHWA = mx.datasets.schwa().drop(columns="*CCC/iP")
PLANTED = np.array([1.1, -0.4, 0.3, -1.2, 0.2])


def frame_of(tableaux, counts=None):
    parts = [
        pd.DataFrame({"Input": f"in{t}", "Output": [f"out{c}" for c in range(len(rows))], "Frequency": 0}).join(
            pd.DataFrame(rows).add_prefix("C")
        )
        for t, rows in enumerate(tableaux)
    ]
    frame = pd.concat(parts, ignore_index=True)
    return frame if counts is None else frame.assign(Frequency=np.hstack(counts))


def shares(violations, rankings):
    """Each candidate's mean share of the wins under rankings (draw, constraint), highest first."""
    is_left = np.ones((len(rankings), len(violations)), bool)
    for constraint in np.transpose(rankings):
        marks = np.where(is_left, violations.T[constraint], np.inf)
        is_left = marks == marks.min(1, keepdims=True)
    return (is_left / is_left.sum(1, keepdims=True)).mean(0)


def simulated(violations, values, draws):
    return shares(violations, np.argsort(-values - np.random.default_rng(0).normal(size=(draws, len(values)))))


def predicted(frame, values, **options):
    return mx.predict_probabilities(frame, values, **OT, **options).predictions["Predicted"].to_numpy()


@cache
def mixed():
    """Tableaux with twins, bounded candidates and up to four levels of sets."""
    return np.random.default_rng(1).poisson(0.9, (8, 7, len(PLANTED)))


@cache
def planted():
    return frame_of(mixed(), [np.round(20_000 * simulated(rows, PLANTED, 100_000)) for rows in mixed()])


@cache
def schwa_model(sigma=None):
    return mx.optimize_weights(SCHWA, sigma=sigma, **OT)


def test_equal_values_make_every_ranking_equally_likely():
    rankings = list(itertools.permutations(range(5)))
    expected = np.hstack([shares(rows, rankings) for rows in mixed()])
    found = predicted(frame_of(mixed()), np.full(5, 50.0))
    np.testing.assert_allclose(found, expected, rtol=1e-8, atol=0)
    assert (found == 0).any()


@pytest.mark.parametrize("scale", [1, 3])
def test_probabilities_agree_with_simulation(scale):
    p, draws = predicted(frame_of(mixed()), scale * PLANTED), 50_000
    expected = np.hstack([simulated(rows, scale * PLANTED, draws) for rows in mixed()])
    assert np.all(np.abs(p - expected) <= 4 * np.sqrt(p * (1 - p) / draws) + 1 / draws)


@pytest.mark.skipif(not shutil.which("praat"), reason="Praat is not installed")
def test_probabilities_agree_with_praat(tmp_path):
    lines = ['"ooTextFile"', '"OTGrammar 2"', "<OptimalityTheory>", "0", "5"]
    lines += [f'"C{k}" {value} {value} 1' for k, value in enumerate(100 + 2 * PLANTED)] + ["0", "8"]
    for t, rows in enumerate(mixed()):
        lines += [f'"in{t}" 7'] + [f'"out{c}" {" ".join(map(str, row))}' for c, row in enumerate(rows)]
    (tmp_path / "grammar.txt").write_text("\n".join(lines) + "\n")
    script = ["random_initializeWithSeedUnsafelyButPredictably (1)", 'Read from file: "grammar.txt"']
    script += ["To output Distributions: 100000, 2", "for row to 56", "n = Get value: row, 1", "appendInfoLine: n"]
    (tmp_path / "run.praat").write_text("\n".join([*script, "endfor"]))
    printed = subprocess.check_output(["praat", "--no-pref-files", "--run", tmp_path / "run.praat"], text=True)
    p = predicted(frame_of(mixed()), 100 + 2 * PLANTED, temperature=2)
    assert np.all(np.abs(np.array(printed.split(), float) / 1e5 - p) <= 4 * np.sqrt(p * (1 - p) / 1e5))


@pytest.mark.parametrize(("span", "tolerance"), [(2, 1e-8), (10, 1e-6), (30, 1e-3)])
def test_independent_choices_multiply_however_rare(span, tolerance):
    picks = np.array(list(itertools.product([0, 1], repeat=3)))
    frame = frame_of([np.eye(2)[picks].reshape(8, 6)])
    for values in np.random.default_rng(0).uniform(-span, span, (3, 6)):
        expected = special.log_ndtr((1 - 2 * picks) * (values[1::2] - values[::2]) / np.sqrt(2)).sum(1)
        for row in (expected.argmin(), 3):
            found = mx.predict_probabilities(frame.assign(Frequency=np.eye(8)[row]), values, **OT).loglik
            assert found == pytest.approx(expected[row], abs=tolerance)


@pytest.mark.parametrize("gap", [0.5, 12, 300])
def test_a_pair_follows_the_normal_distribution_whatever_the_violations(gap):
    result = mx.predict_probabilities(frame_of([[[5, 0], [0, 1]]], [1, 0]), [gap, 0], **OT)
    assert result.loglik == pytest.approx(special.log_ndtr(-gap / np.sqrt(2)), abs=1e-9)


def test_the_schwa_fit_is_that_of_an_independent_solver():
    model = schwa_model(10)
    assert model.loglik == pytest.approx(-591.27884, abs=1e-5)
    np.testing.assert_allclose(model.weights, [-0.1757, 1.7506, -1.0701, -0.1494, 0.5892, -0.9447], atol=1e-4)
    assert (model.k, model.rank, model.starts_at_best, model.sampling_error) == (5, 5, 16, 0)


def test_the_origin_is_zero_or_the_prior_or_a_fixed_value():
    free, held = schwa_model(), mx.optimize_weights(SCHWA, fixed={"Max": 50}, **OT)
    assert free.weights.sum() == pytest.approx(0, abs=1e-9)
    np.testing.assert_allclose(held.weights, free.weights - free.weights["Max"] + 50, atol=1e-5)
    assert held.k == held.rank == free.k == 5
    shifted = mx.optimize_weights(SCHWA, mu=50, sigma=10, **OT)
    np.testing.assert_allclose(shifted.weights, schwa_model(10).weights + 50, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("sigma", [None, 1e3])
def test_standard_errors_are_those_of_a_probit(sigma):
    model = mx.optimize_weights(frame_of([np.eye(2)], [300, 100]), sigma=sigma, **OT)
    z = special.ndtri(0.75)
    np.testing.assert_allclose(model.weights, [-z / np.sqrt(2), z / np.sqrt(2)], atol=1e-6)
    error = np.sqrt(0.75 * 0.25 / 400) / (np.exp(-z * z / 2) / np.sqrt(2 * np.pi)) / np.sqrt(2)
    np.testing.assert_allclose(model.std_errors, error, rtol=1e-5)
    np.testing.assert_allclose(model.outranking(), [[np.nan, 0.25], [0.75, np.nan]], atol=1e-6)


@pytest.mark.slow
def test_a_categorical_gap_diverges_and_unrelated_groups_are_centred_apart():
    pairs = [np.eye(5)[list(columns)] for columns in ((0, 1), (1, 2), (3, 4))]
    with pytest.warns(mx.DivergenceWarning, match="weights of C0 towards"):
        model = mx.optimize_weights(frame_of(pairs, [0, 40, 30, 10, 10, 20]), **OT)
    assert model.converged
    assert model.deviance < 1e-4
    assert (model.k, model.rank) == (4, 3)
    np.testing.assert_allclose([model.weights[:3].sum(), model.weights[3:].sum()], 0, atol=1e-9)
    assert model.std_errors.isna().tolist() == [True, False, False, False, False]


@pytest.mark.parametrize("rows", [[[0, 1], [0, 2]], [[0, 2], [1, 1], [2, 0]]], ids=["simply", "collectively"])
def test_a_bounded_observation_is_named(rows):
    with pytest.raises(mx.InputError, match=r"input 'in0', the candidate 'out1' is observed.*harmonically bounded"):
        mx.optimize_weights(frame_of([rows], [1] * len(rows)), **OT)


def test_possible_winners_are_those_of_some_ranking():
    tableaux, rankings = np.random.default_rng(0).poisson(1.2, (50, 9, 4)), list(itertools.permutations(range(4)))
    expected = [shares(rows, rankings) > 0 for rows in tableaux]
    np.testing.assert_array_equal(survivors.possible_winners(tableaux, np.ones((50, 9), bool)), expected)


def test_too_many_sets_are_refused(monkeypatch):
    large = np.random.default_rng(0).poisson(0.5, (100, 20))
    with pytest.raises(mx.InputError, match=r"input 'in1' is too large.*5,000 different sets"):
        predicted(frame_of([large[:3], large]), np.zeros(20))
    monkeypatch.setattr(survivors, "MAX_TOTAL_SETS", 20)
    with pytest.raises(mx.InputError, match="too many large tableaux"):
        predicted(frame_of(mixed()), PLANTED)


def test_what_makes_no_sense_for_a_ranking_is_refused():
    with pytest.raises(mx.InputError, match="select_constraints"):
        mx.drop_constraints(SCHWA, **OT)
    with pytest.raises(mx.InputError, match="only tableaux of two"):
        mx.core.log_probabilities(PLANTED, mixed(), **OT)


@pytest.mark.slow
def test_cross_validation_comparison_resampling_and_saving(tmp_path):
    search = mx.cross_validate(SCHWA, 2, sigma_values=[3], starts=2, **OT)
    test = SCHWA.assign(Frequency=search.held_out[1])
    score = mx.predict_probabilities(test, search.weights[0, 1], **OT).loglik
    assert search.fold_scores.loc[0, 1] == pytest.approx(score, abs=1e-4)

    schwa_model().save(tmp_path / "model.json")
    loaded = mx.load_model(tmp_path / "model.json")
    assert mx.predict_probabilities(SCHWA, loaded).loglik == pytest.approx(schwa_model().loglik, abs=1e-9)
    tied = mx.optimize_weights(SCHWA, fixed={"Max": 0, "Dep": 0}, **OT)
    assert mx.compare_models(tied, loaded)["k_delta"].item() == 1
    assert mx.compare_models(tied, loaded, method="aic")["k"].tolist() in ([5, 4], [4, 5])

    refits = mx.bootstrap_weights(SCHWA.assign(Frequency=20 * SCHWA["Frequency"]), 40, starts=1, **OT)
    np.testing.assert_allclose(refits.sum(axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(refits.std() * np.sqrt(20), loaded.std_errors, rtol=0.35)


@pytest.mark.slow
def test_the_command_line_and_the_seventh_constraint(tmp_path):
    mx.datasets.schwa().to_csv(tmp_path / "schwa.csv", index=False)
    with pytest.raises(SystemExit, match="0"):
        main(["fit", str(tmp_path / "schwa.csv"), "--grammar=stochastic_ot", "--sigma=10", f"--save={tmp_path}/m.json"])
    assert mx.load_model(tmp_path / "m.json").loglik == pytest.approx(-590.79799, abs=1e-5)


@pytest.mark.slow
def test_planted_values_are_recovered_at_a_maximum():
    model = mx.optimize_weights(planted(), **OT)
    assert model.converged
    assert (np.abs(model.weights - PLANTED) < 4 * model.std_errors).all()
    assert mx.predict_probabilities(planted(), model).loglik == pytest.approx(model.loglik, rel=1e-12)
    for step in 1e-3 * np.vstack([np.eye(5), -np.eye(5)]):
        assert mx.predict_probabilities(planted(), model.weights + step, **OT).loglik < model.loglik


@pytest.mark.slow
def test_hidden_parses_are_pooled_and_may_be_bounded():
    frame = planted()
    outputs = frame.groupby("Input").cumcount() // 2
    totals = frame.groupby(["Input", outputs])["Frequency"].transform("sum")
    hidden = frame.assign(Hidden=frame["Output"], Output=outputs.astype(str), Frequency=totals)
    model = mx.optimize_weights(hidden, starts=4, **OT)
    assert model.converged
    np.testing.assert_allclose(model.weights, PLANTED, atol=0.06)


@pytest.mark.slow
def test_an_absent_constraint_is_a_dropped_column():
    """Without it, candidates that it bounded tie with winners."""
    frame = frame_of(mixed(), [np.round(500 * simulated(rows[:, :4], PLANTED[:4], 9999)) for rows in mixed()])
    frame.loc[predicted(frame.assign(Frequency=0), PLANTED) == 0, "Frequency"] = 0
    options = {"sigma": 30, "starts": 2, **OT}
    scores = mx.select_constraints(frame, keep=["C0", "C1", "C2", "C3"], **options).scores.set_index("k")
    assert scores.loc[3, "loglik"] == pytest.approx(mx.optimize_weights(frame.drop(columns="C4"), **options).loglik)


@pytest.mark.slow
def test_a_gradual_learner_nears_the_planted_values():
    learning = mx.learn(planted(), optax.sgd(0.2), steps=300, batch_size=200, **OT)
    np.testing.assert_allclose(np.asarray(learning.weights)[0, -1], PLANTED, atol=0.15)


@pytest.mark.slow
def test_a_slope_moves_a_ranking_value():
    ages = np.array([-1, 0, 2])
    p = special.ndtr((1 + 0.5 * ages) / np.sqrt(2))
    frame = frame_of([[[0, 1], [1, 0], [1, 1]]] * 3, 1000 * np.c_[p, 1 - p, 0 * p]).assign(Age=np.repeat(ages, 3))
    model = mx.optimize_weights(frame, slopes={"Age": ["C0"]}, starts=2, **OT)
    np.testing.assert_allclose(model.weights[["C0", "C1", "C0:Age"]], [0.5, -0.5, 0.5], atol=1e-5)
    assert model.k == model.rank == 2
    assert model.std_errors.notna().all()
    assert list(model.outranking().index) == ["C0", "C1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ages", "counts", "divergent"),
    [
        ([0, 0.5, 1], [30, 10, 40, 0, 40, 0], {"C0:Age"}),
        ([20, 30, 40], [0, 40, 30, 10, 40, 0], {"C0", "C0:Age"}),
        ([20, 30, 40], [1, 39, 30, 10, 40, 0], set()),
    ],
)
def test_a_slope_that_separates_the_outputs_diverges(ages, counts, divergent, recwarn):
    frame = frame_of([[[0, 1], [1, 0]]] * 3, counts).assign(Age=np.repeat(ages, 2))
    model = mx.optimize_weights(frame, slopes={"Age": ["C0"]}, fixed={"C1": 0}, starts=2, **OT)
    assert set(model.divergent) == divergent
    assert [warning.category for warning in recwarn] == [mx.DivergenceWarning] * bool(divergent)


@pytest.mark.slow
def test_an_indexed_copy_is_a_constraint_of_its_own():
    frame = frame_of([[[0, 1], [1, 0], [1, 1]]] * 3, [30, 10, 0, 10, 30, 0, 38, 2, 0])
    written = frame.assign(**{f"C0[{name}]": frame["C0"] * (frame["Input"] == name) for name in frame["Input"]})
    model = mx.optimize_weights(frame, indexed={"Input": ["C0"]}, sigma=3, starts=2, **OT)
    expected = mx.optimize_weights(written, sigma=3, starts=2, **OT).weights
    np.testing.assert_allclose(model.weights[expected.index], expected, atol=1e-4)
    assert mx.predict_probabilities(frame, model).loglik == pytest.approx(model.loglik, abs=1e-9)
    # An unseen input has no copy, not one at 0.
    unseen = mx.predict_probabilities(frame[:3].assign(Input="new"), model).predictions["Predicted"]
    assert unseen[0] == pytest.approx(special.ndtr((expected["C0"] - expected["C1"]) / np.sqrt(2)), abs=1e-4)


@pytest.mark.slow
def test_shona_reaches_the_optimum_that_scipy_finds(corpus):
    model = mx.optimize_weights(corpus / "Shona_tableaux.csv", sigma=10, starts=1, **OT)
    assert model.converged
    assert (model.weights**2).sum() / 200 - model.loglik == pytest.approx(887.827908, abs=1e-5)
