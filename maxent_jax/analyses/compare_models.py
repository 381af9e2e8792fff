"""Compare fitted models."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.errors import FitWarning, InputError, warn
from maxent_jax.fitting.criteria import CRITERIA, caution, information_criterion, likelihood_ratio
from maxent_jax.results.model import Model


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
        For "lrt": description, chi_sq, k_delta and p_value; and p_value_boundary if the models differ in one weight.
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
    (small_name, small), (large_name, large) = sorted(zip(names, models, strict=True), key=lambda pair: pair[1].k)
    if reason := _why_not_nested(small, large):
        raise InputError(f"{small_name} is not nested in {large_name}: {reason}. Use method='aic' or 'bic' instead.")
    freed = large.k - small.k
    test = likelihood_ratio(large.loglik, small.loglik, freed)
    row = {"description": f"{large_name}~{small_name}", "chi_sq": 0.0, "k_delta": freed}
    return pd.DataFrame([row | {name: value.item() for name, value in test.items()}])


class _Term(NamedTuple):
    """A constraint as one model has it."""

    lower: float
    upper: float
    checksum: float


_ABSENT = _Term(0, 0, math.nan)


def _terms(model: Model) -> dict[str, _Term]:
    terms = map(_Term, model.lower, model.upper, model.provenance.columns)
    return dict(zip(model.fitted_weights.index, terms, strict=True))


def _why_not_nested(small: Model, large: Model) -> str | None:
    if small.grammar != large.grammar:
        return f"one is {small.grammar} and the other {large.grammar}"
    inner, outer = _terms(small), _terms(large)
    if small.grammar.endswith("nhg") and inner.keys() != outer.keys():
        return "under NHG a dropped constraint takes its noise with it, so keep the column and hold it at 0 with fixed="
    for name in inner | outer:
        own, other = inner.get(name, _ABSENT), outer.get(name, _ABSENT)
        if own.lower < other.lower or own.upper > other.upper:
            return f"the second allows {name} fewer weights" if name in outer else f"the second lacks {name}"
        is_shared = name in inner and name in outer
        if is_shared and not math.isclose(own.checksum, other.checksum, rel_tol=1e-9, abs_tol=1e-12 * small.n):
            return f"they have different violations of {name}"
    return "they have the same number of free weights" if small.k == large.k else None
