"""Compare fitted models."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.display.headings import BOUNDARY_NOTE
from maxent_jax.errors import FitWarning, InputError, warn
from maxent_jax.fitting.criteria import CRITERIA, caution, information_criterion, likelihood_ratio, p_value
from maxent_jax.fitting.names import listed
from maxent_jax.results.frames import titled
from maxent_jax.results.loo import compare_loo
from maxent_jax.results.model import Model
from maxent_jax.results.pair import Pair
from maxent_jax.results.posterior import Posterior
from maxent_jax.results.predictions import Predictions
from maxent_jax.tableaux.identity import observations_digest

_TITLES = {
    "lrt": "Likelihood ratio test",
    "aic": "Models ranked by AIC",
    "aic_c": "Models ranked by AICc",
    "bic": "Models ranked by BIC",
    "loglik": "Models ranked by log likelihood",
}


class _Entry(NamedTuple):
    """A model or predictions, as far as they are compared."""

    name: str
    loglik: float
    k: int
    """The number of weights that were fitted to these data."""
    n: float
    observations: str
    fitted: Model | None
    """The model, if it was fitted to these data."""

    @classmethod
    def of(cls, given: Model | Predictions | Posterior) -> "_Entry":
        if isinstance(given, Posterior):
            return cls.of(given.mode)._replace(name=given.name)
        if isinstance(given, Model):
            return cls(given.name, given.loglik, given.k, given.n, given.provenance.observations, given)
        model, digest, n = given.model, observations_digest(given.table), float(given.table.counts.sum())
        name = "predictions" if model is None else model.name
        if model is not None and math.isclose(model.n, n) and model.provenance.observations == digest:
            return cls(name, given.loglik, model.k, n, digest, model)
        return cls(name, given.loglik, 0, n, digest, None)


def compare_models(*models: Model | Predictions | Posterior, method: str | None = None) -> pd.DataFrame:
    """Compare models of the same data, or their predictions of the same test data.

    Parameters
    ----------
    *models
        Two nested models for the likelihood ratio test; otherwise two or more models, or results of
        `predict_probabilities`. No weight was fitted to test data, so the k of predictions is 0, unless they are of
        their model's own training data. Or two or more results of `sample_posterior`.
    method
        "lrt", "aic", "aic_c", "bic", "loglik" or "loo". By default "lrt" for models, "loglik" for predictions, and
        "loo" for posteriors: leave-one-out cross-validation, with one token left out at a time.

    Returns
    -------
    DataFrame
        For "lrt": description, chi_sq, k_delta and p_value. k_delta is the number of dimensions that the larger
        model adds; if that is 1 or 0, p_value_boundary allows for the bounds on the weights. It is there too
        if the larger adds a deviation of `random`, which cannot fall below 0.
        For "loglik", best first: model, n, ll, ll.delta and ll.per_token.
        For "loo", best first: model, unit, n, elpd (the held-out log likelihood), elpd.se, elpd.delta, delta.se, p_loo
        (the effective number of parameters), and how many tokens' scores are unreliable.
        Otherwise, best first: model, k, n, X, X.delta, X.wt, cum.wt and ll, where X is aic, aicc or bic.
        If the data or the fits break the method's assumptions, a warning and a `note` column say so.
        `to_latex`, `to_word`, `to_html` and `to_markdown` give it as a paper prints it.
    """
    fitted = [model for model in models if isinstance(model, Model)]
    sampled = [model for model in models if isinstance(model, Posterior)]
    if method is None:
        method = "loo" if sampled else "lrt" if len(fitted) == len(models) else "loglik"
    if method not in ("lrt", *CRITERIA, "loglik", "loo"):
        raise InputError(f"There is no method {method!r}. Choose from lrt, {', '.join(CRITERIA)}, loglik, loo.")
    if len(sampled) != (len(models) if method == "loo" else 0):
        raise InputError("method='loo' compares posteriors, and no other method does. Sample every model, or none.")
    if len(models) < 2 or not all(isinstance(model, Model | Predictions | Posterior) for model in models):
        raise InputError(
            "Give two or more fitted models, as in compare_models(first, second, method='bic'), or their predictions."
        )
    if method == "lrt" and len(fitted) < len(models):
        raise InputError("A likelihood ratio test needs the fitted models. For predictions, use method='loglik'.")
    entries = list(map(_Entry.of, models))
    uses = Counter(entry.name for entry in entries)
    names = [f"{entry.name}_{i}" if uses[entry.name] > 1 else entry.name for i, entry in enumerate(entries, 1)]
    for name, entry in zip(names, entries, strict=True):
        if not entry.n:
            raise InputError(f"{name} has no observations to compare by. Give it tableaux with frequencies.")
        if entry.observations != entries[0].observations or not math.isclose(entry.n, entries[0].n):
            done, cure = (
                ("were fitted to", "Fit both to") if len(fitted + sampled) == len(models) else ("score", "Give both")
            )
            raise InputError(
                f"{names[0]} and {name} {done} different data, so their likelihoods cannot be compared. "
                f"{cure} the same inputs, outputs and frequencies."
            )
    if method == "loo":
        return compare_loo(sampled, names)
    trained = {name: entry.fitted for name, entry in zip(names, entries, strict=True) if entry.fitted is not None}
    for name, given in zip(names, models, strict=True):
        if method in CRITERIA and name in trained and isinstance(given, Predictions) and given.random:
            raise InputError(
                f"The predictions of {name} use offsets that were fitted to these data, which k does not count. "
                "Compare the models themselves."
            )
    if method == "loglik":
        result = _scores(entries, names)
        note = f"These are the training data of {listed(trained)}, so more constraints will score better. Use 'bic'."
        note *= bool(trained)
    else:
        result = _test(tuple(fitted), names) if method == "lrt" else _rank(entries, names, method)
        costs = {name: model.provenance.prior_cost for name, model in trained.items()}
        is_fractional = any(model.is_fractional for model in trained.values())
        note = caution(is_fractional, costs, [name for name, model in trained.items() if not model.converged])
    if note:
        warn(note, FitWarning)
        result["note"] = note
    return titled(result, _TITLES[method], [BOUNDARY_NOTE] * ("p_value_boundary" in result))


def _scores(entries: list[_Entry], names: list[str]) -> pd.DataFrame:
    loglik, n = np.array([entry.loglik for entry in entries]), entries[0].n
    delta = np.subtract(loglik, loglik.max(), out=np.zeros(len(loglik)), where=loglik < loglik.max())
    columns = {"model": names, "n": n, "ll": loglik, "ll.delta": delta, "ll.per_token": loglik / n}
    return pd.DataFrame(columns).sort_values("ll", ascending=False, kind="stable", ignore_index=True)


def _rank(models: list[_Entry], names: list[str], method: str) -> pd.DataFrame:
    column, n = CRITERIA[method], models[0].n
    k, loglik = np.array([model.k for model in models]), np.array([model.loglik for model in models])
    score = information_criterion(method, loglik, k, n)
    if (np.isinf(score) & np.isfinite(loglik)).any():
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
