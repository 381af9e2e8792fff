"""What tuning maximises: a score for each point of a space, and its gradient."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.priors.split import Split
from maxent_jax.core.run.scores import score_fits
from maxent_jax.core.solver.implicit import Objective
from maxent_jax.core.solver.tolerance import PRECISE, score_tolerance
from maxent_jax.errors import InputError
from maxent_jax.fitting.experiment import Experiment, Splits
from maxent_jax.fitting.folds import require_tokens
from maxent_jax.fitting.held_out import refuse_divergent
from maxent_jax.fitting.tuning.space import Space

BLOCK_FLOATS = 2**21
DIFFERENCE = 0.01
"""A step in the space that changes a score by far more than its error."""


class Trial(NamedTuple):
    """A point that has been scored."""

    point: np.ndarray
    score: float
    weights: np.ndarray
    """(setting, constraint)."""


class Criterion:
    """The mean of some fits' scores. A subclass says which fits."""

    label = "mean_ll_test"
    divisor = 1.0
    aim = 1.0
    """The share of the objective's tolerance at which the fits end."""

    def __init__(self, experiment: Experiment, space: Space) -> None:
        self.experiment, self.problem, self.space = experiment, experiment.problem, space
        self.condition = np.arange(experiment.conditions)
        """(setting,)."""
        self.errors: list[tuple[np.ndarray, float]] = []
        """Each point that was scored, and the error of its worst fit."""

    @property
    def settings(self) -> int:
        return len(self.condition)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray | None]]:
        """A few settings at a time: which, and their training and held-out counts (setting, slot)."""
        raise NotImplementedError

    def describe(self, setting: int) -> str:
        """For a message."""
        return self.experiment.describe(setting)

    def tolerance(self, score: Any) -> Any:
        """The difference in score that the fits' own errors could make."""
        return score_tolerance(score * self.divisor / self.settings) * self.settings / self.divisor

    def __call__(self, points: np.ndarray, near: Trial | None = None) -> list[Trial]:
        """Score points (point, value) in one batch, starting from the weights of a trial that is near them."""
        problem, priors = self.problem, self.space.batch(points)
        # Among several optima, a start would make the score depend on the course of the search.
        is_convex = priors.convex and problem.grammar.is_convex(problem.compiled.data)
        weights = np.empty((len(points), self.settings, len(problem.lower)))
        scores, error = np.zeros((2, len(points)))
        for rows, counts, held_out in self.blocks():
            start = near.weights[rows] if near is not None and is_convex else None
            present = None if (every := self.experiment.present()) is None else every[self.condition[rows]]
            fits = problem.fit(priors, counts=counts, held_out=held_out, present=present, start=start, aim=self.aim)
            refuse_divergent(problem, fits.divergent, rows.start, self.describe)
            weights[:, rows] = fits.weights.swapaxes(0, 1)
            error = np.maximum(error, fits.error.max(0))
            if held_out is None:
                scores += self._score(priors, counts, None, fits.weights, differentiates=False)
            else:
                scores += fits.held_out.sum(0)
        self.errors += zip(points, error, strict=True)
        scores = np.where(np.isnan(scores), -np.inf, scores / self.divisor)
        return list(map(Trial, points, scores.tolist(), weights))

    def gradients(self, trials: list[Trial]) -> np.ndarray:
        """(trial, value), by implicit differentiation at the trials' weights."""
        points, weights = np.array([trial.point for trial in trials]), np.stack([trial.weights for trial in trials], 1)
        if self.problem.random is not None:
            return np.array([self._differences(trial) for trial in trials])
        priors = self.space.batch(points)
        parts = (
            self.space.pull_back(points, self._score(priors, counts, held_out, weights[rows], differentiates=True))
            for rows, counts, held_out in self.blocks()
        )
        gradients = sum(parts, np.zeros(points.shape)) / self.divisor
        return np.where(np.isfinite(gradients), gradients, 0)

    def _differences(self, trial: Trial) -> np.ndarray:
        """The gradient by refitting, since the average over new offsets is not differentiated."""
        steps = DIFFERENCE * np.eye(len(trial.point))
        points = np.clip(trial.point + np.array([steps, -steps]), *self.space.bounds)
        high, low = np.reshape([each.score for each in self(np.vstack(points), trial)], (2, -1))
        return np.nan_to_num((high - low) / np.diagonal(points[0] - points[1]), posinf=0, neginf=0)

    def _score(self, priors: Prior, counts: Any, held_out: Any, weights: np.ndarray, *, differentiates: bool) -> Any:
        problem: Any = self.problem
        objectives = Objective(
            problem.compiled.data, counts, problem.whole_priors(priors), problem.lower, problem.upper
        )
        found = score_fits(problem.grammar, objectives, held_out, weights, differentiates=differentiates)
        return found.general if isinstance(found, Split) else found


class Folds(Criterion):
    """The held-out log likelihood, summed over conditions and averaged over folds."""

    def __init__(self, experiment: Experiment, space: Space, splits: Splits) -> None:
        super().__init__(experiment, space)
        self.training, self.test, _, self.divisor = splits
        self.condition = np.tile(self.condition, splits.folds)

    def blocks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray | None]]:
        yield slice(0, self.settings), self.training, self.test


class LeaveOneOut(Criterion):
    """The same with a fold for each token. Tokens of one slot leave the same data behind, so they share a fit."""

    def __init__(self, experiment: Experiment, space: Space) -> None:
        super().__init__(experiment, space)
        require_tokens(experiment.table, 'Hold out whole tableaux, with criterion="cv" and by="tableau".')
        self.counts = experiment.training
        (self.condition, self.slots), self.divisor = np.nonzero(self.counts), self.counts.sum()
        if self.divisor < 2:
            raise InputError("Leaving out the only token leaves nothing to train on. Give at least two.")

    def blocks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray | None]]:
        size = max(1, BLOCK_FLOATS // self.counts.shape[1])
        for first in range(0, self.settings, size):
            rows = slice(first, first + size)
            counts = self.counts[self.condition[rows]]
            is_left_out = self.slots[rows, None] == np.arange(counts.shape[1])
            yield rows, counts - is_left_out, counts * is_left_out

    def describe(self, setting: int) -> str:
        return f"fold {setting}"


class Evidence(Criterion):
    """The log marginal likelihood of all the data."""

    label = "log evidence"
    aim = PRECISE

    def __init__(self, experiment: Experiment, space: Space) -> None:
        super().__init__(experiment, space)
        problem = self.problem
        if problem.random is not None:
            raise InputError('The evidence does not allow for random. Use criterion="cv".')
        if not isinstance(space.template, Gaussian):
            raise InputError(
                f'The evidence needs a Gaussian prior, not {space.prior!r:.80}. Use criterion="cv" or "loo".'
            )
        if problem.indexed_prior is not None or experiment.present() is not None:
            raise InputError(
                'The evidence takes no indexed_prior, nor conditions with different copies. Use criterion="cv".'
            )
        if (is_flat := np.isinf(space.template.sigma[0]) & (problem.lower < problem.upper)).any():
            raise InputError(
                f"The evidence needs a finite sigma, but that of {problem.names[is_flat.argmax()]} is infinite."
            )

    def blocks(self) -> Iterator[tuple[slice, np.ndarray, np.ndarray | None]]:
        yield slice(0, self.settings), self.experiment.training, None
