"""Priors as users write them: errors, what is learnt of a custom penalty, and saving."""

from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from reference import simulate

import maxent_jax as mx
from maxent_jax.errors import InputError
from maxent_jax.files import load_table
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.priors import bind, bind_batch, stack, unpenalised
from maxent_jax.priors import Bridge, Custom, Gaussian, Laplace, MultivariateGaussian, StudentT

FRAME = simulate(0)
TABLE = load_table(FRAME)
NAMES = list(TABLE.constraints)


def ridge(weights, strength):
    return strength * jnp.sum(weights**2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gaussian(sigma=0), "sigma must be above 0"),
        (lambda: Gaussian(mu=np.inf), "mu must be a finite"),
        (lambda: Laplace(scale=np.inf), "scale must be a finite"),
        (lambda: Laplace(scale={"C0": -1}), "scale must be above 0"),
        (lambda: Laplace(scale=pd.DataFrame({"name": NAMES, "scale": 0})), "scale must be above 0"),
        (lambda: Laplace(scale={"C0": 1}), "no value for C1"),
        (lambda: Laplace(scale="wide"), "must be a number"),
        (lambda: Bridge(q=np.inf), "q must be a finite"),
        (lambda: Bridge(q=[1, 2]), "2 values for 6"),
        (lambda: StudentT(df=np.nan), "df must be above 0"),
        (lambda: Gaussian() + StudentT(mu={"Max": 1}), "'Max', which is not a constraint"),
        (lambda: Gaussian().replace(scale=1), "no parameter 'scale'"),
        (lambda: MultivariateGaussian(), "needs a matrix"),
        (lambda: MultivariateGaussian(0, np.ones(6)), "square matrix"),
        (lambda: MultivariateGaussian(0, np.eye(5)), "6 constraints"),
        (lambda: MultivariateGaussian(0, np.tri(6)), "not symmetric"),
        (lambda: MultivariateGaussian(0, np.ones((6, 6))), "not positive definite"),
        (lambda: MultivariateGaussian(0, pd.DataFrame(-np.eye(6), NAMES, NAMES)), "not positive definite"),
        (lambda: MultivariateGaussian(0, pd.DataFrame(np.eye(5), NAMES[1:], NAMES[1:])), "no value for C0"),
        (lambda: Custom(3), "needs a function"),
        (lambda: Custom(ridge), "missing 1 required"),
        (lambda: Custom(ridge, strength=np.nan), "strength must be a finite"),
        (lambda: Custom(lambda w: w**2), r"a scalar, not an array of shape \(6,\)"),
        (lambda: Custom(lambda w: None), "a scalar, not NoneType"),
        (lambda: Custom(lambda w: np.linalg.norm(w)), "use jax.numpy"),
        (lambda: Custom(lambda w: jnp.abs(w[0] - w[1])), "ties several weights"),
        (lambda: Custom(lambda w: jnp.sum(jnp.log(w - 1))), "gives NaN"),
    ],
)
def test_invalid_priors_name_the_cause(make, message):
    with pytest.raises(InputError, match=message):
        mx.optimize_weights(FRAME, prior=make())


def test_nan_counts_only_within_the_bounds_and_at_any_point_of_a_grid():
    def root(weights, shift):
        return jnp.sum(jnp.sqrt(weights - shift))

    assert bind(TABLE, Custom(root, shift=0), FitOptions()).size == 6
    with pytest.raises(InputError, match="gives NaN"):
        mx.optimize_weights(FRAME, prior=Custom(root, shift=0), allow_negative_weights=True)
    with pytest.raises(InputError, match=r"gives NaN .* shift=0\.5"):
        mx.cross_validate(FRAME, priors=[Custom(root, shift=0.5 if i == 700 else -i) for i in range(1000)])


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ([], "empty"),
        ([Laplace(), 3], "must come from"),
        ([Laplace(), Laplace(), Gaussian()], "one family.*number 3 is Gaussian"),
        ([Gaussian() + Laplace(), Laplace() + Gaussian()], "one family"),
        ([Custom(ridge, strength=1), Custom(lambda w, strength: strength, strength=1)], "share their function"),
        ([Custom(lambda w, s, n=n: s * jnp.sum(w**n), s=1) for n in (2, 4)], "share their function"),
        ([Custom(ridge, strength=np.ones(n)) for n in (2, 3)], "one shape"),
    ],
)
def test_invalid_grids_name_the_cause(priors, message):
    with pytest.raises(InputError, match=message):
        mx.cross_validate(FRAME, priors=priors)


@pytest.mark.parametrize(
    ("penalty", "convex", "is_diagonal"),
    [
        (lambda w: jnp.sum(jnp.minimum(w**2, 4)), False, True),
        (lambda w: jnp.var(w), True, False),
        (lambda w: jnp.sum(w**2) + 2.1 * w[0] * w[1], False, False),
    ],
)
def test_the_shape_of_a_custom_penalty_is_found_from_samples(penalty, convex, is_diagonal):
    prior = bind(TABLE, Custom(penalty))
    assert (prior.convex, prior.is_diagonal, prior.kinks()) == (convex, is_diagonal, [])


def test_a_batch_is_convex_only_if_all_its_priors_are():
    assert not bind_batch(TABLE, [Custom(ridge, strength=s) for s in (1, -1, 2, 3)]).convex
    assert not stack([bind(TABLE, Gaussian() + Bridge(q=q)) for q in (2, 0.5)], 6).convex
    assert not (Gaussian() + Bridge(q=2)).replace(q=0.5).convex
    assert bind(TABLE, Bridge(q=pd.DataFrame({"name": NAMES, "q": 2}))).convex


def test_weights_that_no_term_penalises_count_as_having_no_prior():
    sigma = [np.inf, 1, 1, 1, 1, 1]
    batch = bind_batch(TABLE, [Gaussian(0, sigma) + Custom(ridge, strength=s) for s in (0, 1)])
    assert np.argwhere(unpenalised(batch)).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    ("prior", "words"),
    [
        (
            Gaussian(0, np.inf) + Laplace({"C1": 0.5}, 2),
            "Gaussian(mu=0, sigma=inf) + Laplace(mu by constraint, scale=2)",
        ),
        (Bridge() + StudentT(), "Bridge(mu=0, scale=1, q=0.5) + StudentT(mu=0, scale=1, df=3)"),
        (MultivariateGaussian(1, np.eye(6) + 0.1), "MultivariateGaussian(mu=1, covariance of size 6 x 6)"),
        (Custom(ridge, strength=2), "Custom(ridge, strength=2)"),
    ],
)
def test_priors_are_saved_whole(prior, words, tmp_path):
    fitted = mx.optimize_weights(FRAME, sigma=1)
    model = replace(fitted, prior=bind(TABLE, prior))
    model.save(tmp_path / "first.json")
    loaded = mx.load_model(tmp_path / "first.json")
    assert words in str(loaded.summary())
    np.testing.assert_equal(loaded.prior.parameters, model.prior.parameters)
    assert loaded.prior.convex == model.prior.convex or isinstance(prior, Custom)
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "second.json").read_bytes() == (tmp_path / "first.json").read_bytes()
    if isinstance(prior, Custom):
        with pytest.raises(InputError, match=r"saved model.*ridge"):
            mx.optimize_weights(FRAME, prior=loaded.prior)
