"""Weights that a censored likelihood sends to infinity.

Clipping makes harmony no guide. A weight may fall without limit because its constraint is best always clipped, and
several may rise together, at no cost in harmony, because they are best never clipped. So the violations only propose
directions, and the likelihood judges them: the weights diverge if it is as good far along one, and worse back at 0.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.fitting.grammars import log_probabilities_at, objective_tolerance
from maxent_jax.fitting.identification.divergence import find_lost
from maxent_jax.fitting.identification.redundancy import contrasts, find_ridges
from maxent_jax.tableaux.compile import Compiled

LARGE = 1.5
"""Nearer to 0 than this, a weight is clipped neither rarely nor often enough to be on a plateau."""
FAR = 8.0
"""This much further out, what is left of the noise's tail is below rounding error."""


class Plateaus:
    """The search, for the fits of one batch. They share the linear programs."""

    def __init__(self, compiled: Compiled, grammar: Grammar) -> None:
        self._compiled, self._grammar = compiled, grammar
        # The search takes weights in the order of their names, so that the order of the columns cannot matter.
        self._by_name = np.argsort(compiled.table.constraints)
        self._found: dict[bytes, np.ndarray | None] = {}

    def _which(self, mask: np.ndarray) -> np.ndarray:
        return self._by_name[mask[self._by_name]]

    def follow(
        self, weights: np.ndarray, counts: np.ndarray, present: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """One fit's weights, drawn back from needless sizes or pushed to a bound that stops them, and which diverge."""
        compiled, seen = self._compiled, counts > 0
        is_divergent = np.zeros(len(weights), bool)
        if not (np.abs(weights[lower < upper]) > LARGE).any():
            return weights, is_divergent

        def evaluate(weights: np.ndarray) -> tuple[float, np.ndarray]:
            parses, outputs = log_probabilities_at(compiled, self._grammar, weights, present)
            return counts[seen] @ outputs[seen], parses

        best, log_p = evaluate(weights)
        slack = objective_tolerance(self._grammar, compiled, best)
        totals = compiled.totals(counts)
        is_lost = find_lost(log_p, counts * (compiled.data.parses is None), totals, slack)
        is_kept = (totals > 0) & ~is_lost

        def serves(other: np.ndarray, loss: float) -> bool:
            return not np.array_equal(other, weights) and evaluate(other)[0] >= best - loss

        # Each move takes one weight out of question, so there are no more moves than weights.
        for _ in range(len(weights) + 1):
            is_divergent[:] = False
            for direction in self._directions(weights, lower, upper, is_kept, is_lost):
                moving = self._which(direction != 0)
                if is_divergent[moving].all():
                    continue
                ends = np.where(direction > 0, upper, lower)
                room = np.min((ends - weights)[moving] / direction[moving])
                far = np.clip(weights + (FAR if np.isinf(room) else room * (1 + 1e-12)) * direction, lower, upper)
                # Allow for the rest of the weights being tuned to where these stopped.
                if not serves(far, slack + 1e-5):
                    continue
                moves = [weights - np.min(weights[moving] / direction[moving]) * direction]
                moves += [np.where(np.arange(len(weights)) == k, 0, weights) for k in moving if len(moving) > 1]
                moves = [np.clip(np.where(np.abs(move) < 1e-9, 0, move), lower, upper) for move in moves]
                moves += [far] if np.isfinite(room) else []
                if (move := next((move for move in moves if serves(move, slack / 2)), None)) is not None:
                    weights = move
                    break
                is_divergent[moving] |= np.isinf(room)
            else:
                break
        # Differences between sampled values are too rough to serve as slopes.
        if is_lost.any() and not is_divergent.any() and not self._grammar.is_sampled(compiled.data):
            is_divergent = _diverge_along_a_curve(lambda w: evaluate(w)[1], weights, lower, upper, totals, is_lost)
        return weights, is_divergent

    def _directions(
        self, weights: np.ndarray, lower: np.ndarray, upper: np.ndarray, is_kept: np.ndarray, is_lost: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Each low weight down; then the high weights up together, leaving out the least of them in turn."""
        for k in self._which((weights < -LARGE) & (weights > lower)):
            yield -1.0 * (np.arange(len(weights)) == k)
        may_rise = (weights > LARGE) & (weights < upper)
        while may_rise.any():
            key = np.packbits(np.concatenate([may_rise, is_kept, is_lost])).tobytes()
            if key not in self._found:
                self._found[key] = self._rise(self._which(may_rise), np.flatnonzero(is_kept), np.flatnonzero(is_lost))
            if (direction := self._found[key]) is None:
                return
            yield direction
            may_rise = (direction > 0) & (weights > weights[direction > 0].min())

    def _rise(self, columns: np.ndarray, kept: np.ndarray, lost: np.ndarray) -> np.ndarray | None:
        """A way for as many of these weights as possible to rise, by 1 or more, that only `lost` candidates feel."""
        compiled = self._compiled
        if not (ridges := find_ridges(compiled, kept, columns)):
            return None
        from scipy.linalg import block_diag
        from scipy.optimize import linprog

        columns = np.concatenate([ridge.columns for ridge in ridges])
        basis = block_diag(*(ridge.directions for ridge in ridges))
        harm = np.unique(np.round(contrasts(compiled, lost, kept)[:, columns] @ basis, 10), axis=0)
        # The variables are coordinates on the ridges, then each weight's rise capped at 1.
        size, free = basis.shape
        limits = np.block([[-basis, np.eye(size)], [-harm, np.zeros((len(harm), size))]])
        costs = np.concatenate([1e-6 * basis.sum(0), -np.ones(size)])
        best = linprog(costs, A_ub=limits, b_ub=np.zeros(len(limits)), bounds=[(None, None)] * free + [(0, 1)] * size)
        if not best.success or best.x[free:].max() < 0.5:
            return None
        direction = np.zeros(len(compiled.table.constraints))
        direction[columns] = np.where(best.x[free:] > 0.5, basis @ best.x[:free], 0)
        return direction


def _diverge_along_a_curve(
    log_p: Callable[[np.ndarray], np.ndarray],
    weights: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    totals: np.ndarray,
    is_lost: np.ndarray,
) -> np.ndarray:
    """Which large weights can grow, harming only the lost candidates, if others adjust to make up for the clipping.

    No straight line follows such a path, so this looks at the slopes where it starts.
    """
    from scipy.optimize import linprog

    free, is_used = np.flatnonzero(lower < upper), totals > 0
    steps = 1e-3 * np.eye(len(weights))[free]
    slopes = np.stack([log_p(weights + step)[is_used] - log_p(weights - step)[is_used] for step in steps], 1) / 2e-3
    is_lost, expected = is_lost[is_used], (totals * np.exp(log_p(weights)))[is_used]
    # A unit step may cost the other candidates no more than the fit's tolerance.
    felt: Any = np.linalg.qr(slopes[~is_lost] * np.sqrt(expected[~is_lost, None]), mode="r")
    limits = np.vstack([felt, -felt, slopes[is_lost]])
    most = np.concatenate([np.full(2 * len(felt), 1e-3), np.zeros(is_lost.sum())])
    # The variables are each weight's rise and its fall. Neither may be on course to meet a bound soon.
    room = np.minimum(np.concatenate([(upper - weights)[free], (weights - lower)[free]]) / (4 * FAR), 1)
    harm = slopes[is_lost].sum(0)
    costs = np.concatenate([harm, -harm]) + 0.1
    best = linprog(costs, A_ub=np.hstack([limits, -limits]), b_ub=most, bounds=np.column_stack([0 * room, room]))
    direction = np.zeros(len(weights))
    if best.success:
        direction[free] = np.subtract(*np.split(best.x, 2))
    is_unbounded = np.isinf(np.where(direction > 0, upper, lower))
    is_growing = is_unbounded & (np.abs(weights) > LARGE) & (direction * np.sign(weights) > 0.1)
    return is_growing & (np.abs(direction[is_growing]).max(initial=0) > 0.9)
