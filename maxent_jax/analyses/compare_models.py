"""Compare fitted models."""

import math
from collections import Counter

import numpy as np
import pandas as pd

from maxent_jax.errors import FitWarning, InputError, warn
from maxent_jax.fitting.criteria import CRITERIA, caution, information_criterion, likelihood_ratio, p_value
from maxent_jax.results.model import Model
from maxent_jax.results.pair import Pair


def compare_models(*models: Model, method: str = "lrt") -> pd.DataFrame:
    """Compare models of the same data.

    Parameters
    ----------
    *models
        Two nested models for the likelihood ratio test; otherwise two or more.
    method
        "lrt", "aic", "aic_c" or "bic".

    Returns
    -------
    DataFrame
        For "lrt": description, chi_sq, k_delta and p_value. k_delta is the number of dimensions that the larger
        model adds; if that is 1 or 0, p_value_boundary allows for the bounds on the weights. It is there too
        if the larger adds a deviation of `random`, which cannot fall below 0.
        Otherwise, best first: model, k, n, X, X.delta, X.wt, cum.wt and ll, where X is aic, aicc or bic.
        If the data or the fits break the method's assumptions, a warning and a `note` column say so.
    """
    if method != "lrt" and method not in CRITERIA:
        raise InputError(f"There is no method {method!r}. Choose from lrt, {', '.join(CRITERIA)}.")
    if len(models) < 2 or not all(isinstance(model, Model) for model in models):
        raise InputError("Give two or more fitted models, as in compare_models(first, second, method='bic').")
    uses = Counter(model.name for model in models)
    names = [f"{model.name}_{i}" if uses[model.name] > 1 else model.name for i, model in enumerate(models, 1)]
    first = models[0]
    for name, model in zip(names, models, strict=True):
        if model.provenance.observations != first.provenance.observations or not math.isclose(model.n, first.n):
            raise InputError(
                f"{names[0]} and {name} were fitted to different data, so their likelihoods cannot be compared. "
                "Fit both to the same inputs, outputs and frequencies."
            )
    result = _test(models, names) if method == "lrt" else _rank(models, names, method)
    named = list(zip(names, models, strict=True))
    costs = {name: model.provenance.prior_cost for name, model in named}
    if note := caution(first.is_fractional, costs, [name for name, model in named if not model.converged]):
        warn(note, FitWarning)
        result["note"] = note
    return result


def _rank(models: tuple[Model, ...], names: list[str], method: str) -> pd.DataFrame:
    column, n = CRITERIA[method], models[0].n
    k, loglik = np.array([model.k for model in models]), np.array([model.loglik for model in models])
    score = information_criterion(method, loglik, k, n)
    if np.isinf(score).any():
        raise InputError(f"AICc needs more than k + 1 tokens, but k is {k.max()} and n is {n:g}. Use 'aic' or 'bic'.")
    order = np.argsort(score, kind="stable")
    delta = score[order] - score.min()
    share = np.exp(-delta / 2) / np.exp(-delta / 2).sum()
    columns = {"model": np.array(names)[order], "k": k[order], "n": n, column: score[order]}
    return pd.DataFrame(
        columns | {f"{column}.delta": delta, f"{column}.wt": share, "cum.wt": share.cumsum(), "ll": loglik[order]}
    )


def _test(models: tuple[Model, ...], names: list[str]) -> pd.DataFrame:
    if len(models) != 2:
        raise InputError(f"A likelihood ratio test takes two models, not {len(models)}. For more, use method='bic'.")
    by_size = sorted(zip(names, models, strict=True), key=lambda pair: pair[1].k)
    pairs = [Pair(small, large) for (_, small), (_, large) in (by_size, by_size[::-1])]
    reasons = [pair.why_not_nested() for pair in pairs]
    if not any(reasons) and models[0].k == models[1].k:
        reasons = ["they give the same probabilities, with the same number of free weights"] * 2
    if all(reasons):
        raise InputError(
            f"{by_size[0][0]} is not nested in {by_size[1][0]}: {reasons[0]}. Use method='aic' or 'bic' instead."
        )
    pair = pairs[bool(reasons[0])]
    (small_name, _), (large_name, _) = by_size[::-1] if reasons[0] else by_size
    chi_sq, degrees = likelihood_ratio(pair.large.loglik, pair.small.loglik), pair.degrees_of_freedom()
    row = {"description": f"{large_name}~{small_name}", "chi_sq": chi_sq, "k_delta": degrees}
    row["p_value"] = p_value(chi_sq, degrees)
    if degrees <= 1 or pair.adds_deviations:
        row["p_value_boundary"] = pair.boundary_p_value(chi_sq) if degrees else 1.0
    return pd.DataFrame([row])
