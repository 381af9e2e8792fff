import numpy as np
import pytest
from pytest import approx
from reference import log_probabilities, simulate, tableaux

import maxent_jax as mx


@pytest.mark.parametrize("temperature", [1, 0.05, 3, -2])
def test_matches_the_formula_in_the_callers_row_order(temperature):
    frame = simulate(0, sizes=[1, 2, 3, 9, 40, 2, 2]).sample(frac=1, random_state=0)
    weights = np.linspace(-1, 3, 6)
    result = mx.predict_probabilities(frame, weights, temperature)
    log_p = log_probabilities(frame, weights / temperature)
    assert result.predictions.index.equals(frame.index)
    assert result.predictions["Predicted"].tolist() == approx(np.exp(log_p), rel=1e-10, abs=0)
    assert result.loglik == approx(frame["Frequency"] @ log_p)


def test_merging_keeps_tableaux_that_differ_only_slightly_apart():
    rows = [(f"i{t}", f"o{c}", 1, 1e9 * c, c * (1 + (t == 2) * 1e-9)) for t in range(3) for c in (0, 1)]
    predicted = mx.predict_probabilities(tableaux(*rows), [0, 1]).predictions["Predicted"]
    assert predicted[1] == predicted[3] == approx(1 / (1 + np.e), rel=1e-14)
    assert predicted[5] == approx(1 / (1 + np.exp(1 + 1e-9)), rel=1e-14)


def test_unobserved_tableaux_have_no_observed_rate():
    frame = tableaux(("a", "x", 3, 0), ("a", "y", 1, 1), ("b", "x", 0, 0), ("b", "y", 0, 2))
    result = mx.predict_probabilities(frame.assign(Group="s1"), {"A": 1})
    assert list(result.predictions)[:5] == ["Input", "Output", "Freq", "Group", "A"]
    assert result.predictions["Observed"].tolist() == approx([0.75, 0.25, np.nan, np.nan], nan_ok=True)
    assert result.predictions["Predicted"][3] == approx(1 / (1 + np.exp(2)))


@pytest.mark.parametrize(
    ("weights", "temperature", "message"),
    [
        ([1], 1, "1 values for 4"),
        ({"Max": 1}, 1, "no value for"),
        ([1, 1, np.inf, 1], 1, "infinite"),
        (1, 0, "other than 0"),
    ],
)
def test_bad_weights_and_temperatures(weights, temperature, message):
    with pytest.raises(mx.InputError, match=message):
        mx.predict_probabilities(mx.datasets.french_onsets(), weights, temperature)
