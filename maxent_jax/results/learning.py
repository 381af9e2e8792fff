"""The result of gradual learning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.results.frames import weight_frame
from maxent_jax.results.histories import Histories
from maxent_jax.results.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class Learning(Histories):
    """The result of `learn`.

    `weights` is (learner, step, constraint), and `probabilities` is (learner, step, row), after each recorded step.
    """

    steps: np.ndarray
    """The number of each recorded step, from 1."""
    constraints: list[str]
    """The names along the last axis of `weights`."""
    initial_weights: pd.Series

    @property
    def final_weights(self) -> pd.DataFrame:
        """The weights after the last step, a row a learner."""
        final = pd.DataFrame(self.weights[:, -1], columns=self.constraints).rename_axis("learner")
        return weight_frame(final, "Weights after the last step")

    def plot(self, ax: Any = None, *, width: float | None = None) -> Any:
        """Plot the learning curves, from the initial weights on, and return the axes."""
        from maxent_jax.display.plots import plot_learning

        return plot_learning(self._from_start(), self.constraints, ax, width=width, steps=np.r_[0, self.steps])

    def plot_probabilities(self, ax: Any = None, *, inputs: Any = None, width: float | None = None) -> Any:
        """Plot the probabilities of the candidates of `inputs`, by default the first few, and return the axes."""
        return self._plot_probabilities(self._from_start(), inputs, ax, width=width, steps=np.r_[0, self.steps])

    def _from_start(self) -> np.ndarray:
        first = np.broadcast_to(self.initial_weights.to_numpy(), self.weights[:, :1].shape)
        return np.concatenate([first, self.weights], 1)

    def report(self) -> Report:
        final = self.final_weights
        table = pd.DataFrame({"initial": self.initial_weights, "mean": final.mean(), "sd": final.std()})
        learners = f"{len(final):,} learners" if len(final) > 1 else "1 learner"
        return Report(f"Weights of {learners} after step {self.steps[-1]:,}", table.rename_axis("constraint"))
