"""The noisy grammars on tableaux of three or more candidates."""

import itertools
import json
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pytest
from compiling import jit
from scipy import integrate, linalg, optimize, special

from maxent_jax.core.grammars.censored_nhg import CensoredNHG
from maxent_jax.core.grammars.nhg import NHG
from maxent_jax.core.grammars.noise import shared
from maxent_jax.core.grammars.normal_maxent import NormalMaxEnt
from maxent_jax.errors import InputError

EXPECTED = json.loads((Path(__file__).parents[1] / "data" / "noisy" / "expected.json").read_text())
SAMPLE = EXPECTED["sample_tableau"]
CASES = {
    **{
        name: {**SAMPLE[name], "violations": SAMPLE["violations"]}
        for name in ("script_weights", "low_weights_where_censoring_matters")
    },
    **EXPECTED["hard_tableaux"],
}
GRAMMARS = [NormalMaxEnt(), NHG(), CensoredNHG()]
# Compiling takes most of the time, so nearly every test pads to this shape.
SHAPE = (12, 6)

every_grammar = pytest.mark.parametrize("grammar", GRAMMARS, ids=lambda grammar: grammar.name)
sampled_grammars = pytest.mark.parametrize("grammar", GRAMMARS[1:], ids=lambda grammar: grammar.name)


@cache
def compiled(grammar):
    def twice(weights, violations, is_candidate, anchor, seed):
        return (grammar.tableau_log_probabilities(weights, violations, is_candidate, anchor, seed),) * 2

    return jit(jax.jacrev(twice, has_aux=True))


def evaluate(grammar, violations, weights, anchor=None, seed=0, shape=SHAPE):
    """Log probabilities and their Jacobian, having checked that padding and sure losers are inert."""
    count, width = np.shape(violations)
    padded = np.zeros(shape)
    padded[:count, :width] = violations
    # The weights of absent constraints are arbitrary.
    weights, anchor = (
        np.append(w, np.full(shape[1] - width, filler))
        for w, filler in ((weights, 0.7), (weights if anchor is None else anchor, -3.0))
    )
    with jax.enable_x64(True):
        jacobian, log_p = jax.device_get(compiled(grammar)(weights, padded, np.arange(shape[0]) < count, anchor, seed))
    assert np.all(log_p[count:] == -np.inf)
    assert np.isfinite(jacobian).all()
    assert not jacobian[log_p == -np.inf].any()
    assert not jacobian[:, width:].any()
    return log_p[:count], jacobian[:count, :width]


def can_win(grammar, violations):
    found = grammar.can_win(violations)
    return np.ones(len(violations), bool) if found is None else found


def random_tableau(seed, scale=1.0):
    rng = np.random.default_rng(seed)
    width = rng.integers(2, SHAPE[1] + 1)
    violations = rng.poisson(1.0, (rng.integers(3, SHAPE[0] + 1), width)).astype(float)
    if seed % 3 == 2:
        violations *= rng.uniform(0.2, 3, violations.shape)
    return violations, scale * rng.uniform(-0.5, 2, width)


def simulate(name, violations, weights, draws):
    rng = np.random.default_rng(0)
    if name == "normal_maxent":
        harmony = violations @ weights + rng.normal(size=(draws, len(violations)))
    else:
        noisy = weights + rng.normal(size=(draws, len(weights)))
        harmony = (np.maximum(noisy, 0) if name == "censored_nhg" else noisy) @ violations.T
    is_best = harmony <= harmony.min(axis=1, keepdims=True) + 1e-12
    return (is_best / is_best.sum(axis=1, keepdims=True)).mean(axis=0)


@pytest.mark.parametrize("name", list(CASES)[:2])
def test_normal_maxent_matches_the_sample_tableau(name):
    log_p, _ = evaluate(NormalMaxEnt(), CASES[name]["violations"], CASES[name]["weights"])
    np.testing.assert_allclose(np.exp(log_p), CASES[name]["normal_maxent"], rtol=0, atol=1e-10)


@sampled_grammars
@pytest.mark.parametrize("name", CASES)
def test_reference_tableaux_match_in_bulk_and_in_the_tails(grammar, name):
    case = CASES[name]
    expected = np.array(case["nhg" if grammar.name == "nhg" else "censored_nhg_ties_split"])
    log_p, _ = evaluate(grammar, case["violations"], case["weights"])
    np.testing.assert_allclose(np.exp(log_p), expected, rtol=0, atol=1e-3)
    np.testing.assert_array_equal(np.isfinite(log_p), expected > 0)
    np.testing.assert_array_equal(can_win(grammar, np.array(case["violations"])), expected > 0)
    is_rare = (expected > 0) & (expected < 0.01)
    np.testing.assert_allclose(log_p[is_rare], np.log(expected[is_rare]), rtol=0.01)


@every_grammar
@pytest.mark.parametrize("seed", range(6))
def test_probabilities_agree_with_simulating_the_noise(grammar, seed):
    violations, weights = random_tableau(seed)
    draws = 200_000
    p = np.exp(evaluate(grammar, violations, weights)[0])
    # Four standard errors of the simulation, and the grammar's own allowance.
    allowance = 4 * np.sqrt(np.abs(p * (1 - p)) / draws) + 5e-4
    assert np.all(np.abs(p - simulate(grammar.name, violations, weights, draws)) < allowance)


@pytest.mark.parametrize("grammar", GRAMMARS[:2], ids=lambda grammar: grammar.name)
@pytest.mark.parametrize(("seed", "scale"), [(0, 1), (1, 8), (2, 3)])
def test_gradients_agree_with_finite_differences_at_a_fixed_anchor(grammar, seed, scale):
    violations, anchor = random_tableau(seed, scale)
    weights, step = anchor + 0.1, 1e-6
    direction = np.random.default_rng(seed).normal(size=len(anchor))
    log_p, jacobian = evaluate(grammar, violations, weights, anchor)
    up, down = (evaluate(grammar, violations, weights + s * direction, anchor)[0] for s in (step, -step))
    wins = np.isfinite(log_p)
    np.testing.assert_allclose(jacobian[wins] @ direction, (up[wins] - down[wins]) / (2 * step), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_censored_gradients_agree_with_simulating_the_score(seed):
    violations, weights = random_tableau(seed)
    noise = np.random.default_rng(0).normal(size=(200_000, len(weights)))
    harmony = np.maximum(weights + noise, 0) @ violations.T
    is_best = harmony <= harmony.min(axis=1, keepdims=True) + 1e-12
    expected = (is_best / is_best.sum(axis=1, keepdims=True)).T @ noise / len(noise)
    log_p, jacobian = evaluate(CensoredNHG(), violations, weights)
    p = np.exp(log_p)[:, None]
    assert np.all(np.abs(p * jacobian - expected) < 4 * np.sqrt(p / len(noise)) + 5e-4)


def test_censoring_has_no_slope_along_a_ridge_beyond_its_reach():
    """Each candidate violates one constraint, so raising all the weights changes nothing unless some are clipped."""
    _, jacobian = evaluate(CensoredNHG(), np.eye(5), [9, 9.3, 9.6, 10, 10.5])
    assert np.abs(jacobian.sum(1)).max() < 0.01


@pytest.mark.slow
def test_censored_second_derivatives_are_those_of_exact_pairs():
    pairs, weights = np.array([[[1, 0], [0, 1]], [[2, 0], [0, 1]]], float), np.array([1, 0.5, 0.8, 1.2])
    violations = np.array([np.r_[a, b] for a in pairs[0] for b in pairs[1]])

    def curvature(rows, weights):
        return jax.hessian(lambda w: CensoredNHG().tableau_log_probabilities(w, rows, np.ones(len(rows), bool), w))(
            weights
        )

    with jax.enable_x64(True):
        found = np.asarray(jit(curvature)(violations, weights))[1]
        first, second = (np.asarray(jit(curvature)(*pair)) for pair in zip(pairs, weights.reshape(2, 2), strict=True))
    np.testing.assert_allclose(found, linalg.block_diag(first[0], second[1]), atol=0.04)


def test_an_anchor_within_reach_gives_nearly_the_same_answer():
    grammar, (violations, weights) = NHG(), random_tableau(4)
    anchor = weights + grammar.tableau_sampling(3).trust_radius * np.resize([1, -1], len(weights))
    fresh, stale = (np.exp(evaluate(grammar, violations, weights, a)[0]) for a in (weights, anchor))
    np.testing.assert_allclose(stale, fresh, atol=3e-3)


@sampled_grammars
@pytest.mark.parametrize(
    "weights", [[1, 0.5, 0.8, 1.2, 0.3, 0.4], [15, 4, 9, 2, 6, 5], [-6, 8, 12, -3, -2, 7], [60, 5, 40, 30, 25, 1]]
)
def test_independent_choices_multiply_however_rare(grammar, weights):
    """Every combination of three choices, each with its own constraints: the exact formula for pairs is the truth."""
    choices = np.array([[[1, 0], [0, 1]], [[2, 0], [0, 1]], [[0, 0], [1, 1]]], float)
    parts = [evaluate(grammar, v, w, shape=(2, 2)) for v, w in zip(choices, np.reshape(weights, (3, 2)), strict=True)]
    picks = list(itertools.product(range(2), repeat=3))
    log_p, jacobian = evaluate(grammar, [choices[range(3), pick].ravel() for pick in picks], weights)
    for row, pick in enumerate(picks):
        values, slopes = zip(*((part[0][i], part[1][i]) for part, i in zip(parts, pick, strict=True)), strict=True)
        assert log_p[row] == pytest.approx(sum(values), rel=0.01, abs=0.01)
        np.testing.assert_allclose(jacobian[row], np.concatenate(slopes), rtol=0.05, atol=0.2)


@every_grammar
@pytest.mark.parametrize("scale", [0, 1, 10, 100])
def test_exactly_the_possible_winners_have_finite_log_probabilities(grammar, scale):
    for seed in range(6):
        violations, weights = random_tableau(seed, scale)
        log_p, _ = evaluate(grammar, violations, weights)
        np.testing.assert_array_equal(np.isfinite(log_p), can_win(grammar, violations))
        assert np.exp(log_p).sum() == pytest.approx(1, abs=1e-9)


def test_nhg_winners_are_those_that_are_no_average_of_their_rivals():
    for seed in range(12):
        violations, _ = random_tableau(seed)
        violations = violations[:, :3]
        expected = []
        for own in violations:
            rivals = violations[np.any(violations != own, axis=1)]
            mixture = np.vstack([rivals.T, np.ones(len(rivals))])
            expected.append(not optimize.linprog(np.zeros(len(rivals)), A_eq=mixture, b_eq=[*own, 1]).success)
        np.testing.assert_array_equal(NHG().can_win(violations), expected)


@pytest.mark.parametrize("dent", [1e-1, 1e-2, 1e-4])
@pytest.mark.parametrize("weights", [(2.0, 0.5), (10.0, 9.0), (-3.0, -2.0)])
def test_nhg_finds_a_candidate_that_barely_leaves_the_line_between_its_rivals(dent, weights):
    violations = np.array([[0, 2], [1 - dent, 1 - dent], [2, 0]])
    weights = np.array(weights)

    def density_of_angle(angle):
        along = weights @ [np.cos(angle), np.sin(angle)]
        radial = 1 + along * np.sqrt(2 * np.pi) * np.exp(along**2 / 2) * special.ndtr(along)
        return np.exp(-weights @ weights / 2) * radial / (2 * np.pi)

    edge = np.arctan2(1 - dent, 1 + dent)
    expected = np.log(integrate.quad(density_of_angle, edge, np.pi / 2 - edge)[0])
    assert evaluate(NHG(), violations, weights)[0][1] == pytest.approx(expected, rel=0.01)


def test_censoring_finds_a_candidate_that_needs_only_some_weights_clipped():
    violations = [[0, 2, 0], [1, 1, 0], [2, 0, 0], [0, 0, 1]]
    log_p, jacobian = evaluate(CensoredNHG(), violations, [9.0, 7.0, 8.0])
    # The middle candidate ties three ways when the first two weights are clipped; the third hardly ever is.
    assert log_p[1] == pytest.approx(special.log_ndtr([-9, -7]).sum() - np.log(3), abs=1e-3)
    np.testing.assert_allclose(jacobian[1], [-9.11, -7.14, 0], atol=0.02)


@pytest.mark.parametrize("harmonies", [[0, 3, 30, 31, 200], [0] * 11 + [25], [0, 0.5, 1e5]])
def test_normal_maxent_tails_match_a_fine_grid_around_each_peak(harmonies):
    harmonies = np.array(harmonies, float)
    log_p, _ = evaluate(NormalMaxEnt(), harmonies[:, None], [1.0])
    for row, own in enumerate(harmonies):

        def log_integrand(z, gaps=np.delete(harmonies, row) - own):  # noqa: B008
            return -z * z / 2 + special.log_ndtr(z + gaps).sum()

        mode = optimize.minimize_scalar(lambda z: -log_integrand(z), bounds=(0, own + 5), method="bounded").x
        z = mode + np.linspace(-9, 9, 721)
        expected = special.logsumexp([log_integrand(x) for x in z]) + np.log(0.025 / np.sqrt(2 * np.pi))
        assert log_p[row] == pytest.approx(expected, rel=1e-12, abs=1e-9)


def test_normal_maxent_handles_hundreds_of_candidates():
    violations = np.random.default_rng(0).poisson(2.0, (400, 3))
    log_p, _ = evaluate(NormalMaxEnt(), violations, [1.0, 0.3, 2.0], shape=(400, 3))
    assert np.exp(log_p).sum() == pytest.approx(1, abs=1e-10)
    log_p, _ = evaluate(NormalMaxEnt(), violations, [0.0, 0.0, 0.0], shape=(400, 3))
    np.testing.assert_allclose(log_p, -np.log(400), atol=1e-10)


@every_grammar
def test_identical_candidates_get_exactly_equal_shares(grammar):
    violations, weights = random_tableau(2)
    log_p, _ = evaluate(grammar, violations[[0, 1, 2, 0, 1, 3, 0]], weights)
    assert log_p[0] == log_p[3] == log_p[6]
    assert log_p[1] == log_p[4]
    np.testing.assert_allclose(evaluate(grammar, np.zeros((3, 2)), [1.0, 2.0])[0], -np.log(3), atol=1e-10)
    np.testing.assert_allclose(evaluate(grammar, np.zeros((1, 2)), [1.0, 2.0])[0], 0, atol=1e-10)


@every_grammar
def test_absent_constraints_and_column_order_change_nothing(grammar):
    violations, weights = np.random.default_rng(5).poisson(1.5, (6, 4)), np.array([0.3, 1.1, 2.0, 0.6])
    log_p, jacobian = evaluate(grammar, violations, weights)
    order = [2, 0, 3, 1]
    shuffled = evaluate(grammar, np.insert(violations[:, order], 1, 0, axis=1), np.insert(weights[order], 1, 5))
    np.testing.assert_allclose(shuffled[0], log_p, atol=1e-9)
    np.testing.assert_allclose(np.delete(shuffled[1], 1, axis=1), jacobian[:, order], atol=1e-8)


@sampled_grammars
def test_seeds_differ_by_the_sampling_error(grammar):
    case = CASES["ten_candidates_four_constraints"]
    p = np.exp([evaluate(grammar, case["violations"], case["weights"], seed=seed)[0] for seed in range(6)])
    expected = case["nhg" if grammar.name == "nhg" else "censored_nhg_ties_split"]
    assert 0.3 < np.linalg.norm(p - expected) / np.linalg.norm(p - p.mean(axis=0)) < 2


ROUGH = np.array([[0, 3], [1, 1], [3, 0], [2, 2], [0, 0], [0, 0]], np.float32), np.array([0.8, 0.5], np.float32)


@every_grammar
def test_float32_with_other_padding_and_candidates_in_batches(grammar, monkeypatch):
    """Each of these needs a new compilation, so they share one."""
    violations, weights = ROUGH
    log_p, _ = evaluate(grammar, violations[:4], weights)
    monkeypatch.setattr(shared, "CANDIDATES_AT_ONCE", 3)
    rough = jit(grammar.tableau_log_probabilities)(weights, violations, np.arange(6) < 4, weights)
    assert rough.dtype == np.float32
    np.testing.assert_allclose(rough, [*log_p, -np.inf, -np.inf], atol=2e-5)


def test_the_expected_curvature_of_normal_maxent_is_its_fisher_information():
    violations, weights = ROUGH
    log_p, jacobian = evaluate(NormalMaxEnt(), violations[:4], weights)
    curvature = jax.hessian(lambda w: NormalMaxEnt().tableau_log_probabilities(w, violations, np.arange(6) < 4, w))
    hessian = np.asarray(jit(curvature)(weights))
    assert np.isfinite(hessian).all()
    fisher = np.einsum("c,ci,cj->ij", np.exp(log_p), jacobian, jacobian)
    np.testing.assert_allclose(-np.einsum("c,cij->ij", np.exp(log_p), hessian[:4]), fisher, atol=1e-4)


@pytest.mark.parametrize("kind", [NHG, CensoredNHG])
@pytest.mark.parametrize("points", [0, 1000, 1024.0, 2**40])
def test_points_must_be_a_power_of_two(kind, points):
    with pytest.raises(InputError, match="power of two"):
        kind(points=points)
