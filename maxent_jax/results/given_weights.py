"""Match a model, or weights given by hand, to the tableaux that they are to be used on."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.grammars import grammar_named
from maxent_jax.errors import InputError
from maxent_jax.files.read import load_table
from maxent_jax.fitting.names import per_constraint
from maxent_jax.results.loading import load_model
from maxent_jax.results.mixed_predictions import read_with_any
from maxent_jax.results.model import Model
from maxent_jax.tableaux.columns import as_names
from maxent_jax.tableaux.table import Table, Term
from maxent_jax.tableaux.terms import with_terms


def _has_negative(weights: Any) -> bool:
    """Violations that are all negative make sense under weights that are."""
    values = weights.iloc[:, -1] if isinstance(weights, pd.DataFrame) else weights
    with contextlib.suppress(TypeError, ValueError):  # What is not numbers is refused later, by name.
        return bool((np.asarray(list(values.values()) if isinstance(values, Mapping) else values, float) < 0).any())
    return False


def opened(weights: Any, load: Callable[[Any], Any] = load_model) -> Any:
    """The model in a .json file; anything else as it is."""
    is_saved = isinstance(weights, str | os.PathLike) and os.fspath(weights).endswith(".json")
    return load(weights) if is_saved else weights


def weighted_table(
    tableaux: Any,
    weights: Any,
    grammar: str | None,
    constraints: Sequence[str] | None,
    labels: Sequence[str],
    points: int | None,
    *,
    uses_offsets: bool = False,
) -> tuple[Table, np.ndarray, str, int | None]:
    """The table, its weights in column order, and the grammar and points, any of which a model may bring."""
    weights = opened(weights)
    terms: tuple[Term, ...] = ()
    columns = [each.column for each in weights.random] if isinstance(weights, Model) else []
    if columns and not uses_offsets:
        raise InputError(
            "This does not take a model with random effects. To leave its offsets out, pass model.weights."
        )
    if isinstance(weights, Model):
        if grammar not in (None, weights.grammar):
            raise InputError(
                f"The model was fitted as {weights.grammar}, not {grammar}. To use its weights in another grammar, "
                "pass model.weights."
            )
        if constraints is not None and set(constraints) != set(weights.constraints):
            raise InputError("A model brings its own constraints. Leave `constraints` out, or pass model.weights.")
        grammar, constraints, terms = weights.grammar, weights.constraints, weights.terms
        labels = list(dict.fromkeys([*as_names(labels or ()), *(term.column for term in terms)]))
        points, weights = points or weights.points, weights.weights
    any_sign = _has_negative(weights) and not grammar_named(grammar or "maxent").ranks_constraints
    read = partial(load_table, tableaux, constraints=constraints, any_sign=any_sign)
    named = as_names(labels or ())
    table = read_with_any(columns, lambda found: read(labels=list(dict.fromkeys([*named, *found]))), terms)
    table = with_terms(table, terms) if terms else table
    values = per_constraint(table, weights, "constraint_weights")
    if np.isinf(values).any():
        raise InputError("constraint_weights holds an infinite weight. Give a large finite one.")
    return table, values, grammar or "maxent", points
