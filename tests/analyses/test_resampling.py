import numpy as np
import pandas as pd
import pytest
from reference import simulate, tableaux
from scipy.special import expit, ndtr
from scipy.stats import binom, chisquare

import maxent_jax as mx
from maxent_jax.fitting import draws

FREE = {"allow_negative_weights": True}


def choices(*counts):
    """Tableaux that differ only in their counts, so that the weight of A is the log odds of their pooled counts."""
    return tableaux(*(row for i, (a, b) in enumerate(counts) for row in ((f"i{i}", "a", a, 0), (f"i{i}", "b", b, 1))))


def hidden():
    rows = ("i", "a", 120, 0), ("i", "b", 80, 1), ("i", "b", 80, 1)
    return tableaux(*rows).assign(Hidden=list("xyz"))


def assert_binomial(shares, n, p):
    """That refitted probabilities are whole counts out of n, distributed as they should be."""
    counts = np.round(shares * n)
    assert np.abs(shares * n - counts).max() < 0.02
    edges = np.unique(binom.ppf(np.linspace(0.1, 0.9, 9), n, p))
    seen = np.bincount(np.searchsorted(edges, counts), minlength=len(edges) + 1)
    assert chisquare(seen, len(shares) * np.diff([0, *binom.cdf(edges, n, p), 1])).pvalue > 1e-3


def test_simulations_draw_each_tableau_s_tokens_from_predicted():
    predictions = mx.predict_probabilities(choices((10, 110), (0, 0), (40, 40)), [1])
    refits = mx.monte_carlo_weights(predictions, 2000, **FREE)
    assert isinstance(refits, pd.DataFrame)
    assert_binomial(expit(refits["A"]), 200, expit(1))


def test_a_table_without_observations_gets_one_token_a_tableau():
    predictions = mx.predict_probabilities(choices(*[(0, 0)] * 100), [0.5])
    assert_binomial(expit(mx.monte_carlo_weights(predictions, 2000, **FREE)["A"]), 100, expit(0.5))


def test_equal_tableaux_keep_their_own_predictions():
    table = choices((50, 0), (150, 0)).assign(Predicted=[0, 1, 1, 0])
    assert mx.monte_carlo_weights(table, 5)["A"].tolist() == pytest.approx([np.log(3)] * 5, abs=1e-3)


def test_predictions_bring_their_grammar():
    predictions = mx.predict_probabilities(choices((100, 100)), [0.5], grammar="nhg")
    refits = mx.monte_carlo_weights(predictions, 1000, **FREE)
    assert_binomial(ndtr(refits["A"]), 200, ndtr(0.5))
    assert refits.equals(mx.monte_carlo_weights(predictions.predictions, 1000, grammar="nhg", **FREE))


@pytest.mark.filterwarnings("ignore:The data do not determine")
def test_refits_obey_the_prior_bounds_and_constraints():
    predictions = mx.predict_probabilities(simulate(0), np.ones(6))
    options = {"constraints": ["C3", "C0", "C1"], "fixed": {"C0": 2}, "upper_bound": {"C1": 0.1}}
    refits = mx.monte_carlo_weights(predictions, 20, mu=4, sigma={"C3": 1e-3, "C0": 1, "C1": 1}, **options)
    assert list(refits) == ["C3", "C0", "C1"]
    assert refits.to_numpy() == pytest.approx(np.tile([4, 2, 0.1], (20, 1)), abs=1e-3)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("frame", [choices((30, 10), (0, 0), (50, 90)), hidden()])
def test_a_saved_table_serves_as_well(tmp_path, frame, index):
    predictions, path = mx.predict_probabilities(frame, [1]), tmp_path / "predictions.csv"
    predictions.predictions.to_csv(path, index=index)
    expected = mx.monte_carlo_weights(predictions, 20)
    for source in (path, pd.read_csv(path)):
        pd.testing.assert_frame_equal(mx.monte_carlo_weights(source, 20), expected, atol=1e-6)


def test_hidden_structure_is_resampled_by_output():
    simulated = mx.monte_carlo_weights(mx.predict_probabilities(hidden(), [1]), 500, starts=2, **FREE)
    assert_binomial(expit(simulated["A"] - np.log(2)), 200, expit(1 - np.log(2)))
    assert_binomial(expit(mx.bootstrap_weights(hidden(), 500, starts=2, **FREE)["A"] - np.log(2)), 200, 0.6)


def test_the_bootstrap_draws_tokens():
    assert_binomial(expit(mx.bootstrap_weights(choices((100, 20), (40, 40)), 2000, **FREE)["A"]), 200, 0.7)


@pytest.mark.parametrize("by", ["tableau", "Speaker"])
def test_the_bootstrap_draws_whole_units(by):
    # Of 30 units, 20 have the share 0.75 and 10 have 0.25, so the pooled share counts those of the first kind.
    if by == "tableau":
        frame = choices(*[(1.5, 0.5)] * 20, *[(0.5, 1.5)] * 10, (0, 0))
    else:
        frame = choices(*[(2, 0), (1, 1)] * 20, *[(0, 2), (1, 1)] * 10).assign(Speaker=np.arange(120) // 4)
    refits = mx.bootstrap_weights(frame, 2000, by=by, **FREE)
    assert list(refits) == ["A"]
    assert_binomial(2 * expit(refits["A"]) - 0.5, 30, 2 / 3)


@pytest.mark.parametrize("has_parses", [False, True])
@pytest.mark.parametrize("by", ["token", "tableau", "Group", None])
def test_results_follow_the_seed_and_not_the_order_of_rows_or_columns(by, has_parses):
    frame = simulate(3, constraints=3)  # So few constraints leave some rivals with equal violations.
    assert frame.drop(columns=["Output", "Frequency"]).duplicated().any()
    frame["Group"] = np.arange(32) // 8
    if has_parses:
        frame["Hidden"] = frame["Output"]
        frame.loc[1::4, ["Output", "Frequency"]] = frame.loc[::4, ["Output", "Frequency"]].to_numpy()

    def refit(frame, seed=0):
        options = {"sigma": 2, "seed": seed, "starts": 2}
        if by is None:
            predictions = mx.predict_probabilities(frame, {"C0": 1, "C1": 0.5, "C2": 0.2})
            return mx.monte_carlo_weights(predictions, 10, **options)
        return mx.bootstrap_weights(frame, 10, by=by, **options)

    refits = refit(frame)
    assert refits.equals(refit(frame))
    assert not np.allclose(refits, refit(frame, 1), atol=1e-2)
    shuffled = frame.sample(frac=1, random_state=0)[[*frame.columns[:3], *frame.columns[:2:-1]]]
    pd.testing.assert_frame_equal(refit(shuffled)[refits.columns], refits, atol=1e-6)


def test_blocks_change_nothing_and_share_one_warning(monkeypatch):
    predictions = mx.predict_probabilities(choices((5, 0)), [1])
    with pytest.warns(mx.DivergenceWarning):
        whole = mx.monte_carlo_weights(predictions, 200)
    monkeypatch.setattr(draws, "MAX_BLOCK", 16)
    with pytest.warns(mx.DivergenceWarning) as caught:
        refits = mx.monte_carlo_weights(predictions, 100)
    assert refits.equals(whole[:100])
    assert len(caught) == 1
    assert f"In {(refits['A'] > 10).sum()} of 100 refits the data push the weights of A " in str(caught[0].message)


def test_refits_can_be_plotted():
    from matplotlib.figure import Figure

    ax = mx.plot_resamples(mx.bootstrap_weights(choices((60, 40)), 10), ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A"]


@pytest.mark.parametrize(
    ("function", "frame", "options", "message"),
    [
        ("bootstrap", choices((0.7, 0.3)), {}, "not tokens"),
        ("bootstrap", choices((7, 3)), {"by": "tableau"}, "Only one tableau"),
        ("bootstrap", choices((7, 3)), {"by": "Speaker"}, "no column 'Speaker'"),
        ("bootstrap", choices((7, 3)), {"num_simul": 0}, "num_simul"),
        ("monte_carlo", choices((0.7, 0.3)).assign(Predicted=0.5), {}, "not tokens"),
        ("monte_carlo", choices((7, 3)), {}, "Predicted column"),
        ("monte_carlo", choices((7, 3)).assign(Predicted=0.2), {}, "'i0', Predicted sums to 0.4"),
        ("monte_carlo", choices((7, 3)).assign(Predicted=[2, -1]), {}, "is -1 for 'b'"),
    ],
)
def test_refusals(function, frame, options, message):
    with pytest.raises(mx.InputError, match=message):
        getattr(mx, f"{function}_weights")(frame, **{"num_simul": 5} | options)


def test_hungarian_simulations_centre_on_the_fit(corpus):
    path = corpus / "sample_hu_wug.txt"
    model = mx.optimize_weights(path)
    refits = mx.monte_carlo_weights(mx.predict_probabilities(path, model), 2000)
    assert model.weights["USE_FRONT/bilabial__"] == pytest.approx(1.037, abs=1e-3)
    assert ((refits.median() - model.weights).abs() < 0.2 * model.std_errors).all()
    assert (refits.std() / model.std_errors).between(0.85, 1.15).all()


def test_refits_name_the_weights_that_the_data_do_not_determine():
    french = mx.datasets.french_onsets()
    with pytest.warns(mx.FitWarning, match="weights of StarComplex: the prior does"):
        spread = mx.bootstrap_weights(french, 200, sigma=1000)["StarComplex"].std()
    assert spread < 1e-3 * mx.optimize_weights(french, sigma=1000).std_errors["StarComplex"]
    with pytest.warns(mx.FitWarning, match="weights of StarComplex: the choice of the least weights"):
        mx.monte_carlo_weights(mx.predict_probabilities(french, mx.optimize_weights(french)), 5)


def test_a_weight_that_the_data_only_push_up_is_left_to_the_prior():
    frame = tableaux(("a", "x", 90, 0, 0), ("a", "y", 0, 1, 0), ("b", "x", 300, 0, 0), ("b", "y", 100, 0, 1))
    with pytest.warns(mx.FitWarning, match="weights of A: the prior does"):
        mx.bootstrap_weights(frame, 20, sigma=1000)
    summary = mx.optimize_weights(frame, sigma=1000).summary()
    assert summary.table["note"].tolist() == ["identified by the prior", ""]
    assert "next to nothing about the size of A" in summary
