"""Fits under each family of priors, against SciPy."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from prior_reference import Penalised, bridge, student
from reference import Objective, allowed_gap, simulate
from scipy.optimize import brentq, minimize

import maxent_jax as mx
from maxent_jax.errors import FitWarning
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.priors import bind, stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.priors import Bridge, Custom, Gaussian, Laplace, MultivariateGaussian, StudentT

NAMES = [f"C{k}" for k in range(6)]
COVARIANCE = 0.3 * (0.8 ** np.abs(np.subtract.outer(range(6), range(6)))) * np.outer(*[np.linspace(1, 2, 6)] * 2)


def redundant(seed):
    frame = simulate(seed, tokens=[5, 40, 10**5][seed % 3])
    return frame.assign(C1=frame.C0 + frame.C2, C3=frame.C4) if seed % 2 else frame


def assert_optimal(weights, objective):
    value = objective(weights)
    assert value <= objective(objective.minimise(weights)) + allowed_gap(value)
    assert ((weights >= objective.lower) & (weights <= objective.upper)).all()


def smooth_optimum(frame, penalty, lower=0.0):
    """The least objective under a smooth penalty that returns its value and gradient, and the objective."""
    likelihood = Objective(frame)

    def both(weights):
        value, gradient = penalty(weights)
        return likelihood(weights) + value, likelihood.gradient(weights) + gradient

    size, options = frame.shape[1] - 3, {"ftol": 0, "gtol": 1e-10}
    return minimize(both, np.ones(size), jac=True, bounds=[(lower, None)] * size, options=options).x


def correlated(mu, covariance):
    precision = np.linalg.inv(covariance)
    return lambda w: ((w - mu) @ precision @ (w - mu) / 2, precision @ (w - mu))


@pytest.mark.parametrize("q", [1, 1.1, 1.5, 2, 3])
def test_convex_bridges_reach_the_optimum(q):
    for seed in range(6):
        frame, mu, scale = redundant(seed), [0, 1.5, -0.5][seed % 3], [0.05, 1, 100][seed // 2]
        prior = Bridge(mu, scale, q)
        model = mx.optimize_weights(frame, prior=prior, allow_negative_weights=seed > 2, upper_bound=3)
        assert model.converged
        assert model.starts == 1
        lower = -np.inf if seed > 2 else 0
        assert_optimal(model.weights.to_numpy(), Penalised(frame, bridge(scale, q), mu, lower=lower, upper=3))


def test_laplace_holds_weights_exactly_at_mu_where_the_data_pull_weakly():
    frame, mu = simulate(0), np.array([0.7, -0.3, 0.1, 1.1, 0.2, 0.4])
    model = mx.optimize_weights(frame, prior=Laplace(mu, 0.1), allow_negative_weights=True)
    weights = model.weights.to_numpy()
    pull, is_at_mu = -Objective(frame).gradient(weights), weights == mu
    assert 0 < is_at_mu.sum() < 6
    assert (np.abs(pull[is_at_mu]) < 10).all()
    assert pull[~is_at_mu] == pytest.approx(10 * np.sign(weights - mu)[~is_at_mu], abs=1e-4)
    assert (model.intervals().note[is_at_mu] == "at mu").all()


def test_a_warm_path_through_kinks_is_optimal_at_every_point():
    frame, mu = redundant(1), 0.6
    points = [(scale, q) for q in (1, 1.1, 2) for scale in np.geomspace(0.01, 10, 12)]
    search = mx.cross_validate(frame, 2, priors=[Bridge(mu, *point) for point in points], allow_negative_weights=True)
    assert search.converged.all()
    assert list(search.scores.columns[:5]) == ["model_name", "mu", "scale", "q", "folds"]
    assert search.scores[["scale", "q"]].to_numpy() == pytest.approx(np.array(points))
    counts = frame.Frequency.to_numpy() - search.held_out[0]
    for point, weights in zip(points, search.weights[:, 0], strict=True):
        assert_optimal(weights, Penalised(frame, bridge(*point), mu, lower=-np.inf, counts=counts))


def test_laplace_on_shona_whose_constraints_are_redundant():
    frame, scales = mx.datasets.shona(), [0.1, 1, 10]
    for mu, is_signed in ((0, False), (2, True)):
        search = mx.cross_validate(frame, 2, priors=[Laplace(mu, s) for s in scales], allow_negative_weights=is_signed)
        assert search.path.index.tolist() == scales
        for scale, weights in search.path.iterrows():
            assert_optimal(
                weights.to_numpy(), Penalised(frame, bridge(scale, 1), mu, lower=-np.inf if is_signed else 0)
            )
        assert (search.path == mu).sum(axis=1).min() > 10


def test_elastic_net_by_name_with_a_fixed_weight():
    frame, scale = redundant(1), np.linspace(0.1, 2, 6)
    prior = Gaussian({"C2": 1.5}, 0.5) + Laplace({"C2": 1.5}, pd.Series(scale, NAMES)[::-1])
    assert list(prior.parameters) == ["mu_1", "sigma", "mu_2", "scale"]
    assert prior.positive == ("sigma", "scale")
    model = mx.optimize_weights(frame, prior=prior, fixed={"C5": 2})
    is_fixed, mu = np.arange(6) == 5, 1.5 * np.eye(6)[2]
    bounds = {"lower": np.where(is_fixed, 2.0, 0), "upper": np.where(is_fixed, 2, np.inf)}
    assert_optimal(model.weights.to_numpy(), Penalised(frame, bridge(scale, 1), mu, sigma=0.5, **bounds))


@pytest.mark.parametrize(
    ("prior", "terms", "mu"),
    [
        (Bridge(0, 0.1, 0.5), bridge(0.1, 0.5), 0),
        (Bridge(2, 0.3, 0.5), bridge(0.3, 0.5), 2),
        (StudentT(2, 0.05, 1), student(0.05, 1), 2),
    ],
)
def test_priors_that_are_not_convex_match_the_best_of_many_starts(prior, terms, mu):
    for seed in (1, 4):
        frame = redundant(seed)
        model = mx.optimize_weights(frame, prior=prior, allow_negative_weights=True)
        objective = Penalised(frame, terms, mu, lower=-np.inf)
        assert objective(model.weights) <= objective.least(*np.random.default_rng(0).normal(1, 2, (10, 6))) + 1e-6
        assert model.converged
        assert "may be local" in str(model)


def test_a_grid_may_mix_convex_and_other_bridges():
    frame, priors = redundant(1), [Bridge(0, 0.1, q) for q in (2, 0.5)]
    search = mx.cross_validate(frame, 2, priors=priors)
    assert (search.path.loc[0.5] == 0).sum() >= 2
    for prior, (q, weights) in zip(priors, search.path.iterrows(), strict=True):
        objective = Penalised(frame, bridge(0.1, q))
        assert objective(weights) == pytest.approx(objective(mx.optimize_weights(frame, prior=prior).weights), abs=2e-6)


def test_a_labelled_covariance_is_matched_by_name():
    frame, labelled = redundant(1), pd.DataFrame(COVARIANCE, NAMES, NAMES).iloc[::-1, [2, 0, 1, 5, 4, 3]]
    model = mx.optimize_weights(frame, prior=MultivariateGaussian(0.2, labelled))
    assert model.weights.to_numpy() == pytest.approx(smooth_optimum(frame, correlated(0.2, COVARIANCE)), abs=1e-5)
    inside = model.weights.to_numpy() > 0
    information = (Objective(frame).hessian(model.weights.to_numpy()) + np.linalg.inv(COVARIANCE))[inside][:, inside]
    assert model.std_errors[inside].to_numpy() == pytest.approx(np.sqrt(np.linalg.inv(information).diagonal()))


def test_an_absent_constraint_does_not_distort_a_correlated_prior():
    frame, present = simulate(0), np.arange(6) != 2
    problem = Problem.read(frame, FitOptions())
    prior = bind(problem.table, MultivariateGaussian(2, COVARIANCE))
    weights = problem.fit(stack([prior], 6), present=present[None], aim=1e-4).weights[0, 0]
    kept = COVARIANCE[present][:, present]
    assert weights[present] == pytest.approx(smooth_optimum(frame.drop(columns="C2"), correlated(2, kept)), abs=1e-5)
    assert np.array_equal(prior.subset(present).covariance, kept)


def test_selection_fits_the_chosen_constraints_under_their_own_covariance():
    frame = simulate(0)
    with pytest.warns(FitWarning, match="a prior holds back"):
        chosen = mx.select_constraints(frame, prior=MultivariateGaussian(1, COVARIANCE)).model
    present = np.isin(NAMES, chosen.weights.index)
    assert 0 < present.sum() < 6
    kept, penalty = frame.drop(columns=np.array(NAMES)[~present]), correlated(1, COVARIANCE[present][:, present])
    assert chosen.weights.to_numpy() == pytest.approx(smooth_optimum(kept, penalty), abs=1e-5)


def test_a_custom_penalty_sees_the_real_constraints_and_parameters_of_any_shape():
    frame, target = simulate(0), np.linspace(0, 1, 6)
    contrasts = np.random.default_rng(0).normal(size=(2, 6))

    def penalty(weights, target, contrasts, strength):
        return strength * jnp.sum((contrasts @ weights) ** 2) + jnp.mean((weights - target) ** 4)

    def by_hand(w):
        gradient = 6 * contrasts.T @ contrasts @ w + 4 / 6 * (w - target) ** 3
        return 3 * np.sum((contrasts @ w) ** 2) + np.mean((w - target) ** 4), gradient

    prior = Custom(penalty, target=dict(zip(NAMES[::-1], target[::-1], strict=True)), contrasts=contrasts, strength=3)
    model = mx.optimize_weights(frame, prior=prior)
    assert model.starts == 1
    assert model.weights.to_numpy() == pytest.approx(smooth_optimum(frame, by_hand), abs=1e-5)


def power(weights, mu, scale, q):
    return jnp.sum((jnp.abs(weights - mu) / scale) ** q)


@pytest.mark.parametrize("q", [1, 1.5])
def test_custom_kinks_are_found(q):
    frame, mu = redundant(1), np.linspace(0.1, 1, 6)
    model = mx.optimize_weights(frame, prior=Custom(power, mu=mu, scale=0.2, q=q), allow_negative_weights=True)
    assert_optimal(model.weights.to_numpy(), Penalised(frame, bridge(0.2, q), mu, lower=-np.inf))
    assert (model.weights == mu).any() == (q == 1)


def test_a_custom_square_root_has_an_infinite_slope_on_the_bound():
    frame = redundant(1)
    model = mx.optimize_weights(frame, prior=Custom(lambda w: jnp.sum(jnp.sqrt(w / 0.1))))
    assert "may be local" in str(model)
    assert (model.weights == 0).any()
    objective = Penalised(frame, bridge(0.1, 0.5))
    assert objective(model.weights) <= objective(mx.optimize_weights(frame, prior=Bridge(0, 0.1)).weights) + 1e-6


def test_a_custom_penalty_may_be_infinite_on_the_bound():
    frame = redundant(1)
    model = mx.optimize_weights(frame, prior=Custom(lambda w: jnp.sum(w - jnp.log(w))))
    expected = smooth_optimum(frame, lambda w: (np.sum(w - np.log(w)), 1 - 1 / w), lower=1e-3)
    assert model.weights.to_numpy() == pytest.approx(expected, abs=1e-5)


def test_custom_priors_share_a_compilation_until_what_they_compute_changes():
    frame, precision, compiled = simulate(0), np.ones(6), []

    def search(*strengths):
        priors = [Custom(lambda w, s: s * jnp.sum(precision * w**2) / 2, s=s) for s in strengths]
        return mx.cross_validate(frame, 2, priors=priors).scores.mean_ll_test.to_numpy()

    def listen(event, *_, **__):
        compiled.extend([event] * ("backend_compile" in event))

    expected = mx.cross_validate(frame, 2, sigma_values=[1, 0.5, 0.25]).scores.mean_ll_test.to_numpy()
    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        assert search(1, 4) == pytest.approx(expected[:2], abs=2e-4)
        first = len(compiled)
        assert search(1, 4, 16) == pytest.approx(expected, abs=2e-4)
        assert len(compiled) == first > 0
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)
    precision *= 4
    assert search(1, 4) == pytest.approx(expected[1:], abs=2e-4)


def test_laplace_under_a_noisy_grammar():
    from scipy.stats import norm

    frame = pd.DataFrame({"Input": "a", "Output": ["x", "y"], "Frequency": [30, 10], "A": [0, 1]})

    def slope(weight):
        z = weight / np.sqrt(2)
        return norm.pdf(z) / np.sqrt(2) * (30 / norm.cdf(z) - 10 / norm.sf(z)) - 1 / 0.5

    model = mx.optimize_weights(frame, prior=Laplace(0, 0.5), grammar="normal_maxent")
    assert model.weights["A"] == pytest.approx(brentq(slope, 0, 5), abs=1e-5)
