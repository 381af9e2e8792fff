"""What a newcomer from R tries first either works or says what to do instead."""

import pandas as pd
import pytest
from pytest import approx

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets()
INPUT, OUTPUT, FREQUENCY, *NAMES = FRENCH.columns


@pytest.fixture(scope="module")
def model():
    return mx.optimize_weights(FRENCH)


@pytest.mark.parametrize("columns", [[OUTPUT, INPUT, FREQUENCY, *NAMES], [INPUT, OUTPUT, *NAMES, FREQUENCY]])
def test_named_columns_of_a_frame_may_stand_anywhere(model, columns):
    for frame in (FRENCH[columns], FRENCH[columns].reset_index()):
        assert mx.optimize_weights(frame).weights.to_dict() == approx(model.weights.to_dict())


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRENCH[[INPUT, OUTPUT, "Max", "SSP"]], "'Max' stands where the frequency"),
        (mx.datasets.french_onsets, r"with \(\)"),
    ],
)
def test_misplaced_columns_of_a_frame_are_refused(frame, message):
    with pytest.raises(mx.InputError, match=message):
        mx.optimize_weights(frame)


def test_wugs_without_a_frequency_column(model, tmp_path):
    wugs = FRENCH.drop(columns=FREQUENCY)
    wugs.to_csv(tmp_path / "wugs.csv", index=False)
    for source in (wugs, tmp_path / "wugs.csv"):
        with pytest.raises(mx.InputError, match="'StarComplex' stands where the frequency"):
            mx.predict_probabilities(source, model)


def test_numbered_speakers_stay_labels(model, tmp_path):
    pd.concat([FRENCH.assign(Speaker=number) for number in (1, 2)]).to_csv(tmp_path / "two.csv", index=False)
    tableaux = mx.read_tableaux(tmp_path / "two.csv", labels=["Speaker"])
    assert mx.optimize_weights(tableaux).weights.to_dict() == approx(model.weights.to_dict(), abs=1e-5)
    assert mx.optimize_weights(tableaux[tableaux["Speaker"] == "1"]).k == 4
    assert mx.optimize_weights(tableaux.drop(columns="Speaker")).k == 4


def test_predictions_are_not_fitted_as_constraints(model):
    table = mx.predict_probabilities(FRENCH, model).predictions
    with pytest.raises(mx.InputError, match="These are predictions"):
        mx.optimize_weights(table)
    assert mx.optimize_weights(table, constraints=NAMES).loglik == approx(model.loglik)


def test_habits_from_r(model):
    assert model["loglik"] == model.loglik
    with pytest.raises(KeyError, match=r"no 'coef'.*weights"):
        model["coef"]
    with pytest.raises(mx.InputError, match="without quotes"):
        mx.optimize_weights(FRENCH, allow_negative_weights="FALSE")
    with pytest.raises(TypeError, match="Did you mean 'bias_input'"):
        mx.optimize_weights(FRENCH, bias_file="bias.txt")
    with pytest.raises(TypeError, match="Did you mean 'sigma_values'"):
        mx.cross_validate(FRENCH, sigma=[1, 2])


def test_the_wrong_thing_in_the_wrong_place(model, tmp_path):
    with pytest.raises(mx.InputError, match=r"not a CrossValidation \(pass its .model\)"):
        mx.predict_probabilities(FRENCH, mx.cross_validate(FRENCH, sigma_values=[1]))
    with pytest.raises(mx.InputError, match="data first"):
        mx.predict_probabilities(model, FRENCH)
    with pytest.raises(mx.InputError, match="tableaux first"):
        mx.write_tableaux(tmp_path / "french.csv", FRENCH)
    with pytest.raises(mx.InputError, match="savefig"):
        model.plot("weights.png")


def test_a_model_is_not_saved_over_data(model, tmp_path):
    mx.write_tableaux(FRENCH, tmp_path / "french.csv")
    with pytest.raises(mx.InputError, match=r"\.json"):
        model.save(tmp_path / "french.csv")
    model.save(tmp_path / "french.json")
    assert mx.predict_probabilities(tmp_path / "french.csv", tmp_path / "french.json").loglik == approx(model.loglik)


def test_rounding_error_in_a_weight_prints_as_zero():
    printed = str(mx.tabulate(pd.DataFrame({"weight": [2.5, 2e-11, 3e-7], "p_value": [1.0, 4e-43, 0.5]})))
    assert printed.split()[4:] == ["2.5000", "1.0000", "0.0000", "4.00e-43", "3.00e-07", "0.5000"]


def test_a_long_latex_table_continues_and_loses_no_row():
    latex = mx.tabulate(pd.DataFrame({"name": [f"C_{number}" for number in range(80)]})).to_latex()
    assert (latex.count(r"\begin{tabular}"), latex.count(r"C\_")) == (3, 80)
