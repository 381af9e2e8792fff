"""Refit a grammar to resampled data."""

from typing import Any

import pandas as pd

from maxent_jax.fitting.draws import bootstrap_urns
from maxent_jax.fitting.folds import label_columns
from maxent_jax.fitting.mixed.resampling import resample_groups
from maxent_jax.fitting.names import whole_number
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.refits import refit
from maxent_jax.results.refits import as_refits


@takes(FitAndPriorOptions)
def bootstrap_weights(tableaux: Any, num_simul: int, *, by: str | None = None, **options: Any) -> pd.DataFrame:
    """Resample the observations with replacement, and refit the grammar to each resample.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    num_simul
        The number of resamples.
    by
        What is drawn, as many times as the data have it: "token", "tableau", or the name of a column such as the
        speaker. Tokens are drawn from all the tableaux together, so a tableau's total varies. The default is
        "token", or with `random`, its first column.

    Returns
    -------
    DataFrame
        The weights, a row a refit and a column a constraint. `plot_resamples` draws them. A warning names any weights
        that the data do not determine, since their refits look more precise than they are.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> tableaux = mx.datasets.french_onsets().drop(columns="Max")
    >>> mx.bootstrap_weights(tableaux, 100, sigma=10).shape
    (100, 3)
    """
    total, chosen = whole_number(num_simul, "num_simul"), FitAndPriorOptions(**options)
    by = str(next(iter(chosen.random or ["token"]))) if by is None else by
    problem = Problem.read(tableaux, chosen, labels=label_columns(by))
    source = bootstrap_urns(problem.compiled, by) if problem.random is None else resample_groups(problem, by, total)
    return as_refits(refit(problem, source, total, chosen), "resampled data")
