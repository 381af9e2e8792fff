"""Every analysis of Flemming's (2021) script, and other fits to pairs, where each grammar is exact."""

import json
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from reference import tableaux
from scipy.special import ndtri

import maxent_jax as mx
from maxent_jax.fitting import starts

SCHWA = json.loads((Path(__file__).parents[1] / "data" / "noisy" / "expected.json").read_text())["schwa"]
SETS = SCHWA["constraint_sets"]
NOISY = ["normal_maxent", "nhg", "censored_nhg"]
NEVER_CLIPPED = ["NoSchwa", "*CCC", "*Cluster"]
CENSORED = {"grammar": "censored_nhg", "starts": 4}


def schwa(name):
    frame = mx.datasets.schwa()
    frame["Max/Dep"] = frame["Max"] + frame["Dep"]
    for first, second in (("*CCC", "*Clash"), ("*CCC", "Max"), ("*Clash", "Max")):
        frame[f"{first}&{second}"] = frame[first] * frame[second]
    return frame[[*frame.columns[:3], *SETS[name]["constraints"]]]


def analyse(name, grammar, negative, **options):
    """The model, having checked its warning, and the reference fit."""
    fits = SETS[name]["fits"][grammar.replace("censored_nhg", "censored_nhg_ties_split")]
    expected = fits["unrestricted" if negative or isinstance(fits["nonnegative"], str) else "nonnegative"]
    fixed = {held: 0 for held in ("Dep", "*Cluster") if held.strip("*") in name}
    with pytest.warns(mx.DivergenceWarning) if "note" in expected else nullcontext():
        model = mx.optimize_weights(
            schwa(name), grammar=grammar, fixed=fixed, allow_negative_weights=negative, **options
        )
    return model, expected


@pytest.mark.parametrize("negative", [False, True])
@pytest.mark.parametrize("grammar", ["maxent", *NOISY])
@pytest.mark.parametrize("name", SETS)
def test_the_script_is_reproduced(name, grammar, negative):
    model, expected = analyse(name, grammar, negative)
    assert model.converged
    assert model.deviance == pytest.approx(expected["deviance"], abs=1e-5)
    predictions = mx.predict_probabilities(schwa(name), model)
    assert predictions.loglik == pytest.approx(model.loglik, abs=1e-6)
    np.testing.assert_allclose(predictions.predictions["Predicted"][1::2], expected["p_schwa"], atol=2e-5)
    assert model.sampling_error == model.loglik_error == predictions.sampling_error == 0
    if "note" in expected:
        assert model.divergent == (["Dep"] if name == "six" else NEVER_CLIPPED)
    elif expected["weights"] is not None:
        np.testing.assert_allclose(model.weights, expected["weights"], atol=1e-4)
    if "se" in expected:
        np.testing.assert_allclose(model.std_errors, np.array(expected["se"], float), atol=1e-4)


@pytest.mark.parametrize(("name", "seed"), [("six", 1), ("six", 2), ("seven", 3)])
def test_other_seeds_reach_the_censored_optimum(name, seed):
    model, expected = analyse(name, "censored_nhg", True, seed=seed)
    assert model.deviance == pytest.approx(expected["deviance"], abs=1e-5)


def test_weights_that_rise_together_stop_on_an_upper_bound():
    model = mx.optimize_weights(schwa("revised_six"), upper_bound=20, **CENSORED)
    assert model.weights["*CCC"] == 20
    assert model.deviance == pytest.approx(4.4957633, abs=1e-5)
    assert mx.predict_probabilities(schwa("revised_six"), model).loglik == pytest.approx(model.loglik, abs=1e-9)


def test_a_fold_on_a_plateau_is_an_error_that_a_prior_cures():
    frame = schwa("revised_six")
    with pytest.raises(mx.InputError, match=r"fold \d push the weights of .*\*Cluster"):
        mx.cross_validate(frame, 2, sigma_values=[np.inf], **CENSORED)
    assert mx.cross_validate(frame, 2, sigma_values=[3], **CENSORED).converged.all()


@pytest.mark.parametrize("negative", [False, True])
def test_categorical_data_send_only_the_needed_censored_weight_to_infinity(negative):
    frame = tableaux(("i", "a", 20, 0, 0, 0), ("i", "b", 0, 1, 0, 0), ("j", "a", 15, 0, 0, 0), ("j", "b", 5, 0, 1, 0))
    with pytest.warns(mx.DivergenceWarning, match="weights of A towards"):
        model = mx.optimize_weights(frame, allow_negative_weights=negative, **CENSORED)
    assert model.deviance < 2e-6
    # The rarer candidate wins half the times that B is clipped.
    np.testing.assert_allclose(model.weights[["B", "C"]], [0, 0], atol=1e-4)


def test_censored_weights_diverge_along_a_curve():
    """To keep j at 3 to 1 while A rises for the sake of i, B, which is still often clipped, must follow on a curve."""
    frame = tableaux(("i", "a", 20, 0, 0), ("i", "b", 0, 1, 0), ("j", "a", 15, 0, 8), ("j", "b", 5, 1, 0))
    with pytest.warns(mx.DivergenceWarning, match="weights of A"):
        assert mx.optimize_weights(frame, **CENSORED).deviance < 2e-6


def test_a_bounded_candidate_that_wins_half_the_time_sends_a_weight_down():
    frame = tableaux(("i", "a", 8, 0), ("i", "b", 12, 1))
    with pytest.warns(mx.DivergenceWarning):
        model = mx.optimize_weights(frame, allow_negative_weights=True, **CENSORED)
    assert model.weights["A"] < -4
    assert model.loglik == pytest.approx(20 * np.log(0.5), abs=1e-6)


@pytest.mark.parametrize("counts", [(50, 50), (70, 30), (999, 1)])
def test_a_ridge_of_perfect_censored_fits_is_no_divergence(counts):
    frame = tableaux(("i", "a", counts[0], 0, 1), ("i", "b", counts[1], 1, 0))
    assert mx.optimize_weights(frame, grammar="censored_nhg", allow_negative_weights=True).deviance < 2e-6


@pytest.mark.parametrize(("grammar", "spread"), [("normal_maxent", np.sqrt(2)), ("nhg", np.sqrt(1 + 4 + 9))])
def test_redundant_weights_are_the_least_given_a_fixed_one(grammar, spread):
    frame = tableaux(("i", "a", 90, 0, 0, 3), ("i", "b", 10, 1, 2, 0))
    model = mx.optimize_weights(frame, grammar=grammar, fixed={"C": 1})
    np.testing.assert_allclose(model.weights, [*(3 + spread * ndtri(0.9)) * np.array([1, 2]) / 5, 1], atol=1e-6)


def test_grammars_are_ranked_and_nested_fits_are_tested():
    models = [analyse("six", grammar, False, model_name=grammar)[0] for grammar in ["maxent", *NOISY]]
    ranking = mx.compare_models(*models, method="aic")
    assert ranking["model"].tolist() == ["censored_nhg", "maxent", "normal_maxent", "nhg"]
    small, large = (analyse(name, "censored_nhg", True)[0] for name in ("six_Dep_Cluster_fixed_0", "six"))
    assert mx.compare_models(small, large)["chi_sq"].item() == pytest.approx(11.5801184 - 7.6696926, abs=1e-5)


@pytest.mark.parametrize("grammar", NOISY)
def test_refits_agree_with_single_fits(grammar):
    frame, options = schwa("four"), {"grammar": grammar, "starts": 2}
    model = mx.optimize_weights(frame, **options)
    with warnings.catch_warnings(action="ignore", category=mx.DivergenceWarning):
        without = mx.optimize_weights(frame, fixed={"Max": 0}, **options)
    assert mx.drop_constraints(frame, **options).loc["Max", "loglik"] == pytest.approx(without.loglik, abs=1e-5)
    chosen = mx.select_constraints(frame, **options).model
    alone = mx.optimize_weights(frame, constraints=list(chosen.weights.index), **options)
    assert chosen.loglik == pytest.approx(alone.loglik, abs=1e-5)
    refits = mx.bootstrap_weights(frame, 20, **options)
    assert ((refits.mean() - model.weights).abs() < 0.15).all()
    assert mx.fit_temperature(frame, model).temperature == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(("agreement", "expected"), [(100, 4), (-1, 16)])
def test_a_costly_fit_tries_all_its_starts_only_if_the_first_few_disagree(monkeypatch, agreement, expected):
    frame, options = schwa("four"), {"grammar": "censored_nhg", "sigma": 3}
    full = mx.optimize_weights(frame, **options)
    monkeypatch.setattr(starts, "COSTLY_SECONDS", 0)
    monkeypatch.setattr(starts, "SAME_OPTIMUM", agreement)
    model = mx.optimize_weights(frame, **options)
    assert (full.starts, model.starts) == (16, expected)
    assert model.loglik == pytest.approx(full.loglik, abs=1e-5)
