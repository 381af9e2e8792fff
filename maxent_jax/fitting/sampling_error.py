"""How far a noisy grammar's quasi-Monte Carlo estimates may be from the true values."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxent_jax.core.grammars.base import SEEDS, Grammar
from maxent_jax.fitting.grammars import log_probabilities
from maxent_jax.tableaux.compile import Compiled


class SamplingError(NamedTuple):
    """Standard errors, both 0 where the probabilities are exact."""

    probability: float
    """The largest among the candidates."""
    loglik: float

    def notes(self) -> list[str]:
        """A line for a report, if anything was sampled."""
        if not any(self):
            return []
        sizes = f"up to {self.probability:.1g} in a probability, and {self.loglik:.1g} in loglik"
        return [f"Sampling error: {sizes}. More `points` reduce it."]


class Sampled:
    """A result that estimates its sampling error when first asked, since that takes several more evaluations."""

    _find_sampling_error: Callable[[], SamplingError]

    @cached_property
    def _sampling_error(self) -> SamplingError:
        return self._find_sampling_error()

    @property
    def sampling_error(self) -> float:
        """The largest standard error that sampling leaves in a candidate's probability; 0 if all are exact."""
        return self._sampling_error.probability

    @property
    def loglik_error(self) -> float:
        """The standard error that sampling leaves in `loglik`."""
        return self._sampling_error.loglik


def find_sampling_error(compiled: Compiled, grammar: Grammar, weights: np.ndarray) -> SamplingError:
    """From the spread of the estimates over independent scramblings of the points."""
    if not grammar.is_sampled(compiled.data):
        return SamplingError(0.0, 0.0)
    seen = compiled.counts > 0
    parses, outputs = log_probabilities(compiled, grammar, np.tile(weights, (SEEDS, 1)), seed=np.arange(SEEDS))
    p, loglik = np.exp(parses), outputs[:, seen] @ compiled.counts[seen]
    return SamplingError(float(p.std(0, ddof=1).max()), float(loglik.std(ddof=1)))
