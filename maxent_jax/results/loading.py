"""Read a saved model, and refuse one whose parts do not fit together."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.files.models import read_model
from maxent_jax.fitting.grammars import choose_grammar
from maxent_jax.fitting.provenance import Provenance
from maxent_jax.fitting.sampling_error import SamplingError
from maxent_jax.fitting.uncertainty import Uncertainty
from maxent_jax.results.model import Model, weight_series
from maxent_jax.results.saved_offsets import offsets_from_record
from maxent_jax.results.saved_priors import prior_from_record
from maxent_jax.tableaux.table import Term

_LAYOUT: dict[str, Any] = {
    "name": str,
    "grammar": str,
    "loglik": float,
    "n": float,
    "deviance": float,
    "is_fractional": bool,
    "converged": bool,
    "starts": int,
    "starts_at_best": int,
    "constraints": [str],
    "lower": [float],
    "upper": [float],
    "divergent": [str],
    "uncertainty": {"rank": int, "ridges": [[str]], "std_errors": [float], "notes": [str]},
    "provenance": {"observations": str, "columns": [float], "prior_cost": float},
    "sampling_error": float,
    "loglik_error": float,
}


def read_as(value: Any, layout: Any, place: str) -> Any:
    """A value that must have the layout: a type, a list of one layout, or a dict of layouts."""
    if isinstance(layout, dict) and isinstance(value, dict):
        return {key: read_as(value[key], part, key) for key, part in layout.items()}
    if isinstance(layout, list) and isinstance(value, list):
        return [read_as(item, layout[0], place) for item in value]
    if layout is float and (type(value) in (int, float) or value in ("inf", "-inf", "nan")):
        return float(value)
    if type(value) is not layout:
        raise ValueError(f"{place} holds {value!r:.40}")
    return value


def _stored_sketch(sketch: np.ndarray | None, length: int) -> np.ndarray | None:
    return None if sketch is None else sketch[:length]


def _term(record: dict[str, Any]) -> Term:
    values = None if record["values"] is None else tuple(read_as(record["values"], [str], "values"))
    return Term(**read_as(record, {"constraint": str, "column": str}, "terms"), values=values)


def model_from_record(record: dict[str, Any]) -> Model:
    parts = read_as(record, _LAYOUT, "it")
    names = parts.pop("constraints")
    weights = weight_series([*read_as(record["weights"], dict.fromkeys(names, float), "weights").values()], names)
    lower, upper = (np.array(parts.pop(name), float) for name in ("lower", "upper"))
    uncertainty, provenance = Uncertainty(**parts.pop("uncertainty")), Provenance(**parts.pop("provenance"))
    sampling_error = partial(SamplingError, parts.pop("sampling_error"), parts.pop("loglik_error"))
    sketch = None if record["sketch"] is None else np.array(read_as(record["sketch"], [[float]], "sketch"))
    points = None if record["points"] is None else read_as(record["points"], int, "points")
    choose_grammar(parts["grammar"], points)

    terms = tuple(map(_term, read_as(record["terms"], list, "terms")))
    added = [name for term in terms for name in term.names]
    own = names[: len(names) - len(added)]
    if own + added != names or not {term.constraint for term in terms} <= {*own}:
        raise ValueError("its slopes and copies do not match its weights")
    prior, indexed_prior = (
        None if record[key] is None else prior_from_record(record[key], len(names))
        for key in ("prior", "indexed_prior")
    )

    by_constraint = record["weights"], lower, upper, uncertainty.std_errors, uncertainty.notes, provenance.columns
    mentioned = {*parts["divergent"], *itertools.chain(*uncertainty.ridges)}
    if {*map(len, by_constraint)} != {len(names)} or not mentioned <= {*names} or not all(uncertainty.ridges):
        raise ValueError("its parts are not about the same constraints")
    if sketch is not None and (sketch.shape[1:] != (len(names),) or not np.isfinite(sketch).all()):
        raise ValueError("its sketch does not match its weights")
    numbers = [*weights, *provenance.columns, provenance.prior_cost, parts["n"]]
    is_possible = np.isfinite(numbers).all() and (lower <= upper).all() and 0 <= uncertainty.rank <= len(names)
    if not is_possible or parts["n"] < 0 or not 0 <= parts["starts_at_best"] <= parts["starts"]:
        raise ValueError("some of its numbers are impossible")
    return Model(
        **parts,
        weights=weights,
        points=points,
        prior=prior,
        indexed_prior=indexed_prior,
        terms=terms,
        random=offsets_from_record(record["random"], names, read_as),
        lower=lower,
        upper=upper,
        sketch=partial(_stored_sketch, sketch),
        _find_uncertainty=partial(replace, uncertainty),
        _find_provenance=partial(replace, provenance),
        _find_sampling_error=sampling_error,
    )


@contextlib.contextmanager
def refusing_damage(path: str | os.PathLike[str], what: str, cure: str) -> Iterator[None]:
    """Explain the built-in errors that a damaged record raises."""
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is a damaged {what}: {fault}. {cure}") from error


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` wrote, in this release or any before it. Loading never runs code."""
    record = read_model(path)
    with refusing_damage(path, "model", "Fit and save it again."):
        return model_from_record(record)
