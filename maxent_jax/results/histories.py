"""What the results share that follow many grammars over time."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.fitting.candidates import Candidates
from maxent_jax.fitting.names import listed
from maxent_jax.results.frames import weight_frame
from maxent_jax.results.report import Reported
from maxent_jax.tableaux.cells import label_codes
from maxent_jax.tableaux.columns import as_names

MOST_CURVES = 12


@dataclass(frozen=True, eq=False, repr=False)
class Histories(Reported):
    """Several runs, each a sequence of grammars."""

    weights: np.ndarray
    """(run, time, constraint)."""
    _candidates: Candidates = field(kw_only=True)

    @cached_property
    def probabilities(self) -> np.ndarray:
        """(run, time, row): each candidate's probability under `weights`, in the order of the tableaux."""
        return self._candidates.probabilities(self.weights)

    @property
    def candidates(self) -> pd.DataFrame:
        """The labels of the rows along the last axis of `probabilities`."""
        return weight_frame(self._candidates.labels, "Candidates")

    def _plot_probabilities(self, weights: np.ndarray, inputs: Any, ax: Any, **axis: Any) -> Any:
        """Plot the candidates of some inputs, or else of the first tableaux. Copies of a tableau are drawn once."""
        from maxent_jax.display.plots import plot_learning

        compiled = self._candidates.compiled
        table, labels = compiled.table, self.candidates.reset_index(drop=True)
        names = labels["Input"].astype(str) + " → " + labels["Output"].astype(str)
        if "Hidden" in labels:
            names += " " + labels["Hidden"].fillna("").astype(str)
        is_shown = ~pd.DataFrame({"name": names, "slot": compiled.slot}).duplicated().to_numpy()
        if inputs is None:
            is_shown &= table.tableau < max(1, np.sum(np.cumsum(np.bincount(table.tableau, is_shown)) <= MOST_CURVES))
        else:
            wanted = as_names(inputs)
            codes = label_codes(pd.Series([*map(str, table.inputs), *wanted], dtype=object))
            own, asked = np.split(codes, [len(labels)])
            if not wanted or (asked > own.max()).any():
                raise InputError(f"inputs must list some of {listed(table.inputs.unique())}, not {inputs!r:.80}.")
            is_shown &= np.isin(own, asked)
        rows = np.flatnonzero(is_shown)
        p = self._candidates.probabilities(weights, rows)
        return plot_learning(p, names[rows].tolist(), ax, quantity="Probability", **axis)
