from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from reference import Objective, allowed_gap, simulate, tableaux
from scipy.stats import norm

import maxent_jax as mx
from maxent_jax.priors import Bridge, Custom, Gaussian, Laplace, MultivariateGaussian

FRAME = simulate(3, sizes=(4, 3, 4, 2, 4, 4, 3, 4), constraints=4, weights=np.array([2.0, -0.7, 1.0, 0.3]))
ARRAYS = mx.to_arrays(FRAME)
fit = partial(mx.core.fit, is_candidate=ARRAYS.is_candidate)


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


def arguments(prior, lower=-9.0, upper=9.0):
    return ARRAYS.violations, ARRAYS.counts + 0.5, prior, np.full(4, lower), np.full(4, upper)


def weights_of(violations, counts, prior, lower, upper):
    return fit(violations, counts, prior, lower=lower, upper=upper).weights


def jacobian(function, values):
    result, pull_back = jax.vjp(function, *values)
    return jax.tree.map(lambda *rows: np.stack(rows), *map(pull_back, np.eye(len(result))))


def assert_derivatives(function, values, step=1e-5):
    """Reverse mode against central differences, along a random direction in each array by itself."""
    leaves, structure = jax.tree.flatten(values)
    rng = np.random.default_rng(0)
    for place, slopes in enumerate(jax.tree.leaves(jacobian(function, values))):
        direction = rng.normal(size=np.shape(leaves[place]))
        moved = ([*leaves[:place], leaves[place] + h * direction, *leaves[place + 1 :]] for h in (step, -step))
        ahead, behind = (np.asarray(function(*structure.unflatten(some))) for some in moved)
        assert np.tensordot(slopes, direction, direction.ndim) == pytest.approx((ahead - behind) / (2 * step), abs=2e-6)


def gaussian(mu=0.5, sigma=2.0):
    return Gaussian(np.full(4, mu), np.full(4, sigma))


def test_arrays_keep_the_order_and_pad_at_the_end():
    frame = tableaux(("a", "x", 3, 1), ("b", "x", 1, 2), ("a", "y", 4, 0), ("a", "z", 0, 5), ("b", "y", 2, 0))
    arrays = mx.to_arrays(frame)
    assert arrays.violations[..., 0].tolist() == [[1, 0, 5], [2, 0, 0]]
    assert arrays.counts.tolist() == [[3, 4, 0], [1, 2, 0]]
    assert arrays.rows.tolist() == [[0, 2, 3], [1, 4, -1]]
    assert arrays.is_candidate.tolist() == [[True] * 3, [True, True, False]]
    assert (arrays.inputs, arrays.outputs[1].tolist(), arrays.constraints) == (["a", "b"], ["x", "y", ""], ["A"])


def test_probabilities_ignore_whatever_is_in_the_padding(x64):
    weights, truth, mask = np.array([1.0, 0, 2, 0.5]), Objective(FRAME), ARRAYS.is_candidate
    violations, counts = np.where(mask[..., None], ARRAYS.violations, np.nan), np.where(mask, ARRAYS.counts, np.nan)
    log_p = np.asarray(mx.core.log_probabilities(weights, violations, is_candidate=mask))
    assert log_p[mask] == pytest.approx(truth.log_probabilities(weights))
    assert np.isneginf(log_p[~mask]).all()
    value, slope = jax.value_and_grad(mx.core.log_likelihood)(weights, violations, counts, is_candidate=mask)
    assert value == pytest.approx(-truth(weights))
    assert np.asarray(slope) == pytest.approx(-truth.gradient(weights))


@pytest.mark.parametrize(("lower", "upper", "held"), [(-9.0, 9.0, 0), (0.0, 1.5, 2)])
def test_fit_and_its_derivatives(x64, lower, upper, held):
    values = arguments(gaussian(), lower, upper)
    weights = np.asarray(weights_of(*values))
    truth = Objective(FRAME, 0.5, 2.0, FRAME["Frequency"].to_numpy() + 0.5)
    assert weights == pytest.approx(truth.minimise(lower, upper), abs=1e-7)
    assert np.isin(weights, [lower, upper]).sum() == held
    assert_derivatives(weights_of, values)


def unevenness(weights, strength):
    return strength * jnp.var(weights)


def test_weights_on_a_kink_follow_mu_and_pull_on_the_others(x64):
    def weights(mu, scale, correlation, strength):
        prior = Laplace(mu, scale) + Custom(unevenness, strength=strength)
        prior += MultivariateGaussian(0.5, (1 - correlation) * np.eye(4) + correlation)
        return fit(ARRAYS.violations, ARRAYS.counts, prior, start=0.0).weights

    values = np.full(4, 0.8), *map(np.array, (0.1, 0.4, 2.0))
    assert 0 < np.sum(weights(*values) == 0.8) < 4
    assert_derivatives(weights, values)


def test_a_cusp_does_not_hold_the_default_start(x64):
    weight = float(mx.core.fit([[[0.0], [1.0]]], [[40.0, 10.0]], Bridge(q=0.5)).weights[0])
    assert 50 / (1 + np.exp(weight)) - 10 == pytest.approx(0.5 / np.sqrt(weight))
    assert weight > 1


def test_redundant_constraints_leave_derivatives_finite_and_right(x64):
    violations = ARRAYS.violations[..., [0, 0, 2, 2]] * [1, 1, 1, 0]
    slopes = jacobian(weights_of, (violations, *arguments(gaussian(0.0, np.inf))[1:]))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(slopes))
    # Only the sum of the twins' weights is defined. It must behave as the weight of one of them alone.
    alone = jacobian(weights_of, (violations * [1, 0, 1, 0], *arguments(gaussian(0.0, np.inf))[1:]))
    assert np.asarray(slopes[1][0] + slopes[1][1]) == pytest.approx(np.asarray(alone[1][0]), abs=2e-6)


def test_float32_under_vmap_and_jvp():
    def fitted(sigma):
        result = fit(ARRAYS.violations, ARRAYS.counts, Gaussian(0.0, sigma))
        return result.weights, result.converged

    sigmas = np.array([0.1, 1, 10, 1000], np.float32)
    batch = jax.jit(jax.vmap(lambda sigma: jax.jvp(fitted, (sigma,), (sigma,), has_aux=True)))(sigmas)
    assert batch[0].dtype == np.float32
    for sigma, weights, slopes, converged in zip(sigmas.tolist(), *jax.device_get(batch), strict=True):
        truth, wider, narrower = (Objective(FRAME, 0, sigma * np.exp(h)).minimise() for h in (0, 1e-4, -1e-4))
        assert converged
        assert weights == pytest.approx(truth, abs=1e-4)
        assert slopes == pytest.approx((wider - narrower) / 2e-4, abs=1e-4)


def test_the_same_numpy_arrays_serve_both_precisions():
    violations, weights = np.array([[[0.0], [0.1]]]), np.array([0.3])
    single = jax.jit(lambda: mx.core.log_probabilities(weights, violations))
    assert single().dtype == np.float32
    with jax.enable_x64(True):
        double = np.asarray(jax.jit(lambda: mx.core.log_probabilities(weights, violations))())
    assert double[0, 1] == pytest.approx(-np.log1p(np.exp(0.03)), abs=1e-14)


def test_second_derivatives_of_the_log_odds(x64):
    def weight(wins):
        return mx.core.fit([[[0.0], [1.0]]], jnp.array([[wins, 10.0]])).weights[0]

    assert jax.grad(jax.grad(weight))(40.0) == pytest.approx(-1 / 40**2)


def test_a_noisy_grammar_has_probabilities_but_no_derivatives_for_violations():
    def first(violations):
        return mx.core.log_probabilities([1.5], violations, grammar="normal_maxent")[0, 0]

    violations = np.array([[[0.0], [1.0]]])
    assert first(violations) == pytest.approx(norm.logcdf(1.5 / 2**0.5), rel=1e-5)
    with pytest.raises(mx.InputError, match="Only MaxEnt"):
        jax.grad(first)(violations)


def test_hidden_structure_pools_parses(x64):
    frame = tableaux(("a", "x", 30, 1), ("a", "y", 10, 0), ("a", "x", 30, 1)).assign(Hidden=["p", "q", "r"])
    arrays = mx.to_arrays(frame)
    result = mx.core.fit(arrays.violations, arrays.counts, first_parse=arrays.first_parse, lower=-np.inf)
    assert result.converged
    assert result.weights[0] == pytest.approx(-np.log(3 / 2))
    assert result.loglik == pytest.approx(30 * np.log(0.75) + 10 * np.log(0.25), abs=allowed_gap(22))


def test_impossible_bounds_do_not_converge(x64):
    violations, counts, prior, lower, upper = arguments(gaussian(), 2.0, 1.0)
    assert not fit(violations, counts, prior, lower=lower, upper=upper).converged


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"violations": np.ones((8, 4))}, "to_arrays"),
        ({"counts": np.ones((4, 8))}, "counts has shape"),
        ({"upper": np.ones(3)}, "upper has shape"),
        ({"prior": 3}, "must come from"),
        ({"prior": Gaussian(sigma={"C0": 1})}, "column order"),
        ({"prior": Gaussian(sigma=np.ones((4, 1)))}, "sigma has shape"),
        ({"grammar": "ot"}, "no grammar"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(mx.InputError, match=message):
        fit(**{"violations": ARRAYS.violations, "counts": ARRAYS.counts} | change)


def test_the_core_stays_in_the_well_where_it_starts():
    violations, counts, prior = [[[0.0], [1.0]]], [[90.0, 10.0]], mx.priors.Bridge(scale=1.0, q=0.5)
    assert mx.core.fit(violations, counts, prior, start=0.0).weights[0] == 0
    assert mx.core.fit(violations, counts, prior).weights[0] > 2


@pytest.mark.slow
@pytest.mark.parametrize("is_double", [False, True])
@pytest.mark.parametrize("tableaux", [1, 24, 48, 96, 192])
def test_sizes_around_that_of_the_least_barrier_compile(tableaux, is_double):
    violations, counts = np.tile([[[0.0], [1.0]]], (tableaux, 1, 1)), np.tile([[40.0, 10.0]], (tableaux, 1))
    with jax.enable_x64(is_double):
        assert float(mx.core.fit(violations, counts).weights[0]) == pytest.approx(np.log(4), abs=1e-3)
