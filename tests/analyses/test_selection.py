from functools import cache
from itertools import combinations

import numpy as np
import pytest
from reference import Objective, simulate, tableaux
from scipy.stats import chi2

import maxent_jax as mx
from maxent_jax.analyses import select_constraints as selection

FRAME = simulate(2, constraints=5, weights=[1, 0, 0.4, 0.15, 0.8])
NAMES = tuple(FRAME.columns[3:])
SUBSETS = [subset for size in range(6) for subset in combinations(NAMES, size)]


@cache
def loglik(subset):
    objective = Objective(FRAME[[*FRAME.columns[:3], *subset]])
    return -objective(objective.minimise() if subset else [])


def score(subset, criterion="bic"):
    k, n = len(subset), FRAME["Frequency"].sum()
    return {"bic": k * np.log(n), "aic": 2 * k, "aic_c": 2 * k * n / (n - k - 1)}[criterion] - 2 * loglik(subset)


def test_dropping_matches_a_loop():
    tests = mx.drop_constraints(FRAME)
    without = np.array([loglik(tuple(other for other in NAMES if other != name)) for name in NAMES])
    chi_sq = 2 * (loglik(NAMES) - without)
    assert tuple(tests.index) == NAMES
    assert list(tests) == ["weight", "loglik", "chi_sq", "p_value", "p_value_boundary"]
    assert tests["weight"].tolist() == pytest.approx(Objective(FRAME).minimise(), abs=1e-5)
    assert tests["loglik"].tolist() == pytest.approx(without, abs=2e-6)
    assert tests["p_value"].tolist() == pytest.approx(chi2.sf(chi_sq, 1), rel=1e-4)
    assert tests["p_value_boundary"].tolist() == pytest.approx(np.where(chi_sq > 1e-6, tests["p_value"] / 2, 1))


def test_dropping_a_fixed_redundant_or_idle_constraint():
    rows = ("i", "a", 30, 0, 0, 0, 1), ("i", "b", 10, 1, 1, 0, 0), ("j", "a", 5, 0, 0, 0, 0), ("j", "b", 9, 0, 0, 1, 0)
    tests = mx.drop_constraints(tableaux(*rows), fixed={"D": 2})
    assert tests.loc[["A", "B", "C"], ["chi_sq", "p_value", "p_value_boundary"]].to_numpy().tolist() == [[0, 1, 1]] * 3
    assert tests.loc["D"].dropna().to_dict() == {"weight": 2}


def test_under_nhg_a_dropped_constraint_keeps_its_noise_and_an_excluded_one_loses_it():
    frame, names = mx.datasets.schwa(), ["NoSchwa", "*CCC", "*Clash", "Max"]
    options = {"grammar": "nhg", "constraints": names}
    full, silent = (mx.optimize_weights(frame, fixed=fixed, **options) for fixed in (None, {"*Clash": 0}))
    absent = mx.optimize_weights(frame, grammar="nhg", constraints=["NoSchwa", "*CCC", "Max"])
    assert abs(silent.loglik - absent.loglik) > 0.1
    columns = ["chi_sq", "p_value", "p_value_boundary"]
    row = mx.drop_constraints(frame, **options).loc["*Clash", columns]
    assert row.tolist() == pytest.approx(mx.compare_models(full, silent).loc[0, columns].tolist(), rel=1e-5)
    scores = mx.select_constraints(frame, "exhaustive", **options).scores
    assert scores["loglik"][scores["constraints"] == ("NoSchwa", "*CCC", "Max")].item() == pytest.approx(absent.loglik)


@pytest.mark.parametrize(("criterion", "column"), [("bic", "bic"), ("aic", "aic"), ("aic_c", "aicc")])
def test_an_exhaustive_search_matches_a_loop(criterion, column, monkeypatch):
    monkeypatch.setattr(selection, "BLOCK_SUBSETS", 8)
    result = mx.select_constraints(FRAME, "exhaustive", criterion)
    expected = {subset: score(subset, criterion) for subset in SUBSETS}
    found = dict(zip(result.scores["constraints"], result.scores[column], strict=True))
    assert found == pytest.approx(expected, abs=4e-6)
    assert result.scores[column].is_monotonic_increasing
    best = min(expected, key=expected.get)
    assert tuple(result.model.weights.index) == best
    assert result.model.loglik == pytest.approx(loglik(best))
    assert f"Chosen: {', '.join(best)}." in repr(result)


@pytest.mark.parametrize("method", ["forward", "backward"])
@pytest.mark.parametrize("keep", [(), ("C1",)])
def test_a_stepwise_search_matches_a_loop(method, keep):
    current, change = (keep, 1) if method == "forward" else (NAMES, -1)
    tried = [current]
    while rivals := [
        subset
        for subset in SUBSETS
        if len(subset) == len(current) + change and len({*subset} ^ {*current}) == 1 and {*keep} <= {*subset}
    ]:
        tried += rivals
        if score(best := min(rivals, key=score)) >= score(current):
            break
        current = best
    result = mx.select_constraints(FRAME, method, keep=keep)
    assert tuple(result.model.weights.index) == current == result.scores["constraints"][0]
    assert sorted(result.scores["constraints"]) == sorted(tried)


@pytest.mark.parametrize("sigma", [np.inf, 0.5])
def test_cross_validation_scores_every_subset_on_the_same_folds(sigma):
    result = mx.select_constraints(FRAME, "exhaustive", "cv", keep=NAMES[2:], k=3, sigma=sigma, seed=4)
    assert np.array_equal(result.held_out, mx.cross_validate(FRAME, 3, sigma_values=1, seed=4).held_out)
    assert result.scores["mean_ll_test"].is_monotonic_decreasing
    for subset, found in zip(result.scores["constraints"], result.scores["mean_ll_test"], strict=True):
        frame, scores = FRAME[[*FRAME.columns[:3], *subset]], []
        for test in result.held_out:
            training = Objective(frame, 0, sigma, frame["Frequency"].to_numpy() - test)
            scores.append(test @ training.log_probabilities(training.minimise()))
        assert found == pytest.approx(np.mean(scores), abs=1e-4)


@pytest.mark.parametrize("method", ["forward", "backward", "exhaustive"])
@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_ties_go_to_the_smaller_subset_and_then_by_name(method, criterion):
    frame = tableaux(("i", "a", 80, 0, 0, 0), ("i", "b", 20, 1, 1, 0), names=["Z", "Y", "Idle"])
    assert list(mx.select_constraints(frame, method, criterion).model.weights.index) == ["Y"]


@pytest.mark.parametrize("method", ["forward", "backward", "exhaustive"])
def test_picks_the_stress_and_sonority_constraints_of_mayer_tan_and_zuraw(method):
    result = mx.select_constraints(mx.datasets.french_onsets(), method, keep=["StarComplex", "Max"])
    assert list(result.model.weights.index) == ["StarComplex", "Max", "MaxStressed", "SSP"]


def test_the_chosen_model_keeps_its_fixed_weights_bounds_and_prior():
    options = {"fixed": {"C3": -0.5}, "upper_bound": [0.5, 9, 9, 9, 9], "mu": [1, 0, 3, 4, 5], "sigma": 100}
    result = mx.select_constraints(FRAME, "backward", model_name="best", **options)
    model = result.model
    assert (model.name, model.weights["C3"], model.weights["C0"]) == ("best", -0.5, 0.5)
    assert "C1" not in model.weights
    assert model.bias_params["Mu"].tolist() == [options["mu"][NAMES.index(name)] for name in model.weights.index]
    assert (model.k, model.loglik) == pytest.approx(result.scores.loc[0, ["k", "loglik"]].tolist())
    assert all("C3" in subset for subset in result.scores["constraints"])


@pytest.mark.parametrize("grammar", ["maxent", "nhg"])
@pytest.mark.parametrize("sigma", [None, 10])
def test_the_empty_grammar_is_a_model_like_any_other(tmp_path, grammar, sigma):
    frame = tableaux(("i", "a", 20, 0), ("i", "b", 20, 1))
    chosen = mx.select_constraints(frame, "backward", grammar=grammar, sigma=sigma).model
    for model in (chosen, mx.optimize_weights(frame, constraints=[], grammar=grammar, sigma=sigma)):
        model.save(tmp_path / "empty.json")
        loaded = mx.load_model(tmp_path / "empty.json")
        assert (loaded.k, loaded.loglik) == (0, pytest.approx(40 * np.log(0.5)))
        assert "k = 0" in loaded.summary()
        assert mx.predict_probabilities(frame, loaded).predictions["Predicted"].tolist() == pytest.approx([0.5, 0.5])
        ranking = mx.compare_models(loaded, mx.optimize_weights(frame, grammar=grammar), method="aic")
        assert ranking["aic.delta"].tolist() == pytest.approx([0, 2])


def test_a_subset_that_makes_an_observation_impossible_scores_worst():
    # With A alone, b lies between its rivals, so no noise can make it win.
    frame = tableaux(("i", "a", 60, 0, 0), ("i", "b", 10, 1, 1), ("i", "c", 5, 2, 0))
    result = mx.select_constraints(frame, "exhaustive", grammar="nhg", points=256)
    assert result.scores.loc[3, ["constraints", "loglik", "bic"]].tolist() == [("A",), -np.inf, np.inf]
    assert list(result.model.weights.index) == ["A", "B"]


def test_hidden_structure_counts_each_output_once():
    frame = tableaux(("i", "a", 30, 0, 0), ("i", "b", 10, 1, 0), ("i", "b", 10, 1, 0)).assign(Hidden=list("xyz"))
    full, empty = 30 * np.log(3 / 4) + 10 * np.log(1 / 4), 30 * np.log(1 / 3) + 10 * np.log(2 / 3)
    assert mx.drop_constraints(frame)["loglik"].tolist() == pytest.approx([empty, full])
    assert mx.select_constraints(frame).scores["bic"][0] == pytest.approx(np.log(40) - 2 * full)


def test_a_search_passes_through_subsets_too_large_for_aicc():
    frame = tableaux(("i", "a", 2, 0, 0, 0, 0), ("i", "b", 1, 1, 1, 1, 1))
    assert mx.select_constraints(frame, "backward", "aic_c").model.k == 0


@pytest.mark.parametrize("analyse", [mx.drop_constraints, lambda *a, **k: mx.select_constraints(*a, **k).scores])
def test_cautions(analyse):
    assert "note" not in analyse(FRAME, sigma=100)
    with pytest.warns(mx.FitWarning, match="a prior holds back"):
        assert "prior" in analyse(FRAME, sigma=0.1)["note"].iloc[0]
    with pytest.warns(mx.FitWarning, match="fractional"):
        assert "fractional" in analyse(FRAME.assign(Frequency=FRAME["Frequency"] / 3))["note"].iloc[0]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (mx.datasets.shona(), {"method": "exhaustive"}, "36,028,797,018,963,968 subsets"),
        (FRAME, {"method": "sideways"}, "no method 'sideways'"),
        (FRAME, {"criterion": "lrt"}, "no criterion 'lrt'"),
        (FRAME, {"keep": "C9"}, "keep names 'C9'"),
        (FRAME, {"k": 10}, "no effect on bic"),
        (tableaux(("i", "a", 30, 0), ("i", "b", 1, 1)), {"criterion": "cv"}, "weights of A towards infinity"),
        (tableaux(("i", "a", 1, 0), ("i", "b", 1, 1)), {"criterion": "aic_c", "keep": "A"}, "too many weights"),
    ],
)
def test_refusals(frame, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.select_constraints(frame, **options)
