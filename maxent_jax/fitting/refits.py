"""Fit a grammar to each of many data sets that are drawn at random."""

from itertools import repeat

import numpy as np
import pandas as pd

from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import DivergenceWarning, FitWarning, warn
from maxent_jax.fitting.draws import Urns, draw
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.mixed.resampling import Samples
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.options import FitAndPriorOptions
from maxent_jax.fitting.priors import single_prior, stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.uncertainty import NEEDS_PRIOR, NOT_IDENTIFIED, Uncertainty, find_uncertainty


def refit(problem: Problem, source: list[Urns] | Samples, total: int, options: FitAndPriorOptions) -> pd.DataFrame:
    """The weights, a row for each data set that is drawn from the urns, or that the samples hold."""
    samples = zip(repeat(problem), draw(source, total, options.seed)) if isinstance(source, list) else source
    size = len(problem.lower)
    prior = single_prior(problem.table, options)
    priors = stack([prior], size)
    # One start for all, rather than each refit's neighbour, keeps the results free of how the work is shared out.
    whole = problem.fit(priors, aim=PRECISE)
    start = whole.weights[0]
    weights, error = np.empty((total, size)), np.empty(total)
    done, diverged, is_divergent = 0, 0, np.zeros(size, bool)
    with Progress(total) as progress:
        for own, counts in samples:
            fits = own.fit(priors, counts=counts, start=start, is_shared=True, progress=progress)
            rows, done = slice(done, done + len(counts)), done + len(counts)
            weights[rows], error[rows] = fits.weights[:, 0], fits.error[:, 0]
            diverged += int(fits.divergent.any(2).sum())
            is_divergent |= fits.divergent.any((0, 1))
    warn_unconverged(error, lambda row: f"row {row}")
    warn_divergent(problem.names[is_divergent], diverged, total)
    _warn_undetermined(problem, find_uncertainty(problem, prior, start[0], whole.divergent[0, 0], whole.entries[0, 0]))
    return pd.DataFrame(weights, columns=list(problem.names), copy=False)


def warn_divergent(names: np.ndarray, diverged: int, total: int, what: str = "refits") -> None:
    """One warning for all the fits of a batch that have no finite optimum, if there are any."""
    if diverged:
        warn(
            f"In {diverged} of {total} {what} the data push the weights of {listed(names)} towards infinity, so their "
            "means and spreads mean nothing. For finite weights give a prior, such as sigma=10.",
            DivergenceWarning,
        )


def _warn_undetermined(problem: Problem, uncertainty: Uncertainty) -> None:
    """Every refit leaves such weights to the same prior or convention, so they look as if they were well known."""
    notes, sentences = np.array(uncertainty.notes), []
    for note, decider in ((NEEDS_PRIOR, "the prior"), (NOT_IDENTIFIED, "the choice of the least weights")):
        if len(names := problem.names[notes == note]):
            sentences.append(f"The data do not determine the weights of {listed(names, 60)}: {decider} does.")
    if sentences:
        advice = "Their refits vary far less than they are uncertain, so report no interval from them. See summary()."
        warn(" ".join([*sentences, advice]), FitWarning)
