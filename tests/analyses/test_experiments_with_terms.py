"""The analyses for experiments, with slopes and indexed constraints."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import maxent_jax as mx
from maxent_jax.priors import Gaussian

SLOPES, INDEXED = {"slopes": {"Age": ["A"]}}, {"indexed": {"Input": ["B"]}}
BOTH = SLOPES | INDEXED | {"indexed_prior": Gaussian(0, 0.5)}
pytestmark = pytest.mark.filterwarnings("ignore:The best value is at the edge")


def words(names, seed, **labels):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        [(w, o, age) for age in (-1, 2) for w in names for o in "ab"], columns=["Input", "Output", "Age"]
    )
    frame.insert(2, "Frequency", rng.integers(1, 20, len(frame)))
    frame = frame.assign(A=np.resize([1, 0], len(frame)), B=np.resize([0, 1, 0, 2], len(frame)), **labels)
    frame.attrs["labels"] = ["Age", *labels]
    return frame


@pytest.mark.parametrize("options", [SLOPES, BOTH])
def test_each_data_set_has_its_own_terms(options):
    frames = [words(names, seed) for seed, names in enumerate(["pq", "pq", "rs", "pqr", "pq", "pq"])]
    frames[4]["Age"] *= 3
    frames.append(frames[3].assign(Frequency=frames[3]["Frequency"] * (frames[3]["Input"] != "r")))
    fits = mx.fit_each(frames, sigma=2, **options)
    for key, frame in enumerate(frames):
        alone = mx.optimize_weights(frame, sigma=2, **options)
        assert fits.weights.loc[key].dropna().to_dict() == approx(alone.weights.to_dict(), abs=1e-6)
        assert mx.predict_probabilities(frame, fits.models[key]).loglik == approx(alone.loglik)


@pytest.mark.parametrize(
    "options", [BOTH, *(pytest.param(o, marks=pytest.mark.slow) for o in (SLOPES, INDEXED, BOTH | {"grammar": "nhg"}))]
)
def test_a_word_that_a_condition_never_hears_has_no_copy(options):
    training = {"x": words("pq", 0, Condition="x"), "y": words("qr", 1, Condition="y")}
    test = {name: words("pqrs", seed, Condition=name) for seed, name in enumerate("xyz", 2)}
    data = {"tableaux": pd.concat(training.values()), "test": pd.concat(test.values()), "each": "Condition"}
    search = mx.cross_validate(**data, mu_values=0.7, sigma_values=1, **options)
    tuned = mx.tune_prior(**data, tune=["mu", "sigma"], **options)
    best, copies = tuned.prior, {}
    if options is INDEXED:  # The copies' spread was tuned too, and `tuned.prior` names those of every condition.
        general, spread = tuned.parameters.loc[["sigma (general)", "sigma (copies)"], "value"]
        best, copies = Gaussian(best.mu, general), {"indexed_prior": Gaussian(best.mu, spread)}
    for prior, more, score, found in (
        (Gaussian(0.7, 1), {}, search.best["mean_ll_test"], search),
        (best, copies, tuned.score, tuned),
    ):
        for name, frame in training.items():
            alone = mx.optimize_weights(frame, prior=prior, **options, **more)
            assert found.models[name].weights.to_dict() == approx(alone.weights.to_dict(), abs=1e-5)
        assert found.models["z"].weights[["A", "B"]].tolist() == approx([max(prior.mu, 0)] * 2)
        assert score == approx(sum(mx.predict_probabilities(test[n], found.models[n]).loglik for n in test), abs=1e-3)


def test_simulations_keep_the_terms():
    frame = words("pq", 0)
    model = mx.optimize_weights(frame, sigma=2, **BOTH)
    p = mx.predict_probabilities(frame, model).predictions["Predicted"].to_numpy()
    drawn = mx.simulate_tableaux(frame, model, 10**8)
    assert drawn["Frequency"].to_numpy() / 1e8 == approx(p, abs=3e-4)
    run = mx.iterate_learning(drawn, 2, 2, sigma=2, **BOTH)
    assert run.constraints == list(model.weights.index)
    assert run.probabilities == approx(np.tile(p, (2, 2, 1)), abs=1e-3)


def test_a_slope_is_refitted_to_data_without_one():
    frame = words("pq", 0).assign(Frequency=10**5)
    frame.attrs = {}
    null = mx.predict_probabilities(frame, [1, 0.5], constraints=["A", "B"])
    assert mx.monte_carlo_weights(null, 20, **SLOPES).mean().to_dict() == approx(
        {"A": 1, "B": 0.5, "A:Age": 0}, abs=0.01
    )
