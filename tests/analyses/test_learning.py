import numpy as np
import optax
import pytest
from compiling import compilations
from matplotlib.figure import Figure
from reference import Objective, simulate, tableaux
from scipy.stats import chisquare, norm

import maxent_jax as mx
from maxent_jax.core.run import learners as gradual
from maxent_jax.fitting import tokens

FRAME = simulate(3, sizes=(4, 3, 4, 2, 4, 4, 3, 4), constraints=4, weights=np.array([2.0, -0.7, 1.0, 0.3]))
SLOWING = optax.adam(optax.cosine_decay_schedule(0.05, 2000))


def test_a_step_is_the_gradient_of_a_token_drawn_by_frequency():
    counts = np.array([5, 0, 0.5, 12.25, 3, 1])
    rows = [(f"i{r // 3}", f"o{r}", count, *(np.arange(20) == r)) for r, count in enumerate(counts)]
    frame = tableaux(*rows).astype(dict.fromkeys("ABCDEFGHIJKLMNOPQRST", int))
    weights = mx.learn(frame, optax.sgd(0.3), steps=2, learners=20_000, initial_weights=1).weights
    first, second = np.diff(weights, axis=1, prepend=1).swapaxes(0, 1)
    drawn = first.argmin(1)
    same_tableau = np.arange(20) // 3 == drawn[:, None] // 3
    assert np.allclose(first, 0.3 * (same_tableau / 3 - np.eye(20)[drawn]), atol=1e-12)
    pairs = np.bincount(6 * drawn + second.argmin(1), minlength=36)
    expected = 20_000 * np.outer(counts, counts).ravel() / counts.sum() ** 2
    assert not pairs[expected == 0].any()
    assert chisquare(pairs[expected > 0], expected[expected > 0]).pvalue > 0.01


def test_learners_approach_the_batch_optimum_within_bounds():
    options = {"steps": 2000, "learners": 16, "batch_size": 32, "mu": 1, "sigma": 0.5}
    result = mx.learn(FRAME, SLOWING, upper_bound={"C0": 1.2}, fixed={"C3": 0.6}, **options)
    lower, upper = np.array([0, 0, 0, 0.6]), np.array([1.2, np.inf, np.inf, 0.6])
    assert result.weights.shape == (16, 2000, 4)
    assert ((result.weights >= lower) & (result.weights <= upper)).all()
    assert result.final_weights.mean().to_numpy() == pytest.approx(
        Objective(FRAME, 1, 0.5).minimise(lower, upper), abs=0.02
    )
    free = mx.learn(FRAME, SLOWING, allow_negative_weights=True, **options).final_weights.mean()
    assert free.to_numpy() == pytest.approx(Objective(FRAME, 1, 0.5).minimise(-np.inf), abs=0.02)


@pytest.mark.parametrize(
    ("frame", "grammar", "weight"),
    [
        (tableaux(("a", "x", 30, 0), ("a", "y", 10, 1)), "normal_maxent", 2**0.5 * norm.ppf(0.75)),
        (
            tableaux(("a", "x", 10, 1), ("a", "y", 30, 0), ("a", "x", 10, 1)).assign(Hidden=["p", "q", "r"]),
            "maxent",
            np.log(6),
        ),
    ],
)
def test_noisy_grammars_and_hidden_structure(frame, grammar, weight):
    result = mx.learn(frame, SLOWING, grammar=grammar, steps=2000, learners=16, batch_size=16)
    assert result.weights[:, -1].mean() == pytest.approx(weight, abs=0.02)


def test_a_seed_fixes_each_learner_however_the_work_is_cut(monkeypatch):
    whole = mx.learn(FRAME, optax.sgd(0.1), steps=50, learners=7).weights
    shuffled = FRAME.sample(frac=1, random_state=0)
    assert np.allclose(mx.learn(shuffled, optax.sgd(0.1), steps=50, learners=7).weights, whole, atol=1e-12)
    assert not np.allclose(mx.learn(FRAME, optax.sgd(0.1), steps=50, learners=7, seed=1).weights, whole)
    monkeypatch.setattr(gradual, "STEP_FLOATS", 60)
    monkeypatch.setattr(gradual, "CALL_FLOATS", 500)
    thinned = mx.learn(FRAME, optax.sgd(0.1), steps=50, learners=5, record_every=12)
    assert thinned.steps.tolist() == [12, 24, 36, 48, 50]
    assert np.allclose(thinned.weights, whole[:5, thinned.steps - 1], atol=1e-12)


def test_equal_optimisers_share_a_program_and_unequal_ones_do_not():
    def first_step(rate):
        return mx.learn(FRAME, optax.sgd(rate), steps=50, learners=7).weights[:, 0]

    small = first_step(0.1)
    with compilations() as seen:
        first_step(0.1)
    assert not seen
    assert small.any()
    assert first_step(0.2) == pytest.approx(2 * small)


def test_an_optimiser_that_needs_the_loss():
    result = mx.learn(FRAME, optax.polyak_sgd(0.05), steps=1000, learners=7, batch_size=32)
    assert result.final_weights.mean().to_numpy() == pytest.approx(Objective(FRAME).minimise(), abs=0.15)


def test_report_and_plot_begin_at_the_initial_weights():
    result = mx.learn(FRAME, optax.sgd(0.1), steps=50, learners=7, initial_weights={"C2": 5})
    assert "7 learners after step 50" in repr(result)
    lines = result.plot(Figure().subplots()).lines
    assert sorted(line.get_xydata()[0].tolist() for line in lines) == [[0, 0]] * 3 + [[0, 5]]


def test_weights_that_blow_up_are_reported():
    with pytest.warns(mx.ConvergenceWarning, match="7 of 7 learners"):
        mx.learn(FRAME, optax.sgd(0.1), steps=500, learners=7, sigma=1e-3, allow_negative_weights=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": optax.sgd}, "must come from optax"),
        ({"steps": 0}, "steps"),
        ({"batch_size": 1.5}, "batch_size"),
        ({"initial_weights": -1}, "initial weight of C0"),
        ({"starts": 3}, "initial_weights"),
        ({"steps": 10**7, "learners": 1000}, "record_every"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.learn(FRAME, **{"optimizer": optax.sgd(0.1)} | options)


@pytest.mark.parametrize("has_parses", [False, True])
def test_every_layout_of_the_tokens_teaches_the_same(monkeypatch, has_parses):
    frame = simulate(3, [2, 4, 6, 4])
    if has_parses:
        frame = frame.assign(Hidden=frame["Output"], Output=frame.index // 2, Frequency=1 + frame.index // 2)

    def history():
        return mx.learn(frame, optax.sgd(0.2), steps=30, learners=3, batch_size=12, sigma=2).weights

    counted = history()
    for name, value in ("LEAST_COUNTED", 99), ("MAX_DENSITY", 1):
        monkeypatch.setattr(tokens, name, value)
        assert history() == pytest.approx(counted, abs=1e-12)
