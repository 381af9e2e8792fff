import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

import maxent_jax as mx

# Under this weight a candidate with one violation more than its rival has 1/4, and with two 1/10.
WEIGHTS = [np.log(3)]
WUGS = pd.DataFrame(
    [
        ("a", "a-nak", 1, "x", "back", 1),
        ("a", "a-nek", 0, "x", "front", 0),
        ("b", "b-nek", 3, "y", "front", 0),  # The same tableau, in the other order.
        ("b", "b-nak", 1, "y", "back", 1),
        ("c", "c-nak", 1, "x", "back", 2),
        ("c", "c-nek", 4, "x", "front", 0),
        ("d", "d-nak", 0, "y", "back", 3),  # Never observed.
        ("d", "d-nek", 0, "y", "front", 0),
    ],
    columns=["Input", "Output", "Frequency", "Stem", "Suffix", "C"],
)


def predict(frame=WUGS, **options):
    return mx.predict_probabilities(frame, WEIGHTS, constraints=["C"], **options)


def shares(points):
    return points[["tableaux", "tokens", "Predicted", "Observed"]].to_numpy()


def test_tableaux_with_the_same_violations_pool_their_tokens():
    result = predict()
    expected = [[2, 5, 0.25, 0.4], [2, 5, 0.75, 0.6], [1, 5, 0.1, 0.2], [1, 5, 0.9, 0.8]]
    assert shares(result.pooled()) == approx(np.array(expected))
    # About their means of 0.5, Predicted is ±0.25 and ±0.4, and Observed ±0.1 and ±0.3.
    assert result.r_squared() == approx((0.25 * 0.1 + 0.4 * 0.3) ** 2 / ((0.25**2 + 0.4**2) * (0.1**2 + 0.3**2)))
    assert result.pooled(False)["Observed"].tolist() == approx([1, 0, 0.75, 0.25, 0.2, 0.8])


def test_a_column_pools_like_tableaux_and_with_one_for_the_candidates_unlike_ones(tmp_path):
    WUGS.to_csv(tmp_path / "wugs.csv", index=False)
    for result in (predict(), predict(tmp_path / "wugs.csv"), predict(labels=["Stem", "Suffix"])):
        assert result.pooled("Stem")["tokens"].tolist() == [1, 1, 4, 4, 5, 5]
        points = result.pooled(["Stem", "Suffix"]).set_index(["Stem", "Suffix"])
        assert shares(points.loc[[("x", "back")]])[0] == approx([2, 6, (1 * 0.25 + 5 * 0.1) / 6, 2 / 6])
    named_alike = predict(WUGS.assign(Output=WUGS["Suffix"]))
    assert shares(named_alike.pooled("Stem")) == approx(shares(points))


def test_twins_stay_apart_and_parses_are_summed():
    twins = pd.DataFrame({"Input": list("aaabbb"), "Output": list("xyzzyx"), "Freq": [1, 2, 3, 0, 0, 4], "C": 0})
    assert predict(twins).pooled()["Observed"].tolist() == approx([0.5, 0.2, 0.3])
    assert np.isnan(predict(twins).r_squared())
    parsed = twins.assign(Output=list("xxzzxx"), Hidden=list("pqrrqp"), Freq=[1, 1, 3, 0, 4, 4], C=[0, 1, 0, 0, 1, 0])
    assert shares(predict(parsed).pooled()) == approx(np.array([[2, 8, 4 / 7, 5 / 8], [2, 8, 3 / 7, 3 / 8]]))


def test_the_hungarian_wugs_agree_with_a_plain_loop(corpus):
    frame = mx.read_tableaux(corpus / "sample_hu_wug.txt")
    result = mx.predict_probabilities(frame, np.linspace(0.5, 3, 10))
    rows, pools = result.predictions.to_numpy(), {}
    for pair in rows.reshape(-1, 2, rows.shape[1]):
        for row in pair:
            key = tuple(row[3:13]), frozenset(tuple(each[3:13]) for each in pair)
            pools.setdefault(key, []).append((row[13], row[2]))
    expected = np.array([np.mean(pool, axis=0) for pool in pools.values()])  # Each word has one response.
    assert shares(result.pooled())[:, 2:] == approx(expected)
    assert result.r_squared() == approx(np.corrcoef(expected.T)[0, 1] ** 2)


def test_the_plot_sizes_colours_and_names_the_pooled_points():
    result = predict()
    ax = result.plot(Figure().subplots(), label="Input")
    assert ax.collections[0].get_offsets().data == approx(shares(result.pooled())[:, 2:])
    assert ax.texts[0].get_text().endswith(f"= {result.r_squared():.3f}")
    assert sorted(text.get_text() for text in ax.texts[1:]) == ["a +1", "a +1", "c", "c"]

    x, y = result.plot(Figure().subplots(), colour="Stem").collections
    assert y.get_offsets().data == approx(np.array([[0.75, 0.75], [0.25, 0.25]]))
    assert x.get_sizes() / y.get_sizes()[0] == approx(np.array([5, 5, 1, 1]) / 4)
    assert not np.array_equal(x.get_paths()[0].vertices, y.get_paths()[0].vertices)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (WUGS.assign(Frequency=0), {}, "observations"),
        (WUGS, {"pool": "Speaker"}, "no column 'Speaker'.*Stem"),
        (WUGS, {"pool": 1}, "True or False"),
        (WUGS, {"colour": ["Stem"]}, "one column"),
        (WUGS, {"width": 330}, "inches"),
    ],
)
def test_what_cannot_be_plotted_is_refused(frame, options, message):
    with pytest.raises(mx.InputError, match=message):
        predict(frame).plot(**options)
