"""Fit a grammar to each of many data sets."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import FitWarning, InputError, warn
from maxent_jax.fitting.batches import Batch, fit_stack
from maxent_jax.fitting.data_sets import DataSets, Stack
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.refits import warn_divergent
from maxent_jax.results.each import EachFit
from maxent_jax.results.fitted import model_of
from maxent_jax.results.model import Model
from maxent_jax.tableaux.parts import take_rows


@takes(FitAndPriorOptions)
def fit_each(tableaux: Any, by: str | None = None, **options: Any) -> EachFit:
    """Fit a grammar to each speaker, language or other data set, as `optimize_weights` would one at a time.

    A data set that cannot be fitted is named in a warning and in the result's `errors`, and the rest go on.

    Parameters
    ----------
    tableaux
        One DataFrame or file, to be split `by` a column; or a dict or list of them, which may differ in their
        candidates and constraints.
    by
        The column whose values name the data sets.

    Returns
    -------
    EachFit
        Its `weights` and `scores` have a row for each data set.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> mx.fit_each(mx.datasets.french_onsets(), by="Input", sigma=3).weights.shape
    (4, 4)
    """
    chosen = FitAndPriorOptions(**options)
    data_sets = DataSets(tableaux, by, chosen)
    keys, done = data_sets.keys, list[tuple[Stack, Batch]]()
    with Progress(len(keys), "data set") as progress:
        for data in data_sets:
            # The models are made later, when the caller's frames may have changed.
            extras = {name: column.copy() for name, column in data.table.extras.items()}
            data = data._replace(table=replace(data.table, compact=data.table.compact.copy(), extras=extras))
            done += [(data, batch) for batch in fit_stack(data, chosen, len(keys), data_sets.errors, progress)]
    errors = {keys[number]: error for number, error in sorted(data_sets.errors.items())}
    if errors:
        key, error = next(iter(errors.items()))
        if not done:
            raise InputError(f"No data set could be fitted. For '{key}': {error}")
        count = f"{len(errors):,} of {len(keys):,} data sets could not be fitted ({listed(errors)})"
        warn(f"{count}: see the result's errors. For '{key}': {error}", FitWarning)

    done.sort(key=lambda pair: min(pair[1].numbers, default=0))
    names = pd.Index(list(dict.fromkeys(name for _, batch in done for name in batch.names)))
    weights, divergent = np.full((len(keys), len(names)), np.nan), np.zeros((len(keys), len(names)), bool)
    (loglik, n), error_left = np.full((2, len(keys)), np.nan), np.zeros(len(keys))
    for _, batch in done:
        cells, rows = np.ix_(batch.numbers, names.get_indexer(batch.names)), batch.numbers
        weights[cells], divergent[cells] = batch.fits.weights, batch.fits.divergent
        loglik[rows], n[rows], error_left[rows] = batch.fits.loglik, batch.tokens, batch.fits.error
    warn_unconverged(error_left, lambda number: keys[number])
    warn_divergent(names[divergent.any(0)].to_numpy(), int(divergent.any(1).sum()), len(keys), "fits")

    index = pd.Index(keys, name=by or "data set", tupleize_cols=False)
    scores = {"loglik": loglik, "n": n, "converged": (error_left <= 1) & ~np.isnan(n), "divergent": divergent.any(1)}
    models = partial(_models, done, keys, chosen)
    return EachFit(pd.DataFrame(weights, index, names), pd.DataFrame(scores, index), errors, models)


def _models(done: list[tuple[Stack, Batch]], keys: list[Any], options: FitAndPriorOptions) -> dict[Any, Model]:
    models = {}
    for data, batch in done:
        for place, number in enumerate(batch.numbers):
            problem = Problem.of(take_rows(data.table, data.rows[number]), options, may_be_empty=True)
            fit = batch.fits.take(np.s_[place : place + 1, None])
            models[number] = model_of(problem, batch.prior, fit, str(keys[number]))
    return {keys[number]: models[number] for number in sorted(models)}
