import pandas as pd
import pytest

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets()


def fit(frame=FRENCH, *constraints, **options):
    return mx.optimize_weights(frame, constraints=constraints or None, **options)


def test_a_redundant_constraint_gains_nothing():
    row = mx.compare_models(fit(FRENCH.assign(Twin=FRENCH["SSP"])), fit()).iloc[0]
    assert row.to_dict() == {
        "description": "model_1~model_2",
        "chi_sq": 0,
        "k_delta": 0,
        "p_value": 1,
        "p_value_boundary": 1,
    }


def test_fixing_a_weight_at_zero_nests_like_dropping_it():
    dropped = mx.compare_models(fit(FRENCH, "StarComplex", "Max", "SSP"), fit())
    fixed = mx.compare_models(fit(fixed={"MaxStressed": 0}), fit())
    pd.testing.assert_frame_equal(dropped, fixed)


def test_the_same_data_in_another_order_or_in_two_halves():
    halves = pd.concat([FRENCH.assign(Frequency=FRENCH["Frequency"] / 2)] * 2)
    for frame in (FRENCH[::-1], halves):
        assert mx.compare_models(fit(frame, "StarComplex"), fit())["k_delta"][0] == 3


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: fit(FRENCH.assign(Frequency=FRENCH["Frequency"][::-1].to_numpy()), "Max"), "different data"),
        (lambda: fit(FRENCH[:6], "Max"), "different data"),
        (lambda: fit(FRENCH, "MaxStressed"), "lacks MaxStressed"),
        (lambda: fit(FRENCH.assign(SSP=FRENCH["MaxStressed"]), "SSP"), "different violations of SSP"),
        (lambda: fit(FRENCH, "SSP", allow_negative_weights=True), "fewer weights"),
        (lambda: fit(FRENCH, "Max", "SSP"), "same number"),
    ],
)
def test_models_that_cannot_be_tested(other, message):
    with pytest.raises(mx.InputError, match=message):
        mx.compare_models(other(), fit(FRENCH, "Max", "SSP"))


def test_broken_assumptions_are_stated():
    assert "note" not in mx.compare_models(fit(sigma=1000), fit(), method="aic")
    with pytest.warns(mx.FitWarning, match="prior holds back model_1"):
        assert "prior" in mx.compare_models(fit(sigma=0.1), fit(), method="aic")["note"][0]
    fractional = FRENCH.assign(Frequency=FRENCH["Frequency"] / 100)
    with pytest.warns(mx.FitWarning, match="fractional"):
        mx.compare_models(fit(fractional, "Max"), fit(fractional))


def test_bad_calls():
    model = fit()
    for models, method, message in [
        ([model], "bic", "two or more"),
        ([model] * 3, "lrt", "two models"),
        ([model] * 2, "r2", "r2"),
    ]:
        with pytest.raises(mx.InputError, match=message):
            mx.compare_models(*models, method=method)


@pytest.mark.slow
def test_a_mixed_model_is_not_flattered_in_a_comparison():
    french = mx.datasets.french_onsets()[["Input", "Output", "StarComplex"]][:2]
    counts = [[4, 0], [0, 4], [3, 1], [0, 4], [1, 3]]
    frame = pd.concat([french.assign(Frequency=own, Speaker=f"s{at}") for at, own in enumerate(counts)])
    pooled = mx.optimize_weights(frame, "pooled", labels=["Speaker"])
    mixed = mx.optimize_weights(frame, "mixed", random={"Speaker": ["StarComplex"]})
    predictions = [mx.predict_probabilities(frame, model) for model in (pooled, mixed)]
    assert predictions[1].loglik > mixed.loglik + 1
    with pytest.raises(mx.InputError, match="predictions of mixed use offsets"):
        mx.compare_models(*predictions, method="aic")
    assert "(mixed) Most values of Speaker have under 5 tokens" in mx.tabulate(pooled, mixed)
