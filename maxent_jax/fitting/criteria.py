"""Information criteria and the likelihood ratio test."""

from collections.abc import Callable, Mapping, Sequence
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


def likelihood_ratio(larger: float, smaller: float) -> float:
    """The statistic chi_sq, from two log likelihoods."""
    # A gain within the tolerance of the fits is none at all, which matters to the mixture's point mass at 0.
    return 2 * (larger - smaller) if larger - smaller > fit_tolerance(larger) else 0.0


def p_value(chi_sq: float, degrees: int) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(degrees, chi_sq)) if degrees else 1.0


def boundary_p_value(
    chi_sq: float,
    rank: Callable[[np.ndarray], int],
    *,
    shared: np.ndarray,
    inside_small: np.ndarray,
    inside_large: np.ndarray,
    is_one_sided: bool,
) -> float:
    """The p value for one added dimension, allowing for bounds.

    The masks say which weights the smaller model may vary, and which lie inside their bounds in each fit. `rank` counts
    the dimensions that such weights span. `is_one_sided` is whether the tested weight is held on a bound of its own.

    If the other weights are inside their bounds, the statistic is chi-squared; but a one-sided test gives 0 half the
    time, which halves the p value (Chernoff 1954). If some are on a bound, the tested weight can take them off it, and
    neither holds. Then the test is conditional on the weights that left their bounds, and each adds a degree of
    freedom, in the manner of Susko (2013). That is conservative.
    """
    if chi_sq == 0:
        return 1.0
    if rank(shared) == (dimensions := rank(inside_small)):
        return p_value(chi_sq, 1) / (2 if is_one_sided else 1)
    return p_value(chi_sq, max(1, rank(inside_small | inside_large) - dimensions))
