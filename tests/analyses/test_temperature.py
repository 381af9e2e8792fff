import numpy as np
import pytest
from reference import Objective, simulate, tableaux
from scipy.optimize import minimize_scalar
from scipy.special import ndtri

import maxent_jax as mx


def choice(first, second):
    return tableaux(("i", "a", first, 0, 0), ("i", "b", second, 1, 2))


@pytest.mark.parametrize(
    ("grammar", "lead"),
    [("maxent", np.log(3)), ("normal_maxent", np.sqrt(2) * ndtri(0.75)), ("nhg", np.sqrt(5) * ndtri(0.75))],
)
@pytest.mark.parametrize("scale", [1e-3, 1, 1e4])
def test_one_choice_has_a_closed_form(grammar, lead, scale):
    result = mx.fit_temperature(choice(30, 10), [3 * scale, 2 * scale], grammar=grammar)
    assert result.temperature == pytest.approx(7 * scale / lead, rel=1e-6)
    assert result.loglik == pytest.approx(30 * np.log(0.75) + 10 * np.log(0.25))


def test_matches_scipy_and_takes_a_model_by_name():
    model = mx.optimize_weights(simulate(0), sigma=3)
    wug = simulate(1, weights=model.weights.to_numpy() / 2)
    best = minimize_scalar(lambda coldness: Objective(wug)(coldness * model.weights))
    result = mx.fit_temperature(wug[[*wug.columns[:3], *wug.columns[:2:-1]]].assign(Unused=1), model)
    assert (result.temperature, result.loglik) == pytest.approx((1 / best.x, -best.fun))
    assert result.untempered_loglik == pytest.approx(-Objective(wug)(model.weights))
    assert f"{result.temperature:.4f}" in repr(result)


def test_censored_nhg_reaches_the_observed_rate():
    result = mx.fit_temperature(choice(38, 2), [3, 2], grammar="censored_nhg")
    predicted = mx.predict_probabilities(choice(38, 2), [3, 2], result.temperature, grammar="censored_nhg")
    assert predicted.predictions["Predicted"].tolist() == pytest.approx([0.95, 0.05], rel=1e-6)


def test_an_output_sums_over_its_parses():
    frame = tableaux(("i", "a", 30, 0), ("i", "b", 10, 1), ("i", "b", 10, 1)).assign(Hidden=list("xyz"))
    assert mx.fit_temperature(frame, [2]).temperature == pytest.approx(2 / np.log(6))


@pytest.mark.parametrize(
    ("counts", "message", "temperature"), [((10, 30), "negative", -7 / np.log(3)), ((20, 20), "infinite", np.inf)]
)
def test_data_that_do_not_follow_the_grammar(counts, message, temperature):
    with pytest.warns(mx.FitWarning, match=message):
        result = mx.fit_temperature(choice(*counts), [3, 2])
    assert result.temperature == pytest.approx(temperature)
    assert mx.predict_probabilities(choice(*counts), [3, 2], result.temperature).loglik == pytest.approx(result.loglik)


@pytest.mark.parametrize(("counts", "sign"), [((40, 0), 1), ((0, 40), -1)])
def test_categorical_data_get_a_usable_temperature_at_the_limit(counts, sign):
    with pytest.warns(mx.DivergenceWarning, match="towards 0"):
        result = mx.fit_temperature(choice(*counts), [3, 2])
    assert 0.1 < sign * result.temperature < 1
    assert mx.predict_probabilities(choice(*counts), [3, 2], result.temperature).loglik > -1e-6


@pytest.mark.parametrize(
    ("counts", "weights", "message"),
    [((3, 1), [0, 0], "Every temperature"), ((3, 1), [2, -1], "Every temperature"), ((0, 0), [1, 1], "no observ")],
)
def test_refuses_data_that_say_nothing(counts, weights, message):
    with pytest.raises(mx.InputError, match=message):
        mx.fit_temperature(choice(*counts), weights)
