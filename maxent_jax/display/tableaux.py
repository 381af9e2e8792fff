"""Tableaux as linguists print them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from maxent_jax.display.cells import brief_number, counted, label, paper_number, typeset, without_dust
from maxent_jax.display.export import DIGITS, Exportable
from maxent_jax.display.formats.html import page_html
from maxent_jax.display.formats.text import page_text
from maxent_jax.display.grid import Column, Grid, Page
from maxent_jax.errors import flag

_WINNER = "☞"
_WIDE = 12  # Constraints. Past this many, a tableau leaves out those that it does not violate.
_TINY = 0.005  # A smaller weight may round to 0, and yet matter if its violations are large.
_PREVIEW_TABLEAUX, _PREVIEW_CANDIDATES, _PREVIEW_CONSTRAINTS = 10, 20, 16

_Parts = tuple[np.ndarray, np.ndarray]
"""The rows and the constraints to show of one tableau."""


class PrintedTableaux(Exportable):
    """Tableaux with their weights, violations, harmony, and predicted and observed probabilities.

    Harmony is the weighted sum of violations, so lower is better. The most probable candidate of each tableau is
    marked, as is any that ties with it. A notebook or a prompt shows only the start of a large set; ``print`` and
    `to_latex`, `to_word`, `to_html`, `to_markdown` and `to_text` give all of it. `Predictions.tableaux` makes these.

    Parameters
    ----------
    rows
        Predictions: Input, Output, optionally Hidden, Freq, the constraints, Predicted and Observed.
    tableau
        For each row, the number of its tableau.
    weights
        The weights, indexed by constraint.
    offsets
        For some constraints, what each row's speaker or word adds to the weight.
    labels
        Columns to print: under the input where a tableau has one value, and otherwise beside the candidates.
    short_names
        What to print for some constraints' names. A note gives the key.
    is_ranked
        Whether the weights are ranking values, which order the columns and give no harmony.
    counts, hide_unviolated
        As for `Predictions.tableaux`.
    """

    def __init__(
        self,
        rows: pd.DataFrame,
        tableau: np.ndarray,
        weights: pd.Series,
        *,
        offsets: Mapping[str, np.ndarray] | None = None,
        labels: Mapping[str, np.ndarray] | None = None,
        short_names: Mapping[str, str] | None = None,
        is_ranked: bool = False,
        counts: bool = False,
        hide_unviolated: bool | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self._inputs, self._outputs = rows["Input"].to_numpy(), rows["Output"].to_numpy()
        self._hidden = rows["Hidden"].to_numpy() if "Hidden" in rows else None
        self._counts = rows["Freq"].to_numpy(float) if flag(counts, "counts") else None
        self._violations = rows[list(weights.index)].to_numpy(float)
        self._predicted = rows["Predicted"].to_numpy(float)
        self._observed = rows["Observed"].to_numpy(float)
        self._names, self._short_names = list(weights.index), dict(short_names or {})
        self._weights = without_dust(weights.to_numpy(float))
        self._offsets = {self._names.index(name): values for name, values in (offsets or {}).items()}
        self._labels, self._notes, self._is_ranked = dict(labels or {}), list(notes), is_ranked
        self._hide_unviolated = (
            len(weights) > _WIDE if hide_unviolated is None else flag(hide_unviolated, "hide_unviolated")
        )
        numbers, _ = pd.factorize(np.asarray(tableau))
        self._order = np.argsort(numbers, kind="stable")
        self._starts = np.r_[0, np.cumsum(np.bincount(numbers))]

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __str__(self) -> str:
        return page_text(self._laid_out(list(self._tableaux()), _screen_number))

    def __repr__(self) -> str:
        return page_text(self._preview())

    def _repr_html_(self) -> str:
        return page_html(self._preview())

    def _page(self, digits: int) -> Page:
        return self._laid_out(list(self._tableaux()), lambda value: paper_number(value, digits), typeset)

    def _laid_out(
        self, tableaux: list[_Parts], number: Callable[[float], str], signed: Callable[[str], str] = str
    ) -> Page:
        shown = {self._names[column] for _, columns in tableaux for column in columns.tolist()}
        key = [f"{short} = {name}" for name, short in self._short_names.items() if name in shown and short != name]
        notes = [*[label("; ".join(key) + ".")] * bool(key), *map(label, self._notes)]
        return Page((self._grid(*parts, number, signed) for parts in tableaux), notes=notes)

    def _weights_at(self, row: int) -> np.ndarray:
        weights = self._weights.copy()
        for column, offsets in self._offsets.items():
            weights[column] += offsets[row]
        return weights

    def _tableaux(self, limit: int | None = None) -> Iterator[_Parts]:
        for number in range(len(self))[:limit]:
            rows = self._order[self._starts[number] : self._starts[number + 1]]
            columns = np.flatnonzero(self._violations[rows].any(axis=0) | (not self._hide_unviolated))
            yield rows, columns[np.argsort(-self._weights[columns], kind="stable")] if self._is_ranked else columns

    def _preview(self) -> Page:
        tableaux, cuts = [], {}
        if len(self) > _PREVIEW_TABLEAUX:
            cuts["tableaux"] = f"the first {_PREVIEW_TABLEAUX} of {counted(len(self), 'tableau', 'tableaux')}"
        for rows, columns in self._tableaux(_PREVIEW_TABLEAUX):
            if len(rows) > _PREVIEW_CANDIDATES:
                predicted = self._predicted[rows]
                likelihood = np.where(predicted == predicted.max(), np.inf, np.fmax(predicted, self._observed[rows]))
                rows = _largest(rows, likelihood, _PREVIEW_CANDIDATES)
                cuts["rows"] = f"the {_PREVIEW_CANDIDATES} likeliest candidates"
            if len(columns) > _PREVIEW_CONSTRAINTS:
                effect = np.ptp(self._violations[np.ix_(rows, columns)], axis=0) * np.abs(self._weights[columns])
                columns = _largest(columns, effect, _PREVIEW_CONSTRAINTS)
                cuts["columns"] = f"the {_PREVIEW_CONSTRAINTS} constraints with most effect"
            tableaux.append((rows, columns))
        page = self._laid_out(tableaux, _screen_number)
        cut = [f"[Showing {'; '.join(cuts.values())}. print() or to_html() gives all.]"] if cuts else []
        return page._replace(notes=[*page.notes, *cut])

    def _label_columns(self, rows: np.ndarray) -> list[Column]:
        """The pointing hand, the candidates, and whatever else tells the rows apart."""
        # Tied candidates can differ by rounding, since their harmonies are summed from different terms.
        wins = np.isclose(self._predicted[rows], self._predicted[rows].max(), rtol=1e-9, atol=0)
        shared, columns = [], [] if self._hidden is None else [Column(["Hidden", ""], _texts(self._hidden[rows]))]
        for name, values in self._labels.items():
            if len(set(cells := _texts(values[rows]))) > 1:
                columns.append(Column([label(name), ""], cells))
            elif cells[0]:
                shared.append(f"{label(name)}: {cells[0]}")
        candidates = Column([label(self._inputs[rows[0]]), "; ".join(shared)], _texts(self._outputs[rows]))
        return [Column(["", ""], [_WINNER * won for won in wins.tolist()]), candidates, *columns]

    def _grid(
        self, rows: np.ndarray, shown: np.ndarray, number: Callable[[float], str], signed: Callable[[str], str]
    ) -> Grid:
        violations, weights = self._violations[rows], self._weights_at(rows[0])
        columns = self._label_columns(rows)
        stub = len(columns)
        for at in shown.tolist():
            weight, effect = number(weights[at]), np.abs(weights[at] * violations[:, at]).max()
            if abs(weights[at]) < _TINY and effect >= 10 * _TINY and not weight.strip("0."):
                weight = signed(brief_number(weights[at]))
            head = [label(self._short_names.get(self._names[at], self._names[at])), weight]
            cells = [signed(brief_number(count)) if count else "" for count in violations[:, at].tolist()]
            columns.append(Column(head, cells, "c", is_ruled=True, may_turn=True))
        measures = {} if self._is_ranked else {"Harmony": violations @ weights}
        measures |= {"Predicted": self._predicted[rows], "Observed": self._observed[rows]}
        results = {name: list(map(number, values.tolist())) for name, values in measures.items()}
        if self._counts is not None:
            results["Count"] = list(map(brief_number, self._counts[rows].tolist()))
        first, *others = (
            Column([name, ""], cells, "r", is_joined=True, may_turn=True) for name, cells in results.items()
        )
        return Grid([*columns, replace(first, is_ruled=True), *others], stub)


def _screen_number(value: float) -> str:
    return "" if np.isnan(value) else f"{value:z.{DIGITS}f}"


def _texts(values: np.ndarray) -> list[str]:
    return [
        "" if pd.isna(value) else brief_number(value) if isinstance(value, float) else label(value) for value in values
    ]


def _largest(items: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """The items of greatest size, in their own order."""
    return items[np.sort(np.argsort(-sizes, kind="stable")[:count])]
