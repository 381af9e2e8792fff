"""What can be said of fitted weights beyond their values: their rank and standard errors."""

from dataclasses import dataclass

import numpy as np

from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.run.evaluate import information, penalties
from maxent_jax.fitting.identification.redundancy import grammar_ridges
from maxent_jax.fitting.mixed.fitted import marginal_information
from maxent_jax.fitting.priors import pick, stack, unpenalised
from maxent_jax.fitting.problem import Problem

FIXED, DIVERGENT, ON_BOUND, ON_KINK = "fixed", "divergent", "on a bound", "at mu"
NOT_IDENTIFIED, NEEDS_PRIOR = "not identified", "identified by the prior"

MAX_INFLATION = 1e10
"""Where the other weights multiply a weight's variance by more than this, rounding errors decide it."""
PRIOR_SHARE = 0.9
"""A weight with more than this share of its variance from the prior is determined by the prior. Refits then vary by
less than a third of its standard error."""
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


def _prior_derivatives(batch: Prior, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and Hessian of a batch of one penalty."""
    if isinstance(prior := pick(batch, 0), Gaussian):  # This needs no compilation.
        return (weights - prior.mu) * prior.sigma**-2.0, np.diag(prior.sigma**-2.0)
    first = np.zeros(1, int)
    [gradient], [curvature] = (penalties(order, batch, first, weights[None])[-1] for order in (1, 2))
    return gradient, np.diag(curvature) if prior.separable else curvature


def _covariance(curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse, and the standard errors: infinite for a weight with a part in a direction without curvature."""
    scale = np.sqrt(np.maximum(curvature.diagonal(), 1e-200))
    # Only a weight without curvature of its own can lie outside the range of a correlation.
    eigenvalues, directions = np.linalg.eigh(np.clip(curvature / np.outer(scale, scale), -2, 2))
    inverse = directions / np.maximum(eigenvalues, 1e-15) @ directions.T
    std_errors = np.where(inverse.diagonal() < MAX_INFLATION, np.sqrt(inverse.diagonal()) / scale, np.inf)
    return np.where(np.outer(*[np.isfinite(std_errors)] * 2), inverse / np.outer(scale, scale), 0), std_errors


def _needs_prior(covariance: np.ndarray, gradient: np.ndarray, curvature: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Which weights the prior determines, from its derivatives and the weights' natural scales."""
    variance = covariance.diagonal()
    # The covariance C is C (information + prior) C, and the first term alone is the variance of refits.
    is_dominated = np.sum(covariance @ curvature * covariance, axis=1) > PRIOR_SHARE * variance
    # Categorical data only push a weight up. Without the prior, each Newton step would move it by about one unit.
    is_held_back = (np.abs(covariance @ gradient) * scale > 0.5) & (np.sqrt(variance) * scale > 2)
    return is_dominated | is_held_back


def find_uncertainty(
    problem: Problem, prior: Prior | None, weights: np.ndarray, divergent: np.ndarray, entries: np.ndarray
) -> Uncertainty:
    """Standard errors from the Fisher information plus the prior's curvature, given the weights that are on a bound."""
    compiled, size = problem.compiled, len(weights)
    is_free = problem.lower < problem.upper
    priors = problem.whole_priors(stack([prior], size))
    is_flat, whole = np.broadcast_to(unpenalised(priors)[0], size), pick(priors, 0)
    ridges = grammar_ridges(compiled, problem.grammar, compiled.observed_slots, np.flatnonzero(is_free))

    notes = np.full(size, "", dtype=object)
    for ridge in ridges:
        notes[ridge.columns] = np.where(is_flat[ridge.columns], NOT_IDENTIFIED, NEEDS_PRIOR)
    is_redundant = notes == NEEDS_PRIOR
    is_redundant &= (
        whole.is_gaussian and whole.separable
    )  # Other priors may have no curvature with which to settle it either.
    for kink in whole.kinks():
        notes[weights == np.asarray(kink)] = ON_KINK
    notes[(weights <= problem.lower) | (weights >= problem.upper)] = ON_BOUND
    idle = [ridge.columns[0] for ridge in ridges if len(ridge.columns) == 1 and is_flat[ridge.columns[0]]]
    notes[idle] = NOT_IDENTIFIED  # It is only by convention that these rest at 0.
    notes[divergent] = DIVERGENT
    notes[~is_free] = FIXED

    # A bound does not settle a ridge: holding one of its weights there would make the others look well determined.
    is_held = np.isin(notes, [FIXED, ON_KINK]) | ((notes == ON_BOUND) & ~is_redundant)
    inside = np.flatnonzero(~is_held)
    if problem.random is None:
        matrix = information(problem.grammar, compiled.data, compiled.pad(weights), compiled.counts, compiled.present)
    else:
        matrix = marginal_information(problem.random, weights, entries)
    block, (gradient, curvature) = np.ix_(inside, inside), _prior_derivatives(priors, weights)
    std_errors, needs_prior = np.full(size, np.nan), np.zeros(size, bool)
    covariance, std_errors[inside] = _covariance(matrix[block] + curvature[block])
    scale = np.asarray(problem.grammar.scale(compiled.data))[inside]
    needs_prior[inside] = _needs_prior(covariance, gradient[inside], curvature[block], scale)
    notes[needs_prior & (notes == "")] = NEEDS_PRIOR
    # The information can vanish where the violations are not redundant: with hidden structure, or on a plateau.
    is_vague = is_flat & (std_errors * np.minimum(compiled.data.scale[:size], 1) > MAX_STD_ERROR)
    notes[(np.isinf(std_errors) | is_vague) & ~divergent] = NOT_IDENTIFIED
    std_errors[~np.isin(notes, ["", NEEDS_PRIOR])] = np.nan

    rank = int(is_free.sum()) - sum(ridge.directions.shape[1] for ridge in ridges)
    groups = sorted((ridge.columns.tolist() for ridge in ridges), key=min)
    return Uncertainty(rank, [problem.names[group].tolist() for group in groups], std_errors.tolist(), notes.tolist())
