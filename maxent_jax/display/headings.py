"""What a reader calls the library's columns and parameters, and how a paper prints their values."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from maxent_jax.display.cells import brief_number, label, paper_number, phrase, typeset

_CRITERIA = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}
_TEMPLATES = {
    "constraint": "Constraint",
    "constraints": "Constraints",
    "weight": "Weight",
    "std_error": "SE",
    "note": "Note",
    "model": "Model",
    "model_name": "Model",
    "description": "Models",
    "loglik": "Log likelihood",
    "ll": "Log likelihood",
    "ll.delta": "Difference",
    "ll.per_token": "Per token",
    "k": "*k*",
    "n": "*n*",
    "chi_sq": "χ²",
    "k_delta": "df",
    "p_value": "*p*",
    "p_value_boundary": "*p* (boundary)",
    "cum.wt": "Cumulative",
    "mean_ll_test": "Held-out log lik.",
    "mean_ll_test.delta": "Difference",
    "mean_ll_training": "Training log lik.",
    "se_ll_test": "SE (held-out)",
    "sd": "SD",
    "sd of last": "SD of last",
    "r_hat": "*R*-hat",
    "ess": "ESS",
    "low": "Lower limit",
    "high": "Upper limit",
    "at_edge": "On a limit",
    "data set": "Data set",
    "log evidence": "Log evidence",
    "Freq": "Count",
    "PredictedOutput": "Predicted (output)",
    **_CRITERIA,
    **{f"{column}.delta": f"Δ{name}" for column, name in _CRITERIA.items()},
    **{f"{column}.wt": f"{name} weight" for column, name in _CRITERIA.items()},
}
_PLAIN = (
    "chain converged divergent first fold folds initial last learner lower mean median offset parameter score step "
    "tableaux temperature tokens upper value"
)
HEADINGS = {name: name.capitalize() for name in [*_PLAIN.split(), "grid point"]}
HEADINGS |= {name: phrase(template) for name, template in _TEMPLATES.items()}

BOUNDARY_NOTE = phrase("*p* (boundary) allows for the bounds on the parameters.")

_PARAMETERS = {"sigma": "Prior σ", "mu": "Prior μ", "scale": "Prior scale", "mu_factor": "Factor on μ"}
_SYMBOLS = {"sigma": "σ", "mu": "μ", "mu_factor": "factor on μ"}
_GRAMMARS = {
    "maxent": "MaxEnt",
    "normal_maxent": "normal MaxEnt",
    "nhg": "NHG",
    "censored_nhg": "censored NHG",
    "stochastic_ot": "Stochastic OT",
}


def interval_heading(level: float) -> dict[str, str]:
    """For the columns lower and upper, which a paper prints as one."""
    return {"lower": f"{level * 100:g}% interval"}


def grammar_name(name: str) -> str:
    return _GRAMMARS.get(name, name)


def parameter_name(name: object) -> str:
    """A prior's parameter, which may be followed by its group, as in ``sigma (faithfulness)``."""
    if match := re.fullmatch(rf"({'|'.join(_PARAMETERS)})( .*)?", str(name)):
        return phrase(_PARAMETERS[match[1]] + "{}", match[2] or "")
    return HEADINGS[name] if name in ("step", "grid point") else label(name)


def parameter_setting(values: Mapping[Any, float]) -> str:
    """As in "μ = 0, σ = 3"."""
    parts = [part for name, value in values.items() for part in (_symbol(name), significant(value, 0))]
    return phrase(", ".join(["{} = {}"] * len(values)), *parts)


def prior_words(description: str) -> str:
    """A prior as its code describes it, such as ``Gaussian(mu=0, sigma=3)``, with a paper's symbols."""
    pieces = re.split(r"\b(mu|sigma)(?==| by )", description)
    values = [_symbol(piece) if at % 2 else piece.replace("=", " = ") for at, piece in enumerate(pieces)]
    return phrase("{}" * len(values), *values)


def _symbol(name: object) -> str:
    first, space, group = str(name).partition(" ")
    return phrase(_SYMBOLS[first] + "{}", space + group) if first in _SYMBOLS else label(name)


def _p_value(value: float, _: int) -> str:
    return "< .001" if value < 0.001 else paper_number(value, 3).removeprefix("0")


def significant(value: float, _: int) -> str:
    """For a prior's parameter, which may be of any size."""
    return typeset(brief_number(value))


_MEASURES = (
    "weight std_error offset loglik ll chi_sq temperature mean sd median initial first last lower upper "
    "Predicted Observed Error"
)
NUMBER_STYLES: dict[Any, Callable[[float, int], str]] = {
    **dict.fromkeys(_MEASURES.split(), paper_number),  # They keep their decimals even if they happen to be whole.
    "r_hat": lambda value, _: paper_number(value, 3),  # Its limit is 1.01.
    **dict.fromkeys(["p_value", "p_value_boundary"], _p_value),
    **dict.fromkeys([*_PARAMETERS, "value", "low", "high"], significant),
}
