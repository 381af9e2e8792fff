"""Test each constraint by fitting the grammar without it."""

from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import FitWarning, warn
from maxent_jax.fitting.criteria import caution, likelihood_ratio
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.priors import single_prior, stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.uncertainty import prior_cost
from maxent_jax.results.fitted import fit_model

_FULL = "the full grammar"


@takes(FitAndPriorOptions)
def drop_constraints(tableaux: Any, **options: Any) -> pd.DataFrame:
    """For each constraint, the likelihood ratio test of the full grammar against one in which its weight is 0.

    Under either NHG the constraint keeps its noise, since only then is the smaller grammar nested in the larger.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.

    Returns
    -------
    DataFrame
        Indexed by constraint: its weight in the full grammar, loglik without it, chi_sq, p_value, and
        p_value_boundary, the 50:50 mixture that is right where weights cannot fall below 0. A fixed constraint has
        only its weight. If the data or the prior break the test's assumptions, a warning and a `note` column say so.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> tests = mx.drop_constraints(mx.datasets.french_onsets())
    >>> list(tests.index[tests["p_value"] < 0.05])
    ['StarComplex', 'MaxStressed', 'SSP']
    """
    chosen = FitAndPriorOptions(**options)
    problem = Problem.read(tableaux, chosen)
    prior = single_prior(problem.table, chosen)
    full = fit_model(problem, prior, _FULL)
    weights = full.weights.to_numpy()

    is_tested = (problem.lower < problem.upper) & (problem.upper >= 0)
    loglik = np.where(is_tested, full.loglik, np.nan)
    # Where a weight is 0 already, the full grammar is also the best without it.
    if len(dropped := np.flatnonzero(is_tested & (weights != 0))):
        is_free = dropped[:, None] != np.arange(len(weights))
        lower, upper = (np.where(is_free, bound, 0) for bound in (problem.lower, problem.upper))
        priors = stack([prior], len(weights))
        fits = problem.fit(priors, lower=lower, upper=upper, start=weights[None], aim=PRECISE, likelihood_only=True)
        warn_unconverged(fits.error, lambda row, _: f"without {problem.names[dropped[row]]}")
        loglik[dropped] = fits.loglik[:, 0]

    tests = {name: np.where(is_tested, x, np.nan) for name, x in likelihood_ratio(full.loglik, loglik, 1).items()}
    result = pd.DataFrame({"weight": weights, "loglik": loglik} | tests, full.weights.index)
    if note := caution(full.is_fractional, {_FULL: prior_cost(problem, prior, full.loglik, start=weights)}):
        warn(note, FitWarning)
        result["note"] = note
    return result
