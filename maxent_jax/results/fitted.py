"""From a problem and a prior to a fitted model."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import DivergenceWarning, warn
from maxent_jax.fitting.fits import Fits, warn_unconverged
from maxent_jax.fitting.grammars import saturated_loglik
from maxent_jax.fitting.mixed.fitted import Offsets, find_offsets, settle
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.priors import stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.provenance import find_provenance, find_sketch
from maxent_jax.fitting.sampling_error import find_sampling_error
from maxent_jax.fitting.uncertainty import find_uncertainty
from maxent_jax.results.model import Model, weight_series


def name_of(tableaux: Any, given: str | None = None) -> str:
    """The name that a model of these tableaux gets."""
    if given is not None:
        return str(given)
    return Path(tableaux).stem if isinstance(tableaux, str | os.PathLike) else "model"


def fit_model(problem: Problem, prior: Prior | None, name: str) -> Model:
    """Fit all the data under a bound prior, with any warnings that are due."""
    fits = problem.fit(stack([prior], len(problem.lower)), aim=PRECISE)
    is_divergent = fits.divergent[0, 0]
    warn_unconverged(fits.error, lambda *_: name)
    if is_divergent.any():
        warn(
            f"The data push the weights of {listed(problem.names[is_divergent])} towards infinity, so their sizes "
            "mean nothing, although the likelihood is at its limit. For finite weights give a prior, such as sigma=10.",
            DivergenceWarning,
        )
    return model_of(problem, prior, fits, name)


def model_of(problem: Problem, prior: Prior | None, fits: Fits, name: str) -> Model:
    """From a batch of one fit, of all the problem's data."""
    weights, loglik, is_divergent = fits.weights[0, 0], fits.loglik.item(), fits.divergent[0, 0]
    counts, tableau = problem.table.counts, problem.table.tableau
    entries = fits.entries[0, 0]
    random: tuple[Offsets, ...] = ()
    if problem.random is not None:
        entries = settle(problem.random, entries)
        loglik, random = find_offsets(problem.random, weights, entries)
    saturated = float(saturated_loglik(counts, np.bincount(tableau, counts)[tableau]))
    return Model(
        name=name,
        grammar=problem.grammar.name,
        weights=weight_series(weights.copy(), problem.names),
        loglik=loglik,
        n=float(counts.sum()),
        is_fractional=bool((counts % 1).any()),
        deviance=max(0.0, 2 * (saturated - loglik)),
        converged=fits.converged.item(),
        starts=fits.starts.item(),
        starts_at_best=fits.starts_at_best.item(),
        points=problem.options.points,
        prior=prior,
        lower=problem.lower,
        upper=problem.upper,
        divergent=problem.names[is_divergent].tolist(),
        _find_uncertainty=partial(find_uncertainty, problem, prior, weights, is_divergent, entries),
        random=random,
        _find_provenance=partial(find_provenance, problem, prior, loglik),
        terms=problem.table.terms,
        indexed_prior=problem.indexed_prior,
        sketch=partial(find_sketch, problem),
        _find_sampling_error=partial(find_sampling_error, problem.compiled, problem.grammar, weights),
    )
