"""Predicted probabilities beside the observed ones."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from maxent_jax.core.grammars import grammar_named
from maxent_jax.display.cells import phrase
from maxent_jax.display.headings import grammar_name
from maxent_jax.errors import InputError, flag
from maxent_jax.files.read import load_table
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.names import listed, position
from maxent_jax.fitting.sampling_error import Sampled, SamplingError
from maxent_jax.results.frames import titled
from maxent_jax.results.mixed_predictions import known_offsets, prediction_notes
from maxent_jax.results.model import Model
from maxent_jax.results.pooling import pooled_shares, r_squared
from maxent_jax.results.report import Report, Reported
from maxent_jax.tableaux.columns import as_names
from maxent_jax.tableaux.table import Table
from maxent_jax.tableaux.terms import label_text

if TYPE_CHECKING:
    from maxent_jax.display.tableaux import PrintedTableaux

RESULT_COLUMNS = ("Predicted", "PredictedOutput", "PredictedLower", "PredictedUpper", "Observed", "Error")

Pool = bool | str | Sequence[str]


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Reported, Sampled):
    """The result of `predict_probabilities`."""

    loglik: float
    """The log likelihood of the observations."""
    predictions: pd.DataFrame
    """Input, Output, Freq, any reserved columns, the constraints, Predicted, Observed and Error, in the caller's order.

    With hidden structure, Predicted is each parse's probability, and PredictedOutput, Observed and Error its output's.
    """
    grammar: str
    points: int | None
    weights: pd.Series
    temperature: float
    table: Table
    _find_sampling_error: Callable[[], SamplingError]
    model: Model | None = field(kw_only=True)
    """The model that predicted, unless the weights were given by hand."""
    _source: Any = field(kw_only=True)
    """The tableaux as they were given, with any columns that the grammar does not use."""

    def __post_init__(self) -> None:
        heat = "" if self.temperature == 1 else f" at temperature {self.temperature:g}"
        title, typed = f"Predictions ({grammar_name(self.grammar)}{heat})", [*self.table.extras, *self.weights.index]
        notes = [phrase("Log likelihood {}.", self.loglik, rows=len(self.predictions))] * bool(self.table.counts.any())
        object.__setattr__(self, "predictions", titled(self.predictions, title, notes, as_typed=typed))

    @property
    def random(self) -> tuple[Offsets, ...]:
        """The random effects of `model`, if any."""
        return () if self.model is None else self.model.random

    @property
    def outputs(self) -> pd.DataFrame:
        """A row an output, summed over any parses: its labels, Freq, Predicted, Observed and Error."""
        frame = self.predictions.drop(columns=[*self.weights.index, "Hidden"], errors="ignore")
        if self.table.first_parse is None:
            return frame
        frame["Predicted"] = frame.pop("PredictedOutput")
        return frame[self.table.first_parse == np.arange(len(frame))]

    def _column(self, name: str) -> pd.Series:
        """A column of `predictions`, or one of the tableaux that the grammar did not use."""
        if name in self.predictions:
            return self.predictions[name]
        table = self.table
        if name not in table.left_out:
            known = [column for column in self.predictions if column not in RESULT_COLUMNS]
            raise InputError(
                f"There is no column {name!r}. Choose from {listed([*sorted(table.left_out), *known], 30)}."
            )
        again = load_table(
            self._source, constraints=table.constraints[: table.own], labels=[*table.extras, name], any_sign=True
        )
        if not np.array_equal(again.outputs, table.outputs):
            raise InputError(
                f"The tableaux have changed since these predictions. Predict again, with labels=[{name!r}]."
            )
        return again.extras[name]

    def tableaux(
        self,
        inputs: str | Iterable[str] | None = None,
        *,
        where: Mapping[str, Any] | None = None,
        counts: bool = False,
        labels: str | Sequence[str] | None = None,
        short_names: bool | Mapping[str, str] = False,
        hide_unviolated: bool | None = None,
    ) -> "PrintedTableaux":
        """The tableaux as linguists print them, with `to_latex`, `to_word`, `to_html`, `to_markdown` and `to_text`.

        Parameters
        ----------
        inputs
            Show only the tableaux of this input, or these inputs.
        where
            Show only those with these values of other columns, as in ``{"Speaker": ["ann", "bo"]}``.
        counts
            Add a column of the observed counts.
        labels
            The label columns to print, such as the speaker. By default, those in `predictions`.
        short_names
            True for the short names of an OTSoft file, or a dict from names to short ones. A note gives the key.
        hide_unviolated
            Whether each tableau leaves out the constraints that none of its candidates violates. By default it does so
            when there are more than 12 constraints.
        """
        from maxent_jax.display.tableaux import PrintedTableaux

        if not isinstance(where, Mapping | None):
            raise InputError(f"where needs a column and its values, as in {{'Speaker': 'ann'}}, not {where!r:.80}.")
        table, rows = self.table, self._rows_with({**(where or {}), **({} if inputs is None else {"Input": inputs})})
        frame = self.predictions.iloc[rows]
        if table.terms:  # They count towards the harmony, so they are printed as columns.
            added = table.all_violations(rows)[:, table.own :]
            frame = pd.concat([frame, pd.DataFrame(added, frame.index, table.constraints[table.own :])], axis=1)
        unprinted = ("Tableau", "Hidden", "Input", "Output")  # The last two are labels if a weight depends on them.
        names = [name for name in table.extras if name not in unprinted] if labels is None else labels
        offsets, notes = known_offsets(table, self.random), prediction_notes(table, self.random)
        if any(values[rows].any() for values in offsets.values()):
            notes.insert(0, f"Weights include the offsets by {listed(each.column for each in self.random)}.")
        if self.temperature != 1:
            notes.append(f"Predictions are at temperature {self.temperature:g}, which divides the weights.")
        return PrintedTableaux(
            frame,
            table.tableau[rows],
            self.weights,
            offsets={name: values[rows] for name, values in offsets.items()},
            labels={name: self._column(name).to_numpy()[rows] for name in as_names(names)},
            short_names=self._short_names(short_names),
            is_ranked=grammar_named(self.grammar).ranks_constraints,
            counts=counts,
            hide_unviolated=hide_unviolated,
            notes=notes,
        )

    def _rows_with(self, values: Mapping[str, Any]) -> np.ndarray:
        """The rows of the tableaux that have one of the wanted values in each column."""
        tableau = self.table.tableau
        is_kept = np.ones(len(tableau), bool)
        for name, given in values.items():
            texts = self._column(name).map(label_text)
            wanted = list(map(label_text, given if pd.api.types.is_list_like(given) else [given]))
            if missing := sorted({*wanted} - {*texts}):
                examples = ", ".join(map(repr, texts.unique()[:5]))
                raise InputError(
                    f"No tableau has the {name} {missing[0]!r}. Give it as in that column, such as {examples}."
                )
            is_kept &= np.isin(tableau, tableau[texts.isin(wanted)])
        if not is_kept.any():
            raise InputError(f"No tableau has all that is asked of {listed(values)}. Ask for more values.")
        return np.flatnonzero(is_kept)

    def _short_names(self, given: bool | Mapping[str, str]) -> dict[str, str]:
        table = self.table
        if isinstance(given, Mapping):
            kept = {name: short for name, short in given.items() if name not in table.left_out}
            return {table.constraints[position(table, name, "short_names")]: str(kept[name]) for name in kept}
        if flag(given, "short_names") and not table.short_names:
            raise InputError("These tableaux have no short names. Give some, as in short_names={'StarComplex': '*CC'}.")
        return {name: short for short, name in table.short_names.items()} if given else {}

    def _points(self, pool: Pool, split: Sequence[str], named: Sequence[str] = ()) -> pd.DataFrame:
        is_named = isinstance(pool, str | list | tuple)
        by = {name: self._column(name) for name in (as_names(pool) if is_named else ())}  # type: ignore[arg-type]
        predicted = self.predictions.get("PredictedOutput", self.predictions["Predicted"]).to_numpy(float)
        extra = ({name: self._column(name) for name in names} for names in (split, named))
        return pooled_shares(self.table, predicted, by if is_named else flag(pool, "pool"), *extra)

    def pooled(self, pool: Pool = True) -> pd.DataFrame:
        """The points of `plot`, a row each: an example Input and Output, tableaux, tokens, Predicted and Observed.

        Observed is the candidate's share of all the tokens in the pooled tableaux, and Predicted is the share expected.

        Parameters
        ----------
        pool
            True pools the tableaux that have the same violations, and False none. The name of a column, or a list of
            them, pools the tableaux that share a value. Their candidates are matched by output if they all have the
            same outputs, and otherwise by violations; or add to the list a column that tells the candidates apart.
        """
        points = self._points(pool, ())
        note = phrase("*r*² = {} over {} points.", r_squared(points), f"{len(points):,}", rows=len(points))
        typed = [name for name in points if name not in ("tableaux", "tokens", "Predicted", "Observed")]
        return titled(points, "Observed and predicted shares", [note], as_typed=typed)

    def r_squared(self, pool: Pool = True) -> float:
        """The squared correlation of Observed and Predicted over the rows of `pooled`, each counted once."""
        return r_squared(self._points(pool, ()))

    def plot(
        self,
        ax: Any = None,
        *,
        pool: Pool = True,
        colour: str | None = None,
        label: str | None = None,
        width: float | None = None,
        color: str | None = None,
    ) -> Any:
        """Plot observed against predicted probabilities, with r² and points sized by tokens, and return the axes.

        Parameters
        ----------
        ax
            Where to draw; by default, a new figure.
        pool
            As for `pooled`. By default, tableaux that have the same violations share their points.
        colour, color
            A column whose values get colours and shapes of their own. Different values are never pooled.
        label
            A column whose values name the points, worst fit first, as far as there is room.
        width
            That of a new figure, in inches.
        """
        from maxent_jax.display.plots import plot_predictions

        colour = color if colour is None else colour
        for option, name in (("colour", colour), ("label", label)):
            if not isinstance(name, str | None):
                raise InputError(f"{option} must be the name of one column, such as 'Input', not {name!r:.80}.")
        points = self._points(pool, [colour] if colour else [], [label] if label else [])
        return plot_predictions(points, r_squared(points), ax, colour=colour, names=label, width=width)

    def report(self) -> Report:
        heat = "" if self.temperature == 1 else f" at temperature {self.temperature:g}"
        about, notes = self.predictions._about, prediction_notes(self.table, self.random)
        return Report(
            f"{self.grammar} predictions{heat}" + f"; loglik {self.loglik:z.4f}" * bool(self.table.counts.any()),
            self.predictions,
            notes,
            paper_title=about.title,
            paper_notes=about.notes,
            as_typed=about.as_typed,
        )
