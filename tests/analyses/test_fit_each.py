import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import Objective, simulate

import maxent_jax as mx
from maxent_jax.fitting import engine
from tests.compiling import compilations

FRENCH = mx.datasets.french_onsets()
pytestmark = pytest.mark.filterwarnings("ignore::maxent_jax.DivergenceWarning")


def speakers(count):
    rng = np.random.default_rng(0)
    return [FRENCH.assign(Frequency=rng.integers(1, 30, 8)) for _ in range(count)]


def languages(count, seed=0, most=12):
    """They share their labels and nothing else. With few tokens, some are categorical."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        source = np.repeat(np.arange(size := rng.integers(1, 5)), [4, *rng.integers(2, 5, size - 1)])
        frame = pd.DataFrame({"Input": [f"i{n}" for n in source], "Output": [f"o{n}" for n in range(len(source))]})
        frame["Frequency"] = rng.integers(0, most, len(source)) + (frame.index == 0)
        yield frame.join(pd.DataFrame(rng.poisson(0.8, (len(source), 3)), columns=list("ABC"))).sample(
            frac=1, random_state=0
        )


def assert_equals_loop(fits, frames, **options):
    assert len(fits.models) == len(frames)
    for (key, model), frame in zip(fits.models.items(), frames, strict=True):
        alone = mx.optimize_weights(frame, **options)
        assert fits.scores.loc[key].tolist() == [approx(alone.loglik, abs=1e-5), alone.n, True, bool(alone.divergent)]
        assert fits.weights.loc[key].dropna().to_dict() == model.weights.to_dict()
        assert (model.divergent, model.k, model.deviance) == (
            alone.divergent,
            alone.k,
            approx(alone.deviance, abs=1e-4),
        )
        assert model.loglik == approx(mx.predict_probabilities(frame, model).loglik, abs=1e-9)
        if not alone.divergent:
            assert model.weights.to_dict() == approx(alone.weights.to_dict(), abs=1e-4)


@pytest.mark.parametrize("options", [{"sigma": 2, "mu": {"B": 1}}, {}, {"upper_bound": 2, "fixed": {"A": 0.5}}])
def test_data_sets_of_different_shapes_equal_a_loop(options):
    frames = [*languages(30), *languages(10, 1, most=2)]
    with mock.patch.object(engine, "solve_separately", wraps=engine.solve_separately) as quick_path:
        fits = mx.fit_each(frames, **options)
    assert quick_path.called
    assert_equals_loop(fits, frames, **options)
    stacked = pd.concat([frame.assign(Language=n) for n, frame in enumerate(frames)])
    assert mx.fit_each(stacked, "Language", **options).weights.to_numpy() == approx(fits.weights.to_numpy())


def test_speakers_equal_a_loop_and_their_models_are_whole(tmp_path):
    frames = speakers(6)
    stacked = pd.concat([frame.assign(Speaker=f"s{9 - n}") for n, frame in enumerate(frames)], ignore_index=True)
    fits = mx.fit_each(stacked, by="Speaker", sigma=3)
    stacked.loc[:, "Max"] = 7
    assert fits.weights.index.tolist() == list(fits.models) == ["s9", "s8", "s7", "s6", "s5", "s4"]
    assert_equals_loop(fits, frames, sigma=3)
    fits.models["s8"].save(tmp_path / "model.json")
    expected = mx.optimize_weights(frames[1], sigma=3).std_errors.to_numpy()
    assert mx.load_model(tmp_path / "model.json").std_errors.to_numpy() == approx(expected, nan_ok=True)


def test_files_other_constraints_and_blank_inputs(tmp_path):
    mx.write_tableaux(FRENCH, tmp_path / "french.csv")
    blocks = [frame.assign(Input=np.where(frame.index % 2, "", "same")) for frame in speakers(6)]
    frames = {"file": tmp_path / "french.csv", "fewer": FRENCH.drop(columns="Max"), "other": next(languages(1))}
    frames |= {("block", n): frame for n, frame in enumerate(blocks)}
    fits = mx.fit_each(frames, sigma=3)
    assert list(fits.weights) == [*FRENCH.columns[3:], "A", "B", "C"]
    assert fits.weights.iloc[:3].notna().sum(axis=1).tolist() == [4, 3, 3]
    for key, frame in frames.items():
        assert fits.models[key].loglik == approx(mx.optimize_weights(frame, sigma=3).loglik)


def test_hidden_structure_equals_a_loop():
    rng = np.random.default_rng(3)
    design = pd.DataFrame({"Input": np.repeat(["a", "b"], 4), "Output": list("xxyy") * 2, "Hidden": list("12") * 4})
    violations = pd.DataFrame(rng.poisson(1.0, (8, 3)), columns=list("ABC"))
    counts = [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1], [3, 5, 7, 2], [9, 1, 1, 9]]
    frames = [design.assign(Frequency=np.repeat(row, 2)).join(violations) for row in counts]
    fits = mx.fit_each(frames)
    assert fits.scores["loglik"].tolist() == approx([mx.optimize_weights(frame).loglik for frame in frames], abs=1e-5)
    assert fits.scores["n"].tolist() == np.sum(counts, 1).tolist()
    assert {model.starts > 2 for model in fits.models.values()} == {False, True}  # Only a perfect fit ends the search.


def test_categorical_data_that_are_not_learned_get_more_starts_although_all_agree():
    frame = pd.DataFrame({"Input": "i", "Output": list("xxy"), "Frequency": [1, 1, 0], "Hidden": list("121")})
    hopeless, learnable = (mx.optimize_weights(frame.assign(A=column)) for column in ([1, 2, 0], [0, 1, 1]))
    assert (hopeless.starts, hopeless.starts_at_best, learnable.starts) == (128, 128, 16)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"grammar": "nhg", "sigma": 3}, {"prior": mx.priors.Laplace(scale=1)}])
def test_other_grammars_and_priors_equal_a_loop(options):
    frames = [*speakers(5), FRENCH[:4], FRENCH[2:]]
    assert_equals_loop(mx.fit_each(frames, **options), frames, **options)


@pytest.mark.parametrize("is_stacked", [False, True])
def test_a_failing_data_set_does_not_sink_the_rest(is_stacked):
    frames = speakers(12)
    frames[3], frames[8] = FRENCH.assign(Frequency=-1), FRENCH.assign(Frequency=0)
    stacked = pd.concat([frame.assign(Speaker=n) for n, frame in enumerate(frames)])
    with pytest.warns(mx.FitWarning, match=r"2 of 12 data sets could not be fitted \(3, 8\).*negative"):
        fits = mx.fit_each(stacked, "Speaker") if is_stacked else mx.fit_each(frames)
    assert "no observations" in fits.errors[8]
    assert np.flatnonzero(~fits.scores["converged"]).tolist() == [3, 8]
    assert fits.weights.loc[[3, 8]].isna().all(axis=None)
    assert_equals_loop(fits, [frame for n, frame in enumerate(frames) if n not in (3, 8)])
    assert "3 could not be fitted" in fits.report()


def test_a_data_set_without_observations_has_the_prior_alone(tmp_path):
    options = {"mu": [1, -2, 3, 0], "sigma": 2}
    fits = mx.fit_each([FRENCH, FRENCH.assign(Frequency=0)], **options)
    with pytest.warns(mx.FitWarning, match="prior alone"):
        alone = mx.optimize_weights(FRENCH.assign(Frequency=0), **options)
    assert fits.weights.loc[1].tolist() == approx([1, 0, 3, 0]) == alone.weights.tolist()
    assert (alone.n, alone.loglik, alone.converged, alone.std_errors.iloc[0]) == (0, 0, True, approx(2))
    alone.save(tmp_path / "model.json")
    assert mx.load_model(tmp_path / "model.json").weights.equals(alone.weights)


def test_divergence_gets_one_warning():
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        mx.fit_each([FRENCH, *[FRENCH.assign(Frequency=[0, 1] * 4)] * 2])
    assert [str(warning.message)[:14] for warning in seen] == ["In 2 of 3 fits"]


@pytest.mark.slow
def test_large_data_sets_of_like_size_share_a_compilation():
    rng = np.random.default_rng(0)
    frames = [simulate(seed, rng.integers(2, 12, rng.integers(350, 500)), 9) for seed in range(6)]
    with compilations() as seen:
        each = mx.fit_each(frames, sigma=3)
    assert len(seen) <= 1
    assert each.weights.iloc[-1].tolist() == approx(Objective(frames[-1], 0, 3).minimise(0, np.inf), abs=1e-5)


def test_many_shapes_take_few_compilations():
    with compilations() as seen:
        assert mx.fit_each(list(languages(200, 5)), sigma=3).scores["converged"].all()
    assert len(seen) <= 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRENCH,), "by='Speaker'"),
        (([FRENCH], "Input"), "by='Speaker'"),
        ((FRENCH, "Speaker"), "no column 'Speaker'"),
        ((FRENCH, "Output"), "nothing competes"),
        (([],), "no data sets"),
        (([3, None],), "No data set could be fitted"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(mx.InputError, match=message):
        mx.fit_each(*arguments)
