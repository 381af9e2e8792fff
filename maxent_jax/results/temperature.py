"""The result of fitting a temperature."""

from dataclasses import dataclass

import pandas as pd

from maxent_jax.results.report import Report, Reported


@dataclass(frozen=True, eq=False, repr=False)
class Temperature(Reported):
    """The result of `fit_temperature`."""

    temperature: float
    loglik: float
    untempered_loglik: float
    """The log likelihood at temperature 1."""
    grammar: str
    note: str
    """Why the temperature needs care in reading, if it does."""

    def report(self) -> Report:
        columns = {"temperature": [self.temperature, 1.0], "loglik": [self.loglik, self.untempered_loglik]}
        table = pd.DataFrame(columns, ["best", "untempered"])
        return Report(f"{self.grammar} temperature", table, [self.note] if self.note else [])
