import numpy as np
import pandas as pd
import pytest
from pytest import approx
from reference import Objective, allowed_gap, simulate, tableaux

import maxent_jax as mx

FRENCH = mx.datasets.french_onsets()


def assert_exact(frame, search, points, upper=np.inf):
    for point in points:
        row = search.scores.iloc[point]
        training = []
        for fold, test in enumerate(search.held_out):
            objective = Objective(
                frame, np.array(row["mu"]), np.array(row["sigma"]), frame["Frequency"].to_numpy() - test
            )
            exact = objective.minimise(upper=upper)
            assert objective(search.weights[point, fold]) <= objective(exact) + allowed_gap(objective(exact))
            log_p = objective.log_probabilities(exact)
            assert search.fold_scores.iloc[point, fold] == approx(test @ log_p, abs=1e-4 + 1e-8 * abs(test @ log_p))
            training.append(objective.counts @ log_p)
        assert row["mean_ll_training"] == approx(np.mean(training), abs=1e-4 + 1e-8 * abs(np.mean(training)))
    assert search.converged.all()


@pytest.mark.parametrize("by", ["token", "tableau"])
@pytest.mark.parametrize("seed", range(6))
def test_scores_match_another_solver(seed, by):
    rng = np.random.default_rng(seed)
    frame = simulate(seed, tokens=[2, 40, 5000][seed % 3]).assign(Twin=lambda frame: frame["C0"])
    sigmas = rng.permutation(np.geomspace(0.1, 300, [7, 700][seed % 2]))
    search = mx.cross_validate(frame, 3, [0, 1.5], sigmas, grid_search=True, by=by, upper_bound=4)
    assert_exact(frame, search, rng.choice(len(search.scores), 4), upper=4)


def test_large_uneven_tableaux_match_another_solver():
    frame = simulate(0, sizes=[2] * 700 + [5] * 200 + [70] * 9, constraints=5)
    assert_exact(frame, mx.cross_validate(frame, k=2), [0, 9, 25])


def test_many_sparse_constraints_match_another_solver():
    """Here the solver keeps a factor while the prior changes, which must not hide a redundant pair."""
    frame = simulate(0, sizes=[4] * 200, constraints=110, density=0.03)
    for data in (frame, frame.assign(C1=frame["C0"])):
        assert_exact(data, mx.cross_validate(data, k=2), [6, 20])


def test_a_point_scores_alike_alone_and_in_a_batch():
    shona = mx.datasets.shona()
    batch = mx.cross_validate(shona, sigma_values=np.geomspace(0.5, 100, 600))
    for point in (0, 299, 300, 599):
        alone = mx.cross_validate(shona, sigma_values=batch.scores["sigma"][point], folds=batch.held_out)
        assert alone.fold_scores.iloc[0].tolist() == approx(batch.fold_scores.iloc[point].tolist(), abs=1e-4)
    assert_exact(shona, batch, [200])


def test_the_result():
    search = mx.cross_validate(FRENCH, model_name="french")
    columns = ["model_name", "mu", "sigma", "folds", "mean_ll_test", "mean_ll_training", "se_ll_test"]
    assert list(search.scores) == columns
    assert search.scores["sigma"].tolist() == approx(np.geomspace(0.5, 100, 26))
    assert search.weights.shape == (26, 5, 4)
    assert search.scores["mean_ll_test"].tolist() == approx(search.fold_scores.mean(axis=1).tolist())
    assert search.scores["se_ll_test"].tolist() == approx(search.fold_scores.sem(axis=1).tolist())
    assert search.best["mean_ll_test"] == search.scores["mean_ll_test"].max()
    best = mx.optimize_weights(FRENCH, sigma=search.best["sigma"]).weights
    assert search.model.weights.equals(best)
    assert search.path.loc[search.best["sigma"]].tolist() == approx(best.tolist(), abs=1e-3)
    assert "french" in repr(search)


def test_paired_full_and_per_constraint_grids():
    def grid(mu, sigma, **options):
        return mx.cross_validate(FRENCH, 2, mu, sigma, **options).scores[["mu", "sigma"]].to_numpy().tolist()

    assert grid([0, 1], [2, 3]) == [[0, 2], [1, 3]]
    assert grid([0, 1], 2) == [[0, 2], [1, 2]]
    assert grid([0, 1], [3, 2], grid_search=True) == [[0, 3], [0, 2], [1, 3], [1, 2]]
    search = mx.cross_validate(FRENCH, 2, [{"Max": 2}, 1], [[1, 1, 0.1, 1], 5], grid_search=True)
    assert search.scores["mu"].tolist() == [(0, 2, 0, 0), (0, 2, 0, 0), 1, 1]
    assert_exact(FRENCH, search, range(4))


@pytest.mark.parametrize("scale", [1, 10**10])
@pytest.mark.parametrize("k", [2, 7])
def test_token_folds_are_equal_and_ignore_row_order(k, scale):
    frame = FRENCH.assign(Frequency=FRENCH["Frequency"] * scale + 1)
    held_out = mx.cross_validate(frame, k, sigma_values=1).held_out
    assert held_out.sum(0).tolist() == frame["Frequency"].tolist()
    assert np.ptp(held_out.sum(1)) <= 1
    assert held_out.min() >= 0
    assert np.array_equal(mx.cross_validate(frame[::-1], k, sigma_values=1).held_out[:, ::-1], held_out)
    assert not np.array_equal(mx.cross_validate(frame, k, sigma_values=1, seed=1).held_out, held_out)


def test_token_folds_are_hypergeometric():
    frame = tableaux(("a", "x", 6, 0), ("a", "y", 14, 1))
    drawn = [mx.cross_validate(frame, 2, sigma_values=1, seed=seed).held_out[0, 0] for seed in range(400)]
    assert np.mean(drawn) == approx(3, abs=0.2)
    assert np.var(drawn) == approx(10 * 0.3 * 0.7 * 10 / 19, rel=0.2)


def test_folds_of_tableaux_and_of_speakers():
    held_out = mx.cross_validate(FRENCH, 4, sigma_values=1, by="tableau").held_out
    assert sorted(map(tuple, (held_out > 0).tolist())) == sorted(
        map(tuple, np.eye(4, dtype=bool).repeat(2, 1).tolist())
    )
    assert np.array_equal(mx.cross_validate(FRENCH[::-1], 4, sigma_values=1, by="tableau").held_out[:, ::-1], held_out)
    speakers = pd.concat([FRENCH.assign(Speaker=name) for name in "abc"])
    search = mx.cross_validate(speakers, 3, sigma_values=1, by="Speaker")
    assert [speakers["Speaker"][fold > 0].nunique() for fold in search.held_out] == [1, 1, 1]
    assert search.constraints == list(FRENCH.columns[3:])


def test_without_a_prior_folds_need_a_finite_optimum():
    search = mx.cross_validate(FRENCH, 2, sigma_values=[1, np.inf, 2])
    assert_exact(FRENCH, search, range(3))
    with pytest.raises(mx.InputError, match=r"fold.*weights of A.*prior"):
        mx.cross_validate(tableaux(("a", "x", 9, 0), ("a", "y", 1, 1)), 2, sigma_values=np.inf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 401}, "more than the 400 tokens"),
        ({"k": 1}, "2 or more"),
        ({"k": 5, "by": "tableau"}, "4 observed tableaux"),
        ({"by": "Speaker"}, "no column 'Speaker'"),
        ({"sigma_values": [1, 0]}, "above 0"),
        ({"sigma_values": []}, "empty"),
        ({"mu_values": [0, 1], "sigma_values": [1, 2, 3]}, "grid_search"),
        ({"folds": np.ones((2, 7))}, "shape"),
        ({"folds": np.full((2, 8), 11)}, "holds out 11 .* frequency is 10"),
        ({"folds": [FRENCH["Frequency"]]}, "every observation"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(mx.InputError, match=message):
        mx.cross_validate(FRENCH, **options)


def test_fractions_are_not_split_into_tokens():
    fractional = FRENCH.assign(Frequency=FRENCH["Frequency"] / 100)
    with pytest.raises(mx.InputError, match='by="tableau"'):
        mx.cross_validate(fractional)
    assert_exact(fractional, mx.cross_validate(fractional, 2, by="tableau"), [3])
