"""Whether one set of harmonies lies within another, and by how many dimensions the second is larger."""

from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-8
"""A unit column that is nearer than this to some others counts as their combination."""


class Family(NamedTuple):
    """The harmonies that a model can give: ``columns @ weights``, for any weights within the bounds."""

    columns: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    @property
    def is_free(self) -> np.ndarray:
        return self.lower < self.upper


def _unit_columns(columns: np.ndarray) -> np.ndarray:
    """Those that are not 0, scaled to length 1."""
    lengths = np.linalg.norm(columns, axis=0)
    is_kept = lengths > 1e-12 * lengths.max(initial=0)
    return columns[:, is_kept] / lengths[is_kept]


def _span(columns: np.ndarray) -> np.ndarray:
    """An orthonormal basis."""
    axes, lengths, _ = np.linalg.svd(_unit_columns(columns), full_matrices=False)
    return axes[:, lengths > TOLERANCE]


def rank(columns: np.ndarray) -> int:
    return _span(columns).shape[1]


def contains(large: Family, small: Family) -> bool:
    """Whether some affine map takes the small family's weights to weights of the large one with the same harmonies.

    That is a linear program (Sadraddini and Tedrake 2019). The small box is a base point plus a segment or ray for
    each way in which a weight can move, and the map has an image for the point and for each of those.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    base = np.clip(0, small.lower, small.upper)
    lengths = np.concatenate([small.upper - base, base - small.lower])
    moves, lengths = np.hstack([small.columns, -small.columns])[:, lengths > 0], lengths[lengths > 0]
    targets, axes = np.column_stack([small.columns @ base, moves]), _span(large.columns)
    if rank(np.column_stack([axes, targets])) > axes.shape[1]:
        return False
    if not axes.size:
        return True

    # The variables are the base's image, then the rising part of each move's image, then the falling parts.
    columns, size, is_ray = axes.T @ large.columns, len(large.lower), np.isinf(lengths)
    each = sparse.kron(sparse.eye_array(len(lengths)), columns)
    equalities = sparse.block_diag([columns, sparse.hstack([each, -each])])
    eye, reach = sparse.eye_array(size), sparse.kron(np.where(is_ray, 0, lengths)[None], sparse.eye_array(size))
    limits = sparse.vstack([sparse.hstack([eye, reach, 0 * reach]), sparse.hstack([-eye, 0 * reach, reach])], "csr")
    most = np.concatenate([large.upper, -large.lower])
    ceilings = [
        np.where(is_ray[:, None] & np.isfinite(bound), 0, np.inf).ravel() for bound in (large.upper, large.lower)
    ]
    bounds = [(None, None)] * size + [(0, ceiling) for ceiling in np.concatenate(ceilings)]
    is_finite = np.isfinite(most)
    costs = np.zeros(len(bounds))
    return linprog(costs, limits[is_finite], most[is_finite], equalities, (axes.T @ targets).T.ravel(), bounds).success


def widened_dimensions(own: np.ndarray, new: np.ndarray) -> int:
    """In how many dimensions of the span of the directions `own` do the directions `new` lead out of their cone?

    A constraint can be redundant and yet do this: one that is minus another lets that one's weight go below 0.
    """
    from scipy.optimize import linprog, nnls

    own, new = _unit_columns(own), _unit_columns(new)
    if not own.size or not new.size:
        return 0
    axes = _span(own)
    outside = new - axes @ (axes.T @ new)
    inside = list(new.T[np.linalg.norm(outside, axis=0) < TOLERANCE])
    _, lengths, mixtures = np.linalg.svd(outside, full_matrices=False)
    if 0 < np.sum(lengths > TOLERANCE) < rank(new):
        # Some mixtures lie in the span although their parts do not. Try the one that most opposes each own direction.
        equalities = mixtures[lengths > TOLERANCE]
        for costs in np.linalg.pinv(own) @ new:
            inside.append(new @ linprog(costs, A_eq=equalities, b_eq=np.zeros(len(equalities)), bounds=(0, 1)).x)
    beyond = [move for move in inside if nnls(own, move, maxiter=100 * own.shape[1])[1] > 100 * TOLERANCE]
    return rank(np.transpose(beyond)) if beyond else 0
