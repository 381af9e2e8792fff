"""Weights that categorical data push without limit.

The solver stops once the likelihood is within tolerance of its supremum, which leaves some candidates with
find_lost probability. That alone proves nothing, since a finite optimum can have hopeless candidates too. The
weights diverge if some direction that the bounds allow harms those *lost* candidates and changes nothing else: a
direction of recession (Geyer 2009), known in logistic regression as separation.
"""

from typing import Any

import numpy as np

from maxent_jax.fitting.identification.projection import least_norm
from maxent_jax.fitting.identification.redundancy import Ridge, contrasts, spanning
from maxent_jax.tableaux.compile import Compiled


def find_lost(log_p: np.ndarray, counts: np.ndarray, totals: np.ndarray, tolerance: Any) -> np.ndarray:
    """(..., slot): unobserved candidates whose expected count is near the tolerance of the fit, or below it.

    Those that NHG can never produce are among them, so that they hold no weight back. `totals` is 0 on padding.
    """
    p = np.exp(log_p)
    return (p < 1e-3) & (totals * p < 10 * tolerance) & (counts == 0) & (totals > 0)


def _unit_rows(rows: np.ndarray) -> np.ndarray:
    """Those that are not 0, scaled to length 1."""
    lengths = np.linalg.norm(rows, axis=1)
    return rows[lengths > 1e-9] / lengths[lengths > 1e-9, None]


class Recession:
    """The directions in which weights can move and change nothing but the margins of the candidates in `lost`."""

    def __init__(self, compiled: Compiled, kept: np.ndarray, lost: np.ndarray, ridges: list[Ridge]) -> None:
        """`ridges` are those of the `kept` candidates."""
        self._ridges, self._unit = ridges, 1 / np.asarray(compiled.data.scale)[: len(compiled.table.constraints)]
        scaled = [Ridge(part, np.linalg.qr(ways / self._unit[part, None]).Q) for part, ways in ridges]
        self._basis = spanning(scaled, len(self._unit))
        self._margins = np.round(contrasts(compiled, lost, kept, self._basis * self._unit[:, None]), 12)
        self._harm = np.unique(self._margins, axis=0)

    def _search(self, gains: np.ndarray, may_fall: np.ndarray, may_rise: np.ndarray) -> np.ndarray | None:
        """A direction that helps no lost candidate and raises some of `gains` (gain, basis), none of which can fall.

        It is given in the coordinates of the basis.
        """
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
        return nearest / np.abs(nearest).max()

    def _can_rise(self, gains: np.ndarray, may_fall: np.ndarray, may_rise: np.ndarray) -> np.ndarray:
        """Which of `gains`, none of which can fall, some endless direction raises."""
        can_rise = np.zeros(len(gains), bool)
        while (direction := self._search(gains[~can_rise], may_fall, may_rise)) is not None:
            if not (is_new := ~can_rise & (gains @ direction > 1e-6)).any():
                break
            can_rise |= is_new
        return can_rise

    def endless_margins(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Which lost candidates can be made ever rarer within the bounds."""
        if np.isfinite([lower, upper])[:, self._basis.any(1)].all():
            return np.zeros(len(self._margins), bool)
        return self._can_rise(self._margins, np.isinf(lower), np.isinf(upper))

    def endless_weights(self, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Which weights move in some direction that the bounds leave endless and that helps no lost candidate.

        A direction that is endless both ways, and changes no margin, is not found: it is a ridge of all the candidates.
        """
        may_fall, may_rise = np.isinf(lower), np.isinf(upper)
        outward = (self._basis * np.where(may_rise, 1, -1)[:, None])[may_fall != may_rise]
        found = self._search(np.vstack([self._harm, outward]), may_fall, may_rise)
        return np.zeros(len(lower), bool) if found is None else np.abs(self._basis @ found) > 1e-6

    def divergent(self, weights: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        """Which of some fitted weights have no finite optimum."""
        may_fall, may_rise = np.isinf(lower), np.isinf(upper)
        if not (may_fall | may_rise).any() or (found := self._search(self._harm, may_fall, may_rise)) is None:
            return np.zeros(len(weights), bool)
        direction = self._basis @ found
        is_moved = (np.abs(direction) > 1e-6) & np.where(direction < 0, may_fall, may_rise)
        # Beyond the least weights that the other candidates need, a weight serves only the lost ones.
        excess = np.abs(weights - least_norm(weights, spanning(self._ridges, len(weights)), lower, upper)) / self._unit
        is_divergent = (excess > min(1, excess.max() / 10)) & (may_rise | (may_fall & (weights < 0)))
        # Yet a weight may shift only to make up for another, and stop once it meets its own bound.
        in_doubt = is_divergent & ~is_moved & (may_fall != may_rise)
        outward = self._basis * np.where(may_rise, 1, -1)[:, None]
        is_divergent[in_doubt] = self._can_rise(outward[in_doubt], may_fall, may_rise)
        return is_divergent if is_divergent.any() else is_moved
