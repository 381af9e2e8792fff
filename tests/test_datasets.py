from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from maxent_jax import datasets


@pytest.mark.parametrize("load", [datasets.french_onsets, datasets.shona, datasets.schwa])
def test_each_call_gives_a_fresh_frame(load):
    before = load().copy()
    edited = load()
    edited.iloc[0, 2] = 12345
    pd.testing.assert_frame_equal(load(), before)
    assert list(before.columns[:3]) == ["Input", "Output", "Frequency"]
    assert not before.duplicated(["Input", "Output"]).any()


@pytest.mark.parametrize(
    ("weights", "published", "digits"),
    [([np.log(65 / 35), 0, 0, 0], -258.9787, 4), ([np.log(4), 0, np.log(4), 0], -238.71, 2)],
)
def test_french_onsets_give_the_papers_log_likelihoods(weights, published, digits):
    frame = datasets.french_onsets()
    score = np.exp(-frame.iloc[:, 3:] @ np.array(weights))
    loglik = frame.Frequency @ np.log(score / score.groupby(frame.Input).transform("sum"))
    assert round(loglik, digits) == published


def test_shona_has_the_published_totals():
    totals = datasets.shona().groupby("Input", sort=False).Frequency.sum().tolist()
    assert totals[:13] == [61, 180, 77, 957, 108, 39, 31, 9, 35, 68, 41, 49, 56]
    assert totals[13:] == [129, 34, 18, 87, 57, 52, 15, 3]


def test_shona_uses_all_55_constraints():
    violations = datasets.shona().iloc[:, 3:]
    assert violations.shape == (105, 55)
    assert violations.any().all()


@pytest.mark.parametrize(
    ("output", "count", "violated"),
    [
        ("timu", 13, {"Dep-u", "Dep-u/lab_", "Dep-u/near i"}),
        ("hwiki", 92, {"Dep-i", "Dep-i/dors_", "Dep-i/near i", "Dep-i/near e"}),
        ("sipeja", 129, {"Dep-i", "Dep-i/C_T"}),
        ("porofiti", 6, {"Dep-o", "Dep-o/lab_", "Dep-o/near o"}),
    ],
)
def test_shona_violations_follow_the_definitions(output, count, violated):
    row = datasets.shona().set_index("Output").loc[output]
    assert row.Frequency == count
    assert {name for name, marks in row.iloc[2:].items() if marks} == violated


def test_schwa_matches_the_published_table():
    pd.testing.assert_frame_equal(datasets.schwa(), pd.read_csv(Path(__file__).parent / "data" / "schwa.csv"))
