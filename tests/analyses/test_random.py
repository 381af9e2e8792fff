"""Random effects. The quick tests share the shapes of one data set, and so one compiled fit."""

import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from mixed_reference import CROSSED, NAMES, WEIGHTS, Laplace, simulate
from scipy.integrate import quad
from scipy.special import expit, softmax
from scipy.stats import chi2, norm

import maxent_jax as mx
from maxent_jax.cli import main
from maxent_jax.fitting.mixed import solving
from maxent_jax.fitting.mixed.averaging import average_log_probabilities
from maxent_jax.fitting.mixed.resampling import resample_groups
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.problem import Problem

slow = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """The reference's many small products are slower on several."""
    with threadpoolctl.threadpool_limits(1):
        yield


@pytest.fixture(scope="module")
def frame():
    return simulate()


@pytest.fixture(scope="module")
def model(frame):
    return mx.optimize_weights(frame, random=CROSSED)


def assert_optimal(model, reference, prior_slope=0):
    parameters, size = reference.parameters(model), len(model.weights)
    gradient = reference.gradient(parameters)
    gradient[:size] -= prior_slope
    gradient[:size] = np.where(model.weights <= model.lower, gradient[:size].clip(0), gradient[:size])
    gradient[:size] = np.where(model.weights >= model.upper, gradient[:size].clip(max=0), gradient[:size])
    assert model.converged
    assert model.loglik == pytest.approx(reference.loglik(parameters), abs=1e-8)
    assert gradient == pytest.approx(0, abs=1e-3)


def test_the_fit_its_errors_and_its_offsets_match_dense_algebra(frame, model):
    reference = Laplace(frame, CROSSED)
    covariance = np.linalg.inv(-reference.hessian(reference.parameters(model)))
    assert model.std_errors.to_numpy() == pytest.approx(np.sqrt(covariance.diagonal()[:3]), rel=1e-4)
    assert_optimal(model, reference)
    assert (model.k, model.rank) == (6, 6)
    assert list(model.random_sigmas.index) == [("Speaker", "A"), ("Speaker", "B"), ("Input", "C")]

    reference.loglik(reference.parameters(model))
    factor, intervals = reference.factors["Speaker"], model.offset_intervals("Speaker")
    assert list(model.offsets["Speaker"].index) == sorted(set(frame["Speaker"]))
    assert model.offsets["Speaker"].to_numpy() == pytest.approx(reference.mode[:24].reshape(12, 2) @ factor.T)
    errors = np.sqrt(reference.covariance.diagonal()[:24]) * np.tile(model.random_sigmas["Speaker"], 12)
    assert (intervals["upper"] - intervals["offset"]).to_numpy() == pytest.approx(norm.ppf(0.975) * errors)


def test_priors_bounds_and_fixed_weights_apply_to_the_general_weights(frame):
    model = mx.optimize_weights(frame, random=CROSSED, mu=2, sigma=0.5, fixed={"B": 0.1}, upper_bound={"C": 0.3})
    assert (model.weights["B"], model.weights["C"], model.k) == (0.1, 0.3, 5)
    assert_optimal(model, Laplace(frame, CROSSED), (model.weights - 2) / 0.25)


def test_row_order_changes_nothing(frame, model):
    turned = mx.optimize_weights(frame[::-1], random=CROSSED)
    assert turned.loglik == pytest.approx(model.loglik, abs=1e-8)
    pd.testing.assert_frame_equal(turned.offsets["Input"], model.offsets["Input"], atol=1e-5)


def test_a_deviation_of_0_is_exact_and_marked(frame):
    same = frame.assign(Frequency=frame.groupby(["Input", "Output"])["Frequency"].transform("first"))
    model = mx.optimize_weights(same, random=CROSSED, sigma=3)
    assert model.converged and model.random_sigmas["Speaker"].tolist() == [0, 0]
    assert not model.offsets["Speaker"].to_numpy().any() and model.std_errors.notna().any()
    assert "Deviation of A among 12 values of Speaker: 0, on its bound" in model.summary()


def test_predictions_use_known_offsets_and_average_over_new_ones(frame, model):
    own = frame.query("Input == 'w1' and Speaker == 's3'")
    violations, weights = own[NAMES].to_numpy(), model.weights.to_numpy()
    speaker, word = np.r_[model.offsets["Speaker"].loc["s3"], 0], np.r_[0, 0, model.offsets["Input"].loc["w1"]]

    def predicted(tableau, **options):
        return mx.predict_probabilities(tableau, model, **options).predictions["Predicted"].to_numpy()

    assert predicted(own) == pytest.approx(softmax(-violations @ (weights + speaker + word)))
    assert predicted(own, temperature=2) == pytest.approx(softmax(-violations @ (weights + speaker + word) / 2))
    nodes, masses = np.polynomial.hermite_e.hermegauss(50)
    grid = np.stack(np.meshgrid(nodes, nodes, nodes), -1).reshape(-1, 3) * model.random_sigmas.to_numpy()
    masses = np.einsum("i,j,k->ijk", masses, masses, masses).ravel() / masses.sum() ** 3
    cases = [
        (own.assign(Speaker="new"), word + grid * [1, 1, 0]),
        (own.drop(columns="Speaker"), word + grid * [1, 1, 0]),
        (own.assign(Input="wug"), speaker + grid * [0, 0, 1]),
        (own.assign(Input="wug", Speaker="new"), grid),
    ]
    for tableau, offsets in cases:
        assert predicted(tableau) == pytest.approx(masses @ softmax(-(weights + offsets) @ violations.T, 1), abs=1e-6)
    assert "Speaker is new or not given" in mx.predict_probabilities(cases[0][0], model).report()


@pytest.mark.parametrize("sigma", [0.01, 1, 12])
def test_averages_hold_for_any_deviation_and_for_rare_candidates(sigma):
    expected = quad(lambda z: norm.pdf(z) * expit(-15 + sigma * z), -12, 12, epsabs=0, points=[0, 1, 2])[0]
    log_p = average_log_probabilities(np.array([0, 15.0]), np.array([[0, 0], [0.6, 0.8]]) * sigma, np.zeros(2, int))
    assert np.exp(log_p) == pytest.approx([1 - expected, expected], rel=1e-6)


def test_averages_in_many_dimensions_are_even_where_they_must_be():
    log_p = average_log_probabilities(np.zeros(6), 2 * np.eye(6), np.zeros(6, int))
    assert np.exp(log_p) == pytest.approx(1 / 6, abs=1e-3)


@pytest.mark.parametrize("by", ["token", "Speaker"])
def test_cross_validation_scores_what_a_fit_to_the_rest_predicts(frame, by):
    search = mx.cross_validate(frame, 2, sigma_values=[0.3, 3], by=by, random=CROSSED)
    for fold, held_out in enumerate(search.held_out):
        model = mx.optimize_weights(frame.assign(Frequency=frame["Frequency"] - held_out), random=CROSSED, sigma=3)
        expected = mx.predict_probabilities(frame.assign(Frequency=held_out), model).loglik
        assert search.fold_scores.iloc[1, fold] == pytest.approx(expected, abs=1e-4)


def test_test_data_are_scored_as_predictions_and_known_speakers_can_be_simulated(frame, model):
    training, test = frame.query("Speaker != 's0'"), frame.query("Speaker == 's0'")
    search = mx.cross_validate(training, sigma_values=[3], test=test, random=CROSSED)
    assert search.fold_scores.iloc[0, 0] == pytest.approx(mx.predict_probabilities(test, search.model).loglik, abs=1e-4)
    predicted = mx.predict_probabilities(frame, model).predictions["Predicted"].to_numpy()
    assert mx.simulate_tableaux(frame, model, 10**6)["Frequency"].to_numpy() / 1e6 == pytest.approx(predicted, abs=3e-3)


def test_dropping_a_constraint_keeps_its_offsets(frame, model):
    without = mx.optimize_weights(frame, random=CROSSED, fixed={"A": 0})
    expected = 2 * (model.loglik - without.loglik)
    assert mx.drop_constraints(frame, random=CROSSED).loc["A", "chi_sq"] == pytest.approx(expected, abs=1e-5)
    test = mx.compare_models(without, model).iloc[0]
    assert (test["k_delta"], test["p_value_boundary"]) == pytest.approx((1, chi2.sf(expected, 1) / 2))


def test_a_speaker_who_is_drawn_twice_becomes_two(frame):
    problem = Problem.read(frame, FitOptions(random=CROSSED))
    [(sample, counts)] = resample_groups(problem, "Speaker", 1)
    assert sample.table.extras["Speaker"].nunique() < 12
    assert [grouping.levels for grouping in sample.random.groupings] == [12, 10]
    assert counts.sum() == frame["Frequency"].sum()


def test_simulations_draw_new_offsets(frame, model):
    refits = mx.monte_carlo_weights(mx.predict_probabilities(frame, model), 100)
    assert (refits.std() / model.std_errors).to_numpy() == pytest.approx(1, abs=0.25)
    assert (np.abs(refits.mean() - model.weights) < 0.4 * model.std_errors).all()


def test_a_saved_model_opens_whole_and_damage_is_refused(frame, model, tmp_path):
    model.save(path := tmp_path / "mixed.json")
    loaded, wugs = mx.load_model(path), frame.replace({"w0": "wug"})
    assert str(loaded.summary()) == str(model.summary()) and loaded.k == model.k
    pd.testing.assert_frame_equal(loaded.offset_intervals("Input"), model.offset_intervals("Input"))
    assert mx.predict_probabilities(wugs, path).loglik == mx.predict_probabilities(wugs, model).loglik
    text = path.read_text()
    damage = {
        "values": ["s0"] * 12,
        "constraints": ["A", "Z"],
        "factor": [[1, 1], [0, 1]],
        "modes": [[0]],
        "column": "Input",
    }
    for key, value in damage.items():
        record = json.loads(text)
        record["random"][0][key] = value
        path.write_text(json.dumps(record))
        with pytest.raises(mx.InputError, match="damaged"):
            mx.load_model(path)


def test_the_plot_draws_each_offset_with_its_interval(model):
    plt.switch_backend("agg")
    ax, intervals = model.plot_offsets(), model.offset_intervals().xs("A", level="constraint")
    intervals = intervals.loc[[label.get_text() for label in ax.get_yticklabels()]]
    assert ax.lines[0].get_xdata() == pytest.approx(sorted(intervals["offset"], reverse=True))
    ends = np.array(ax.collections[0].get_segments())[..., 0]
    assert ends == pytest.approx(intervals[["lower", "upper"]].to_numpy())
    plt.close("all")


def test_the_shell_fits_saves_and_predicts(frame, model, tmp_path, capsys):
    data, wugs, saved = (str(tmp_path / name) for name in ("data.csv", "wugs.csv", "model.json"))
    frame.assign(Speaker=frame["Speaker"].str[1:].astype(int)).to_csv(data, index=False)
    (wug := frame[:3].drop(columns="Speaker")).to_csv(wugs, index=False)
    for arguments, expected in [
        (["fit", data, "--random", "Speaker=A,B", "--random", "Input=C", "--save", saved], model),
        (["predict", data, saved], mx.predict_probabilities(frame, model)),
        (["predict", wugs, saved], mx.predict_probabilities(wug, model)),
    ]:
        with pytest.raises(SystemExit, match="0"):
            main([*arguments, "--format", "json"])
        assert json.loads(capsys.readouterr().out)["loglik"] == pytest.approx(expected.loglik, abs=1e-4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"random": {"Speakr": ["A"]}}, "no column 'Speakr'"),
        ({}, {"random": {"Speaker": ["Z"]}}, "'Z', which is not a constraint"),
        ({}, {"random": ["Speaker"]}, "random must give constraints by column"),
        ({}, {"random": {"Speaker": []}}, "needs a list of constraints"),
        ({}, {"random": {"Output": ["A"]}}, "several values within the tableau"),
        ({"Town": "Leeds"}, {"random": {"Town": ["A"]}}, "'Town' has one value"),
        ({"D": 1}, {"random": {"Speaker": ["D"]}}, "No offset of 'D' by 'Speaker'"),
        ({}, {"random": CROSSED, "grammar": "nhg"}, "random needs the grammar maxent, not nhg"),
        ({}, {"random": {"Speaker": ["A[w0]"]}, "indexed": {"Input": ["A"]}}, "indexed copy"),
        ({}, {"correlated": True}, "no effect without random"),
        ({}, {"random": CROSSED, "correlated": "no"}, "correlated"),
    ],
)
def test_bad_input_is_refused(frame, change, options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.optimize_weights(frame.assign(**change), labels=["Speaker"], **options)


def test_what_cannot_allow_for_offsets_refuses_them(frame, model):
    for call, message in [
        (lambda: mx.select_constraints(frame, random=CROSSED), "select_constraints does not take random"),
        (lambda: mx.learn(frame, None, random=CROSSED), "learn does not take random"),
        (lambda: mx.tune_prior(frame, criterion="evidence", random=CROSSED), "evidence does not allow for random"),
        (lambda: mx.bootstrap_weights(frame, 2, by="token", random=CROSSED), 'by="Speaker"'),
        (lambda: mx.bootstrap_weights(frame, 2, by="tableau", random=CROSSED), 'by="Speaker"'),
        (lambda: mx.fit_each(frame, "Speaker", random=CROSSED), "fit_each does not take random"),
        (lambda: mx.cross_validate(frame, each="Speaker", random=CROSSED), "each does not combine with random"),
        (lambda: mx.simulate_tableaux(frame.replace({"s0": "new"}), model), "only speakers and words that"),
        (lambda: mx.fit_temperature(frame, model), "model with random effects"),
        (lambda: model.plot_offsets("Town"), "no offsets by 'Town'"),
    ]:
        with pytest.raises(mx.InputError, match=message):
            call()


@slow
@pytest.mark.parametrize(
    "name", ["cbpp", "russian", "russian, correlated", "persian, speakers", "persian, speakers and words"]
)
def test_published_data(corpus, name):
    expected = json.loads((corpus / "expected_speakers.json").read_text(encoding="utf-8"))
    case, tolerance = expected["cases"][name], expected["tolerance"]
    model = mx.optimize_weights(corpus / case["file"], **case["options"])
    assert model.converged and model.loglik == pytest.approx(case["loglik"], abs=tolerance["loglik"])
    found = {"weights": model.weights, "std_errors": model.std_errors}
    found["random_sigmas"] = model.random_sigmas.set_axis([", ".join(term) for term in model.random_sigmas.index])
    for part in found.keys() & case.keys():
        assert found[part][list(case[part])].to_dict() == pytest.approx(case[part], abs=tolerance[part])
    if "correlation" in case:
        assert model.random_correlations["Speaker"].iloc[0, 1] == pytest.approx(case["correlation"], abs=0.005)


@slow
@pytest.mark.parametrize(
    ("sizes", "hidden", "correlated"),
    [((2,), False, False), ((2, 3, 4, 5, 6), False, True), ((2, 2, 2, 40), False, False), ((3, 5), True, True)],
)
def test_tableaux_of_any_size_with_correlations_and_hidden_structure(sizes, hidden, correlated):
    frame = simulate(1, sizes, words=12, hidden=hidden)
    model = mx.optimize_weights(frame, random=CROSSED, correlated=correlated, sigma=3)
    assert model.k == 6 + correlated
    assert_optimal(model, Laplace(frame, CROSSED, correlated), model.weights / 9)

    search = mx.cross_validate(frame, 2, sigma_values=[3], by="Speaker", random=CROSSED, correlated=correlated)
    is_out = frame["Speaker"].isin(frame["Speaker"][search.held_out[0] > 0])
    rest = frame.assign(Frequency=frame["Frequency"] * ~is_out)
    rest = mx.optimize_weights(rest, random=CROSSED, correlated=correlated, sigma=3)
    assert search.fold_scores.iloc[0, 0] == pytest.approx(
        mx.predict_probabilities(frame[is_out], rest).loglik, abs=1e-4
    )


@slow
def test_three_columns_beside_slopes_and_copies():
    frame = simulate(2, speakers=15, words=70)
    number = frame["Speaker"].str[1:].astype(int)
    frame = frame.assign(Age=(number - 7) / 4, Town=number % 5).query("Speaker < 's3'")
    random = {"Town": ["B"], "Speaker": ["A"], "Input": ["A"]}
    model = mx.optimize_weights(frame, random=random, slopes={"Age": ["A"]}, indexed={"Input": ["C"]}, sigma=2)
    written = frame.assign(**{"A:Age": frame["A"] * frame["Age"]})
    written = written.join(
        pd.DataFrame({f"C[{w}]": frame["C"] * (frame["Input"] == w) for w in frame["Input"].unique()})
    )
    names = list(model.weights.index)
    by_hand = mx.optimize_weights(written, random=random, constraints=names, allow_negative_weights=["A:Age"], sigma=2)
    reference = Laplace(written, random, names=names)
    assert model.loglik == pytest.approx(reference.loglik(reference.parameters(model)), abs=1e-8)
    pd.testing.assert_frame_equal(model.intervals(), by_hand.intervals().loc[names], atol=1e-4)
    assert mx.predict_probabilities(frame, model).loglik == pytest.approx(
        mx.predict_probabilities(written, by_hand).loglik
    )
    with pytest.warns(mx.FitWarning, match="do not determine the weights of C"):
        refits = mx.bootstrap_weights(frame, 1, random=random, indexed={"Input": ["C"]}, labels=["Age"], sigma=2)
    assert refits.shape == (1, 73) and refits.notna().all(axis=None)


@slow
@pytest.mark.parametrize(
    ("prior", "slope"),
    [
        (mx.priors.Laplace(scale=0.2), lambda w: 5 + 0 * w),
        (mx.priors.StudentT(scale=0.5, df=3), lambda w: 4 * w / (0.75 + w**2)),
        (mx.priors.MultivariateGaussian(0, np.eye(3) + 1), lambda w: np.linalg.solve(np.eye(3) + 1, w)),
        (mx.priors.Custom(lambda w, strength: strength * w.sum() ** 2, strength=2.0), lambda w: 4 * w.sum()),
        (mx.priors.Laplace(scale=0.5) + mx.priors.Gaussian(sigma=1), lambda w: 2 + w),
    ],
)
def test_every_family_of_prior(frame, prior, slope):
    model = mx.optimize_weights(frame, random=CROSSED, prior=prior, starts=2)
    assert_optimal(model, Laplace(frame, CROSSED), slope(model.weights.to_numpy()))


@slow
def test_the_exact_hessian_finds_the_same_optima(monkeypatch):
    frames = [simulate(seed, tokens=1 + seed % 3, sigmas=np.array([1, 0.3, 2]) * (seed % 4)) for seed in range(24)]
    quick = [mx.optimize_weights(frame, random=CROSSED, sigma=5) for frame in frames]
    monkeypatch.setattr(solving, "Marginal", lambda is_exact, own=solving.Marginal: own(is_exact=True))
    for frame, model in zip(frames, quick, strict=True):
        exact = mx.optimize_weights(frame, random=CROSSED, sigma=5)
        assert model.loglik == pytest.approx(exact.loglik, abs=1e-4)
        assert model.random_sigmas.to_numpy() == pytest.approx(exact.random_sigmas.to_numpy(), abs=1e-3)


@slow
def test_a_test_of_a_deviation_allows_for_its_boundary():
    frame = simulate(3, sigmas=(0.2, 0.25, 0))
    options = [{}, {"random": {"Speaker": ["A"]}}, {"random": {"Speaker": ["A", "B"]}}, {"random": {"Input": ["C"]}}]
    plain, one, two, words = (mx.optimize_weights(frame, labels=["Speaker"], **each) for each in options)
    correlated = mx.optimize_weights(frame, correlated=True, **options[2])
    for small, large, degrees, mixture in [
        (plain, one, 1, {1: 0.5}),
        (one, correlated, 2, {1: 0.5, 2: 0.5}),
        (two, correlated, 1, {1: 1}),
    ]:
        test, chi_sq = mx.compare_models(large, small).iloc[0], 2 * (large.loglik - small.loglik)
        assert test["k_delta"] == degrees and chi_sq > 0
        assert test["p_value_boundary"] == pytest.approx(
            sum(share * chi2.sf(chi_sq, k) for k, share in mixture.items())
        )
    with pytest.raises(mx.InputError, match="lacks offsets of C by Input"):
        mx.compare_models(words, two)


@slow
def test_the_bootstrap_spreads_as_speakers_do():
    frame, random = simulate(4, speakers=30, sigmas=(0.8, 0.6, 0)), {"Speaker": ["A", "B"]}
    ratio = mx.bootstrap_weights(frame, 200, random=random).std() / mx.optimize_weights(frame, random=random).std_errors
    assert ratio[["A", "B"]].to_numpy() == pytest.approx(1, abs=0.2)


@slow
def test_tuning_finds_the_peak_of_cross_validation(frame):
    options = {"k": 3, "by": "Speaker", "random": CROSSED}
    tuned = mx.tune_prior(frame, **options)
    scores = mx.cross_validate(frame, sigma_values=tuned.prior.sigma * np.array([1, 0.8, 1.25]), **options).scores
    assert tuned.score == pytest.approx(scores["mean_ll_test"][0], abs=1e-4)
    assert scores["mean_ll_test"].argmax() == 0 and len(tuned.model.random_sigmas) == 3


@slow
def test_intervals_cover_the_planted_weights_at_about_their_rate():
    options = {"random": CROSSED, "allow_negative_weights": True}
    fits = [mx.optimize_weights(simulate(seed, speakers=30, words=30, tokens=3), **options) for seed in range(300)]
    covered = [(fit.intervals()["lower"] < WEIGHTS) & (fit.intervals()["upper"] > WEIGHTS) for fit in fits]
    assert np.mean(covered, 0) == pytest.approx(0.95, abs=0.04)
    assert np.mean([fit.random_sigmas for fit in fits], 0) == pytest.approx([0.8, 0.6, 0.5], rel=0.1)
