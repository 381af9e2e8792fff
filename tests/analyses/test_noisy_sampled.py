"""Fits of the noisy grammars to tableaux of more than two candidates, against data drawn from the noise itself."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from reference import simulate, tableaux

import maxent_jax as mx
from maxent_jax.core.grammars import censored_nhg
from maxent_jax.core.run.programs import forget_programs
from maxent_jax.core.solver import fisher_scoring

PLANTED = np.array([1.6, 0.4, 0.9, 0.2, 1.2])
POINTS = {"normal_maxent": None, "nhg": 256, "censored_nhg": 8192}
TOKENS = 20_000

every_grammar = pytest.mark.parametrize("grammar", POINTS)
sampled_grammars = pytest.mark.parametrize("grammar", ["nhg", "censored_nhg"])


def options(grammar):
    return {"grammar": grammar, "points": POINTS[grammar]}


def padded(frame):
    """With an unobserved pair and an unobserved tableau of 20, so that every test shares one compiled shape."""
    spare = simulate(9, (2, 20), frame.shape[1] - 3, tokens=0).set_axis(frame.columns, axis=1)
    return pd.concat([frame, spare.assign(Input="spare" + spare["Input"])], ignore_index=True)


@cache
def planted(grammar, sizes=(2, 2, 5, 5, 20), tokens=TOKENS, scale=1):
    frame, rng = simulate(1, sizes, len(PLANTED), density=1.0), np.random.default_rng(0)
    for _, tableau in frame.groupby("Input"):
        violations = tableau.iloc[:, 3:].to_numpy(float)
        if grammar == "normal_maxent":
            harmony = violations @ (scale * PLANTED) + rng.normal(size=(tokens, len(violations)))
        else:
            noisy = scale * PLANTED + rng.normal(size=(tokens, len(PLANTED)))
            harmony = (np.maximum(noisy, 0) if grammar == "censored_nhg" else noisy) @ violations.T
        winners = np.argmin(harmony + 1e-9 * rng.random(harmony.shape), axis=1)
        frame.loc[tableau.index, "Frequency"] = np.bincount(winners, minlength=len(violations))
    return frame


@cache
def fitted(grammar):
    return mx.optimize_weights(planted(grammar), starts=2, **options(grammar))


@every_grammar
@pytest.mark.parametrize("sizes", [(2,) * 8, (5,) * 4, (20,) * 3], ids=lambda sizes: str(sizes[0]))
def test_planted_weights_are_recovered(grammar, sizes):
    frame = planted(grammar, sizes)
    if sizes[0] == 2:
        model = mx.optimize_weights(frame, grammar=grammar)
    else:
        model = mx.optimize_weights(padded(frame), starts=2, **options(grammar))
    assert model.converged
    np.testing.assert_allclose(model.weights, PLANTED, atol=0.06)


@every_grammar
def test_a_fit_is_a_maximum_of_the_likelihood_that_it_predicts(grammar):
    frame, model = planted(grammar), fitted(grammar)
    assert mx.predict_probabilities(frame, model).loglik == pytest.approx(model.loglik, rel=1e-11)
    for step in 0.05 * np.vstack([np.eye(5), -np.eye(5)]):
        assert mx.predict_probabilities(frame, model.weights + step, **options(grammar)).loglik < model.loglik


@every_grammar
def test_row_and_column_order_do_not_matter(grammar):
    frame = planted(grammar).sample(frac=1, random_state=0).iloc[:, [0, 1, 2, 6, 4, 7, 3, 5]]
    model, expected = mx.optimize_weights(frame, starts=2, **options(grammar)), fitted(grammar)
    np.testing.assert_allclose(model.weights[expected.weights.index], expected.weights, atol=1e-6)


@every_grammar
def test_pairs_stay_exact_among_larger_tableaux(grammar):
    frame = planted(grammar)
    mixed = mx.predict_probabilities(frame, PLANTED, **options(grammar))
    alone = mx.predict_probabilities(frame[:4], PLANTED, grammar=grammar)
    np.testing.assert_allclose(mixed.predictions["Predicted"][:4], alone.predictions["Predicted"], rtol=1e-12)
    assert alone.sampling_error == 0
    assert (mixed.sampling_error == 0) == (grammar == "normal_maxent")


@every_grammar
def test_priors_bounds_and_fixed_weights_hold(grammar):
    frame, sigma = planted(grammar), {"C0": 9, "C1": 9, "C2": 9, "C3": 9, "C4": 1e-5}
    limits = {"upper_bound": {"C0": 1.1}, "fixed": {"C1": 0}, "starts": 1} | options(grammar)
    model = mx.optimize_weights(frame, mu=1, sigma=sigma, **limits)
    assert model.converged
    assert model.weights[["C0", "C1"]].tolist() == [1.1, 0]
    assert model.weights["C4"] == pytest.approx(1, abs=1e-4)


@every_grammar
def test_cross_validation_scores_are_those_of_separate_fits(grammar):
    frame = planted(grammar, tokens=200)
    search = mx.cross_validate(frame, 2, sigma_values=[0.05, 5], starts=1, **options(grammar))
    assert search.converged.all()
    assert search.best["sigma"] == 5
    test = frame.assign(Frequency=search.held_out[1])
    score = mx.predict_probabilities(test, search.weights[1, 1], **options(grammar)).loglik
    assert search.fold_scores.loc[1, 1] == pytest.approx(score, abs=1e-4)
    training = frame.assign(Frequency=frame["Frequency"] - search.held_out[1])
    alone = mx.optimize_weights(training, sigma=5, starts=1, **options(grammar))
    np.testing.assert_allclose(search.weights[1, 1], alone.weights, atol=0.01)


@sampled_grammars
def test_the_sampling_error_is_about_the_true_error(grammar):
    """Two independent choices make a tableau of four whose probabilities are products of exact ones."""
    first, second = [(1, 0, 0, 0, 0), (0, 2, 0, 0, 0)], [(0, 0, 1, 1, 0), (0, 0, 0, 0, 1)]
    rows = [("both", f"{a}{b}", 1, *np.add(a, b)) for a in first for b in second]
    rows += [(name, str(a), 0, *a) for name, pair in (("first", first), ("second", second)) for a in pair]
    result = mx.predict_probabilities(padded(tableaux(*rows)), PLANTED, **options(grammar))
    p = result.predictions["Predicted"].to_numpy()
    assert np.abs(p[:4] - np.outer(p[4:6], p[6:8]).ravel()).max() < 3 * result.sampling_error < 0.015


def test_a_saved_model_keeps_its_sampling_error(tmp_path):
    model = fitted("nhg")
    predictions = mx.predict_probabilities(planted("nhg"), model)
    model.save(tmp_path / "model.json")
    loaded = mx.load_model(tmp_path / "model.json")
    assert (loaded.sampling_error, loaded.loglik_error) == (predictions.sampling_error, predictions.loglik_error)
    assert 0 < loaded.loglik_error < 3
    assert loaded.points == POINTS["nhg"]
    assert "Sampling error" in loaded.summary()
    assert (np.abs(loaded.weights - PLANTED) < 4 * loaded.std_errors).all()


@every_grammar
def test_categorical_data_diverge(grammar):
    # Under NHG, b can never win, and must not hide that nothing holds A back.
    rows = [("i", "a", 30, 0, 0), ("i", "b", 0, 1, 0), ("i", "c", 0, 2, 0), ("j", "a", 9, 0, 0), ("j", "b", 1, 0, 1)]
    frame = padded(tableaux(*rows))
    with pytest.warns(mx.DivergenceWarning, match="weights of A towards"):
        model = mx.optimize_weights(frame, starts=2, **options(grammar))
    assert model.converged
    assert model.deviance < 1e-4
    with pytest.raises(mx.InputError, match="towards infinity"):
        mx.cross_validate(frame, 2, sigma_values=[np.inf], starts=1, **options(grammar))


def test_an_observation_that_nhg_cannot_produce_is_named():
    frame = padded(tableaux(("in", "left", 5, 0, 2), ("in", "between", 1, 1, 1), ("in", "right", 5, 2, 0)))
    message = "input 'in', the candidate 'between' is observed, but nhg can never"
    for analysis in (mx.optimize_weights, mx.cross_validate):
        with pytest.raises(mx.InputError, match=message):
            analysis(frame, **options("nhg"))
    with pytest.raises(mx.InputError, match=message):
        mx.predict_probabilities(frame, [1, 1], **options("nhg"))
    unobserved = mx.predict_probabilities(frame.assign(Frequency=0), [1, 1], **options("nhg"))
    np.testing.assert_allclose(unobserved.predictions["Predicted"][:3], [0.5, 0, 0.5], atol=1e-12)


@every_grammar
def test_a_merely_rare_observation_has_a_finite_likelihood(grammar):
    loglik = mx.predict_probabilities(planted(grammar), 40 * PLANTED, **options(grammar)).loglik
    assert -np.inf < loglik < -1000 * TOKENS / 100


@pytest.mark.slow
def test_leaving_out_bounded_rivals_changes_no_probability(monkeypatch):
    frame = simulate(3, (40,), len(PLANTED), density=1.0)
    pruned = mx.predict_probabilities(frame, 2 * PLANTED, grammar="censored_nhg").predictions["Predicted"]
    monkeypatch.setattr(censored_nhg, "FEW_RIVALS", 64)
    plain = mx.predict_probabilities(frame, 2 * PLANTED, grammar="censored_nhg").predictions["Predicted"]
    assert plain.min() < 1e-8
    np.testing.assert_allclose(np.log(pruned), np.log(plain), atol=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("grammar", "points"), [("nhg", 256), ("censored_nhg", 2**15)])
def test_rough_rounds_leave_no_trace_in_the_result(grammar, points, monkeypatch):
    frame, chosen = planted(grammar, (4,) * 32, tokens=300), {"grammar": grammar, "points": points, "starts": 1}
    monkeypatch.setattr(fisher_scoring, "MANY_TABLEAUX", 32)
    rough = mx.optimize_weights(frame, **chosen)
    monkeypatch.undo()
    monkeypatch.setattr(censored_nhg.CensoredNHG, "thinned", lambda *_: None)
    forget_programs()
    plain = mx.optimize_weights(frame, **chosen)
    forget_programs()
    assert rough.converged
    assert mx.predict_probabilities(frame, rough).loglik == pytest.approx(rough.loglik, rel=1e-11)
    np.testing.assert_allclose(rough.weights, plain.weights, atol=0.01)


def paired_choices(seed, tokens):
    """Tableaux of four that each make two independent choices, and the pairs that have exactly their likelihood.

    Each option violates one constraint from each of two families, so raising a family changes no harmony. The
    frequencies follow no grammar.
    """
    rng, joint, pairs = np.random.default_rng(seed), [], []
    for tableau in range(8):
        options = np.zeros((2, 2, 2, 2, 3))
        for choice, family in itertools.product(range(2), repeat=2):
            options[choice, [0, 1], choice, family, rng.choice(3, 2, replace=False)] = 1
        options, counts = options.reshape(2, 2, 12), rng.multinomial(tokens, rng.dirichlet([2] * 4)).reshape(2, 2)
        joint += [(f"t{tableau}", f"{a}{b}", counts[a, b], *options[0, a] + options[1, b]) for a, b in np.ndindex(2, 2)]
        pairs += [(f"t{tableau}-{c}", str(a), counts.sum(1 - c)[a], *options[c, a]) for c, a in np.ndindex(2, 2)]
    columns = ["Input", "Output", "Frequency", *(f"C{k}" for k in range(12))]
    return pd.DataFrame(joint, columns=columns), pd.DataFrame(pairs, columns=columns)


@pytest.mark.slow
@pytest.mark.parametrize(("grammar", "points"), [("nhg", 256), ("censored_nhg", 2**14)])
def test_a_fit_along_ridges_ends_within_its_sampling_error_of_the_exact_optimum(grammar, points):
    for seed in range(3):
        joint, pairs = paired_choices(seed, tokens=20)
        model = mx.optimize_weights(joint, sigma=10, starts=1, grammar=grammar, points=points)
        exact = mx.optimize_weights(pairs, sigma=10, starts=1, grammar=grammar)
        lost = exact.loglik - mx.predict_probabilities(pairs, model.weights, grammar=grammar).loglik
        assert model.converged
        assert lost + (model.weights**2 - exact.weights**2).sum() / 200 < model.loglik_error + 1e-3


@pytest.mark.slow
def test_censored_shona_reaches_its_optimum(corpus):
    """The optimum is from 16 times as many points, and was checked by simulating the noise in NumPy."""
    model = mx.optimize_weights(corpus / "Shona_tableaux.csv", sigma=10, starts=1, grammar="censored_nhg")
    assert model.converged
    assert model.loglik_error < 0.3
    assert (model.weights**2).sum() / 200 - model.loglik == pytest.approx(875.47, abs=2 * model.loglik_error)
