"""Weights that categorical data push without limit.

The solver stops once the likelihood is within tolerance of its supremum, which leaves some candidates with
vanishing probability. That alone proves nothing, since a finite optimum can have hopeless candidates too. The
weights diverge if some direction that the bounds allow harms those candidates and changes nothing else.
"""

from typing import Any

import numpy as np

from maxent_jax.fitting.identification.redundancy import Ridge, contrasts, find_ridges, least_norm, spanning
from maxent_jax.tableaux.compile import Compiled


def vanishing(log_p: np.ndarray, counts: np.ndarray, totals: np.ndarray, tolerance: Any) -> np.ndarray:
    """(..., slot): unobserved candidates whose expected count is near the tolerance of the fit, or below it.

    Those that NHG can never produce are among them, so that they hold no weight back. `totals` is 0 on padding.
    """
    p = np.exp(log_p)
    return (p < 1e-3) & (totals * p < 10 * tolerance) & (counts == 0) & (totals > 0)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    """Those that are not 0, scaled to length 1."""
    lengths = np.linalg.norm(rows, axis=1)
    return rows[lengths > 1e-9] / lengths[lengths > 1e-9, None]


class Escape:
    """The directions in which weights can move and change nothing but the candidates in `lost`."""

    def __init__(self, compiled: Compiled, kept: np.ndarray, lost: np.ndarray, columns: np.ndarray) -> None:
        self.ridges: list[Ridge] = find_ridges(compiled, kept, columns)
        self._unit = 1 / np.asarray(compiled.data.spread)[: len(compiled.table.constraints)]
        scaled = [Ridge(part, np.linalg.qr(ways / self._unit[part, None]).Q) for part, ways in self.ridges]
        self._basis = spanning(scaled, len(self._unit))
        harm = contrasts(compiled, lost, kept, self._basis * self._unit[:, None])
        self._harm = np.unique(np.round(harm, 12), axis=0)
        self._found: dict[bytes, np.ndarray | None] = {}

    def direction(self, may_fall: np.ndarray, may_rise: np.ndarray) -> np.ndarray | None:
        """A direction that harms some lost candidate and helps none, if the signs allowed admit one."""
        key = may_fall.tobytes() + may_rise.tobytes()
        if key not in self._found:
            self._found[key] = self._search(self._harm, may_fall, may_rise)
        return self._found[key]

    def _search(self, gains: np.ndarray, may_fall: np.ndarray, may_rise: np.ndarray) -> np.ndarray | None:
        """A direction that helps no lost candidate and raises some of `gains` (gain, basis), none of which can fall."""
        if not len(gains := _unit_rows(gains)):
            return None
        from scipy.optimize import nnls

        # The directions allowed form a cone. Its nearest point to the sum of the gains is 0 unless some can rise.
        walls = _unit_rows(np.vstack([self._harm, self._basis[~may_fall], -self._basis[~may_rise]]))
        aim = gains.sum(0)
        # Pushing costs a little, or walls that are opposite but for rounding could together push in any direction.
        system = np.vstack([walls.T, np.full(len(walls), 1e-6)])
        nearest = aim + nnls(system, np.append(-aim, 0), maxiter=100 * len(walls))[0] @ walls
        if np.linalg.norm(nearest) < 1e-5 + 1e-9 * len(gains):
            return None
        direction = self._basis @ nearest / np.abs(nearest).max()
        direction[(np.abs(direction) < 1e-6) | np.where(direction < 0, ~may_fall, ~may_rise)] = 0
        return direction * self._unit

    def _stuck(self, doubted: np.ndarray, may_fall: np.ndarray, may_rise: np.ndarray) -> np.ndarray:
        """Which of the `doubted` weights, each bounded on one side, no endless direction moves."""
        outward = self._basis * np.where(may_rise, 1, -1)[:, None]
        while (direction := self._search(outward[doubted], may_fall, may_rise)) is not None:
            if not direction[doubted].any():
                break
            doubted = doubted & (direction == 0)
        return doubted

    def follow(self, weights: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For weights (fit, constraint): the same, pushed to any upper bound that stops them, and which diverge."""
        weights, is_divergent = weights.copy(), np.zeros(weights.shape, bool)
        may_fall, may_rise = np.isinf(lower), np.isinf(upper)
        if (direction := self.direction(may_fall, may_rise)) is not None:
            # Beyond the least weights that the other candidates need, a weight serves only the lost ones.
            excess = np.abs(weights - least_norm(weights, lower, upper, self.ridges)) / self._unit
            is_divergent = excess > np.minimum(1, excess.max(1, keepdims=True) / 10)
            is_divergent &= may_rise | (may_fall & (weights < 0))
            # Yet a weight may shift only to make up for another, and stop once it meets its own bound.
            doubted = is_divergent.any(0) & (direction == 0) & (may_fall != may_rise)
            is_divergent &= ~self._stuck(doubted, may_fall, may_rise)
            is_divergent[~is_divergent.any(1)] = direction != 0
        if np.isfinite(upper[lower < upper]).any():
            for row in weights:
                for _ in range(10 * len(row)):
                    if (direction := self.direction(may_fall, row < upper)) is None:
                        break
                    room = np.full(len(row), np.inf)
                    np.divide(upper - row, direction, out=room, where=direction > 0)
                    if np.isinf(room.min()):
                        break
                    row[:] = np.where(room <= room.min() * (1 + 1e-12), upper, row + room.min() * direction)
        return weights, is_divergent
