"""The result of a search among subsets of the constraints."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from maxent_jax.display.headings import HEADINGS
from maxent_jax.fitting.criteria import CRITERIA
from maxent_jax.results.frames import titled
from maxent_jax.results.model import Model
from maxent_jax.results.report import Report, Reported

_LONGEST_LIST = 60  # Characters. Longer lists of constraints are hard to tell apart, so only their differences show.


@dataclass(frozen=True, eq=False, repr=False)
class Selection(Reported):
    """The result of `select_constraints`."""

    model: Model
    """The chosen constraints, fitted to all the data."""
    scores: pd.DataFrame
    """A row for each subset that was tried, best first: constraints (a tuple), k, loglik, X and X.delta, where X is
    bic, aic, aicc or mean_ll_test. A stepwise search adds the step at which it tried the subset."""
    held_out: np.ndarray | None
    """(fold, row): the held-out counts, if the criterion is "cv"."""
    method: str
    criterion: str
    note: str
    """What the data or the prior break of the criterion's assumptions, if anything."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", titled(self.scores, self._title(self._criterion_name())))

    def _criterion_name(self) -> str:
        return HEADINGS[CRITERIA[self.criterion]] if self.criterion in CRITERIA else "cross-validation"

    def _title(self, criterion: str) -> str:
        return f"{self.method.capitalize()} search by {criterion}"

    def report(self) -> Report:
        chosen, *others = self.scores["constraints"][:10]
        names = [", ".join(subset) or "(none)" for subset in (chosen, *others)]
        notes = [f"Chosen: {names[0]}.", *filter(None, [self.note])]
        if max(map(len, names)) > _LONGEST_LIST:
            names = ["(chosen)", *(_difference(subset, chosen) for subset in others)]
        table = self.scores[:10].assign(constraints=names).drop(columns="note", errors="ignore")
        extent = f": the best of {len(self.scores):,} subsets"
        return Report(
            self._title(self.criterion) + extent, table, notes, paper_title=self._title(self._criterion_name()) + extent
        )


def _difference(subset: tuple[str, ...], chosen: tuple[str, ...]) -> str:
    changes = {"with": (subset, chosen), "without": (chosen, subset)}
    lists = {word: ", ".join(name for name in own if name not in other) for word, (own, other) in changes.items()}
    return "; ".join(f"{word} {names}" for word, names in lists.items() if names) or "(chosen)"
