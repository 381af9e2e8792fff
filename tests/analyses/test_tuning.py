import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure
from reference import Objective, simulate, tableaux
from scipy.special import logsumexp
from scipy.stats import norm

import maxent_jax as mx
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.fitting.experiment import Experiment
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.tuning import criterion
from maxent_jax.fitting.tuning.space import Space
from maxent_jax.priors import Custom, Gaussian, Laplace, MultivariateGaussian

FRAME = simulate(1, tokens=15, weights=np.array([3, 2.5, 2, 0.2, -0.3, 0.3]))
PAIR = simulate(2, constraints=2, weights=np.array([1, -0.2]))
GROUPS = {"strong": ["C0", "C1", "C2"], "weak": ["C3", "C4", "C5"]}
SPREADS = np.geomspace(0.1, 1000, 300)


def scores(priors, folds, frame=FRAME, **options):
    return mx.cross_validate(frame, priors=priors, folds=folds, **options).scores["mean_ll_test"].to_numpy()


def quietly(*arguments, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The best value is at the edge")
        return mx.tune_prior(*arguments, **options)


def ridge(weights, width):
    return jnp.sum((weights / width) ** 2) / 2


@pytest.mark.parametrize(
    "family",
    [
        lambda x: Gaussian({"C0": 1}, x),
        lambda x: Laplace(0, x),
        lambda x: Custom(ridge, width=x),
        lambda x: MultivariateGaussian(0, x * (np.eye(6) + 0.5)),
    ],
    ids=["gaussian", "laplace", "custom", "correlated"],
)
def test_one_spread_beats_a_dense_grid(family):
    tuned = mx.tune_prior(FRAME, family(1.0))
    own, *grid = scores([tuned.prior, *map(family, SPREADS)], tuned.held_out)
    assert tuned.score == pytest.approx(own, abs=2e-4)
    assert tuned.score >= max(grid) - 1e-3
    assert tuned.converged
    assert not tuned.at_edge


@pytest.mark.parametrize(("seed", "upper_bound"), [(1, None), (2, 10)])
def test_published_shona_beats_a_thousand_points(corpus, seed, upper_bound):
    path = corpus / "Shona_tableaux.csv"
    grid = mx.cross_validate(path, sigma_values=np.geomspace(0.5, 100, 1000), seed=seed, upper_bound=upper_bound)
    assert mx.tune_prior(path, folds=grid.held_out, upper_bound=upper_bound).score >= grid.best["mean_ll_test"] - 1e-3


def test_result_repeats_refits_and_plots():
    tuned = mx.tune_prior(FRAME, k=4, by="tableau", seed=3, model_name="tuned")
    assert mx.tune_prior(FRAME, folds=tuned.held_out).prior.sigma == tuned.prior.sigma
    assert tuned.model.name == "tuned"
    assert tuned.model.weights.to_numpy() == pytest.approx(Objective(FRAME, 0, tuned.prior.sigma).minimise(), abs=1e-4)
    assert "tuned by cross-validation" in repr(tuned)
    assert tuned.plot(Figure().subplots()).lines[-1].get_xydata().tolist() == [[tuned.prior.sigma, tuned.score]]


@pytest.mark.parametrize(
    ("frame", "limits", "edge"),
    [(FRAME, (20, 70), 20), (tableaux(("a", "x", 30, 0), ("a", "y", 0, 1)), (1, 1e6), 1e6)],
    ids=["falling", "levelling off"],
)
def test_an_edge_is_reported(frame, limits, edge):
    with pytest.warns(mx.FitWarning, match="edge of the range searched for sigma"):
        tuned = mx.tune_prior(frame, limits=limits)
    assert (tuned.at_edge, tuned.prior.sigma) == (True, edge)
    assert "edge" in repr(tuned)


def test_leave_one_out_is_a_fold_for_every_token(monkeypatch):
    monkeypatch.setattr(criterion, "BLOCK_FLOATS", 200)
    frame = FRAME.iloc[[*range(32), *range(4)]].assign(Tableau=np.arange(36) // 4)
    tuned = mx.tune_prior(frame, criterion="loo")
    folds = np.repeat(np.eye(36), frame["Frequency"], axis=0)
    own, *grid = scores([tuned.prior, *(Gaussian(0, x) for x in SPREADS[::3])], folds, frame)
    assert tuned.score == pytest.approx(own, abs=1e-4)
    assert tuned.score >= max(grid) - 1e-4


def test_mu_and_groups_beat_a_grid_over_both():
    both = mx.tune_prior(FRAME, tune=["mu", "sigma"])
    grid = [Gaussian(mu, sigma) for mu in np.linspace(-2, 4, 25) for sigma in SPREADS[:150:6]]
    assert both.score >= scores(grid, both.held_out).max() - 1e-3
    assert both.score == pytest.approx(scores([both.prior], both.held_out)[0], abs=2e-4)

    grouped = quietly(FRAME, groups=GROUPS)
    grid = [Gaussian(0, np.repeat([a, b], 3)) for a in SPREADS[:150:6] for b in SPREADS[:150:6]]
    assert grouped.score >= scores(grid, grouped.held_out).max() - 1e-3
    assert grouped.prior.sigma["C0"] == grouped.prior.sigma["C2"] > 2 * grouped.prior.sigma["C3"]
    assert list(grouped.parameters.index) == ["sigma (strong)", "sigma (weak)"]

    each = quietly(FRAME, groups="each")
    assert each.score >= grouped.score
    assert each.score == pytest.approx(scores([each.prior], each.held_out)[0], abs=2e-4)
    assert each.plot(Figure().subplots()).get_xlabel() == "Step"


def test_constraints_in_no_group_keep_their_value():
    tuned = mx.tune_prior(FRAME, Gaussian(0, [1, 1, 1, 0.3, 0.4, 0.5]), groups={"strong": GROUPS["strong"]})
    assert list(tuned.prior.sigma.values())[3:] == [0.3, 0.4, 0.5]
    assert tuned.score == pytest.approx(scores([tuned.prior], tuned.held_out)[0], abs=2e-4)


def test_too_few_steps_are_reported():
    with pytest.warns(mx.ConvergenceWarning, match="still rising"):
        assert not quietly(FRAME, groups="each", steps=1).converged


def integrated_evidence(frame, mu, sigma, upper):
    """For two constraints, by the midpoint rule."""
    axis = (np.arange(200) + 0.5) / 200 * upper
    weights = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    score = -(weights @ frame.iloc[:, 3:].to_numpy(float).T).reshape(len(weights), -1, 4)
    loglik = (score - logsumexp(score, 2, keepdims=True)).reshape(len(weights), -1) @ frame["Frequency"].to_numpy()
    log_prior = norm.logpdf(weights, mu, sigma).sum(1)
    return logsumexp(loglik + log_prior) - logsumexp(log_prior)


@pytest.mark.parametrize(
    ("weights", "copy"),
    [([1, 1.5], False), ([1, 0], False), ([1, -0.1], False), ([2.2, 1], False), ([0.7, 0], True)],
    ids=["inside", "near 0", "on 0", "on the upper bound", "redundant"],
)
def test_evidence_matches_numerical_integration(weights, copy):
    frame = simulate(2, constraints=2, tokens=100, weights=np.array(weights, float))
    frame = frame.assign(C1=frame["C0"]) if copy else frame
    tuned = quietly(frame, Gaussian(0.3), "evidence", upper_bound=2)
    assert tuned.score == pytest.approx(
        integrated_evidence(frame, 0.3, tuned.prior.sigma, 2), abs=0.1 if copy else 0.03
    )


@pytest.mark.parametrize("fixed", [{}, {"C1": 0}])
def test_unbounded_evidence_is_the_textbook_formula_over_the_free_weights(fixed):
    tuned = mx.tune_prior(PAIR, criterion="evidence", allow_negative_weights=True, fixed=fixed)
    truth = Objective(PAIR.drop(columns=list(fixed)), 0, tuned.prior.sigma)
    weights = truth.minimise(-np.inf)
    expected = -truth(weights) - np.linalg.slogdet(truth.hessian(weights) * tuned.prior.sigma**2)[1] / 2
    assert tuned.score == pytest.approx(expected, abs=1e-5)


def sparse_frame():
    return simulate(0, sizes=(4,) * 256, constraints=64, density=0.02, tokens=5)


@pytest.mark.parametrize(
    ("frame", "grammar", "kind"),
    [
        (PAIR, "maxent", criterion.Evidence),
        (sparse_frame(), "maxent", criterion.Evidence),
        (mx.datasets.schwa(), "normal_maxent", criterion.LeaveOneOut),
    ],
    ids=["dense", "sparse", "noisy"],
)
def test_gradients_match_finite_differences(frame, grammar, kind):
    experiment = Experiment.read(frame, FitOptions(grammar=grammar), test=None, each=None, by="token", folds=None)
    scorer = kind(experiment, Space.of(experiment.problem, Gaussian(), ["mu", "sigma"], None, None))
    scorer.aim = PRECISE  # The differences are far smaller than the tolerance of a score.
    centre, *around = scorer(np.array([0.2, 0.4]) + 0.01 * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1]]))
    ahead, behind = np.reshape([trial.score for trial in around], (2, 2))
    assert scorer.gradients([centre])[0] == pytest.approx((ahead - behind) / 0.02, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "aic"}, "no criterion"),
        ({"criterion": "loo", "by": "tableau"}, "no folds"),
        ({"criterion": "evidence", "prior": Laplace()}, "needs a Gaussian"),
        ({"criterion": "evidence", "prior": Gaussian(0, np.inf), "groups": {"a": ["C0"]}}, "C1 is infinite"),
        ({"criterion": "loo", "tableaux": FRAME.assign(Frequency=0.5)}, "not tokens"),
        ({"prior": 3}, "must come from"),
        ({"prior": Gaussian(0, [1, 2, 3, 4, 5, 6])}, "differs among constraints"),
        ({"tune": "scale"}, "mu, sigma"),
        ({"groups": {"a": ["C0"], "b": ["C0", "C1"]}}, "C0 is in more than one"),
        ({"groups": {"a": ["C9"]}}, "not a constraint"),
        ({"groups": {"a": []}}, "no constraints"),
        ({"groups": ["C0"]}, "groups must be"),
        ({"limits": (5, 1)}, "lowest first"),
        ({"limits": (0, 1)}, "above 0"),
        ({"limits": {"mu": (0, 1)}}, "tuned parameters are: sigma"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.tune_prior(**{"tableaux": FRAME} | options)


@pytest.mark.parametrize("seed", range(4))
def test_the_curve_is_exact_near_its_peak_and_close_elsewhere(seed):
    frame = mx.datasets.shona()
    tuned = mx.tune_prior(frame, seed=seed)
    error = np.abs(tuned.curve - scores([Gaussian(0, sigma) for sigma in tuned.curve.index], tuned.held_out, frame))
    assert error.max() < 0.05
    assert error[tuned.curve > tuned.score - 1e-3].max() < 1e-4
