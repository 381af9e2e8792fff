"""Constraints that the data cannot tell apart."""

from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.fitting.identification.rankings import find_conflicts, floating_groups
from maxent_jax.tableaux.compile import Compiled
from maxent_jax.tableaux.observed import observed_tableaux

RANK_TOLERANCE = 1e-12
"""A unit column whose squared distance from the others is below this counts as their combination."""
SAMPLE = 2048


class Ridge(NamedTuple):
    """A group of constraints whose weights can move together and change no difference in harmony: a null space."""

    columns: np.ndarray
    directions: np.ndarray
    """(column, direction), orthonormal."""


def contrasts(compiled: Compiled, slots: np.ndarray, reference: np.ndarray, basis: Any = None) -> Any:
    """The violations of `slots` less those of one `reference` slot of the same tableau, times any `basis`."""
    matrix = compiled.matrix if basis is None else compiled.matrix @ basis
    leader = np.zeros(compiled.tableau[-1] + 1, np.intp)
    leader[compiled.tableau[reference]] = reference
    return matrix[slots] - matrix[leader[compiled.tableau[slots]]]


def dense(matrix: Any) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def find_ridges(compiled: Compiled, slots: np.ndarray, columns: np.ndarray) -> list[Ridge]:
    """The ways in which the weights of `columns` can move and change no difference in harmony among `slots`."""
    if (stride := len(slots) // max(SAMPLE, 20 * len(columns))) > 3:
        # Fewer tableaux have the same ridges or more, and checking theirs is far quicker than finding them all.
        ridges = _ridges(compiled, slots[compiled.tableau[slots] % stride == 0], columns)
        basis = spanning(ridges, len(compiled.table.constraints))
        scale = compiled.data.scale[: len(basis)] @ np.abs(basis)
        if not ridges or (np.abs(contrasts(compiled, slots, slots, basis)) <= 1e-9 * scale).all():
            return ridges
    return _ridges(compiled, slots, columns)


def surely_no_ridges(compiled: Compiled, grammar: Grammar, counts: np.ndarray) -> np.ndarray:
    """(data set,): a quick test for many that each observe a few of the tableaux. False leaves the question open."""
    if grammar.reads_tableaux or (observed := observed_tableaux(compiled, counts)) is None:
        return np.zeros(len(counts), bool)
    # For such a grammar the violations were compiled as differences from one candidate's.
    violations: Any = observed[0].violations
    differences = violations.matrix[:, : len(compiled.table.constraints)]
    units = differences / np.maximum(np.linalg.norm(differences, axis=2, keepdims=True), 1e-300)
    return np.linalg.eigvalsh(units @ units.swapaxes(1, 2))[:, 0] > 1e4 * RANK_TOLERANCE


def spanning(ridges: list[Ridge], size: int) -> np.ndarray:
    """(constraint, direction): the directions of all the ridges."""
    basis, start = np.zeros((size, sum(directions.shape[1] for _, directions in ridges))), 0
    for columns, directions in ridges:
        basis[columns, start : start + directions.shape[1]] = directions
        start += directions.shape[1]
    return basis


def _ridges(compiled: Compiled, slots: np.ndarray, columns: np.ndarray) -> list[Ridge]:
    from scipy.linalg import blas, lapack

    differences = contrasts(compiled, slots, slots)[:, columns]
    gram = dense(differences.T @ differences)
    norms = np.sqrt(gram.diagonal())
    ridges = [Ridge(columns[[k]], np.ones((1, 1))) for k in np.flatnonzero(norms == 0)]
    used = np.flatnonzero(norms)
    if not len(used):
        return ridges
    gram = gram if len(used) == len(gram) else gram[np.ix_(used, used)]
    gram /= norms[used]
    gram /= norms[used, None]
    factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=RANK_TOLERANCE, overwrite_a=True)
    if rank == len(used):
        return ridges
    order = used[pivots - 1]
    # SciPy's solve_triangular wakes threads however small the system, which can cost milliseconds.
    basis = np.vstack([blas.dtrsm(-1.0, factor[:rank, :rank], factor[:rank, rank:]), np.eye(len(used) - rank)])
    basis[np.abs(basis) < 1e-9] = 0

    group = np.arange(len(order))
    for direction in basis.T:
        joined = group[direction != 0]
        group[(group[:, None] == joined).any(1)] = joined[0]
    for label in np.unique(group[basis.any(1)]):
        members = np.flatnonzero(group == label)
        members = members[np.argsort(order[members])]
        directions = basis[members][:, basis[members].any(0)] / norms[order[members], None]
        ridges.append(Ridge(columns[order[members]], np.linalg.qr(directions)[0]))
    return ridges


def shift_ridges(compiled: Compiled, conflicts: np.ndarray, columns: np.ndarray) -> list[Ridge]:
    """Those of ranking values: a shift of each group that nothing ties to a fixed value."""
    columns = columns[~compiled.data.is_slope[columns]]
    return [Ridge(group, np.full((len(group), 1), len(group) ** -0.5)) for group in floating_groups(conflicts, columns)]


def grammar_ridges(compiled: Compiled, grammar: Grammar, slots: np.ndarray, columns: np.ndarray) -> list[Ridge]:
    """The ways in which weights can move and change no probability. Clipping tells apart all that ever matter."""
    if grammar.ranks_constraints:
        return shift_ridges(compiled, find_conflicts(compiled, slots), columns)
    ridges = find_ridges(compiled, slots, columns)
    return ridges if grammar.follows_harmony else [ridge for ridge in ridges if len(ridge.columns) == 1]


def count_dimensions(basis: np.ndarray, mask: np.ndarray) -> int:
    """How many combinations of the masked weights the data determine, given the basis of all the ridges."""
    broken = np.linalg.matrix_rank(basis[~mask], tol=1e-9) if basis[~mask].size else 0
    return int(mask.sum() - basis.shape[1] + broken)
