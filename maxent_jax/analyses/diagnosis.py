"""What can be said of fitted weights beyond their values: rank, standard errors, and the identity of the data."""

from dataclasses import dataclass

import jax
import numpy as np

from maxent_jax.analyses.binding import stack, unpenalised
from maxent_jax.analyses.problem import Problem
from maxent_jax.analyses.redundancy import find_ridges
from maxent_jax.core.evaluate import information
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.tableaux.identity import column_probe, observations_digest

FIXED, DIVERGENT, ON_BOUND, ON_KINK = "fixed", "divergent", "on a bound", "at mu"
NOT_IDENTIFIED, NEEDS_PRIOR = "not identified", "identified by the prior"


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
    with jax.enable_x64(True):
        curvature = np.asarray(jax.jit(type(prior).curvature)(prior, weights))
    return np.diag(curvature) if prior.separable else curvature


def find_uncertainty(problem: Problem, prior: Prior | None, weights: np.ndarray, divergent: np.ndarray) -> Uncertainty:
    """Standard errors from the Fisher information plus the prior's curvature, given the weights that are on a bound."""
    compiled, size = problem.compiled, len(weights)
    is_free = problem.lower < problem.upper
    is_flat = np.broadcast_to(unpenalised(stack([prior], size))[0], size)
    slots = np.flatnonzero((compiled.totals(compiled.counts) > 0) & (compiled.row >= 0))
    ridges = find_ridges(compiled, slots, np.flatnonzero(is_free))
    if not problem.grammar.follows_harmony:
        ridges = [ridge for ridge in ridges if len(ridge.columns) == 1]

    notes = np.full(size, "", dtype=object)
    for ridge in ridges:
        notes[ridge.columns] = np.where(is_flat[ridge.columns], NOT_IDENTIFIED, NEEDS_PRIOR)
    for kink in [] if prior is None else prior.kinks():
        notes[weights == np.asarray(kink)] = ON_KINK
    notes[(weights <= problem.lower) | (weights >= problem.upper)] = ON_BOUND
    notes[divergent] = DIVERGENT
    notes[~is_free] = FIXED

    inside = np.flatnonzero(~np.isin(notes, [FIXED, ON_BOUND, ON_KINK]))
    matrix = information(problem.grammar, compiled.data, compiled.pad(weights), compiled.counts, compiled.present)
    matrix = (matrix[:size, :size] + _prior_curvature(prior, weights))[np.ix_(inside, inside)]
    scale = np.sqrt(np.abs(matrix.diagonal()))
    scale[scale == 0] = np.inf
    inflation = np.linalg.inv(matrix / np.outer(scale, scale) + 1e-13 * np.eye(len(inside))).diagonal()
    # The information can be singular where the violations are not: with hidden structure, or on a plateau.
    is_lost = (
        ~((inflation > 0) & (inflation < 1e10))
        | (inflation > (1e3 * scale * compiled.data.spread[inside] ** -1) ** 2) & is_flat[inside]
    )
    notes[inside[is_lost & (notes[inside] != DIVERGENT)]] = NOT_IDENTIFIED
    std_errors = np.full(size, np.nan)
    std_errors[inside] = np.sqrt(np.abs(inflation)) / scale
    std_errors[~np.isin(notes, ["", NEEDS_PRIOR])] = np.nan

    rank = int(is_free.sum()) - sum(ridge.directions.shape[1] for ridge in ridges)
    groups = sorted((ridge.columns.tolist() for ridge in ridges), key=min)
    return Uncertainty(rank, [problem.names[group].tolist() for group in groups], std_errors.tolist(), notes.tolist())


def find_provenance(problem: Problem, prior: Prior | None, loglik: float) -> Provenance:
    """Fingerprint the data, and refit without the prior to see whether it matters."""
    compiled, table = problem.compiled, problem.table
    columns = compiled.to_slots(column_probe(table)[None])[0] @ compiled.matrix
    best = loglik
    if prior is not None:
        best = problem.fit(stack([None], len(problem.lower)), likelihood_only=True).loglik.item()
    return Provenance(observations_digest(table), columns.tolist(), max(0, best - loglik))
