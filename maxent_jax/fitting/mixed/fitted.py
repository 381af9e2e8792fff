"""What a fit with random effects finds beside its weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxent_jax.core.run.modes import survey_fits
from maxent_jax.fitting.mixed.effects import RandomEffects
from maxent_jax.tableaux.table import Table

ZERO = 1e-4
"""A fit only approaches a deviation of 0. One below this many natural units moves no probability by 1e-8, and is 0."""


@dataclass(frozen=True, eq=False)
class Offsets:
    """The fitted offsets of one column's observed values."""

    column: str
    constraints: list[str]
    is_correlated: bool
    factor: np.ndarray
    """(constraint, constraint): lower triangular. Times its transpose, it is the covariance of the offsets."""
    values: list[Any]
    tokens: np.ndarray
    """(value,)."""
    modes: np.ndarray
    """(value, constraint)."""
    std_errors: np.ndarray
    """(value, constraint): given the weights and the covariance."""

    @property
    def sigmas(self) -> np.ndarray:
        return np.linalg.norm(self.factor, axis=1)

    @property
    def k(self) -> int:
        """The number of deviations and correlations."""
        size = len(self.constraints)
        return size * (size + 1) // 2 if self.is_correlated else size

    def violations(self, table: Table) -> np.ndarray:
        """(row, constraint): of the constraints that have these offsets."""
        return table.violations[:, [table.constraints.index(name) for name in self.constraints]]

    def loadings(self, table: Table) -> np.ndarray:
        """(row, constraint): times standard normal variables, they give what a new value adds to each harmony."""
        return self.violations(table) @ self.factor


def settle(random: RandomEffects, entries: np.ndarray) -> np.ndarray:
    """The factor's entries, with those that have all but reached 0 put on it."""
    return np.where(np.abs(entries) < ZERO * random.units, 0, entries)


def _survey(random: RandomEffects, weights: np.ndarray, entries: np.ndarray, *, hessian: bool) -> list[np.ndarray]:
    counts, parameters = random.compiled.counts[None], np.r_[random.compiled.pad(weights), entries][None]
    return [field[0] for field in survey_fits(random.design, counts, np.zeros(1, int), parameters, hessian=hessian)]


def find_offsets(random: RandomEffects, weights: np.ndarray, entries: np.ndarray) -> tuple[float, tuple[Offsets, ...]]:
    """The marginal log likelihood of all the data at these parameters, and each column's offsets."""
    compiled, table = random.compiled, random.compiled.table
    loglik, modes, variances, _ = _survey(random, weights, entries, hessian=False)
    observed, found = np.flatnonzero(table.counts), []
    for column, constraints, level in random.groupings:
        levels, first = np.unique(level[observed], return_index=True)
        rows, terms = observed[first], random.terms[column]
        tableaux = compiled.tableau[compiled.slot[rows]]
        offsets = Offsets(
            column,
            [table.constraints[k] for k in constraints],
            is_correlated=(terms.start + 1, terms.start) in random.design.layout.entries,
            factor=random.factor(entries)[terms, terms],
            values=table.extras[column].iloc[rows].tolist(),
            tokens=np.bincount(level, table.counts)[levels],
            modes=modes[terms, tableaux].T + 0.0,  # Adding 0 turns -0 into 0.
            std_errors=np.sqrt(np.maximum(variances[terms, tableaux].T, 0)),
        )
        found.append(offsets)
    return float(loglik), tuple(found)


def marginal_information(random: RandomEffects, weights: np.ndarray, entries: np.ndarray) -> np.ndarray:
    """The information on the padded weights, less what is lost by not knowing the deviations and correlations."""
    matrix, width, units = _survey(random, weights, entries, hessian=True)[-1], random.compiled.width, random.units
    between, own = matrix[:width, width:] * units, matrix[width:, width:] * np.outer(units, units)
    # Where the covariance is singular, several factors give it, and the directions among them carry no information.
    return matrix[:width, :width] - between @ np.linalg.pinv(np.nan_to_num(own), 1e-8, hermitian=True) @ between.T
