import numpy as np
import pytest

from maxent_jax.fitting.lattice import Lattice


def test_guesses_are_exact_where_constraints_interact_only_in_pairs():
    rng, lattice = np.random.default_rng(0), Lattice(np.arange(5), 6)
    pairs = rng.uniform(0, 0.02, (6, 5, 5))
    lattice.weights[:] = 3 + np.einsum("si,kij,sj->sk", lattice.lacks, pairs, lattice.lacks)
    layers = list(lattice.layers())
    assert sorted(np.concatenate(layers)) == list(range(32))
    for codes in layers[3:]:
        assert lattice.guess(codes) == pytest.approx(lattice.weights[codes])


def test_a_subset_that_lacks_only_idle_constraints_starts_at_its_optimum():
    lattice = Lattice(np.array([0, 2]), 3)
    lattice.weights[:3] = [1, 1, 1], [0, 2, 0], [3, 4, 0]
    assert lattice.guess(np.array([3])).tolist() == [[0, 2, 0]]
