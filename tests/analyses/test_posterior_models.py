"""Posteriors of each kind of model, against quadrature, closed forms and NumPyro. Each test compiles a sampler."""

import _thread
import threading
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from posterior_reference import assert_expectations, assert_matches, grid, pair_log_p
from pytest import approx
from reference import tableaux
from scipy.special import log_ndtr, logsumexp, softmax

import maxent_jax as mx
from benchmarks.gpu import cpu_as_gpu
from maxent_jax.fitting.posterior import sampling, starts
from maxent_jax.fitting.progress import Progress

pytestmark = pytest.mark.slow

PAIRS = tableaux(("i", "a", 12, 0, 0), ("i", "b", 3, 1, 0), ("j", "a", 4, 0, 1), ("j", "b", 6, 1, 0))


def test_one_weight_between_two_bounds_under_a_custom_prior_in_the_layout_of_a_gpu():
    prior = mx.priors.Custom(lambda w, rate: rate * jnp.sum(jnp.abs(w)), rate=0.5)
    with cpu_as_gpu():
        posterior = mx.sample_posterior(PAIRS, prior=prior, fixed={"B": 2}, upper_bound={"A": 1})
    assert (posterior.draws["B"] == 2).all() and list(posterior.r_hat.index) == ["A"]
    assert posterior.mode.weights["A"] == 1 and posterior.draws["A"].between(0, 1).all()
    a = grid((0, 1))
    loglik = pair_log_p(PAIRS, np.hstack([a, 2 + 0 * a])) @ PAIRS["Frequency"].to_numpy()
    assert_matches(posterior.draws[["A"]], a, loglik - 0.5 * a[:, 0])


def test_a_noisy_grammar_with_a_slope_no_prior_and_a_diagonal_mass_matrix(monkeypatch):
    monkeypatch.setattr(starts, "MAX_DENSE", 1)
    frame = PAIRS.drop(columns="B").assign(Age=[0, 0, 1, 1])
    posterior = mx.sample_posterior(frame, grammar="nhg", slopes={"Age": ["A"]})
    points = grid((0, 3), (-4, 2))
    log_p = pair_log_p(PAIRS.assign(B=[0, 0, 0, 1]), points, log_ndtr)
    assert_matches(posterior.draws, points, log_p @ PAIRS["Frequency"].to_numpy())


def test_indexed_copies_have_their_own_prior():
    frame, options = PAIRS.drop(columns="B"), {"sigma": 2, "indexed_prior": mx.priors.Laplace(scale=0.3)}
    posterior = mx.sample_posterior(frame, indexed={"Input": ["A"]}, **options)
    points = grid((0, 2.5), (0, 3.5), (0, 2.5), points=80)
    loglik = pair_log_p(frame.assign(I=[0, 1, 0, 0], J=[0, 0, 0, 1]), points) @ frame["Frequency"].to_numpy()
    assert_matches(posterior.draws, points, loglik - points[:, 0] ** 2 / 8 - points[:, 1:].sum(1) / 0.3)


def test_hidden_structure_matches_quadrature_and_shows_modes_that_the_chains_cannot_cross():
    def frame(tokens):
        """Either parse can explain the output, but only by one weight's being well above the other."""
        rows = ("i", "x", 9 * tokens, 2, 0), ("i", "x", 9 * tokens, 0, 2), ("i", "y", tokens, 1, 1)
        return tableaux(*rows).assign(Hidden=["left", "right", "none"])

    points = grid((0, 9), (0, 9))
    log_x = np.logaddexp(*(points @ [[1, -1], [-1, 1]]).T)
    log_y = -np.logaddexp(log_x, 0)
    posterior = mx.sample_posterior(frame(1), draws=2000, sigma=2)
    density = 9 * (log_x + log_y) + log_y - np.sum(points**2, 1) / 8
    assert_matches(posterior.draws, points, density)
    found = mx.predict_probabilities(frame(1), posterior).predictions
    assert found["PredictedOutput"][0] == approx(softmax(density) @ np.exp(log_x + log_y), abs=0.01)
    assert posterior.loo()["elpd"][0] == approx(logsumexp(density) - logsumexp(density - log_x - log_y), abs=0.01)

    for seed in range(3):
        with pytest.warns(mx.ConvergenceWarning, match="R-hat.*began at 2 different modes"):
            apart = mx.sample_posterior(frame(100), 2, 200, sigma=2, seed=seed)
        assert apart.r_hat.max() > 1.2 and apart.outweighs("A", "B") == 0.5


def test_random_offsets_and_their_deviation_match_quadrature():
    wins = np.array([9, 5, 2, 8, 7])
    rows = [row for s, n in enumerate(wins) for row in [("i", "a", n, s, 0), ("i", "b", 10 - n, s, 1)]]
    frame = tableaux(*rows, names=["Speaker", "A"])
    posterior = mx.sample_posterior(frame, sigma=2, random={"Speaker": ["A"]})
    points, z = grid((0, 6), (0, 8), points=100), np.linspace(-6, 6, 241)
    own = points[:, :1, None] + points[:, 1:, None] * z
    joint = -wins[:, None] * np.logaddexp(0, -own) - (10 - wins[:, None]) * np.logaddexp(0, own) - z**2 / 2
    density = logsumexp(joint, 2).sum(1) - np.sum((points / [2, 2.5]) ** 2, 1) / 2
    assert_matches(posterior.parameters(), points, density)
    offsets = softmax(density) @ (softmax(joint, 2) @ z * points[:, 1:])
    assert_expectations(posterior.offsets["Speaker"], offsets)

    table, draws = posterior.offset_intervals(level=0.8), posterior.offsets["Speaker"]
    assert table[["offset", "lower", "upper"]].T.to_numpy() == approx(
        np.vstack([draws.mean(), draws.quantile([0.1, 0.9])])
    )
    assert len(posterior.plot_offsets().get_yticks()) == 5
    predicted = mx.predict_probabilities(frame, posterior)
    for speaker, offset in enumerate(draws.mean()):
        assert f"{posterior.weights['A'] + offset:.3f}" in str(predicted.tableaux(where={"Speaker": speaker}))
    assert predicted.random[0].sigmas == approx(posterior.random_sigmas.mean().to_numpy())
    assert mx.tabulate(posterior).to_text() == posterior.to_text()


def test_without_evidence_crossed_and_correlated_offsets_follow_their_priors():
    french = mx.datasets.french_onsets().assign(Frequency=1e-9)
    frame = pd.concat([french.assign(Speaker=name) for name in "ab"], ignore_index=True)
    options = {"random": {"Input": ["Max"], "Speaker": ["StarComplex", "Max", "SSP"]}, "correlated": True}
    posterior = mx.sample_posterior(frame, 4, 2000, sigma=1, deviation_prior=mx.priors.Laplace(scale=0.5), **options)
    correlations = posterior.parameters().filter(like="cor(")
    assert correlations.shape[1] == 3
    # Under LKJ(2) among three, a correlation has a variance of 1/6.
    assert_expectations(np.hstack([correlations, correlations**2]), np.repeat([0, 1 / 6], 3))
    assert_expectations(posterior.random_sigmas, 0.5)
    standard = posterior.offsets["Speaker"]["a"] / posterior.random_sigmas["Speaker"]
    assert_expectations(standard**2, 1)
    assert_expectations(standard["Max"] * standard["SSP"] * correlations["cor(Max, SSP | Speaker)"], 1 / 6)


def test_shona_matches_numpyro():
    """The figures are from 40,000 draws of NumPyro 0.22, by ``python -m benchmarks.posterior reference``."""
    theirs = pd.read_csv(Path(__file__).parents[1] / "data" / "posteriors" / "numpyro.csv", index_col=0)
    draws = mx.sample_posterior(mx.datasets.shona(), sigma=5).draws[theirs.index]
    for name, ours in (("mean", draws.mean()), ("sd", draws.std())):
        error = array_stats.mcse(draws.to_numpy().reshape(4, 1000, -1), 0, 1, method=name)
        assert ((ours - theirs[name]) / np.hypot(error, theirs[f"{name}_error"])).abs().max() < 4


@pytest.mark.parametrize("sigma", [3, 5])
@pytest.mark.parametrize("name", ["Shona_tableaux.csv", "fleischhacker_global.csv"])
def test_the_defaults_converge_on_published_data(corpus, name, sigma):
    posterior = mx.sample_posterior(corpus / name, sigma=sigma)
    assert posterior.converged and not posterior.divergences
    assert posterior.r_hat.max() < 1.01 and posterior.ess.min() > 400


def test_ctrl_c_stops_the_chains(monkeypatch):
    reports = []

    class Interrupting(Progress):
        def __call__(self, count):
            reports.append(count)
            if len(reports) == 3:
                _thread.interrupt_main()

    monkeypatch.setattr(sampling, "Progress", Interrupting)
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        mx.sample_posterior(mx.datasets.shona(), warmup=10**5, sigma=5)
    for thread in set(threading.enumerate()) - before:
        thread.join(30 * thread.daemon)
    assert 0 < sum(reports) < 10**5
