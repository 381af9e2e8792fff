"""The nearest point of a polyhedron: least distance programming (Lawson and Hanson 1974, chapter 23)."""

import numpy as np

SLACK = 1e-13
"""Each inequality is relaxed by this share of the distance, since rounding errors could make them contradictory."""
SNAP = 1e-10
"""A weight within this share of the distance from a bound is put on it."""


def _project(target: np.ndarray, rows: np.ndarray, least: np.ndarray) -> np.ndarray:
    """The nearest x to `target` with ``rows @ x >= least``. The origin must be such an x."""
    lacking, distance = least - rows @ target, np.linalg.norm(target)
    if (lacking <= SLACK * distance).all():
        return target
    from scipy.optimize import nnls

    system = np.vstack([rows.T, lacking / distance - SLACK])
    unit = np.arange(len(system)) == len(target)
    residual = system @ nnls(system, unit, maxiter=100 * len(rows))[0] - unit
    # Its last entry is -1 / (1 + d^2) for a distance d, which is at most 1 here. If it is not, rounding has won.
    return target - distance * residual[:-1] / residual[-1] if residual[-1] < -0.4 else np.zeros_like(target)


def nearest(
    weights: np.ndarray,
    target: np.ndarray,
    basis: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    rows: np.ndarray | None = None,
    room: np.ndarray | None = None,
) -> np.ndarray:
    """Move `weights` along the orthonormal `basis` (constraint, direction) as near to `target` as the bounds allow.

    The move's coordinates x must also keep ``rows @ x >= -room``, where no room is negative.
    """
    moves = basis.any(1)
    floors, ceilings = moves & np.isfinite(lower), moves & np.isfinite(upper)
    limits = [basis[floors], -basis[ceilings]] + ([] if rows is None else [rows])
    least = [(lower - weights)[floors], (weights - upper)[ceilings]] + ([] if room is None else [-room])
    aim = (target - weights) @ basis
    moved = weights + basis @ _project(aim, np.concatenate(limits), np.concatenate(least))
    near = SNAP * np.linalg.norm(aim) * np.linalg.norm(basis, axis=1)
    return np.where(moved <= lower + near, lower, np.where(moved >= upper - near, upper, moved))


def least_norm(weights: np.ndarray, basis: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """As `nearest`, towards 0."""
    return nearest(weights, np.zeros_like(weights), basis, lower, upper) if basis.size else weights
