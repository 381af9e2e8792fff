"""Predict candidates' probabilities from given weights."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.fitting.grammars import choose_grammar, compile_for, log_probabilities_at
from maxent_jax.fitting.names import numbers
from maxent_jax.fitting.sampling_error import find_sampling_error
from maxent_jax.fitting.winners import refuse_impossible
from maxent_jax.results.given_weights import opened, weighted_table
from maxent_jax.results.mixed_predictions import mixed_log_probabilities
from maxent_jax.results.model import Model, weight_series
from maxent_jax.results.posterior import Posterior, interval_ends
from maxent_jax.results.posterior_predictions import PosteriorPredictions, mean_offsets, posterior_probabilities
from maxent_jax.results.predictions import RESULT_COLUMNS, Predictions
from maxent_jax.results.saved_posterior import load_saved


def predict_probabilities(
    tableaux: Any,
    constraint_weights: Any,
    temperature: float = 1,
    *,
    grammar: str | None = None,
    constraints: Sequence[str] | None = None,
    labels: Sequence[str] = (),
    points: int | None = None,
    level: float = 0.95,
) -> Predictions:
    """Compute each candidate's probability, and the log likelihood of any observations.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    constraint_weights
        A model or its .json file, which brings its grammar and constraints; a sequence in column order; or a dict
        or Series by name. Under a model with `random`, a known speaker or word has its offsets, and the probabilities
        of any other are averaged over the fitted distribution. A posterior, or its .json file, gives the mean of each
        probability over the draws, with an interval from PredictedLower to PredictedUpper.
    temperature
        Divides the weights. Above 1 it evens the probabilities out, below 1 it sharpens them, and below 0 it
        reverses them.
    grammar, constraints, labels, points
        As for `optimize_weights`.
    level
        The probability that a posterior's intervals hold.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> round(mx.predict_probabilities(mx.datasets.french_onsets(), [2, 1, 0, 0]).loglik, 4)
    -265.3047
    """
    constraint_weights, ends = opened(constraint_weights, load_saved), interval_ends(level)
    posterior = constraint_weights if isinstance(constraint_weights, Posterior) else None
    constraint_weights = constraint_weights if posterior is None else posterior.mode
    table, weights, grammar, points = weighted_table(
        tableaux, constraint_weights, grammar, constraints, labels, points, uses_offsets=True
    )
    random = constraint_weights.random if isinstance(constraint_weights, Model) else ()
    heat = numbers(temperature, "temperature")
    if heat.ndim or heat == 0:
        raise InputError(f"temperature must be one number other than 0, not {temperature!r}.")
    if taken := {"Input", "Output", "Freq", *RESULT_COLUMNS}.intersection(table.constraints):
        raise InputError(f"A constraint is named '{min(taken)}', which predictions need for a column. Rename it.")
    rule = choose_grammar(grammar, points)
    compiled = compile_for(table, rule)
    intervals: dict[str, np.ndarray] = {}
    kind: Any = Predictions
    if posterior is not None:
        weights = posterior.weights[list(table.constraints)].to_numpy()
        kind = partial(PosteriorPredictions, level=level, _random=mean_offsets(posterior))
        refuse_impossible(compiled, rule)
        log_parse, log_output, intervals = posterior_probabilities(table, rule, posterior, float(heat), ends)
    elif random:
        log_parse, log_output = mixed_log_probabilities(table, weights, random, float(heat))
    else:
        parses, outputs = log_probabilities_at(compiled, rule, weights / heat)
        refuse_impossible(compiled, rule, outputs)
        log_parse = parses[compiled.slot]
        log_output = outputs[compiled.slot if table.first_parse is None else compiled.slot[table.first_parse]]

    counts = table.counts
    totals = np.bincount(table.tableau, counts)[table.tableau]
    observed = table.frequencies / np.where(totals > 0, totals, np.nan)
    results = {"Predicted": np.exp(log_parse)}
    if table.first_parse is not None:
        results["PredictedOutput"] = np.exp(log_output)
    results |= intervals | {"Observed": observed, "Error": np.exp(log_output) - observed}
    leading = {"Input": table.inputs.array, "Output": table.outputs.array, "Freq": table.frequencies}
    leading |= {name: column.array for name, column in table.extras.items()}
    frame = pd.DataFrame(
        leading | dict(zip(table.constraints[: table.own], table.violations.T, strict=False)) | results,
        table.inputs.index,
    )
    loglik = float(np.sum(counts[counts > 0] * log_output[counts > 0]))
    named = weight_series(weights, table.constraints)
    find_error = partial(find_sampling_error, compiled, rule, weights / heat)
    model = constraint_weights if isinstance(constraint_weights, Model) else None
    source = tableaux.copy(deep=False) if isinstance(tableaux, pd.DataFrame) else tableaux
    return kind(loglik, frame, grammar, points, named, float(heat), table, find_error, model=model, _source=source)
