"""Score and rank subsets of the constraints."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tolerance import PRECISE, fit_tolerance, score_tolerance
from maxent_jax.fitting.criteria import information_criterion
from maxent_jax.fitting.held_out import refuse_divergent, split_counts
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.priors import stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress


class Scored(NamedTuple):
    """Subsets with their scores. Each array has a leading axis of subsets."""

    present: np.ndarray
    loglik: np.ndarray
    loss: np.ndarray
    """The criterion, signed so that lower is better."""
    error: np.ndarray

    @staticmethod
    def join(parts: Sequence["Scored"]) -> "Scored":
        return Scored(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Scored":
        return Scored(*(field[rows] for field in self))


@dataclass(frozen=True)
class SubsetScorer:
    """A criterion, applied to subsets of one problem's constraints."""

    problem: Problem
    prior: Prior | None
    criterion: str
    held_out: np.ndarray | None
    """(fold, row), for cross-validation."""

    @property
    def fits_each(self) -> int:
        return 1 if self.held_out is None else 1 + len(self.held_out)

    def free(self, present: np.ndarray) -> np.ndarray:
        """How many weights of each subset are free to vary."""
        is_free = self.problem.lower < self.problem.upper
        is_slope = self.problem.compiled.data.is_slope[: len(is_free)]  # A fixed slope fixes no origin.
        return self.problem.grammar.count_parameters(is_free, present & (is_free | ~is_slope))

    def describe(self, present: np.ndarray) -> str:
        return f"{{{listed(self.problem.names[present])}}}"

    def score(self, present: np.ndarray, start: np.ndarray | None, progress: Progress) -> tuple[Scored, np.ndarray]:
        """The scores of the subsets (subset, constraint), and their weights on all the data."""
        problem, priors = self.problem, stack([self.prior], present.shape[1])
        # Under a prior the log likelihood is not what is minimised, so its error is only the root of the objective's.
        shared: Any = {"aim": 1 if self.prior is None else PRECISE, "is_shared": True, "progress": progress}
        fits = problem.fit(priors, present=present, start=start, likelihood_only=True, **shared)
        weights, is_possible = fits.weights[:, 0], fits.loglik[:, 0] != -np.inf
        # Under NHG no weights can save a candidate that lies between its rivals, which is a result and no failure.
        loglik, error = fits.loglik[:, 0], np.where(is_possible, fits.error[:, 0], 0)
        if self.held_out is None:
            loss = information_criterion(self.criterion, loglik, self.free(present), problem.compiled.counts.sum())
            return Scored(present, loglik, loss, error), weights

        loss, rows = np.where(is_possible, 0, np.inf), np.flatnonzero(is_possible)
        progress((len(present) - len(rows)) * len(self.held_out))
        for fold in range(len(self.held_out) if len(rows) else 0):
            training, test = split_counts(problem, self.held_out[[fold]])
            fits = problem.fit(
                priors,
                counts=training,
                held_out=test,
                present=present[rows],
                start=weights[rows],
                **shared | {"aim": 1},
            )
            # Passing over such a subset would pass over the very constraints that the data support best.
            refuse_divergent(problem, fits.divergent.swapaxes(0, 1), fold)
            loss[rows] -= fits.held_out[:, 0] / len(self.held_out)
            error[rows] = np.maximum(error[rows], fits.error[:, 0])
        return Scored(present, loglik, loss, error), weights

    def rank(self, scored: Scored) -> np.ndarray:
        """The rows, best first. Those that the fits' tolerance cannot tell from the best go by size, then by name."""
        loss = np.where(np.isnan(scored.loss), np.inf, scored.loss)
        least = loss.min()
        # Either of two losses may be off, and an information criterion is twice a log likelihood.
        slack = 4 * fit_tolerance(least / 2) if self.held_out is None else 2 * score_tolerance(least)
        by_name = np.packbits(~scored.present[:, np.argsort(self.problem.names)], axis=1)
        unscored = np.where(np.isinf(loss), -scored.loglik, 0)  # Even where AICc is infinite, a search needs a guide.
        return np.lexsort((*by_name.T[::-1], unscored, scored.present.sum(1), np.maximum(loss, least + slack)))
