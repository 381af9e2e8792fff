"""Divergent weights, where rounding errors could invent endless directions."""

import numpy as np
import pytest
from reference import categorical, simulate
from scipy.optimize import linprog

import maxent_jax as mx


def may_grow(frame, name, upper):
    """Whether some direction raises this weight, keeps each tableau's observed candidates level, and helps no other."""
    violations, is_seen = frame.iloc[:, 3:], frame["Frequency"] > 0
    leads = violations - violations.where(is_seen).groupby(frame["Input"]).transform("first")
    bounds = [(0, 0 if column in upper else 1e3) for column in violations]
    aim = -1.0 * (violations.columns == name)
    return linprog(aim, -leads, np.zeros(len(leads)), leads[is_seen], np.zeros(is_seen.sum()), bounds).fun < -1e-3


@pytest.mark.filterwarnings("ignore::maxent_jax.DivergenceWarning")
@pytest.mark.parametrize(("seed", "is_bounded"), [(583, False), (18, True), (112, True), (248, True), (317, True)])
def test_only_weights_that_can_grow_for_ever_are_called_divergent(seed, is_bounded):
    rng, upper = np.random.default_rng(seed), {"C1": 50, "C4": 100} if is_bounded else {}
    frame = categorical(simulate(seed, [4] * 6, 8, density=0.4), rng.exponential(1, 8))
    frame.loc[rng.integers(0, 24, 2), "Frequency"] += 1
    if seed % 2:
        frame = frame.assign(C0=frame["C1"] + frame["C2"], C3=frame["C3"] * [1e3, 1e-3, 1][seed % 3])
    divergent = mx.optimize_weights(frame, upper_bound=upper or None).divergent
    assert divergent
    assert all(may_grow(frame, name, upper) for name in divergent)


@pytest.mark.filterwarnings("ignore::maxent_jax.DivergenceWarning")
def test_every_subset_of_categorical_data_converges():
    frame = categorical(simulate(3, [4] * 12, 16), np.random.default_rng(0).exponential(1, 16))
    scores = mx.select_constraints(frame, "exhaustive", keep=["C3", "C4"], allow_negative_weights=True).scores
    assert scores["loglik"].min() > 12 * np.log(1 / 4)
