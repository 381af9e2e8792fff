"""What can be said of fitted weights beyond their values: their rank and standard errors."""

from dataclasses import dataclass

import jax
import numpy as np

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.sparse import Sparse
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.core.run.evaluate import information, log_probabilities, penalties
from maxent_jax.core.run.memory import require_memory
from maxent_jax.core.run.placement import fit_bytes
from maxent_jax.core.solver.block_curvature import BlockCurvature
from maxent_jax.fitting.covariance import Covariance, centred, without_copies
from maxent_jax.fitting.identification.redundancy import grammar_ridges
from maxent_jax.fitting.mixed.fitted import marginal_information
from maxent_jax.fitting.priors import pick, stack, unpenalised
from maxent_jax.fitting.problem import Problem

FIXED, DIVERGENT, ON_BOUND, ON_KINK = "fixed", "divergent", "on a bound", "at mu"
NOT_IDENTIFIED, NEEDS_PRIOR = "not identified", "identified by the prior"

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
    """The gradient and Hessian of a batch of one penalty; only the Hessian's diagonal if it is separable."""
    if isinstance(prior := pick(batch, 0), Gaussian):  # This needs no compilation.
        return (weights - prior.mu) * prior.sigma**-2.0, prior.sigma**-2.0
    first = np.zeros(1, int)
    [gradient], [curvature] = (penalties(order, batch, first, weights[None])[-1] for order in (1, 2))
    return gradient, curvature


def _needs_prior(covariance: Covariance, gradient: np.ndarray, curvature: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Which weights the prior determines, from its derivatives and the weights' natural scales."""
    std_errors = covariance.std_errors()
    # The covariance C is C (information + prior) C, and the first term alone is the variance of refits.
    is_dominated = covariance.sandwich(curvature) > PRIOR_SHARE * std_errors**2
    # Categorical data only push a weight up. Without the prior, each Newton step would move it by about one unit.
    is_held_back = (np.abs(covariance.times(gradient)) * scale > 0.5) & (std_errors * scale > 2)
    return is_dominated | is_held_back


def _sparse_information(problem: Problem, weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """That which the engine keeps implicit. Asking it for a product with each unit vector takes far longer."""
    from scipy.sparse import csr_array

    compiled, slots = problem.compiled, np.arange(len(counts))
    p = np.exp(log_probabilities(problem.grammar, compiled.data, compiled.pad(weights)[None], compiled.present)[0][0])
    tokens, matrix = compiled.totals(counts), compiled.matrix
    means = csr_array((p * np.sqrt(tokens), (compiled.tableau, slots))) @ matrix
    return (matrix.T @ (matrix * (p * tokens)[:, None]) - means.T @ means).toarray()


def _information(problem: Problem, weights: np.ndarray, counts: np.ndarray, in_blocks: bool) -> BlockCurvature:
    compiled, size = problem.compiled, len(weights)
    if not in_blocks:
        require_memory(fit_bytes(Cost(0, 0, 0), size), f"The standard errors of {size:,} weights", "Use fewer.")
    if isinstance(compiled.data.violations, Sparse) and jax.eval_shape(problem.grammar.zero_curvature, compiled.data):
        return without_copies(_sparse_information(problem, weights, counts))
    arrays = information(
        problem.grammar, compiled.data, compiled.pad(weights), counts, compiled.present, in_blocks=in_blocks
    )
    return BlockCurvature._make(arrays) if in_blocks else without_copies(arrays[0][:size, :size])


def _ridge_groups(problem: Problem, in_blocks: bool) -> tuple[list[np.ndarray], int]:
    """The columns of each ridge, and how many directions they have in all."""
    compiled, is_free = problem.compiled, problem.lower < problem.upper
    if in_blocks:  # At weights of 0 every candidate is likely, so the information is null only along the ridges.
        zeros, tokens = np.zeros(len(is_free)), 1.0 * (compiled.totals(compiled.counts) > 0)
        return Covariance(_information(problem, zeros, tokens, in_blocks), zeros, is_free).null_groups()
    ridges = grammar_ridges(compiled, problem.grammar, compiled.observed_slots, np.flatnonzero(is_free))
    return [ridge.columns for ridge in ridges], sum(ridge.directions.shape[1] for ridge in ridges)


def find_uncertainty(
    problem: Problem, prior: Prior | None, weights: np.ndarray, divergent: np.ndarray, entries: np.ndarray
) -> Uncertainty:
    """Standard errors from the Fisher information plus the prior's curvature, given the weights that are on a bound."""
    compiled, size = problem.compiled, len(weights)
    is_free = problem.lower < problem.upper
    priors = problem.whole_priors(stack([prior], size))
    is_flat, whole = np.broadcast_to(unpenalised(priors)[0], size), pick(priors, 0)
    in_blocks = whole.separable and bool(compiled.levels)
    ridges, nullity = _ridge_groups(problem, in_blocks)

    # Ranking values have no origin, so their errors are those of their distances from the mean of their group.
    floating = [ridge for ridge in ridges if problem.grammar.ranks_constraints and len(ridge) > 1]

    notes = np.full(size, "", dtype=object)
    for ridge in [ridge for ridge in ridges if not floating or len(ridge) == 1]:
        notes[ridge] = np.where(is_flat[ridge], NOT_IDENTIFIED, NEEDS_PRIOR)
    is_redundant = notes == NEEDS_PRIOR
    is_redundant &= (
        whole.is_gaussian and whole.separable
    )  # Other priors may have no curvature with which to settle it either.
    for kink in whole.kinks():
        notes[weights == np.asarray(kink)] = ON_KINK
    notes[(weights <= problem.lower) | (weights >= problem.upper)] = ON_BOUND
    idle = [ridge[0] for ridge in ridges if len(ridge) == 1 and is_flat[ridge[0]]]
    notes[idle] = NOT_IDENTIFIED  # It is only by convention that these rest at 0.
    notes[divergent] = DIVERGENT
    notes[~is_free] = FIXED

    # A bound does not settle a ridge: holding one of its weights there would make the others look well determined.
    is_held = np.isin(notes, [FIXED, ON_KINK]) | ((notes == ON_BOUND) & ~is_redundant)
    gradient, curvature = _prior_derivatives(priors, weights)
    if problem.random is None:
        fisher = _information(problem, weights, compiled.counts, in_blocks)
    else:
        fisher = without_copies(marginal_information(problem.random, weights, entries)[:size, :size])
    masks = [np.isin(np.arange(size), group) & ~is_held & ~divergent for group in floating]
    covariance = centred(fisher, curvature, ~is_held, masks) if floating else Covariance(fisher, curvature, ~is_held)
    std_errors = np.where(is_held, np.nan, covariance.std_errors())
    scale = np.asarray(problem.grammar.scale(compiled.data))[:size]
    notes[_needs_prior(covariance, gradient, curvature, scale) & ~is_flat & (notes == "")] = NEEDS_PRIOR
    # The information can vanish where the violations are not redundant: with hidden structure, or on a plateau.
    is_vague = is_flat & (std_errors * np.minimum(compiled.data.scale[:size], 1) > MAX_STD_ERROR)
    notes[(np.isinf(std_errors) | is_vague) & ~divergent] = NOT_IDENTIFIED
    std_errors[~np.isin(notes, ["", NEEDS_PRIOR])] = np.nan

    rank, groups = int(is_free.sum()) - nullity, sorted(ridges, key=min)
    return Uncertainty(rank, [problem.names[group].tolist() for group in groups], std_errors.tolist(), notes.tolist())
