"""Priors as text and as plain records."""

from typing import Any

import numpy as np

from maxent_jax.core import priors
from maxent_jax.core.priors import Custom, Gaussian, Prior, Sum
from maxent_jax.core.priors.formula import Formula

_FAMILIES = {name: getattr(priors, name) for name in priors.__all__ if name not in ("Prior", "Sum", "Custom")}


def _describe_parameter(prior: Prior, name: str, value: np.ndarray) -> str:
    if value.ndim < 2 and len(np.unique(value)) == 1:
        return f"{name}={value.flat[0]:g}"
    if value.ndim == 1 and (not isinstance(prior, Custom) or len(value) == prior.size):
        return f"{name} by constraint"
    return f"{name} of size {' x '.join(map(str, value.shape))}"


def describe_prior(prior: Prior | None) -> str:
    """A bound prior in a few words."""
    if prior is None or (isinstance(prior, Gaussian) and np.isinf(prior.sigma).all()):
        return "no prior"
    return " + ".join(map(_describe_term, prior.parts))


def _describe_term(prior: Prior) -> str:
    words = [prior.formula.name] if isinstance(prior, Custom) else []
    words += [_describe_parameter(prior, name, np.asarray(value)) for name, value in prior.parameters.items()]
    return f"{type(prior).__name__}({', '.join(words)})"


def prior_record(prior: Prior) -> dict[str, Any]:
    """A bound prior by name and parameters. No code is saved, so a family of the user's own is saved as Custom."""
    if isinstance(prior, Sum):
        return {"family": "Sum", "parts": list(map(prior_record, prior.parts))}
    name, parameters = type(prior).__name__, {k: np.asarray(v).tolist() for k, v in prior.parameters.items()}
    if isinstance(prior, Custom):
        return {"family": "Custom", "name": prior.formula.name, "size": prior.size, "parameters": parameters}
    if _FAMILIES.get(name) is not type(prior):
        return {"family": "Custom", "name": name, "size": None, "parameters": parameters}
    return {"family": name, "parameters": parameters}


def prior_from_record(record: dict[str, Any], size: int) -> Prior:
    """The inverse of `prior_record`, for this many constraints. A damaged record raises a built-in error."""
    if record["family"] == "Sum":
        if len(record["parts"]) < 2:
            raise ValueError("its prior is a sum of fewer than two terms")
        return Sum(*(prior_from_record(part, size) for part in record["parts"]))
    parameters = {name: np.array(value, float) for name, value in record["parameters"].items()}
    if record["family"] == "Custom":
        if not isinstance(record["name"], str) or record["size"] not in (size, None):
            raise ValueError("its custom prior has no name, or does not match its weights")
        return Custom(Formula(record["name"], None, None), **parameters).noting(size=record["size"])
    prior = _FAMILIES[record["family"]](**parameters)
    shapes = {name: (size, size) if name == "covariance" else (size,) for name in prior.parameters}
    if {name: value.shape for name, value in parameters.items()} != shapes and size:
        raise ValueError("its prior does not match its weights")
    return prior
