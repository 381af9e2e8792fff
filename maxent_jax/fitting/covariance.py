"""The inverse of a curvature, as far as standard errors need it: dense, or by elimination of indexed copies."""

import numpy as np
import pandas as pd

from maxent_jax.core.solver.block_curvature import BlockCurvature
from maxent_jax.fitting.identification.redundancy import RANK_TOLERANCE

MAX_INFLATION = 1e10
"""Where the other weights multiply a weight's variance by more than this, rounding errors decide it."""
LEAST_FACTORED = 200
"""From this size, it pays to try a Cholesky factor before the eigenvalues."""


def _eigen(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Only a weight without curvature of its own can lie outside the range of a correlation.
    return np.linalg.eigh(np.clip(matrices, -2, 2))


def _with_eigenvalues(eigenvalues: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return directions * eigenvalues[..., None, :] @ directions.mT


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Of a correlation matrix. Where that is singular, the inverse is huge along its null directions alone."""
    from scipy.linalg import lapack

    if len(matrix) >= LEAST_FACTORED:
        factor, has_failed = lapack.dpotrf(matrix.T)
        inverse = None if has_failed else lapack.dpotri(factor, overwrite_c=True)[0]
        if inverse is not None and inverse.diagonal().max() < MAX_INFLATION:
            inverse += np.triu(inverse, 1).T
            return inverse
    eigenvalues, directions = _eigen(matrix)
    return _with_eigenvalues(1 / np.maximum(eigenvalues, 1e-15), directions)


class Covariance:
    """For the weights that `is_free`, given the others. `added` is a prior's curvature: a matrix or its diagonal.

    The work is done on the matrix scaled to a unit diagonal, whose inverse is ``own + basis @ core @ basis.T``. `own`
    has a block for each level of the copies, and `core` is the inverse of the Schur complement. Without copies, that
    is the whole matrix.
    """

    def __init__(self, curvature: BlockCurvature, added: np.ndarray, is_free: np.ndarray) -> None:
        general, cross, blocks = map(np.array, curvature[:3])
        size, (indexed, levels, _) = len(general), cross.shape
        if added.ndim == 2:
            general += added
        else:
            general[np.diag_indices(size)] += added[:size]
            blocks[np.arange(indexed), np.arange(indexed)] += added[size:].reshape(indexed, levels)
        diagonal = np.append(general.diagonal(), blocks.diagonal().T)
        self.unit = np.where(is_free, np.maximum(diagonal, 1e-200) ** -0.5, 0)
        unit, own_unit = self.unit[:size], self.unit[size:].reshape(indexed, levels).T
        self._size, self._shape = size, (indexed, levels)

        is_held = ~is_free[size:].reshape(indexed, levels).T
        blocks = blocks.T * own_unit[..., None] * own_unit[:, None] + is_held[..., None] * np.eye(indexed)
        self.block_spectrum = eigenvalues, directions = _eigen(blocks)
        self.own = _with_eigenvalues(1 / np.maximum(eigenvalues, 1e-15), directions)
        # Rounding errors in a direction without curvature must not be divided by it, and passed on to the others.
        pseudoinverse = _with_eigenvalues(1 / np.where(eigenvalues > RANK_TOLERANCE, eigenvalues, np.inf), directions)
        cross = cross.swapaxes(0, 1) * own_unit[..., None] * unit
        reduced = pseudoinverse @ cross
        general *= unit
        general *= unit[:, None]
        general[np.diag_indices(size)] += ~is_free[:size]
        self.schur = general - np.tensordot(cross, reduced, ((0, 1), (0, 1))) if indexed else general
        self.core = _inverse(self.schur)
        self.reduced = reduced.swapaxes(0, 1).reshape(indexed * levels, size)

    def expand(self, general: np.ndarray) -> np.ndarray:
        """``basis @ general``: directions among the general weights, with the copies' best response to them."""
        return np.concatenate([general, -self.reduced @ general])

    def _diagonal(self, core: np.ndarray, own: np.ndarray) -> np.ndarray:
        """That of ``own + basis @ core @ basis.T``."""
        copies = own.diagonal(0, 1, 2).T.ravel() + np.sum(self.reduced @ core * self.reduced, axis=1)
        return np.append(core.diagonal(), copies)

    def _times_own(self, values: np.ndarray) -> np.ndarray:
        """For an array with a leading axis of copies."""
        by_level = values.reshape(*self._shape, *values.shape[1:])
        return np.einsum("lij,jl...->il...", self.own, by_level).reshape(values.shape)

    def std_errors(self) -> np.ndarray:
        """Infinite for a weight with a part in a direction that has no curvature."""
        inflation = self._diagonal(self.core, self.own)
        return np.where(inflation < MAX_INFLATION, np.sqrt(inflation) * self.unit, np.inf)

    def times(self, vector: np.ndarray) -> np.ndarray:
        general, copies = np.split(vector * self.unit, [self._size])
        result = self.expand(self.core @ (general - copies @ self.reduced))
        result[self._size :] += self._times_own(copies)
        return result * self.unit

    def sandwich(self, middle: np.ndarray) -> np.ndarray:
        """The diagonal of C M C, for this covariance C and a matrix M like `added`."""
        if middle.ndim == 2:
            return np.sum(self.core @ (middle * np.outer(self.unit, self.unit)) * self.core, axis=1) * self.unit**2
        if not len(self.reduced):
            return np.einsum("ij,j,ij->i", self.core, middle * self.unit**2, self.core) * self.unit**2
        general, copies = np.split(middle * self.unit**2, [self._size])
        weighted = self.reduced * copies[:, None]
        core = self.core @ (np.diag(general) + self.reduced.T @ weighted) @ self.core
        diagonal = self._diagonal(core, self.own * copies.reshape(self._shape).T[:, None] @ self.own)
        diagonal[self._size :] += 2 * np.sum(self._times_own(weighted) @ self.core * self.reduced, axis=1)
        return diagonal * self.unit**2

    def null_groups(self) -> tuple[list[np.ndarray], int]:
        """The groups of weights that can move together without curvature, and the number of such directions."""
        from scipy.sparse import coo_array, csgraph

        spectra = _eigen(self.schur), self.block_spectrum
        general, own = (_with_eigenvalues(1.0 * (values < RANK_TOLERANCE), axes) for values, axes in spectra)
        level, i, j = np.nonzero(np.abs(own) > 1e-9)
        links = np.hstack(
            [np.nonzero(np.abs(self.expand(general)) > 1e-9), self._size + level + self._shape[1] * np.array([i, j])]
        )
        graph = coo_array((np.ones(links.shape[1]), tuple(links)), shape=(len(self.unit),) * 2)
        members = np.unique(links)
        groups = pd.Series(members).groupby(csgraph.connected_components(graph, directed=False)[1][members]).indices
        nullity = sum(int(np.sum(values < RANK_TOLERANCE)) for values, _ in spectra)
        return [members[group] for group in groups.values()], nullity


def centred(curvature: BlockCurvature, added: np.ndarray, is_free: np.ndarray, groups: list[np.ndarray]) -> Covariance:
    """For weights less the mean of their group, where each group is a mask. There must be no copies."""

    def means(groups: list[np.ndarray]) -> np.ndarray:
        return np.sum([np.outer(group, group) / max(group.sum(), 1) for group in groups], axis=0)

    prior = added if added.ndim == 2 else np.diag(added)
    # Where no prior holds a group in place, any curvature will do for its mean, since centring takes it out again.
    pins = means(groups) * ~(means(groups) @ prior).any(1) * np.diagonal(curvature[0]).max()
    covariance = Covariance(curvature, prior + pins, is_free)
    unit, is_known = np.where(is_free, covariance.unit, 1), np.isfinite(covariance.std_errors())
    centring = np.eye(len(unit)) - means([group & is_known for group in groups]) * unit / unit[:, None]
    covariance.core = centring @ covariance.core @ centring.T
    return covariance


def without_copies(matrix: np.ndarray) -> BlockCurvature:
    """A dense matrix in the same form."""
    return BlockCurvature._make((matrix, np.zeros((0, 0, len(matrix))), np.zeros((0, 0, 0)), None))
