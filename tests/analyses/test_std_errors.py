import json
from pathlib import Path

import numpy as np
import pytest
from reference import Objective, simulate, tableaux

import maxent_jax as mx

SCHWA = json.loads((Path(__file__).parents[1] / "data/noisy/expected.json").read_text())["schwa"]["constraint_sets"]


def notes(model):
    table = model.intervals()
    has_number = table["note"].isin(["", "identified by the prior"])
    assert (table[["std_error", "lower", "upper"]].notna().all(axis=1) == has_number).all()
    return table["note"].tolist()


@pytest.mark.parametrize("grammar", ["maxent", "normal_maxent", "nhg"])
@pytest.mark.parametrize(
    ("name", "fixed"), [("four", None), ("six_Dep_Cluster_fixed_0", {"Dep": 0, "*Cluster": 0}), ("revised_five", None)]
)
def test_match_logit_and_probit_regressions(grammar, name, fixed):
    frame = mx.datasets.schwa().assign(**{"Max/Dep": lambda frame: frame["Max"] + frame["Dep"]})
    options = {"constraints": SCHWA[name]["constraints"], "fixed": fixed, "allow_negative_weights": True}
    model = mx.optimize_weights(frame, grammar=grammar, **options)
    expected = SCHWA[name]["fits"][grammar]["unrestricted"]["se"]
    assert model.std_errors.dropna().tolist() == pytest.approx([se for se in expected if se], abs=1e-4)


@pytest.mark.parametrize("scale", [1e-5, 1, 1e5])
def test_one_weight_has_the_error_of_a_log_odds(scale):
    model = mx.optimize_weights(tableaux(("i", "a", 30, 0), ("i", "b", 10, scale)))
    error = np.sqrt(1 / 30 + 1 / 10)
    ends = (np.log(3) + 1.959964 * np.array([-error, error])) / scale
    assert model.std_errors["A"] == pytest.approx(error / scale)
    assert model.intervals().loc["A", ["lower", "upper"]].tolist() == pytest.approx(ends, rel=1e-5)


def test_a_hopeless_candidate_with_many_violations_hides_no_error():
    model = mx.optimize_weights(tableaux(("i", "a", 30, 0), ("i", "b", 10, 1), ("j", "a", 5, 0), ("j", "b", 0, 1e4)))
    assert model.std_errors["A"] == pytest.approx(np.sqrt(1 / 30 + 1 / 10), rel=1e-4)


def test_a_gaussian_prior_adds_its_precision():
    frame = simulate(0, weights=np.ones(6))
    model = mx.optimize_weights(frame, mu=1, sigma=0.5)
    covariance = np.linalg.inv(Objective(frame, 1, 0.5).hessian(model.weights.to_numpy()))
    assert model.std_errors.tolist() == pytest.approx(np.sqrt(covariance.diagonal()))
    assert "posterior" in model.summary()


def test_each_weight_that_has_no_error_says_why():
    counts = [(30, 10), (10, 30), (30, 10), (20, 0), (30, 10), (35, 5)]
    violated = [[0], [1], [2], [3], [4, 5], [7]]
    rows = []
    for name, (first, second), columns in zip("ijklmn", counts, violated, strict=True):
        rows += [(name, "a", first, *np.zeros(8)), (name, "b", second, *np.isin(range(8), columns) * 1)]
    with pytest.warns(mx.DivergenceWarning):
        model = mx.optimize_weights(tableaux(*rows), fixed={"C": 2}, upper_bound={"H": 1})
    assert notes(model) == ["", "on a bound", "fixed", "divergent", *["not identified"] * 3, "on a bound"]
    assert model.std_errors["A"] == pytest.approx(np.sqrt(1 / 30 + 1 / 10))
    assert "cannot tell apart E, F" in model.summary()


def test_a_prior_identifies_what_the_data_cannot():
    model = mx.optimize_weights(tableaux(("i", "a", 30, 0, 0), ("i", "b", 10, 1, 1)), sigma=2)
    p = 1 / (1 + np.exp(model.weights.sum()))
    assert notes(model) == ["identified by the prior"] * 2
    assert model.std_errors["A"] == pytest.approx(np.sqrt((4 + 1 / (80 * p * (1 - p) + 1 / 4)) / 2))


def test_hidden_structure_can_leave_independent_constraints_unidentified():
    rows = [("i", "a", 30, 0, 0, 0), ("i", "b", 10, 1, 0, 0), ("i", "b", 10, 0, 1, 0)]
    frame = tableaux(*rows, ("j", "a", 30, 0, 0, 0), ("j", "b", 10, 0, 0, 1)).assign(Hidden=list("xyzxy"))
    model = mx.optimize_weights(frame)
    assert notes(model) == ["not identified", "not identified", ""]
    assert model.std_errors["C"] == pytest.approx(np.sqrt(1 / 30 + 1 / 10), rel=1e-4)


def test_intervals_cover_planted_weights():
    planted = np.array([0.5, 1, 1.5, 0.8, 0.6, 1.2])
    frame = simulate(1, weights=planted, tokens=300)
    p = np.exp(Objective(frame).log_probabilities(planted)).reshape(8, 4)
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        table = mx.optimize_weights(frame.assign(Frequency=rng.multinomial(300, p).ravel())).intervals()
        covered.append((table["lower"] <= planted) & (planted <= table["upper"]))
    assert np.mean(covered) == pytest.approx(0.95, abs=0.02)  # Three standard errors of 1,200 trials.
