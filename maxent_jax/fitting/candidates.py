"""The probabilities of a problem's candidates under many sets of weights, by the caller's rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.run.memory import require_memory
from maxent_jax.fitting.grammars import compile_for, log_probabilities
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.compile import Compiled


class Candidates(NamedTuple):
    """Every row of some tableaux, observed or not."""

    compiled: Compiled
    grammar: Grammar

    @classmethod
    def of(cls, problem: Problem) -> "Candidates":
        """The problem's own arrays may lack the tableaux without observations, so they are compiled again."""
        return cls(compile_for(problem.table, problem.grammar), problem.grammar)

    @property
    def labels(self) -> pd.DataFrame:
        """A row a candidate: Input, Output and any other labels."""
        table = self.compiled.table
        return pd.DataFrame({"Input": table.inputs, "Output": table.outputs, **table.extras})

    def probabilities(self, weights: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """(..., row) for weights (..., constraint). Each parse has its own, as in a prediction's Predicted."""
        slots = self.compiled.slot if rows is None else self.compiled.slot[rows]
        flat = weights.reshape(-1, weights.shape[-1])
        what = f"The probabilities of {len(slots):,} candidates under {len(flat):,} grammars"
        require_memory(24 * len(flat) * len(slots), what, "Record fewer, or use predict_probabilities on some of them.")
        [p] = log_probabilities(
            self.compiled, self.grammar, flat, reduce=lambda _, log_p, __: [np.exp(log_p[:, slots])]
        )
        return p.reshape(*weights.shape[:-1], len(slots))
