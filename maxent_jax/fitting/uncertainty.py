"""What can be said of fitted weights beyond their values: rank, standard errors, and the identity of the data."""

from dataclasses import dataclass

import numpy as np

from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.run.evaluate import information, penalties
from maxent_jax.fitting.identification.redundancy import grammar_ridges
from maxent_jax.fitting.priors import stack, unpenalised
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.identity import column_probe, observations_digest

FIXED, DIVERGENT, ON_BOUND, ON_KINK = "fixed", "divergent", "on a bound", "at mu"
NOT_IDENTIFIED, NEEDS_PRIOR = "not identified", "identified by the prior"

MAX_INFLATION = 1e10
"""Where the other weights multiply a weight's variance by more than this, rounding errors decide it."""
MAX_STD_ERROR = 1e3
"""No probability in float64 could tell weights this far apart from infinite ones."""


@dataclass(frozen=True)
class Uncertainty:
    """How well the data determine each weight."""

    rank: int
    """How many combinations of the free weights the data determine."""
    ridges: list[list[str]]
    """The groups of constraints that the data cannot tell apart. A group of one decides nothing."""
    std_errors: list[float]
    """NaN where a number would mislead."""
    notes: list[str]


@dataclass(frozen=True)
class Provenance:
    """What is needed to compare a model with others once its data are gone."""

    observations: str
    columns: list[float]
    """A checksum of each constraint's violations."""
    prior_cost: float
    """How much log likelihood the prior costs."""


def _prior_curvature(prior: Prior | None, weights: np.ndarray) -> np.ndarray:
    if prior is None or isinstance(prior, Gaussian):  # These need no compilation.
        return np.diag(np.zeros(len(weights)) if prior is None else prior.sigma**-2.0)
    [curvature] = penalties(2, stack([prior], len(weights)), np.zeros(1, int), weights[None])[0]
    return np.diag(curvature) if prior.separable else curvature


def _standard_errors(information: np.ndarray) -> np.ndarray:
    """The roots of the inverse's diagonal; infinite for a weight with a part in a direction that has no curvature."""
    scale = np.sqrt(np.maximum(information.diagonal(), 1e-200))
    # Only a weight without curvature of its own can lie outside the range of a correlation.
    curvatures, directions = np.linalg.eigh(np.clip(information / np.outer(scale, scale), -2, 2))
    inflation = directions**2 @ (1 / np.maximum(curvatures, 1e-15))
    return np.where(inflation < MAX_INFLATION, np.sqrt(inflation) / scale, np.inf)


def find_uncertainty(problem: Problem, prior: Prior | None, weights: np.ndarray, divergent: np.ndarray) -> Uncertainty:
    """Standard errors from the Fisher information plus the prior's curvature, given the weights that are on a bound."""
    compiled, size = problem.compiled, len(weights)
    is_free = problem.lower < problem.upper
    is_flat = np.broadcast_to(unpenalised(stack([prior], size))[0], size)
    ridges = grammar_ridges(compiled, problem.grammar, compiled.observed_slots, np.flatnonzero(is_free))

    notes = np.full(size, "", dtype=object)
    for ridge in ridges:
        notes[ridge.columns] = np.where(is_flat[ridge.columns], NOT_IDENTIFIED, NEEDS_PRIOR)
    is_redundant = notes == NEEDS_PRIOR
    is_redundant &= isinstance(prior, Gaussian)  # Other priors may have no curvature with which to settle it either.
    for kink in [] if prior is None else prior.kinks():
        notes[weights == np.asarray(kink)] = ON_KINK
    notes[(weights <= problem.lower) | (weights >= problem.upper)] = ON_BOUND
    idle = [ridge.columns[0] for ridge in ridges if len(ridge.columns) == 1 and is_flat[ridge.columns[0]]]
    notes[idle] = NOT_IDENTIFIED  # It is only by convention that these rest at 0.
    notes[divergent] = DIVERGENT
    notes[~is_free] = FIXED

    # A bound does not settle a ridge: holding one of its weights there would make the others look well determined.
    is_held = np.isin(notes, [FIXED, ON_KINK]) | ((notes == ON_BOUND) & ~is_redundant)
    inside = np.flatnonzero(~is_held)
    matrix = information(problem.grammar, compiled.data, compiled.pad(weights), compiled.counts, compiled.present)
    matrix = (matrix[:size, :size] + _prior_curvature(prior, weights))[np.ix_(inside, inside)]
    std_errors = np.full(size, np.nan)
    std_errors[inside] = _standard_errors(matrix)
    # The information can vanish where the violations are not redundant: with hidden structure, or on a plateau.
    is_vague = is_flat & (std_errors * np.minimum(compiled.data.scale[:size], 1) > MAX_STD_ERROR)
    notes[(np.isinf(std_errors) | is_vague) & ~divergent] = NOT_IDENTIFIED
    std_errors[~np.isin(notes, ["", NEEDS_PRIOR])] = np.nan

    rank = int(is_free.sum()) - sum(ridge.directions.shape[1] for ridge in ridges)
    groups = sorted((ridge.columns.tolist() for ridge in ridges), key=min)
    return Uncertainty(rank, [problem.names[group].tolist() for group in groups], std_errors.tolist(), notes.tolist())


def prior_cost(
    problem: Problem,
    prior: Prior | None,
    loglik: float,
    present: np.ndarray | None = None,
    *,
    start: np.ndarray | None = None,
) -> float:
    """How much log likelihood a fit would gain without its prior."""
    if prior is None or np.isinf(loglik):
        return 0.0
    present, start = (None if row is None else row[None] for row in (present, start))
    fits = problem.fit(stack([None], len(problem.lower)), present=present, start=start, likelihood_only=True)
    return max(0.0, fits.loglik.item() - loglik)


def find_provenance(problem: Problem, prior: Prior | None, loglik: float) -> Provenance:
    """Fingerprint the data, and refit without the prior to see whether it matters."""
    compiled, table = problem.compiled, problem.table
    columns = compiled.to_slots(column_probe(table)[None])[0] @ compiled.matrix
    return Provenance(observations_digest(table), columns.tolist(), prior_cost(problem, prior, loglik))
