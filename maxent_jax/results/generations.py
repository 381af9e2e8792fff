"""The result of iterated learning."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.results.frames import weight_frame
from maxent_jax.results.histories import Histories
from maxent_jax.results.report import Report


@dataclass(frozen=True, eq=False, repr=False)
class Generations(Histories):
    """The result of `iterate_learning`.

    `weights` is (chain, generation, constraint), and `probabilities` is (chain, generation, row).
    """

    constraints: list[str]
    """The names along the last axis of `weights`."""
    converged: np.ndarray
    """(chain, generation)."""

    @property
    def final_weights(self) -> pd.DataFrame:
        """The weights of the last generation, a row a chain."""
        final = pd.DataFrame(self.weights[:, -1], columns=self.constraints).rename_axis("chain")
        return weight_frame(final, "Weights in the last generation")

    def plot(self, ax: Any = None, *, width: float | None = None) -> Any:
        """Plot the weights across the generations, and return the axes."""
        from maxent_jax.display.plots import plot_learning

        return plot_learning(self.weights, self.constraints, ax, width=width, **self._axis())

    def plot_probabilities(self, ax: Any = None, *, inputs: Any = None, width: float | None = None) -> Any:
        """Plot the probabilities of the candidates of `inputs`, by default the first few, and return the axes."""
        return self._plot_probabilities(self.weights, inputs, ax, width=width, **self._axis())

    def _axis(self) -> dict[str, Any]:
        return {"steps": 1 + np.arange(self.weights.shape[1]), "time": "Generation", "runs": "chains"}

    def report(self) -> Report:
        (chains, generations), final = self.converged.shape, self.final_weights
        table = pd.DataFrame({"first": self.weights[:, 0].mean(0), "last": final.mean(), "sd of last": final.std()})
        failed = np.sum(~self.converged)
        notes = [f"{failed} of {self.converged.size} fits did not converge."] if failed else []
        title = f"Mean weights of {chains:,} chain{'s' * (chains > 1)} in generations 1 and {generations:,}"
        return Report(title, table.rename_axis("constraint"), notes)
