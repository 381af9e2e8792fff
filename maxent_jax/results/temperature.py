"""The result of fitting a temperature."""

import math
from dataclasses import dataclass

import pandas as pd

from maxent_jax.display.headings import grammar_name, interval_heading
from maxent_jax.results.report import Report, Reported


@dataclass(frozen=True, eq=False, repr=False)
class Temperature(Reported):
    """The result of `fit_temperature`."""

    temperature: float
    """The number to divide the weights by."""
    loglik: float
    """The log likelihood at that temperature."""
    untempered_loglik: float
    """The log likelihood at temperature 1."""
    grammar: str
    note: str
    """Why the temperature needs care in reading, if it does."""
    interval: tuple[float, float]
    """The temperatures that a likelihood ratio test does not reject. An end may be 0 or infinite."""
    level: float

    def report(self) -> Report:
        columns = {"temperature": [self.temperature, 1.0], "loglik": [self.loglik, self.untempered_loglik]}
        columns |= {"lower": [self.interval[0], math.nan], "upper": [self.interval[1], math.nan]}
        table = pd.DataFrame(columns, ["best", "untempered"])
        return Report(
            f"{self.grammar} temperature, with a {self.level * 100:g}% interval",
            table,
            [self.note] if self.note else [],
            paper_title=f"Temperature of the {grammar_name(self.grammar)} grammar",
            headings=interval_heading(self.level),
        )
