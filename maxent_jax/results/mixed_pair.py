"""The random effects of two models, as a likelihood ratio test sees them."""

import math

from maxent_jax.fitting.criteria import p_value
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.results.model import Model
from maxent_jax.tableaux.terms import label_text


def _has_same_values(own: Offsets, other: Offsets) -> bool:
    first, second = (dict(zip(map(label_text, each.values), each.tokens, strict=True)) for each in (own, other))
    return first.keys() == second.keys() and all(math.isclose(first[key], second[key]) for key in first)


def why_offsets_not_nested(small: Model, large: Model) -> str | None:
    """None if the large model has all the deviations and correlations of the small one."""
    others = {each.column: each for each in large.random}
    for own in small.random:
        other = others.get(own.column)
        for name in own.constraints:
            if other is None or name not in other.constraints:
                return f"the second lacks offsets of {name} by {own.column}"
            first, second = (m.provenance.columns[m.fitted_weights.index.tolist().index(name)] for m in (small, large))
            if not math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-12 * small.n):
                return f"they have different violations of {name}"
        assert other is not None
        if not _has_same_values(own, other):
            return f"they have different values of {own.column}"
        if own.is_correlated and not other.is_correlated:
            return f"the second lacks correlations by {own.column}"
    return None


def deviation_p_value(chi_sq: float, degrees: int) -> float:
    """For a test that adds a deviation, which cannot fall below 0: the mean of the p values with one degree fewer.

    That is the limiting distribution for one deviation and its correlations (Stram and Lee 1994). For several, it is
    an upper bound (Kodde and Palm 1986).
    """
    return (p_value(chi_sq, degrees) + (p_value(chi_sq, degrees - 1) if degrees > 1 else 0)) / 2 if chi_sq else 1.0
