"""Fit one grammar."""

from typing import Any

from maxent_jax.errors import FitWarning, warn
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.priors import single_prior
from maxent_jax.fitting.problem import Problem, read_table
from maxent_jax.results.fitted import fit_model, name_of
from maxent_jax.results.model import Model


@takes(FitAndPriorOptions)
def optimize_weights(tableaux: Any, model_name: str | None = None, **options: Any) -> Model:
    """Fit a grammar: find the weights under which the observed frequencies are most likely.

    With a prior, the weights trade that fit against its penalty, and minimise ``-loglik + penalty``.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    model_name
        The model's name in comparisons. By default, that of the file.

    Returns
    -------
    Model
        Its `weights` and `loglik` are the fit, and `summary()` adds intervals and cautions.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> model = mx.optimize_weights(mx.datasets.french_onsets(), sigma=1)
    >>> round(model.loglik, 2)
    -228.93
    """
    chosen = FitAndPriorOptions(**options)
    problem = Problem.of(read_table(tableaux, chosen), chosen, may_be_empty=chosen.has_prior)
    if not problem.table.frequencies.any():
        warn("There are no observations: every frequency is 0. The weights are those of the prior alone.", FitWarning)
    return fit_model(problem, single_prior(problem.table, chosen), name_of(tableaux, model_name))
