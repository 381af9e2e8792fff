"""Fit every subset of some constraints from the largest down, so that each starts almost at its optimum."""

import itertools
from collections.abc import Iterator

import numpy as np

ORDER = 3
"""A guess is exact unless this many constraints interact in their effect on the weights."""


class Lattice:
    """The subsets that lack any of `columns`, each coded by the bits of those that it lacks, and their weights."""

    def __init__(self, columns: np.ndarray, size: int) -> None:
        self.columns = columns
        self.lacks = (np.arange(2 ** len(columns))[:, None] >> np.arange(len(columns)) & 1).astype(bool)
        self.weights = np.zeros((len(self.lacks), size))

    def layers(self) -> Iterator[np.ndarray]:
        """The codes of the subsets of each size, largest first."""
        lacking = self.lacks.sum(1)
        return (np.flatnonzero(lacking == count) for count in range(len(self.columns) + 1))

    def guess(self, codes: np.ndarray) -> np.ndarray:
        """The weights of one layer from those of the layers before, by inclusion and exclusion."""
        if not (order := min(ORDER, self.lacks[codes[0]].sum())):
            return self.weights[codes]
        lacked = np.nonzero(self.lacks[codes])[1].reshape(len(codes), -1)
        # The constraints that would weigh least if they came back change the other weights least.
        regained = np.abs(self.weights[codes[:, None] ^ 1 << lacked, self.columns[lacked]])
        bits = 1 << np.take_along_axis(lacked, np.argsort(regained, axis=1)[:, :order], 1)
        restored = np.array(list(itertools.product((0, 1), repeat=order))[1:])
        larger = self.weights[codes ^ restored @ bits.T]
        guess = np.einsum("r,rsk->sk", -((-1.0) ** restored.sum(1)), larger)
        # Where the likelihood is flat no fit pulls a guess back, so guesses must not feed on one another.
        limit = 1.25 * np.abs(larger).max((0, 2))[:, None]
        return np.where(
            regained.min(1, keepdims=True) == 0, self.weights[codes ^ bits[:, 0]], guess.clip(-limit, limit)
        )
