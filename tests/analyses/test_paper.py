"""The figures of Mayer, Tan and Zuraw, "Introducing maxent.ot"."""

import numpy as np
import pytest
from pytest import approx
from reference import Objective, tableaux

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets().assign(DoTheRightThing=[0, 1, 1, 0, 1, 0, 0, 1])
BASIC = ["StarComplex", "Max"]
FOUR = FRENCH.drop(columns="DoTheRightThing")
EXTRA = {
    "basic": [],
    "stress": ["MaxStressed"],
    "ssp": ["SSP"],
    "both": ["MaxStressed", "SSP"],
    "dtrt": ["MaxStressed", "SSP", "DoTheRightThing"],
}


@pytest.fixture(scope="module")
def models():
    return {name: mx.optimize_weights(FRENCH, name, constraints=BASIC + extra) for name, extra in EXTRA.items()}


def test_table_10_predictions_from_given_weights():
    result = mx.predict_probabilities(FRENCH.iloc[:, :5], [2, 1])
    assert result.loglik == approx(-265.3047, abs=5e-5)
    assert list(result.predictions) == ["Input", "Output", "Freq", *BASIC, "Predicted", "Observed", "Error"]
    errors = [-0.13, 0.13, -0.33, 0.33, 0.17, -0.17, -0.03, 0.03]
    assert result.predictions["Error"].tolist() == approx(errors, abs=0.005)


def test_two_constraint_fit_and_its_wug_test(models):
    model = models["basic"]
    assert model.weights.tolist() == [approx(0.6190392, abs=1e-7), 0]
    assert (model.loglik, model.k, model.n, model.bias_params) == (approx(-258.9787, abs=5e-5), 2, 400, None)
    wug = tableaux(("kʁob", "kʁob", 4, 1, 0), ("kʁob", "kob", 3, 0, 1), names=BASIC)
    assert mx.predict_probabilities(wug, model.weights).loglik == approx(-5.491637, abs=1e-6)


def test_five_constraints_fit_perfectly(models):
    assert models["dtrt"].loglik == approx(-228.1971, abs=5e-5)
    assert models["dtrt"].deviance == approx(0, abs=1e-8)


@pytest.mark.parametrize(
    ("name", "faithful"),
    [
        ("basic", [0.35, 0.35, 0.35, 0.35]),
        ("stress", [0.50, 0.50, 0.20, 0.20]),
        ("ssp", [0.25, 0.45, 0.25, 0.45]),
        ("both", [0.38, 0.62, 0.12, 0.28]),
    ],
)
def test_table_15(models, name, faithful):
    predicted = mx.predict_probabilities(FRENCH, models[name]).predictions["Predicted"]
    assert predicted[::2].tolist() == approx(faithful, abs=0.005)


def test_tables_16_and_17_bic(models):
    table = mx.compare_models(*list(models.values())[:4], method="bic")
    assert list(table) == ["model", "k", "n", "bic", "bic.delta", "bic.wt", "cum.wt", "ll"]
    assert table["model"].tolist() == ["both", "stress", "ssp", "basic"]
    assert table["bic"].tolist() == approx([481.59, 495.39, 518.16, 529.94], abs=0.005)
    assert table["bic.delta"].tolist() == approx([0, 13.806, 36.576, 48.352], abs=5e-4)
    assert table["bic.wt"].tolist() == approx([0.9989964, 1.003595e-3, 1.1407013e-8, 3.1622e-11], rel=1e-4)
    assert table["ll"].tolist() == approx([-228.81, -238.71, -250.09, -258.98], abs=0.005)
    pair = mx.compare_models(models["both"], models["dtrt"], method="bic")
    assert pair["bic.delta"].tolist() == approx([0, 4.7635], abs=5e-5)
    assert pair["cum.wt"].tolist() == approx([0.91543, 1], abs=5e-6)


@pytest.mark.parametrize(
    ("method", "column", "best", "deltas", "shares"),
    [
        ("aic", "aic", 465.62, [0, 0.77207, 17.79779, 40.56753, 56.33526], [0.5952795, 0.4046393, 8.12793e-5]),
        ("aic_c", "aicc", 465.72, [0, 0.82309, 17.75713, 40.52687, 56.26422], [0.6014077, 0.3985085, 8.38025e-5]),
    ],
)
def test_tables_18_and_19(models, method, column, best, deltas, shares):
    table = mx.compare_models(*models.values(), method=method)
    assert table["model"].tolist() == ["both", "dtrt", "stress", "ssp", "basic"]
    assert table[column][0] == approx(best, abs=0.005)
    assert table[f"{column}.delta"].tolist() == approx(deltas, abs=1e-5)
    assert table[f"{column}.wt"][:3].tolist() == approx(shares, rel=1e-5)


def test_table_20_likelihood_ratio(models):
    row = mx.compare_models(models["both"], models["dtrt"]).iloc[0]
    assert (row["description"], row["k_delta"]) == ("dtrt~both", 1)
    assert (row["chi_sq"], row["p_value"]) == (approx(1.2279, abs=5e-5), approx(0.26781, abs=5e-6))
    assert row["p_value_boundary"] == row["p_value"] / 2


def test_tables_21_and_22_priors():
    # R stops early, so its weights are good to three decimals only.
    assert mx.optimize_weights(FOUR, mu=0, sigma=1).weights.tolist() == approx([0.9033, 0, 1.3551, 0.9609], abs=1e-3)
    model = mx.optimize_weights(FOUR, mu=[2, 0, 0, 1], sigma=[1, 1, 0.1, 1])
    assert model.weights.tolist() == approx([1.1705216, 0.8295120, 0.2499482, 0.8893151], abs=1e-3)
    assert mx.optimize_weights(FOUR, bias_input=model.bias_params[::-1]).weights.equals(model.weights)


def test_table_28_temperature(models):
    result = mx.predict_probabilities(FOUR, models["both"].weights, temperature=2)
    assert result.loglik == approx(-239.3805, abs=5e-5)
    assert result.predictions["Predicted"][::2].tolist() == approx(
        [0.4375327, 0.5624672, 0.2724764, 0.3823155], abs=1e-6
    )


@pytest.mark.parametrize(("sigma", "objective"), [(1000, 873.467458), (3, 890.622903)])
def test_shona_reaches_the_optimum(corpus, sigma, objective):
    frame = mx.read_tableaux(corpus / "Shona_tableaux.csv")
    model = mx.optimize_weights(frame, mu=0, sigma=sigma, upper_bound=10)
    assert Objective(frame, 0, sigma)(model.weights) == approx(objective, abs=1e-6)
    assert model.rank == 44


def test_shona_search(corpus):
    sigmas = [100, 75, 50, 40, 30, 20, 15, 10, 9, 8, 7, 6, *np.arange(5.5, 0.9, -0.5), 0.8, 0.7, 0.6, 0.5]
    search = mx.cross_validate(corpus / "Shona_tableaux.csv", 5, 0, sigmas, upper_bound=10, grid_search=True)
    assert search.converged.shape == (26, 5)
    assert search.converged.all()
    assert search.scores["mean_ll_training"][0] == approx(-696.2, abs=1.5)  # The paper's folds are not ours.
    assert 1.5 <= search.best["sigma"] <= 6
