"""The random effects of a fitted model, as users read them."""

from collections.abc import Sequence
from itertools import combinations
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.display.cells import phrase
from maxent_jax.display.headings import interval_heading
from maxent_jax.errors import InputError
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.names import listed
from maxent_jax.results.frames import titled, weight_frame

FEW_TOKENS = 5
"""With fewer than this for a typical value, the Laplace approximation biases deviations noticeably."""


def _frame(offsets: Offsets, numbers: np.ndarray) -> pd.DataFrame:
    index, columns = pd.Index(offsets.values, name=offsets.column), pd.Index(offsets.constraints, name="constraint")
    title = f"Offsets to the weights, by {offsets.column}"
    return titled(pd.DataFrame(numbers, index, columns, copy=True), title, as_typed=[offsets.column, *columns])


def _correlations(offsets: Offsets) -> np.ndarray:
    rows = offsets.factor / np.where(offsets.sigmas > 0, offsets.sigmas, np.nan)[:, None]
    return np.clip(rows @ rows.T, -1, 1)


def chosen_column(random: tuple[Offsets, ...], column: str | None) -> int:
    """The place of a column of `random`; by default the first."""
    columns = [each.column for each in random]
    if not columns:
        raise InputError("This model has no offsets. Fit it with random, as in random={'Speaker': ['Max']}.")
    if column is not None and (not isinstance(column, str) or column not in columns):
        raise InputError(f"The model has no offsets by {column!r:.80}. Choose from {listed(columns)}.")
    return 0 if column is None else columns.index(column)


def offset_table(offsets: Offsets, columns: dict[str, np.ndarray], level: float, notes: Sequence[str] = ()) -> Any:
    """A row a value and constraint, from `columns` that are each (value, constraint)."""
    index = pd.MultiIndex.from_product([offsets.values, offsets.constraints], names=[offsets.column, "constraint"])
    table = pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)
    title = f"Offsets to the weights, by {offsets.column}"
    return titled(table, title, notes, headings=interval_heading(level), as_typed=[offsets.column])


class WithOffsets:
    """A model that may have random effects."""

    random: tuple[Offsets, ...]

    @property
    def random_k(self) -> int:
        """The number of deviations and correlations."""
        return sum(each.k for each in self.random)

    @property
    def random_sigmas(self) -> pd.Series:
        """The standard deviation of the offsets, indexed by (column, constraint)."""
        terms = [(each.column, name) for each in self.random for name in each.constraints]
        sigmas = [sigma for each in self.random for sigma in each.sigmas]
        return pd.Series(sigmas, pd.MultiIndex.from_tuples(terms, names=["column", "constraint"]), float, "sigma")

    @property
    def random_correlations(self) -> dict[str, pd.DataFrame]:
        """For each column whose offsets are `correlated`, their correlations: NaN where a deviation is 0."""
        return {
            each.column: weight_frame(
                pd.DataFrame(_correlations(each), each.constraints, each.constraints),
                f"Correlations of the offsets by {each.column}",
            )
            for each in self.random
            if each.is_correlated
        }

    @property
    def offsets(self) -> dict[str, pd.DataFrame]:
        """For each column of `random`, what each observed value adds to the weights: (value, constraint)."""
        return {each.column: _frame(each, each.modes) for each in self.random}

    def offset_intervals(self, column: str | None = None, level: float = 0.95) -> pd.DataFrame:
        """A row a value and constraint: offset, std_error, lower and upper. By default, for the first column.

        As in lme4, the intervals take the weights and the deviations as known.
        """
        chosen = self.random[chosen_column(self.random, column)]
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, as in 0.95, not be {level}.")
        modes, errors = chosen.modes, chosen.std_errors
        margin = NormalDist().inv_cdf((1 + level) / 2) * errors
        columns = {"offset": modes, "std_error": errors, "lower": modes - margin, "upper": modes + margin}
        return offset_table(chosen, columns, level)

    def plot_offsets(
        self, column: str | None = None, ax: Any = None, *, level: float = 0.95, width: float | None = None
    ) -> Any:
        """Plot one column's offsets with their intervals, by default the first column's, and return the axes."""
        from maxent_jax.display.plots.offsets import plot_offsets

        return plot_offsets(self.offset_intervals(column, level), ax, width=width)

    def _random_parameters(self) -> pd.Series:
        """The deviations and correlations, under a reader's names."""
        found = {f"SD of {name} by {column}": sigma for (column, name), sigma in self.random_sigmas.items()}
        for column, table in self.random_correlations.items():
            for first, second in combinations(table.index, 2):
                found[f"Correlation of {first} and {second} by {column}"] = table.loc[first, second]
        return pd.Series(found, dtype=float)

    def _random_notes(self, *, for_paper: bool = False) -> list[str]:
        """`for_paper` leaves the rounding to the table."""
        notes: list[str] = []
        for each in self.random:
            for name, sigma in zip(each.constraints, each.sigmas.tolist(), strict=True):
                size = sigma if for_paper else f"{sigma:.4g}"
                size = size if sigma else "0, on its bound: they differ no more than chance would make them"
                among = f"{len(each.values):,} values of {each.column}"
                notes.append(phrase("Deviation of {} among {}: {}.", name, among, size))
            for i, j in combinations(range(len(each.constraints)), 2) if each.is_correlated else ():
                if not np.isnan(value := float(_correlations(each)[i, j])):
                    pair = f"{each.constraints[i]} and {each.constraints[j]} by {each.column}"
                    size, bound = value if for_paper else f"{value:.3f}", ", on its bound" * (abs(value) > 1 - 1e-9)
                    notes.append(phrase("Correlation of {}: {}{}.", pair, size, bound))
        return notes + self._approximation_notes()

    def _approximation_notes(self) -> list[str]:
        return [
            f"Most values of {each.column} have under {FEW_TOKENS} tokens, so the Laplace approximation may bias "
            "their deviation."
            for each in self.random
            if np.median(each.tokens) < FEW_TOKENS
        ]
