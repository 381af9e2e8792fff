"""Predict from every draw of a posterior."""

from dataclasses import dataclass, field, replace

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.errors import InputError
from maxent_jax.fitting.posterior.draws import Draws
from maxent_jax.fitting.posterior.offsets import OffsetDraws
from maxent_jax.fitting.posterior.predictive import Random, summarise_draws
from maxent_jax.results.mixed_predictions import known_values
from maxent_jax.results.model import Model
from maxent_jax.results.posterior import Posterior
from maxent_jax.results.predictions import Predictions
from maxent_jax.results.report import Report
from maxent_jax.tableaux.table import Table

INTERVAL_COLUMNS = ("PredictedLower", "PredictedUpper")


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorPredictions(Predictions):
    """Predictions that are means over the draws. `weights` are the means of the weights, and `model` is the mode."""

    level: float = field(kw_only=True)

    def report(self) -> Report:
        report = super().report()
        note = f"Probabilities are posterior means, with {self.level * 100:g}% central intervals."
        return replace(report, notes=[note, *report.notes])


def matched_offsets(table: Table, mode: Model, draws: Draws, temperature: float = 1) -> Random:
    """The draws of the offsets, with the place among them of each of the table's rows."""
    return [
        (each, OffsetDraws(own.factors / temperature, own.offsets / temperature), known_values(table, each))
        for each, own in zip(mode.random, draws.random, strict=True)
    ]


def posterior_probabilities(
    table: Table, grammar: Grammar, posterior: Posterior, temperature: float, ends: list[float]
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """(row,): the log of the mean probability of each parse and of its output, and these quantiles of the latter."""
    from scipy.special import logsumexp

    def summarise(parses: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        means = [logsumexp(log_p, axis=0) - np.log(len(log_p)) for log_p in (parses, outputs)]
        return np.vstack([*means, np.quantile(np.exp(outputs), ends, axis=0)])

    if taken := set(INTERVAL_COLUMNS).intersection([*table.constraints, *table.extras]):
        raise InputError(f"A column is named '{min(taken)}', which predictions need for a column. Rename it.")
    mode, rows = posterior.mode, np.arange(len(table.tableau))
    weights = posterior.sample.weights[:, mode.fitted_weights.index.get_indexer(table.constraints)] / temperature
    random = matched_offsets(table, mode, posterior.sample, temperature)
    log_parse, log_output, *quantiles = summarise_draws(table, grammar, weights, random, rows, summarise)
    return log_parse, log_output, dict(zip(INTERVAL_COLUMNS, quantiles, strict=True))
