"""Priors as text and as plain records."""

from typing import Any

import numpy as np

from maxent_jax.core.priors import Gaussian, Prior

_FAMILIES = {family.__name__: family for family in (Gaussian,)}


def describe_prior(prior: Prior | None) -> str:
    """A bound prior in a few words."""
    if prior is None:
        return "no prior"
    values = {name: np.unique(value) for name, value in prior.parameters.items()}
    parts = [f"{name}={value[0]:g}" if len(value) == 1 else f"{name} by constraint" for name, value in values.items()]
    return f"{type(prior).__name__}({', '.join(parts)})"


def prior_record(prior: Prior) -> dict[str, Any]:
    """A bound prior by name and parameters."""
    return {
        "family": type(prior).__name__,
        "parameters": {name: np.asarray(value).tolist() for name, value in prior.parameters.items()},
    }


def prior_from_record(record: dict[str, Any]) -> Prior:
    """The inverse of `prior_record`."""
    return _FAMILIES[record["family"]](**{name: np.array(value, float) for name, value in record["parameters"].items()})
