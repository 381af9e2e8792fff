"""Information criteria and the chi-squared test, on arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maxent_jax.core.solver.tolerance import fit_tolerance
from maxent_jax.fitting.names import listed

CRITERIA = {"aic": "aic", "aic_c": "aicc", "bic": "bic"}
"""Each method's name, and that of its column."""

PRIOR_MATTERS = 0.05
"""The log likelihood that a prior may cost before tests that assume maximum likelihood call for a caution."""


def caution(is_fractional: bool, prior_costs: Mapping[str, float], unconverged: Sequence[str] = ()) -> str:
    """What the named fits break of the assumptions of tests and criteria; empty if nothing."""
    cautions = ["The frequencies are fractional, but this method takes them for counts."] * is_fractional
    if shrunk := [name for name, cost in prior_costs.items() if cost > PRIOR_MATTERS]:
        cautions.append(f"This method assumes maximum likelihood, but a prior holds back {listed(shrunk)}.")
    if unconverged:
        cautions.append(f"The fit of {listed(unconverged)} did not converge.")
    return " ".join(cautions)


def information_criterion(method: str, loglik: Any, k: Any, n: float) -> np.ndarray:
    """Lower is better. AICc is infinite for a model with too many weights for the data."""
    loglik, k = np.asarray(loglik, float), np.asarray(k, float)
    if method == "bic":
        return k * np.log(n) - 2 * loglik
    correction = np.divide(2 * k * (k + 1), n - k - 1, out=np.full(k.shape, np.inf), where=n - k - 1 > 0)
    return 2 * k - 2 * loglik + (correction if method == "aic_c" else 0)


def likelihood_ratio(larger: Any, smaller: Any, freed: int) -> dict[str, np.ndarray]:
    """chi_sq and p_value; and for one weight, p_value_boundary, which is right if it is tested at its bound."""
    from scipy.special import chdtrc

    gain = np.asarray(larger - smaller, float)
    # A gain within the tolerance of the fits is none at all, which matters to the mixture's point mass at 0.
    chi_sq = np.where(gain > fit_tolerance(larger), 2 * gain, 0.0)
    p_value = chdtrc(freed, chi_sq)
    boundary = {"p_value_boundary": np.where(chi_sq > 0, p_value / 2, 1.0)} if freed == 1 else {}
    return {"chi_sq": chi_sq, "p_value": p_value} | boundary
