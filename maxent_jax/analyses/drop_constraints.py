"""Test each constraint by fitting the grammar without it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.display.cells import phrase
from maxent_jax.display.headings import BOUNDARY_NOTE
from maxent_jax.errors import FitWarning, InputError, warn
from maxent_jax.fitting.criteria import boundary_p_value, caution, likelihood_ratio, p_value
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.identification.redundancy import count_dimensions, grammar_ridges, spanning
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.priors import single_prior, stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.provenance import prior_cost
from maxent_jax.results.fitted import fit_model
from maxent_jax.results.frames import titled
from maxent_jax.results.model import Model

COLUMNS = ["weight", "loglik", "chi_sq", "p_value", "p_value_boundary"]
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
        p_value_boundary, which allows for the bounds on the weights and is the one to report. A fixed constraint has
        only its weight. If the data or the prior break the test's assumptions, a warning and a `note` column say so.
        `to_latex`, `to_word`, `to_html` and `to_markdown` give it as a paper prints it.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> tests = mx.drop_constraints(mx.datasets.french_onsets())
    >>> list(tests.index[tests["p_value"] < 0.05])
    ['StarComplex', 'MaxStressed', 'SSP']
    """
    chosen = FitAndPriorOptions(**options)
    problem = Problem.read(tableaux, chosen)
    if problem.grammar.ranks_constraints:
        raise InputError("A ranking value of 0 does not switch a constraint off. Use select_constraints instead.")
    prior = single_prior(problem.table, chosen)
    full = fit_model(problem, prior, _FULL)
    weights = full.weights.to_numpy()

    is_tested = (problem.lower < problem.upper) & (problem.upper >= 0)
    tests = np.where(is_tested[:, None], [full.loglik, 0, 1, 1], np.nan)
    # Where a weight is 0 already, the full grammar is also the best without it.
    if len(dropped := np.flatnonzero(is_tested & (weights != 0))):
        tests[dropped] = _test_each(problem, prior, full, dropped)
    result = pd.DataFrame(np.c_[weights, tests], full.weights.index, COLUMNS)
    if note := caution(full.is_fractional, {_FULL: prior_cost(problem, prior, full.loglik, start=weights)}):
        warn(note, FitWarning)
        result["note"] = note
    notes = [phrase("The log likelihood is that without the constraint; the full grammar's is {}.", full.loglik)]
    return titled(result, "Likelihood ratio tests of each constraint", [*notes, BOUNDARY_NOTE])


def _test_each(problem: Problem, prior: Prior | None, full: Model, dropped: np.ndarray) -> list[list[float]]:
    """For each of some constraints, the columns from loglik on."""
    weights, compiled = full.weights.to_numpy(), problem.compiled
    is_kept = dropped[:, None] != np.arange(len(weights))
    lower, upper = (np.where(is_kept, bound, 0) for bound in (problem.lower, problem.upper))
    priors = stack([prior], len(weights))
    fits = problem.fit(priors, lower=lower, upper=upper, start=weights[None], aim=PRECISE, likelihood_only=True)
    warn_unconverged(fits.error, lambda row, _: f"without {problem.names[dropped[row]]}")

    free = np.flatnonzero(problem.lower < problem.upper)
    basis = spanning(grammar_ridges(compiled, problem.grammar, compiled.observed_slots, free), len(weights))
    tests = []
    for k, low, high, fitted, loglik in zip(dropped, lower, upper, fits.weights[:, 0], fits.loglik[:, 0], strict=True):
        chi_sq = likelihood_ratio(full.loglik, loglik)
        boundary = boundary_p_value(
            chi_sq,
            partial(count_dimensions, basis),
            shared=low < high,
            inside_small=(low < fitted) & (fitted < high),
            inside_large=(problem.lower < weights) & (weights < problem.upper),
            is_one_sided=0 in (problem.lower[k], problem.upper[k]),
        )
        tests.append([loglik, chi_sq, p_value(chi_sq, 1), boundary])
    return tests
