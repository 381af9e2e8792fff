"""The choice among weights that fit equally well, for a grammar that follows harmony. It depends on no order.

A fit without a prior fixes the differences in harmony among the candidates that have some probability. It leaves open
any move along their ridges, as long as the bounds hold and the *negligible* candidates stay so. Where the solver stops
in that polyhedron depends on rounding errors. We take its point of least norm, which is unique. Then, as far as finite
bounds allow, we make the negligible candidates rarer still, since the true optimum lies that way.
"""

from functools import lru_cache

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.fitting.identification.divergence import Recession
from maxent_jax.fitting.identification.projection import least_norm, nearest
from maxent_jax.fitting.identification.redundancy import Ridge, contrasts, find_ridges, spanning
from maxent_jax.tableaux.compile import Compiled

MAX_PUSHES = 30


class EqualOptima:
    """The choice, for the fits of one batch that have the same observed tableaux and bounds."""

    def __init__(
        self, compiled: Compiled, grammar: Grammar, is_observed: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> None:
        """A weight that is not to move has equal bounds."""
        self._compiled, self._grammar, self._lower, self._upper = compiled, grammar, lower, upper
        self._is_observed = is_observed
        self._ridges = lru_cache(16)(self._find_ridges)
        self._recession = lru_cache(16)(self._find_recession)
        self._basis = spanning(self._ridges(np.zeros_like(is_observed).tobytes()), len(lower))
        self.has_ridges = bool(self._basis.size)

    def _split(self, key: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The slots that a mask, given as bytes, keeps and leaves out."""
        is_out = np.frombuffer(key, bool)
        return np.flatnonzero(self._is_observed & ~is_out), np.flatnonzero(is_out)

    def _find_ridges(self, key: bytes) -> list[Ridge]:
        return find_ridges(self._compiled, self._split(key)[0], np.flatnonzero(self._lower < self._upper))

    def _find_recession(self, key: bytes) -> Recession:
        return Recession(self._compiled, *self._split(key), self._ridges(key))

    def choose(self, weights: np.ndarray, totals: np.ndarray, is_lost: np.ndarray, tolerance: float) -> np.ndarray:
        """From an optimum, each slot's tableau's tokens, and the slots whose probabilities have all but vanished."""
        compiled, lower, upper = self._compiled, self._lower, self._upper
        slots, best, room = self._negligible(weights, totals, is_lost, tolerance)
        key = np.isin(np.arange(len(totals)), slots).tobytes()
        basis = spanning(self._ridges(key), len(weights))
        if basis.shape[1] == self._basis.shape[1]:  # The other candidates determine these ones' margins too.
            return least_norm(weights, self._basis, lower, upper)

        margins = contrasts(compiled, slots, best, basis)
        lengths = np.linalg.norm(margins, axis=1)
        is_open = lengths > 1e-9 * lengths.max()
        rows = margins[is_open] / lengths[is_open, None]
        weights = nearest(weights, 0 * weights, basis, lower, upper, rows, room[is_open] / lengths[is_open])

        finite = upper[basis.any(1) & np.isfinite(upper)]
        if len(finite):
            ascent = basis @ rows[~self._recession(key).endless_margins(lower, upper)[is_open]].sum(0)
            stride = 10 * max(np.abs(finite).max(), np.abs(weights).max())
            # Repeated projection (the proximal point method) solves this linear program, and has one answer.
            for _ in range(MAX_PUSHES if np.abs(ascent).max() > 1e-9 else 0):
                target = weights + stride * ascent / np.abs(ascent).max()
                weights, before = nearest(weights, target, basis, lower, upper, rows, np.zeros(len(rows))), weights
                if np.abs(weights - before).max() < 1e-8 * stride:
                    break
            weights = least_norm(weights, self._basis, lower, upper)
        return weights

    def _negligible(
        self, weights: np.ndarray, totals: np.ndarray, is_lost: np.ndarray, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The negligible slots, the best slot of each tableau, and how much of their margins the first could spare."""
        compiled, slots = self._compiled, np.flatnonzero(is_lost)
        if not len(slots):
            return slots, slots, np.zeros(0)
        observed, harmony = np.flatnonzero(self._is_observed), compiled.matrix @ weights
        least = np.full(compiled.tableau[-1] + 1, np.inf)
        np.minimum.at(least, compiled.tableau[observed], harmony[observed])
        margin = harmony - least[compiled.tableau]
        best = observed[margin[observed] == 0]
        # Few margins can be at their least at once, hardly more than there are weights. So if each candidate may have
        # this many expected tokens, together they cost a small part of the tolerance.
        tokens = tolerance / max(100, 16 * len(weights))
        log_p, distance = np.log(np.minimum(tokens / totals[slots], 1e-3)), np.zeros(len(slots))
        if self._grammar.has_noisy_weights:
            distance = np.linalg.norm(contrasts(compiled, slots, best), axis=1)
        room = margin[slots] - self._grammar.safe_margin(log_p, distance)
        is_negligible = (room >= 0) & (margin[slots] > 0)
        return slots[is_negligible], best, room[is_negligible]

    def divergent(self, weights: np.ndarray, is_lost: np.ndarray) -> np.ndarray:
        """Which weights have no finite optimum, given the slots whose probabilities have all but vanished."""
        if not is_lost.any():
            return np.zeros(len(weights), bool)
        return self._recession(is_lost.tobytes()).divergent(weights, self._lower, self._upper)
