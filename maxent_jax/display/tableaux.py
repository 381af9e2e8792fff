"""Tableaux as linguists print them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from maxent_jax.display.cells import GAP, brief_number, counted, fixed_number, label, without_dust
from maxent_jax.display.grid import Grid, page_html, page_text
from maxent_jax.display.latex import grid_latex, page_latex
from maxent_jax.errors import InputError, flag

_WINNER = "☞"
_WIDE = 12  # Constraints. Past this many, a tableau leaves out those that it does not violate.
_PREVIEW_TABLEAUX, _PREVIEW_CANDIDATES, _PREVIEW_CONSTRAINTS = 10, 20, 16
_PAGE_CANDIDATES, _PAGE_CONSTRAINTS = 30, 16
_TEXT_WIDTH = 120
_RESULTS_WIDTH = len(" | Harmony  Predicted  Observed")
_LINE_CHARACTERS = 45  # Constraint names that are longer than this, all together, stand upright in LaTeX.

_Parts = tuple[np.ndarray, np.ndarray, float]
"""The rows and the constraints to show of one tableau, and its highest probability."""


class PrintedTableaux:
    """Tableaux with their weights, violations, harmony, and predicted and observed probabilities.

    Harmony is the weighted sum of violations, so lower is better. The most probable candidate of each tableau is
    marked, as is any that ties with it. A notebook or a prompt shows only the start of a large set; ``print``,
    `to_text`, `to_html` and `to_latex` give all of it.

    Parameters
    ----------
    rows
        Predictions: Input, Output, optionally Hidden, the constraints, Predicted and Observed.
    tableau
        For each row, the number of its tableau.
    weights
        The weights, indexed by constraint.
    inputs
        Show only the tableaux of this input, or these inputs.
    hide_unviolated
        Whether each tableau leaves out the constraints that none of its candidates violates. By default it does so
        when there are more than 12 constraints.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        tableau: np.ndarray,
        weights: pd.Series,
        *,
        inputs: str | Iterable[str] | None = None,
        hide_unviolated: bool | None = None,
    ) -> None:
        self._labels = [rows[name].to_numpy() for name in ("Input", "Output", "Hidden") if name in rows]
        self._violations = rows[list(weights.index)].to_numpy(float)
        self._predicted = rows["Predicted"].to_numpy(float)
        self._observed = rows["Observed"].to_numpy(float)
        self._names = [label(name) for name in weights.index]
        self._weights = weights.to_numpy(float)
        self._weight_cells = [fixed_number(weight, 3) for weight in without_dust(self._weights)]
        self._hide_unviolated = (
            len(weights) > _WIDE if hide_unviolated is None else flag(hide_unviolated, "hide_unviolated")
        )

        kept = np.arange(len(rows)) if inputs is None else _rows_of(rows["Input"], inputs)
        numbers, _ = pd.factorize(np.asarray(tableau)[kept])
        self._order = kept[np.argsort(numbers, kind="stable")]
        self._starts = np.r_[0, np.cumsum(np.bincount(numbers))]

    def __len__(self) -> int:
        return len(self._starts) - 1

    def to_text(self, *, width: int | None = _TEXT_WIDTH) -> str:
        """All the tableaux as aligned text. One that is wider than `width` characters continues underneath."""
        return page_text(grid for parts in self._tableaux() for grid in self._wrapped(*parts, width))

    def to_html(self) -> str:
        """All the tableaux as a fragment of HTML."""
        return page_html(self._grid(*parts) for parts in self._tableaux())

    def to_latex(self, *, standalone: bool = False) -> str:
        r"""All the tableaux as LaTeX. One that is too large for a page continues in further tables.

        Labels stay in Unicode, so compile with XeLaTeX or LuaLaTeX, and a font that has the IPA::

            \usepackage{graphicx}
            \usepackage{fontspec}
            \setmainfont{Charis SIL}

        Parameters
        ----------
        standalone
            Give a whole document, which picks a font with the IPA from those installed.
        """
        tables = []
        for rows, columns, best in self._tableaux():
            for some_rows in _pieces(rows, _PAGE_CANDIDATES):
                pieces = _pieces(columns, _PAGE_CONSTRAINTS)
                for some_columns in pieces:
                    grid = self._grid(some_rows, some_columns, best, continues=some_columns is not pieces[-1])
                    crowded = sum(len(self._names[column]) for column in some_columns) > _LINE_CHARACTERS
                    upright = len(self._labels) + np.arange(len(some_columns) if crowded else 0)
                    tables.append(grid_latex(grid, upright=upright.tolist()))
        return page_latex(tables, standalone=standalone)

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        tableaux, note = self._preview()
        return page_text((grid for parts in tableaux for grid in self._wrapped(*parts, _TEXT_WIDTH)), note=note)

    def _repr_html_(self) -> str:
        tableaux, note = self._preview()
        return page_html((self._grid(*parts) for parts in tableaux), note=note)

    def _tableaux(self, limit: int | None = None) -> Iterator[_Parts]:
        for number in range(len(self))[:limit]:
            rows = self._order[self._starts[number] : self._starts[number + 1]]
            shown = self._violations[rows].any(axis=0) | (not self._hide_unviolated)
            yield rows, np.flatnonzero(shown), self._predicted[rows].max()

    def _preview(self) -> tuple[list[_Parts], str | None]:
        tableaux, cuts = [], {}
        if len(self) > _PREVIEW_TABLEAUX:
            cuts["tableaux"] = f"the first {_PREVIEW_TABLEAUX} of {counted(len(self), 'tableau', 'tableaux')}"
        for rows, columns, best in self._tableaux(_PREVIEW_TABLEAUX):
            if len(rows) > _PREVIEW_CANDIDATES:
                likelihood = np.fmax(self._predicted[rows], self._observed[rows])
                rows = _largest(rows, np.where(self._predicted[rows] == best, np.inf, likelihood), _PREVIEW_CANDIDATES)
                cuts["rows"] = f"the {_PREVIEW_CANDIDATES} likeliest candidates"
            if len(columns) > _PREVIEW_CONSTRAINTS:
                effect = np.ptp(self._violations[np.ix_(rows, columns)], axis=0) * np.abs(self._weights[columns])
                columns = _largest(columns, effect, _PREVIEW_CONSTRAINTS)
                cuts["columns"] = f"the {_PREVIEW_CONSTRAINTS} constraints with most effect"
            tableaux.append((rows, columns, best))
        return tableaux, f"[Showing {'; '.join(cuts.values())}. print() or to_html() gives all.]" if cuts else None

    def _wrapped(self, rows: np.ndarray, columns: np.ndarray, best: float, width: int | None) -> Iterator[Grid]:
        start = 0
        if width is not None:
            inputs, outputs, *parses = (max(len(str(text)) for text in texts[rows]) for texts in self._labels)
            room = width - _RESULTS_WIDTH - 3 - max(inputs, outputs) - sum(max(parse, 6) + 2 for parse in parses)
            used = 0
            for at, column in enumerate(columns):
                needed = 3 + max(len(self._names[column]), len(self._weight_cells[column]))
                if used and used + needed > room:
                    yield self._grid(rows, columns[start:at], best, continues=True)
                    start, used = at, 0
                used += needed
        yield self._grid(rows, columns[start:], best)

    def _grid(self, rows: np.ndarray, columns: np.ndarray, best: float, *, continues: bool = False) -> Grid:
        """A tableau, or some of its columns. If more columns follow, the results wait for the last of them."""
        inputs, *candidates = self._labels
        violations = self._violations[rows]
        harmony = violations @ self._weights
        results = {"Harmony": harmony, "Predicted": self._predicted[rows], "Observed": self._observed[rows]}
        if continues:
            results = {GAP: np.full(len(rows), np.nan)}
        # Tied candidates can differ by rounding, since their harmonies are summed from different terms.
        wins = np.isclose(self._predicted[rows], best, rtol=1e-9, atol=0)

        names = ["", label(inputs[rows[0]]), "Hidden"][: len(self._labels)]
        head = [
            [*names, *(self._names[column] for column in columns), *results],
            [*[""] * len(names), *(self._weight_cells[column] for column in columns), *[""] * len(results)],
        ]
        body = [
            [
                _WINNER if wins[at] else "",
                *("" if pd.isna(texts[row]) else label(texts[row]) for texts in candidates),
                *(brief_number(count) if count else "" for count in violations[at, columns].tolist()),
                *(_three_decimals(values[at]) for values in results.values()),
            ]
            for at, row in enumerate(rows)
        ]
        rules = frozenset(range(len(names), len(names) + len(columns) + 1))
        return Grid(head, body, "l" * len(names) + "c" * len(columns) + "r" * len(results), rules)


def _three_decimals(value: float) -> str:
    return "" if np.isnan(value) else f"{value:z.3f}"


def _rows_of(labels: pd.Series, inputs: str | Iterable[str]) -> np.ndarray:
    wanted = list(inputs) if pd.api.types.is_list_like(inputs) else [inputs]
    known = set(labels)
    for name in wanted:
        if name not in known:
            examples = ", ".join(map(repr, labels.unique()[:5]))
            raise InputError(f"No tableau has the input {name!r}. Give it as in the Input column, such as {examples}.")
    return np.flatnonzero(labels.isin(wanted))


def _pieces(items: np.ndarray, size: int) -> list[np.ndarray]:
    return np.array_split(items, max(1, -(-len(items) // size)))


def _largest(items: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """The items of greatest size, in their own order."""
    return items[np.sort(np.argsort(-sizes, kind="stable")[:count])]
