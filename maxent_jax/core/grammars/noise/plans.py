"""The columns and rows of each tableau that matter, found once on the host, so that programs can skip the others.

Violations are (tableau, candidate, constraint), and masks (tableau, candidate).
"""

import numpy as np


def room_for(size: int) -> int:
    """One of four sizes in each doubling, so that new data seldom compile."""
    unit = 1 << max(size.bit_length() - 3, 1)
    return max(-(-size // unit), 1) * unit


def list_places(mask: np.ndarray, least: int = 0) -> np.ndarray:
    """For each row of a mask, the places where it is true, and then -1."""
    places = np.argsort(~mask, axis=1, kind="stable")[:, : max(least, room_for(int(mask.sum(1).max())))]
    return np.where(np.take_along_axis(mask, places, 1), places, -1).astype(np.int32)


def tells_apart(violations: np.ndarray, among: np.ndarray) -> np.ndarray:
    """(tableau, constraint): which constraints tell some of these candidates apart."""
    first = np.take_along_axis(violations, among.argmax(1)[:, None, None], 1)
    return np.any((violations != first) & among[..., None], axis=1)


def unbounded(violations: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """The candidates that no single rival harmonically bounds."""
    is_left, violations = is_candidate.copy(), np.ascontiguousarray(violations)
    # Those with few violations go first, since they bound many others, which then need no turn of their own.
    for candidate in np.argsort(violations.sum((0, 2))):
        if is_left[:, candidate].any():
            own = violations[:, [candidate]]
            is_left &= ~(is_left[:, [candidate]] & (violations > own).any(2) & (violations >= own).all(2))
    return is_left
