"""Several models in one table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from maxent_jax.display.cells import column_cells, digits_for, label, paper_number, phrase
from maxent_jax.display.export import DIGITS
from maxent_jax.display.grid import PADDING, Column, Grid, Page
from maxent_jax.display.headings import HEADINGS
from maxent_jax.fitting.criteria import caution, information_criterion
from maxent_jax.results.model import Model
from maxent_jax.results.report import Report

_STATISTICS = ("loglik", "k", "n", "aic", "bic")
_WIDTH = 92
"""Characters across a page. A wider table has its standard errors under the weights."""
_MARKS = "ᵃᵇᶜᵈᵉᶠ"


@dataclass(frozen=True, repr=False, eq=False)
class SideBySide(Report):
    """`table` has two columns a model, its values and their standard errors, and ends in the statistics of fit."""

    remarks: np.ndarray | None = None
    """(weight, model): the mark of each weight's footnote, if it has one."""

    def _screen(self, *, is_cut: bool) -> Page:
        return self._edited(DIGITS, None, None)

    def _page(self, digits: int) -> Page:
        assert self.remarks is not None
        values, weights = self.table.to_numpy(float), len(self.remarks)
        fit = len(values) - len(_STATISTICS)
        names = [*map(label, self.table.index[:fit]), *(HEADINGS[name] for name in _STATISTICS)]
        columns = [Column([HEADINGS["constraint"]], names)]
        for at, marks in enumerate(self.remarks.T):
            decimals = [digits_for(error, digits) for error in values[:, 2 * at + 1]]
            estimates, errors = (list(map(paper_number, values[:, 2 * at + side], decimals)) for side in (0, 1))
            for row in (fit + _STATISTICS.index(count) for count in ("k", "n")):
                [estimates[row]] = column_cells([values[row, 2 * at]], digits)
            beside = [
                phrase("{}" + mark, f"({error})" if error else "")
                for error, mark in zip(errors, [*marks, *[""] * (len(values) - weights)], strict=True)
            ]
            columns += [Column([label(self.table.columns[2 * at])], estimates, "r")]
            columns += [Column(["(SE)"], beside, is_joined=True)]
        notes = self.notes
        if sum(column.width + PADDING for column in columns) > _WIDTH:
            pairs = [(columns[0], Column([], [""] * len(names))), *zip(columns[1::2], columns[2::2], strict=True)]
            columns = [_stacked(upper, lower, weights) for upper, lower in pairs]
            weights, fit, notes = 2 * weights, fit + weights, ["Standard errors are in parentheses.", *notes]
        return Page([Grid(columns, breaks=frozenset({weights, fit} - {0}))], self.title, notes)


def _stacked(upper: Column, lower: Column, count: int) -> Column:
    """The upper column, with a cell of the lower under each of its first `count`."""
    pairs = zip(upper.body[:count], lower.body, strict=False)
    return replace(upper, body=[*(cell for pair in pairs for cell in pair), *upper.body[count:]])


def side_by_side(models: Mapping[str, Model]) -> SideBySide:
    """Weights with their standard errors, then any random effects, then the statistics of fit."""
    tables = [model.intervals() for model in models.values()]
    weights, errors, remarks = (
        pd.concat([table[name] for table in tables], axis=1, sort=False) for name in ("weight", "std_error", "note")
    )
    spreads = pd.concat([model._random_parameters() for model in models.values()], axis=1, sort=False)
    values = np.vstack([weights, spreads, np.transpose([_statistics(model) for model in models.values()])])
    paired = np.full((len(values), len(models), 2), np.nan)
    paired[:, :, 0], paired[: len(errors), :, 1] = values, errors
    table = pd.DataFrame(
        paired.reshape(len(values), -1),
        pd.Index([*weights.index, *spreads.index, *_STATISTICS], name="constraint"),
        [name + ending for name in models for ending in ("", ".std_error")],
    )
    said = remarks.fillna("").to_numpy(object)
    marks = dict(zip(filter(None, pd.unique(said.ravel())), _MARKS, strict=False))
    notes = [phrase(mark + " {}.", remark.capitalize()) for remark, mark in marks.items()]
    marked = np.vectorize(lambda remark: marks.get(remark, ""), otypes=[object])(said)
    return SideBySide("Weights and fit", table, [*notes, *_notes(models)], marked, as_typed=list(table))


def _statistics(model: Model) -> list[float]:
    criteria = [
        float(information_criterion(method, model.loglik, model.k, model.n or np.nan)) for method in ("aic", "bic")
    ]
    return [model.loglik, model.k, model.n, *criteria]


def _notes(models: Mapping[str, Model]) -> list[str]:
    """What was fitted, and what each model's own summary would caution, said once for all that it holds of."""
    holders: dict[str, list[str]] = {}
    for name, model in models.items():
        cautions = *model._ridge_notes(), *model._approximation_notes(), *model._cautions()
        for note in [phrase("Grammar: {}.", model._paper_kind()), *cautions]:
            holders.setdefault(note, []).append(name)
    notes = [
        note if len(names) == len(models) else phrase("({}) {}", ", ".join(names), note)
        for note, names in holders.items()
    ]
    first, *others = models.values()
    if any(
        other.provenance.observations != first.provenance.observations or not math.isclose(other.n, first.n)
        for other in others
    ):
        return [*notes, "The models were fitted to different data, so their likelihoods, AIC and BIC do not compare."]
    costs = {name: model.provenance.prior_cost for name, model in models.items()}
    doubt = caution(any(model.is_fractional for model in models.values()), costs)
    return [*notes, *[f"On AIC and BIC: {doubt}"] * bool(doubt)]
