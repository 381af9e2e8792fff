"""The noisy grammars on two candidates, where each is exact, and the normal tail that they rest on."""

import json
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest
from compiling import jit
from scipy import integrate, special, stats

from maxent_jax.core.grammars.censored_nhg import CensoredNHG
from maxent_jax.core.grammars.nhg import NHG
from maxent_jax.core.grammars.noise import gaussian
from maxent_jax.core.grammars.normal_maxent import NormalMaxEnt

DATA = Path(__file__).parents[1] / "data" / "noisy"
SCHWA = json.loads((DATA / "expected.json").read_text())["schwa"]
# The second candidate, with schwa, less the first, on the six constraints of Flemming's (2021) main comparison.
SCHWA_DIFFERENCES = np.diff(
    np.loadtxt(DATA / "schwa.csv", delimiter=",", skiprows=1, usecols=range(3, 9)).reshape(8, 2, 6), axis=1
)[:, 0]

every_grammar = pytest.mark.parametrize("grammar", [NormalMaxEnt(), NHG(), CensoredNHG()], ids=lambda g: g.name)


@cache
def compiled(grammar):
    def twice(weights, violations, is_candidate):
        return (grammar.tableau_log_probabilities(weights, violations, is_candidate, weights),) * 2

    def thrice(*arguments):
        jacobian, log_p = jax.jacrev(twice, has_aux=True)(*arguments)
        return jacobian, (log_p, jacobian)

    return jit(jax.jacfwd(thrice, has_aux=True))


def evaluate(grammar, differences, weights, is_candidate=(True, True)):
    """Log probabilities and their first two derivatives, given the second's violations minus the first's."""
    differences, weights = (np.pad(np.asarray(x, float), (0, 6 - len(x))) for x in (differences, weights))
    violations = np.maximum([-differences, differences], 0)
    with jax.enable_x64(True):
        hessian, (log_p, jacobian) = jax.device_get(compiled(grammar)(weights, violations, np.array(is_candidate)))
    assert np.isfinite(jacobian).all()
    assert np.isfinite(hessian).all()
    return log_p, jacobian, hessian


def log_share_of_two(gain, loss, helping, hindering):
    """``log P(gain * y1 > loss * y2)``, with half the ties, by integrating over the second clipped weight."""

    def log_integrand(y):
        return stats.norm.logpdf(y - hindering) + special.log_ndtr(helping - y * loss / gain)

    grid = np.append(0, np.geomspace(1e-7, 400, 4000))
    peak = log_integrand(grid).max()
    inside = np.flatnonzero(log_integrand(grid) > peak - 45)
    cuts = np.linspace(grid[max(inside[0] - 1, 0)], grid[inside[-1] + 1], 9)
    mass, _ = integrate.quad(
        lambda y: np.exp(log_integrand(y) - peak), *cuts[[0, -1]], points=cuts, epsabs=0, epsrel=1e-11
    )
    clipped = special.log_ndtr(-hindering) + special.log_ndtr([helping, -helping]) - [0, np.log(2)]
    return special.logsumexp([peak + np.log(mass), *clipped])


@pytest.mark.parametrize("case", SCHWA["censored_six_at_fixed_weights"]["cases"])
def test_censored_schwa_probabilities_are_exact(case):
    p = np.exp([evaluate(CensoredNHG(), d, case["weights"])[0] for d in SCHWA_DIFFERENCES])
    np.testing.assert_allclose(p[:, 1], case["ties_split"]["p_schwa"], rtol=0, atol=1e-10)
    np.testing.assert_allclose(p.sum(axis=1), 1, rtol=0, atol=1e-14)


@every_grammar
def test_schwa_probabilities_at_the_best_weights(grammar):
    fits = SCHWA["constraint_sets"]["six_Dep_Cluster_fixed_0"]["fits"]
    fit = fits[grammar.name.replace("censored_nhg", "censored_nhg_ties_split")]["unrestricted"]
    p = np.exp([evaluate(grammar, d, fit["weights"])[0][1] for d in SCHWA_DIFFERENCES])
    np.testing.assert_allclose(p, fit["p_schwa"], rtol=0, atol=1e-6)


@pytest.mark.parametrize(("gain", "loss"), [(1, 1), (3, 1), (10, 1), (0.37, 2.5), (1, 200)])
@pytest.mark.parametrize("weights", [(0, 0), (12, -12), (-12, 12), (-12, -12), (12, 12), (2, 30), (-4, 3), (60, 0.5)])
def test_censored_log_probabilities_match_quadrature_in_every_tail(gain, loss, weights):
    log_p, *_ = evaluate(CensoredNHG(), [gain, -loss], weights)
    expected = log_share_of_two(gain, loss, *weights), log_share_of_two(loss, gain, *weights[::-1])
    np.testing.assert_allclose(log_p, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("weights", [(0.0, 0.0), (1.5, -2.0), (12.0, 45.0), (-45.0, -12.0)])
def test_under_censoring_a_bounded_candidate_gets_half_the_ties(weights):
    for differences, needed in (([0.3, 0], weights[:1]), ([2, 1], weights)):
        expected = special.log_ndtr(-np.array(needed)).sum() - np.log(2)
        assert evaluate(CensoredNHG(), differences, weights)[0][1] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("scale", [1e3, 1e5, 1e8])
def test_huge_censored_weights_are_never_clipped(scale):
    log_p, *_ = evaluate(CensoredNHG(), [3, -4], [3 * scale, 2 * scale])
    assert log_p[1] == pytest.approx(special.log_ndtr(-scale / 5), rel=1e-9)


@pytest.mark.parametrize(("grammar", "spread"), [(NormalMaxEnt(), np.sqrt(2)), (NHG(), 5)])
@pytest.mark.parametrize("weight", [0.4, 30, 1e4])
def test_uncensored_pairs_are_probits(grammar, spread, weight):
    lead = (3 * weight - 4) / spread
    log_p, *_ = evaluate(grammar, [3, -4], [weight, 1])
    np.testing.assert_allclose(log_p, special.log_ndtr([lead, -lead]), rtol=1e-11)


@every_grammar
@pytest.mark.parametrize("seed", range(8))
def test_derivatives_agree_with_finite_differences(grammar, seed):
    rng = np.random.default_rng(seed)
    differences, weights, direction = rng.integers(-3, 4, 6), rng.normal(size=6) * (1 + seed), rng.normal(size=6)
    _, jacobian, hessian = evaluate(grammar, differences, weights)
    up, down = (evaluate(grammar, differences, weights + step * direction) for step in (1e-5, -1e-5))
    np.testing.assert_allclose(jacobian @ direction, (up[0] - down[0]) / 2e-5, rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(hessian @ direction, (up[1] - down[1]) / 2e-5, rtol=1e-6, atol=1e-7)


@every_grammar
def test_twins_split_evenly_and_a_lone_candidate_always_wins(grammar):
    for is_candidate, expected in (((True, True), [-np.log(2)] * 2), ((True, False), [0, -np.inf])):
        log_p, jacobian, _ = evaluate(grammar, [0], [2.0], is_candidate)
        np.testing.assert_allclose(log_p, expected, rtol=1e-13)
        assert not jacobian.any()
    log_p, *_ = evaluate(grammar, [0], [2.0])
    assert log_p[0] == log_p[1]


def test_the_normal_tail_matches_scipy():
    x = np.concatenate([np.linspace(-40, 10, 501), -np.logspace(2, 8, 7)])
    lower, uniform = np.linspace(-200, 200, 401), np.random.default_rng(0).random(401)
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(gaussian.log_cdf)(x), special.log_ndtr(x), rtol=1e-10)
        np.testing.assert_allclose(
            jax.jit(gaussian.mills)(x), np.sqrt(2 / np.pi) / special.erfcx(-x / 2**0.5), rtol=1e-12
        )
        draws, _ = jax.jit(gaussian.draw_between)(lower, lower + 3, uniform)
        np.testing.assert_allclose(draws, stats.truncnorm.ppf(uniform, lower, lower + 3), rtol=0, atol=1e-9)
