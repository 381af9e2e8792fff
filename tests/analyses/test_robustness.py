"""Results that must not depend on how the data are labelled, ordered or scaled, or on what the caller does next."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import simulate, tableaux

import maxent_jax as mx
from maxent_jax.core.solver.state import Setting
from maxent_jax.fitting.engine import Engine
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.priors import bind, stack
from maxent_jax.fitting.problem import Problem

FRENCH = mx.datasets.french_onsets()


def with_parses(seed):
    frame = simulate(seed, tokens=200, density=1)
    frame = frame.assign(Hidden=frame["Output"], Output=np.arange(32) // 2)
    return frame.assign(Frequency=frame.groupby("Output")["Frequency"].transform("sum"))


def homophones(frequencies):
    """Eight tableaux that only their ids and violations tell apart."""
    frame = simulate(1)
    return frame.assign(Tableau=frame["Input"], Input="x", Output=np.arange(32) % 4, Frequency=frequencies)


def test_results_outlast_changes_to_the_frame():
    small = pd.concat([simulate(0)] * 8, ignore_index=True)
    frame = pd.concat([small.iloc[:, :2], small.iloc[:, 2:].astype(float)], axis=1).copy()
    search, model = mx.cross_validate(frame, sigma_values=[100]), mx.optimize_weights(frame)
    frame.iloc[0, 1], frame.iloc[0, 2], frame.iloc[1, 3] = "other", 1000.0, 9.0
    assert search.model.n == small["Frequency"].sum()
    assert mx.compare_models(mx.optimize_weights(small, constraints=["C0"]), model)["k_delta"][0] == 5


def test_a_search_outlasts_changes_to_its_grid():
    sigmas = np.array([1.0, 2.0])
    search = mx.cross_validate(FRENCH, mu_values=[0, 0], sigma_values=sigmas)
    sigmas *= 100
    assert search.model.bias_params["Sigma"][0] == search.best["sigma"]


def test_sorting_the_weights_mislabels_nothing():
    model = mx.optimize_weights(FRENCH, sigma=[10, 20, 30, 40], fixed={"Max": 0})
    before = str(model.summary()), model.bias_params.to_dict(), model.to_record()["weights"]
    model.weights = model.weights.sort_values()
    assert (str(model.summary()), model.bias_params.to_dict()) == before[:2]
    assert list(model.to_record()["weights"]) == list(before[2])
    assert mx.compare_models(mx.optimize_weights(FRENCH, constraints=["StarComplex"]), model)["k_delta"][0] == 2


def test_a_series_goes_by_name_where_the_names_are_integers():
    frame = FRENCH.set_axis([*FRENCH.columns[:3], 3, 1, 2, 0], axis=1)
    model = mx.optimize_weights(frame, sigma=pd.Series({0: 1, 1: 2, 2: 3, 3: 4}), fixed=pd.Series({2: 0.5}))
    assert (model.bias_params["Sigma"].tolist(), model.weights["2"]) == ([4, 2, 3, 1], 0.5)
    assert mx.optimize_weights(FRENCH, sigma=pd.Series([1, 2, 3, 4])).bias_params["Sigma"].tolist() == [1, 2, 3, 4]


def test_whole_numbers_may_be_floats():
    assert (mx.cross_validate(FRENCH, seed=1.0).held_out == mx.cross_validate(FRENCH, seed=1).held_out).all()
    assert mx.optimize_weights(with_parses(0), sigma=1, starts=2.0).starts == 2


def test_a_simulation_takes_the_prior_of_the_model_that_it_simulates():
    sigma = dict.fromkeys(FRENCH.columns[3:], 1)
    model = mx.optimize_weights(FRENCH, constraints=["Max", "SSP"], sigma=sigma)
    predictions = mx.predict_probabilities(FRENCH, model)
    assert mx.monte_carlo_weights(predictions, 3, sigma=sigma).equals(mx.monte_carlo_weights(predictions, 3, sigma=1))


def test_a_stray_space_does_not_split_a_speaker_between_folds():
    frame = pd.concat([FRENCH.assign(Speaker=name) for name in ("a", "a ", "b")])
    assert sorted(mx.cross_validate(frame, k=2, sigma_values=1, by="Speaker").held_out.sum(1)) == [400, 800]


@pytest.mark.parametrize("by", ["token", "tableau"])
def test_folds_of_homophones_with_ids_do_not_depend_on_row_order(by):
    frame = homophones([2, 1, 0, 0] * 8)
    shuffled = frame.sample(frac=1, random_state=0)
    first, second = (mx.cross_validate(each, k=2, sigma_values=1, by=by).held_out for each in (frame, shuffled))
    assert (first[:, shuffled.index] == second).all()


def test_a_test_notices_what_has_moved_between_homophones_or_parses():
    counts, hidden = simulate(1)["Frequency"], with_parses(0)
    swapped = hidden.assign(C0=hidden["C0"].to_numpy()[np.arange(32) ^ 1])
    for frame, other in ((homophones(counts), homophones(np.roll(counts, 4))), (hidden, swapped)):
        large = mx.optimize_weights(frame, sigma=1000)
        assert mx.compare_models(mx.optimize_weights(frame[::-1], constraints=["C0"]), large)["k_delta"][0] == 5
        with pytest.raises(mx.InputError, match="different violations of C0"):
            mx.compare_models(mx.optimize_weights(other, constraints=["C0"]), large)


def test_copies_with_their_own_frequencies_are_the_same_data_as_their_sum():
    some = np.arange(len(FRENCH))
    copies = pd.concat([FRENCH.assign(Frequency=some), FRENCH.assign(Frequency=FRENCH["Frequency"] - some)])
    of_copies, of_sum = (mx.optimize_weights(frame, constraints=["SSP"]) for frame in (copies, FRENCH))
    pd.testing.assert_frame_equal(
        *(mx.compare_models(small, mx.optimize_weights(FRENCH)) for small in (of_copies, of_sum))
    )


def test_a_redundant_weight_is_not_named_as_divergent():
    frame = tableaux(("a", "x", 9, 0, 0, 0), ("a", "y", 0, 1, 0, 0), ("b", "x", 90, 0, 0, 0), ("b", "y", 1, 0, 1, 1000))
    with pytest.warns(mx.DivergenceWarning):
        assert mx.optimize_weights(frame).divergent == ["A"]


def test_a_weight_that_only_makes_up_for_a_divergent_one_is_not_named():
    # B + C is log(90), and A + C grows without limit. So C rises as far as B can fall, and there both stop.
    frame = tableaux(("a", "x", 9, 0, 0, 0), ("a", "y", 0, 1, 0, 1), ("b", "x", 90, 0, 0, 0), ("b", "y", 1, 0, 1, 1))
    with pytest.warns(mx.DivergenceWarning):
        assert mx.optimize_weights(frame).divergent == ["A"]


@pytest.mark.filterwarnings("ignore::maxent_jax.DivergenceWarning")
@pytest.mark.parametrize("seed", [20, 28])
def test_hidden_structure_in_thousandths_fits_as_well(seed):
    frame = with_parses(seed)
    scaled = frame.assign(**frame.filter(like="C") / 1000)
    plain, small = (mx.optimize_weights(each, allow_negative_weights=True).loglik for each in (frame, scaled))
    assert small == approx(plain, abs=1e-4)


@pytest.mark.filterwarnings("ignore::maxent_jax.DivergenceWarning")
def test_a_rugged_hidden_likelihood_gets_more_starts_unless_told_how_many():
    frame, options = with_parses(20), {"allow_negative_weights": True}
    by_default, told, thorough = (mx.optimize_weights(frame, starts=n, **options) for n in (None, 16, 1000))
    assert (by_default.starts, told.starts) == (128, 16)
    assert by_default.loglik == approx(thorough.loglik, abs=1e-5)
    assert mx.optimize_weights(frame, sigma=0.01).starts == 16


@pytest.mark.parametrize("starts", [1, 5])
def test_equal_folds_of_hidden_structure_are_each_fitted_in_full(starts):
    frame = with_parses(0)
    folds = mx.cross_validate(frame, sigma_values=[1]).held_out[[0] * 6]
    search = mx.cross_validate(frame, sigma_values=[1, 3], folds=folds, starts=starts)
    assert search.converged.all()
    assert np.ptp(search.fold_scores.to_numpy(), axis=1).max() < 1e-9


def test_a_fit_that_fails_from_its_start_begins_again_from_zero():
    problem, hopeless = Problem.read(FRENCH, FitOptions()), np.full((1, 4), 1e200)
    priors = stack([bind(problem.table, mx.priors.Gaussian(sigma=3))], 4)
    setting = Setting(
        problem.compiled.counts[None],
        0 * problem.compiled.counts[None],
        problem.lower[None],
        problem.upper[None],
        np.ones((1, 4)),
        hopeless,
    )
    assert not Engine(problem.compiled, problem.grammar, 1, lambda _: None).solve(setting, priors).converged.any()
    fits = problem.fit(priors, start=hopeless)
    assert (fits.converged.item(), fits.loglik.item()) == (True, approx(mx.optimize_weights(FRENCH, sigma=3).loglik))


def test_hops_from_one_start_differ_by_seed_but_not_by_column_order():
    shona, prior = mx.datasets.shona(), mx.priors.Bridge()
    fits = [mx.optimize_weights(shona, prior=prior, starts=1, seed=seed).weights for seed in range(4)]
    assert len({tuple(weights.round(3)) for weights in fits}) > 1
    backwards = mx.optimize_weights(shona, prior=prior, starts=1, constraints=shona.columns[:2:-1]).weights
    assert backwards[fits[0].index].tolist() == approx(fits[0].tolist(), abs=1e-4)
