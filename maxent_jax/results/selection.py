"""The result of a search among subsets of the constraints."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from maxent_jax.results.model import Model
from maxent_jax.results.report import Report, Reported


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

    def report(self) -> Report:
        names = [", ".join(subset) or "(none)" for subset in self.scores["constraints"][:10]]
        table = self.scores[:10].assign(constraints=names).drop(columns="note", errors="ignore")
        title = f"{self.method.capitalize()} search by {self.criterion}: the best of {len(self.scores):,} subsets"
        return Report(title, table, [f"Chosen: {names[0]}.", *filter(None, [self.note])])
