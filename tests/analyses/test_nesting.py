"""Likelihood ratio tests: which models are nested, their degrees of freedom, and the level of the boundary test."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import simulate, tableaux
from scipy.stats import chi2

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets()
MERGED = FRENCH.assign(Both=FRENCH["MaxStressed"] + FRENCH["SSP"]).drop(columns=["MaxStressed", "SSP"])
SIGNED = {"allow_negative_weights": True}


def fit(*names, frame=FRENCH, **options):
    return mx.optimize_weights(frame, constraints=names or None, **options)


def row(*models):
    return mx.compare_models(*models).iloc[0]


def test_with_negative_weights_a_redundant_constraint_adds_no_degree_of_freedom():
    small = fit("StarComplex", "SSP", **SIGNED)
    lean, full = row(small, fit("StarComplex", "SSP", "MaxStressed", **SIGNED)), row(small, fit(**SIGNED))
    assert lean.k_delta == full.k_delta == 1
    assert full.p_value == approx(chi2.sf(full.chi_sq, 1))
    assert full.p_value_boundary == full.p_value == approx(lean.p_value)


def test_under_bounds_a_redundant_constraint_can_widen_the_model():
    frame = tableaux(("a", "x", 70, 1, 0), ("a", "y", 30, 0, 1))
    test = row(fit("A", frame=frame), fit(frame=frame))
    assert (test.k_delta, test.chi_sq) == (1, approx(2 * (70 * np.log(1.4) + 30 * np.log(0.6))))
    assert test.p_value_boundary == test.p_value
    signed = row(fit("A", frame=frame), fit("A", frame=frame, **SIGNED))
    assert (signed.k_delta, signed.chi_sq) == (1, approx(test.chi_sq))


def test_only_a_weight_on_its_bound_halves_the_p_value():
    inside, edge = row(fit(fixed={"SSP": 0.5}), fit()), row(fit(fixed={"SSP": 0}), fit())
    assert (inside.p_value_boundary, edge.p_value_boundary) == (inside.p_value, edge.p_value / 2)
    assert mx.drop_constraints(FRENCH).loc["SSP", "p_value_boundary"] == approx(edge.p_value_boundary)
    signed = mx.drop_constraints(FRENCH, **SIGNED)
    assert signed["p_value_boundary"].equals(signed["p_value"])


@pytest.mark.parametrize("options", [{}, SIGNED, {"upper_bound": 100}, {"grammar": "normal_maxent"}], ids=str)
def test_a_constraint_split_in_two_is_nested_whatever_the_names(options, tmp_path):
    models = [fit(frame=MERGED, **options), fit(frame=FRENCH.rename(columns=str.lower), **options)]
    test = row(*models)
    assert (test.k_delta, test.p_value_boundary) == (1, test.p_value)
    assert test.chi_sq == approx(2 * (models[1].loglik - models[0].loglik))
    for number, model in enumerate(models):
        model.save(tmp_path / f"{number}.json")
    assert row(*(mx.load_model(tmp_path / f"{number}.json") for number in (0, 1))).equals(test)


def test_bounds_decide_whether_a_combination_is_nested():
    frame = simulate(0, constraints=2, weights=[1, 0.5])
    difference, double = (frame.iloc[:, :3].assign(D=d) for d in (frame.C0 - frame.C1, 2 * frame.C0 + frame.C1))
    assert row(fit(frame=difference, **SIGNED), fit(frame=frame, **SIGNED)).k_delta == 1
    assert row(fit(frame=difference), fit(frame=frame, allow_negative_weights=["C1"])).k_delta == 1
    assert row(fit(frame=double, upper_bound=5), fit(frame=frame, upper_bound=10)).k_delta == 1
    for small, large in (
        (fit(frame=difference), fit(frame=frame)),
        (fit(frame=double), fit(frame=frame, upper_bound=10)),
    ):
        with pytest.raises(mx.InputError, match="not nested"):
            row(small, large)


def test_the_model_with_more_columns_may_be_the_smaller():
    copies = FRENCH.assign(A=FRENCH["SSP"], B=FRENCH["SSP"])
    small, large = fit("SSP", "A", "B", frame=copies), fit("SSP", "Max")
    small.name, large.name = "copies", "two"
    assert row(small, large)[["description", "k_delta"]].tolist() == ["two~copies", 1]


def test_names_decide_where_each_column_carries_noise():
    with pytest.raises(mx.InputError, match="noise"):
        row(fit(frame=MERGED, grammar="nhg"), fit(grammar="nhg"))


def rejections(violations, tokens, weights, trials):
    """The share of true nulls for the first constraint that the boundary test rejects at 5%."""
    rng, violations = np.random.default_rng(0), np.array(violations)
    p, pairs = 1 / (1 + np.exp(violations @ weights)), len(tokens)
    frame = pd.DataFrame({"Input": np.repeat(range(pairs), 2), "Output": ["x", "y"] * pairs, "Frequency": 0})
    for number, column in enumerate(violations.T):
        frame[f"C{number}"] = np.c_[column.clip(0), (-column).clip(0)].ravel()
    values = []
    for counts in rng.binomial(tokens, p, (trials, pairs)):
        frame["Frequency"] = np.c_[counts, tokens - counts].ravel()
        values.append(mx.drop_constraints(frame).loc["C0", "p_value_boundary"])
    return np.mean(np.array(values) < 0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("violations", "tokens", "weights", "least"),
    [
        ([[1, -1], [1, 0]], [1000, 50], [0, 0], 0.02),
        ([[1, -1], [1, 0]], [1000, 50], [0, 0.05], 0.02),
        ([[1, -1], [1, 0]], [1000, 200], [0, 1], 0.035),
        ([[1, 1], [1, 0]], [500, 500], [0, 0], 0.005),
        ([[1, -1, 0, 0], [1, 0, -1, 0], [1, 0, 0, -1], [1, 0, 0, 0]], [500, 500, 500, 50], [0] * 4, 0.01),
    ],
)
def test_the_boundary_test_holds_its_level(violations, tokens, weights, least):
    # Over 1,500 trials, a true level of 5% gives more than 6.4% once in a hundred times.
    assert least < rejections(violations, np.array(tokens), weights, 1500) < 0.064
