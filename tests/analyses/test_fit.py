"""What a fit promises: the optimum, one answer, and finite weights on categorical data."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import Objective, allowed_gap, simulate, tableaux
from scipy.optimize import minimize

import maxent_jax as mx
from maxent_jax.core.run import memory
from maxent_jax.core.run.programs import forget_programs
from maxent_jax.core.solver import newton
from maxent_jax.fitting import problem

FRENCH = mx.datasets.french_onsets()
CATEGORICAL = tableaux(("a", "x", 9, 0, 0), ("a", "y", 0, 1, 0), ("b", "x", 30, 0, 0), ("b", "y", 10, 0, 1))


@pytest.mark.filterwarnings("ignore::maxent_jax.DivergenceWarning")
@pytest.mark.parametrize("seed", range(40))
def test_reaches_the_optimum_of_another_solver(seed):
    rng = np.random.default_rng(seed)
    frame = simulate(seed, tokens=rng.choice([1, 40, 10**6]), density=rng.choice([0.3, 2]))
    frame["C5"] = frame["C0"] + frame["C1"] if seed % 3 == 0 else frame["C5"]
    mu, sigma, upper = rng.choice([0, 2]), rng.choice([0.1, 3, 1000, np.inf]), rng.choice([1.5, np.inf])
    lower = rng.choice([0, -np.inf])
    model = mx.optimize_weights(frame, mu=mu, sigma=sigma, upper_bound=upper, allow_negative_weights=lower < 0)
    objective = Objective(frame, mu, sigma)
    best = objective(objective.minimise(lower, upper))
    assert model.converged
    assert objective(model.weights) <= best + allowed_gap(best)
    assert model.loglik == approx(-Objective(frame)(model.weights), abs=allowed_gap(best))
    assert model.weights.between(lower, upper).all()


@pytest.mark.parametrize("sigma", [None, 2])
@pytest.mark.parametrize("seed", range(5))
def test_order_and_padding_do_not_matter(seed, sigma):
    frame = simulate(seed, tokens=500, density=0.4).assign(Twin=lambda frame: frame["C0"] + frame["C1"])
    weights = mx.optimize_weights(frame, sigma=sigma).weights
    shuffled = frame.sample(frac=1, random_state=seed)[[*frame.columns[:3], *frame.columns[:2:-1]]]
    assert mx.optimize_weights(shuffled, sigma=sigma).weights[weights.index].tolist() == approx(
        weights.tolist(), abs=1e-6
    )
    idle = simulate(seed, sizes=[1, 7, 2]).assign(Input=lambda frame: "idle" + frame["Input"], Frequency=[5] + [0] * 9)
    padded = pd.concat([frame, idle]).assign(Never=0, Always=3)
    assert mx.optimize_weights(padded, sigma=sigma).weights.tolist() == approx([*weights, 0, 0], abs=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_without_a_prior_the_weights_have_least_norm(seed):
    frame = simulate(seed, constraints=4, tokens=2000, density=0.4)
    mixing = np.random.default_rng(seed).integers(-1, 2, (4, 3))
    frame[["X", "Y", "Z"]] = frame.iloc[:, 3:].to_numpy() @ mixing
    model = mx.optimize_weights(frame, upper_bound=2)
    effect = np.hstack([np.eye(4), mixing])
    same = {"type": "eq", "fun": lambda w: effect @ (w - model.weights.to_numpy()), "jac": lambda w: effect}
    least = minimize(lambda w: w @ w, np.ones(7), jac=lambda w: 2 * w, bounds=[(0, 2)] * 7, constraints=same, tol=1e-13)
    assert model.weights.tolist() == approx(least.x, abs=1e-6)
    assert (model.rank, model.k) == (4, 7)


def test_duplicates_share_their_weight_and_are_named():
    model = mx.optimize_weights(tableaux(("a", "x", 30, 0, 0, 0), ("a", "y", 10, 1, 1, 0)))
    assert model.weights.tolist() == approx([np.log(3) / 2, np.log(3) / 2, 0])
    assert "cannot tell apart A, B" in model.summary()
    assert "never tell candidates apart in the observed tableaux: C" in model.summary()


@pytest.mark.parametrize("tokens", [1, 10**6])
def test_categorical_data_give_finite_weights_and_one_warning(tokens):
    frame = CATEGORICAL.assign(Frequency=CATEGORICAL["Frequency"] * tokens)
    with pytest.warns(mx.DivergenceWarning, match="weights of A towards.*sigma") as caught:
        model = mx.optimize_weights(frame)
    assert [warning.filename for warning in caught] == [__file__]
    supremum = tokens * (30 * np.log(0.75) + 10 * np.log(0.25))
    assert -Objective(frame)(model.weights) == approx(supremum, abs=allowed_gap(supremum))
    assert (model.divergent, model.converged) == (["A"], True)


def test_a_hopeless_candidate_is_not_divergence():
    model = mx.optimize_weights(tableaux(("a", "x", 30, 0), ("a", "y", 10, 1), ("a", "z", 0, 60)))
    assert (model.weights["A"], model.divergent) == (approx(np.log(3)), [])


@pytest.mark.parametrize("bound", [2, 10, 500])
def test_a_weight_that_belongs_on_a_bound_is_exactly_on_it(bound):
    assert mx.optimize_weights(CATEGORICAL, upper_bound=bound).weights.tolist() == [bound, approx(np.log(3))]


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_scaled_columns_scale_their_weights(scale):
    frame = simulate(1, tokens=500)
    expected = mx.optimize_weights(frame).weights / [scale, 1 / scale, 1, 1, 1, 1]
    scaled = frame.assign(C0=frame["C0"] * scale, C1=frame["C1"] / scale)
    assert mx.optimize_weights(scaled).weights.tolist() == approx(expected.tolist(), rel=1e-6)
    assert mx.optimize_weights(FRENCH.assign(Max=FRENCH["Max"] * scale)).loglik == approx(-228.811026, abs=1e-6)


def test_harmonies_in_the_thousands():
    frame = tableaux(("a", "x", 30, 1, 0), ("a", "y", 10, 0, 1))
    model = mx.optimize_weights(frame, fixed={"A": 5000})
    assert (model.weights.tolist(), model.k) == ([5000, approx(5000 + np.log(3), abs=1e-6)], 1)
    assert mx.predict_probabilities(frame, [5000, 0]).loglik == -150000


def test_negative_weights_only_on_request():
    frame = tableaux(("a", "x", 10, 0), ("a", "y", 30, 1))
    assert mx.optimize_weights(frame).weights["A"] == 0
    assert mx.optimize_weights(frame, allow_negative_weights=True).weights["A"] == approx(-np.log(3))


def test_sparse_and_dense_products_agree_with_the_reference():
    frame = simulate(0, sizes=[2, 3, 5] * 250, constraints=64, density=0.02)
    frame.loc[frame["Input"] == "i1", "C0"] += 800
    frame["C1"] *= -1
    assert type(problem.Problem.read(frame, problem.FitOptions()).compiled.data.violations).__name__ == "Sparse"
    model, objective = mx.optimize_weights(frame, sigma=3), Objective(frame, 0, 3)
    assert model.weights.tolist() == approx(objective.minimise(), abs=1e-6)
    free = model.weights.to_numpy() > 0
    covariance = np.linalg.inv(objective.hessian(model.weights.to_numpy())[np.ix_(free, free)])
    assert model.std_errors[free].tolist() == approx(np.sqrt(covariance.diagonal()), rel=1e-6)


def test_values_match_by_name_and_the_frame_is_left_alone():
    frame = FRENCH.copy()
    sigma = pd.Series({"SSP": 4, "Max": 2, "MaxStressed": 3, "StarComplex": 1})
    expected = mx.optimize_weights(frame, mu=[0, 1, 0, 0], sigma=[1, 2, 3, 4]).weights
    for given in (sigma, sigma.to_dict(), sigma.reset_index()):
        assert mx.optimize_weights(frame, mu={"Max": 1}, sigma=given).weights.equals(expected)
    assert mx.optimize_weights(frame, sigma=sigma, constraints=["SSP", "Max"]).bias_params["Sigma"].tolist() == [4, 2]
    assert frame.equals(FRENCH)


@pytest.fixture
def few_iterations(monkeypatch):
    forget_programs()
    monkeypatch.setattr(newton.minimise, "__defaults__", (2,))
    yield
    forget_programs()


def test_a_fit_that_falls_short_says_so(few_iterations):
    with pytest.warns(
        mx.ConvergenceWarning, match="10 of 10 fits.*grid point 0 in fold 0.*times the tolerance"
    ) as caught:
        search = mx.cross_validate(FRENCH, sigma_values=[0.1, 20])
    assert len(caught) == 1
    assert not search.converged.any()
    for test, weights in zip(search.held_out, search.weights[1], strict=True):
        truth = Objective(FRENCH, 0, 20, FRENCH["Frequency"].to_numpy() - test)
        assert truth(weights) > truth(truth.minimise()) + allowed_gap(truth(weights))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": 0}, "sigma must be above 0"),
        ({"sigma": [1, 1, -2, 1]}, "sigma must be above 0, not -2"),
        ({"sigma": np.nan}, "(?i)nan"),
        ({"sigma": "wide"}, "wide"),
        ({"mu": np.inf, "sigma": 1}, "finite"),
        ({"mu": 1}, "without sigma"),
        ({"sigma": [1, 2]}, "2 values for 4 constraints"),
        ({"sigma": {"Max": 1}}, "no value for StarComplex"),
        ({"sigma": 1, "mu": {"Mx": 1}}, "'Mx'.*Did you mean 'Max'"),
        ({"sigma": 1, "prior": mx.priors.Gaussian()}, "one way"),
        ({"prior": 3}, "maxent_jax.priors"),
        ({"fixed": {"Dep": 0}}, "'Dep'"),
        ({"fixed": {"SSP": 1}, "constraints": ["Max"]}, "'SSP'"),
        ({"fixed": [0, 1, 2, 3]}, "by name"),
        ({"constraints": ["Max", "Max"]}, "twice"),
        ({"upper_bound": -1}, "upper_bound"),
        ({"grammar": "ot"}, "censored_nhg"),
        ({"seed": 0.5}, "seed"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.optimize_weights(FRENCH, **options)


def test_no_observations_and_unknown_options():
    with pytest.raises(mx.InputError, match="no observations"):
        mx.optimize_weights(FRENCH.assign(Frequency=0))
    with pytest.raises(TypeError, match=r"optimize_weights.*'sigmas'"):
        mx.optimize_weights(FRENCH, sigmas=1)


@pytest.mark.parametrize("names", [["SSP"], "SSP", ("SSP",), pd.Index(["SSP"])])
def test_negative_weights_by_name(names):
    frame = tableaux(
        ("a", "x", 10, 0, 0), ("a", "y", 30, 1, 0), ("b", "x", 10, 0, 0), ("b", "y", 30, 0, 1), names=["SSP", "B"]
    )
    assert mx.optimize_weights(frame, allow_negative_weights=names).weights.tolist() == [approx(-np.log(3)), 0]
    assert mx.optimize_weights(frame, allow_negative_weights=names, constraints=["B"]).weights.tolist() == [0]


@pytest.mark.parametrize("value", ["FALSE", 1, None, ["Nope"], {"SSP": False}, [True, False, False, False]], ids=str)
def test_no_switch_takes_just_any_true_value(value):
    model = mx.optimize_weights(FRENCH)
    for call in (
        lambda: mx.optimize_weights(FRENCH, allow_negative_weights=value),
        lambda: mx.cross_validate(FRENCH, grid_search=value),
        lambda: model.summary().to_latex(standalone=value),
        lambda: mx.predict_probabilities(FRENCH, model).tableaux().to_latex(standalone=value),
    ):
        with pytest.raises(mx.InputError):
            call()


def test_an_infinite_sigma_reads_as_no_prior():
    assert str(mx.optimize_weights(FRENCH, sigma=np.inf).summary()) == str(mx.optimize_weights(FRENCH).summary())
    summary = mx.optimize_weights(FRENCH, sigma=[np.inf, np.inf, 3, 3]).summary()
    assert "StarComplex, Max: of the weights that fit equally well, these are the least" in summary


def test_what_cannot_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "host_bytes", lambda: 2**30)
    wide = FRENCH.iloc[:, :3].join(pd.DataFrame(np.eye(8, 5000, dtype=np.int8)).add_prefix("C"))
    long = pd.DataFrame(np.broadcast_to(np.float32(1), (400_000, 200)), copy=False).add_prefix("C")
    long = pd.concat([pd.DataFrame({"Input": "a", "Output": range(400_000), "Frequency": 1}), long], axis=1)
    for frame, options, message in (
        (wide, {}, "5,000 weights without a prior would need about 1.5 GiB"),
        (wide, {"grammar": "normal_maxent", "sigma": 1}, "5,000 constraints to 8 candidates"),
        (long, {}, "400,000 rows of 200 constraints would need"),
        (simulate(0), {"grammar": "nhg", "points": 2**24}, "fewer `points`"),
        (simulate(0), {"grammar": "censored_nhg", "points": 2**24}, "fewer `points`"),
    ):
        with pytest.raises(mx.InputError, match=message):
            mx.optimize_weights(frame, **options)


def test_labels_are_never_constraints():
    frame, model = FRENCH.assign(Age=np.arange(8)), mx.optimize_weights(FRENCH)
    assert mx.optimize_weights(frame, labels=["Age"]).weights.equals(model.weights)
    assert mx.cross_validate(frame, labels="Age").constraints == mx.to_arrays(frame, labels=["Age"]).constraints
    assert mx.predict_probabilities(frame, model.weights.tolist(), labels=["Age"]).predictions["Age"].tolist() == [
        *range(8)
    ]
    assert mx.fit_temperature(frame, model.weights.tolist(), labels=["Age"]).temperature == approx(1)


def test_violations_that_are_all_negative_need_negative_weights():
    frame = pd.concat([FRENCH.iloc[:, :3], -FRENCH.iloc[:, 3:]], axis=1)
    with pytest.raises(mx.InputError, match="minus signs"):
        mx.optimize_weights(frame)
    model = mx.optimize_weights(frame, allow_negative_weights=True)
    assert mx.predict_probabilities(frame, model).loglik == approx(-228.811026)


def test_a_blank_speaker_and_a_column_of_predictions_are_refused():
    with pytest.raises(mx.InputError, match="'Speaker' is blank"):
        mx.cross_validate(FRENCH.assign(Speaker=[*"aabbcc", None, None]), 2, by="Speaker")
    with pytest.raises(mx.InputError, match="These are predictions"):
        mx.optimize_weights(FRENCH.assign(Predicted=[0.4, 0.6] * 4))
