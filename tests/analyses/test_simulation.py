"""Simulated tableaux, generations of learners, power analyses, and what learners and temperatures report."""

import matplotlib.pyplot as plt
import numpy as np
import optax
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets()
WEIGHTS = {"StarComplex": 1.0, "Max": 0.5, "MaxStressed": 1.0, "SSP": 0.3}
PAIR = pd.DataFrame({"Input": "x", "Output": ["a", "b"], "Frequency": [30, 70], "A": [1, 0], "B": [0, 1]})


def totals(frame):
    return frame["Frequency"].to_numpy().reshape(-1, 2).sum(1).tolist()


def test_simulated_frequencies_are_binomial():
    many = pd.concat([PAIR.assign(Speaker=n) for n in range(2000)]).sample(frac=1, random_state=0)
    drawn = mx.simulate_tableaux(many, {"A": 1, "B": 0}, 5, labels=["Speaker"])
    assert drawn.drop(columns="Frequency").equals(many.drop(columns="Frequency"))
    assert set(drawn.groupby("Speaker")["Frequency"].sum()) == {5}
    seen = np.bincount(drawn["Frequency"][drawn["Output"] == "a"], minlength=6)
    assert stats.chisquare(seen, 2000 * stats.binom.pmf(range(6), 5, expit(-1))).pvalue > 0.01


def test_tokens_seeds_and_columns(tmp_path):
    frame = FRENCH.rename(columns={"Frequency": "count"})
    model = mx.optimize_weights(frame, constraints=["StarComplex", "Max"])
    drawn = mx.simulate_tableaux(frame, model)
    assert list(drawn) == list(frame)
    assert totals(drawn.rename(columns={"count": "Frequency"})) == totals(FRENCH)
    assert drawn.equals(mx.simulate_tableaux(frame, model))
    assert not drawn.equals(mx.simulate_tableaux(frame, model, seed=1))
    mx.write_tableaux(FRENCH, tmp_path / "french.csv")
    tokens = dict(zip(FRENCH["Input"].unique(), [3, 0, 1, 9], strict=True))
    assert totals(mx.simulate_tableaux(tmp_path / "french.csv", model, tokens)) == [3, 0, 1, 9]
    faults = (2.5, "whole"), (1e30, "limit"), ({"x": 1}, "not an input"), ({}, "no number"), (None, "`tokens`")
    for tokens, message in faults:
        with pytest.raises(mx.InputError, match=message):
            mx.simulate_tableaux(FRENCH.assign(Frequency=0.5), model, tokens)


def test_an_output_is_drawn_with_the_probability_of_all_its_parses():
    frame = pd.DataFrame({"Input": "x", "Output": list("aba"), "Frequency": 0, "Hidden": list("112"), "A": [0, 0, 1]})
    a, b, again = mx.simulate_tableaux(frame, [np.log(2)], 10**6)["Frequency"]
    assert (a, a + b, a / 1e6) == (again, 10**6, approx(0.6, abs=0.002))


def test_learners_without_a_prior_drift_as_wright_fisher():
    """Each learner matches its sample, so the count of a variant is a Markov chain with binomial steps."""
    tokens, chains, generations = 10, 4000, 12
    with pytest.warns(mx.DivergenceWarning):
        run = mx.iterate_learning(PAIR, generations, chains, tokens)
    p, counts = run.probabilities[:, :, 0], np.arange(tokens + 1)
    assert run.converged.all()
    assert tokens * p == approx(np.round(tokens * p), abs=0.01)
    expected = stats.binom.pmf(counts, tokens, 0.3)
    for generation in range(generations):
        seen = np.bincount(np.round(tokens * p[:, generation]).astype(int), minlength=tokens + 1)
        assert (
            stats.kstest(np.repeat(counts, seen) + np.random.default_rng(0).random(chains), cdf(expected)).pvalue > 1e-3
        )
        expected = expected @ stats.binom.pmf(counts, tokens, counts[:, None] / tokens)
    assert (p * (1 - p)).mean(0) == approx(0.21 * (1 - 1 / tokens) ** np.arange(1, generations + 1), abs=0.006)


def cdf(masses):
    """Of a count plus a uniform number."""
    return lambda x: np.interp(x, np.arange(len(masses) + 1), np.r_[0, np.cumsum(masses)])


def test_generations_follow_a_plain_loop_when_samples_are_huge():
    """With so many tokens chance is negligible, and a prior as strong as they are makes all the change."""
    frame = pd.concat([FRENCH, FRENCH[:2].assign(Input="copy"), FRENCH[2:4].assign(Input="wug", Frequency=0)])
    tokens, options = 10**10, {"sigma": 3e-5, "mu": 1}
    run = mx.iterate_learning(frame, 3, 2, tokens, **options)
    is_heard = (frame["Input"] != "wug").to_numpy()
    p = frame["Frequency"] / frame.groupby("Input")["Frequency"].transform("sum").clip(lower=1)
    for generation in range(3):
        model = mx.optimize_weights(frame.assign(Frequency=p * tokens * is_heard), **options)
        p = mx.predict_probabilities(frame, model).predictions["Predicted"]
        assert run.weights[:, generation] == approx(np.tile(model.weights, (2, 1)), abs=3e-4)
        assert run.probabilities[:, generation] == approx(np.tile(p, (2, 1)), abs=1e-4)
    assert np.abs(np.diff(run.weights, axis=1)).max(2).min() > 0.02


def test_generations_are_seeded_and_plotted():
    run, same, other = (mx.iterate_learning(FRENCH, 4, 5, sigma=3, seed=seed) for seed in (0, 0, 1))
    assert np.array_equal(run.weights, same.weights)
    assert not np.array_equal(run.weights, other.weights)
    assert run.plot().get_xlabel() == "Generation"
    lines = run.plot_probabilities(inputs=FRENCH["Input"][2]).lines
    assert sorted(line.get_ydata()[-1] for line in lines) == approx(sorted(run.probabilities[:, -1, 2:4].mean(0)))
    plt.close("all")
    with pytest.raises(mx.InputError, match="inputs must list"):
        run.plot_probabilities(inputs=["none"])
    with pytest.raises(mx.InputError, match="generations must be"):
        mx.iterate_learning(FRENCH, 0, 5)


def test_learners_give_their_probabilities_over_time():
    frame = FRENCH.assign(Frequency=FRENCH["Frequency"] * (FRENCH.index > 1))
    run = mx.learn(frame, optax.sgd(0.1), steps=6, learners=2, record_every=3)
    expected = [[mx.predict_probabilities(frame, w).predictions["Predicted"] for w in own] for own in run.weights]
    assert run.probabilities == approx(np.array(expected))
    assert run.candidates["Output"].equals(frame["Output"])
    assert [line.get_ydata()[0] for line in run.plot_probabilities().lines] == approx([0.5] * 8)
    plt.close("all")


def test_a_larger_grammar_is_refitted_to_a_smaller_ones_data():
    frame = FRENCH.drop(columns="Max").assign(Frequency=5000)
    larger = {"allow_negative_weights": True}
    predictions = mx.predict_probabilities(frame, [1, 2], constraints=["StarComplex", "MaxStressed"])
    refits = mx.monte_carlo_weights(predictions, 400, constraints=list(frame.columns[3:]), **larger)
    expected = mx.optimize_weights(frame.assign(Frequency=1e4 * predictions.predictions["Predicted"]), **larger)
    assert refits.mean().tolist() == approx([1, 2, 0], abs=0.006)
    assert refits.std().tolist() == approx(expected.std_errors.tolist(), rel=0.12)
    assert refits.equals(mx.monte_carlo_weights(predictions.predictions, 400, tableaux=frame, **larger))
    with pytest.raises(mx.InputError, match="in the same order"):
        mx.monte_carlo_weights(predictions, 5, tableaux=frame[::-1])


@pytest.mark.parametrize(("counts", "level"), [((30, 70), 0.95), ((300, 700), 0.5), ((70, 30), 0.9)])
@pytest.mark.filterwarnings("ignore:The best temperature is negative")
def test_the_temperatures_interval_is_the_binomial_likelihood_ratio_interval(counts, level):
    heat = mx.fit_temperature(PAIR.assign(Frequency=counts), [2, 0], level=level)
    assert heat.temperature == approx(-2 / logit(counts[0] / sum(counts)))
    assert heat.interval[0] < heat.temperature < heat.interval[1]
    for end in heat.interval:
        loglik = counts @ np.log(expit([-2 / end, 2 / end]))
        assert 2 * (heat.loglik - loglik) == approx(stats.chi2.ppf(level, 1))


@pytest.mark.filterwarnings("ignore::maxent_jax.FitWarning")
def test_a_temperatures_interval_may_be_open():
    def interval(*counts):
        return mx.fit_temperature(PAIR.assign(Frequency=counts), [2, 0]).interval

    assert interval(4, 6)[1] == interval(5, 5)[1] == np.inf == -interval(6, 4)[0]
    assert interval(0, 20) == (0, approx(2 / logit(np.exp(-stats.chi2.ppf(0.95, 1) / 40)), rel=1e-5))
    with pytest.raises(mx.InputError, match="level must lie"):
        mx.fit_temperature(PAIR, [2, 0], level=95)
