"""Predict from every draw of a posterior."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.fitting.mixed.fitted import Offsets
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
MEANS = "Weights and probabilities are posterior means, so the one does not follow exactly from the other."


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorPredictions(Predictions):
    """Predictions that are means over the draws. `weights` are the means of the weights, and `model` is the mode."""

    level: float = field(kw_only=True)
    _random: tuple[Offsets, ...] = field(kw_only=True)

    @property
    def random(self) -> tuple[Offsets, ...]:
        """The posterior means of any offsets and their deviations."""
        return self._random

    @property
    def _note(self) -> str:
        return f"Probabilities are posterior means, with {self.level * 100:g}% central intervals."

    def __post_init__(self) -> None:
        super().__post_init__()
        about = self.predictions._about
        self.predictions._about = about._replace(notes=(self._note, *about.notes))

    def tableaux(self, *arguments: Any, **options: Any) -> Any:
        """As for any predictions, with a note that these are means."""
        printed = super().tableaux(*arguments, **options)
        printed._notes = [MEANS, *printed._notes]
        return printed

    def report(self) -> Report:
        report = super().report()
        return replace(report, notes=[self._note, *report.notes])


def mean_offsets(posterior: Posterior) -> tuple[Offsets, ...]:
    """The mode's random effects, with the posterior means in place of its offsets, deviations and correlations."""
    return tuple(
        replace(
            each,
            factor=own.sigmas.mean(0)[:, None] * np.linalg.cholesky(own.correlations.mean(0)),
            modes=own.offsets.mean(0),
            std_errors=own.offsets.std(0, ddof=1),
        )
        for each, own in zip(posterior.mode.random, posterior.sample.random, strict=True)
    )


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

    mode, rows = posterior.mode, np.arange(len(table.tableau))
    weights = posterior.sample.weights[:, mode.fitted_weights.index.get_indexer(table.constraints)] / temperature
    random = matched_offsets(table, mode, posterior.sample, temperature)
    log_parse, log_output, *quantiles = summarise_draws(table, grammar, weights, random, rows, summarise)
    return log_parse, log_output, dict(zip(INTERVAL_COLUMNS, quantiles, strict=True))
