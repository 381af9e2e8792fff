"""From the options `slopes` and `indexed` to the terms of a table."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.fitting.names import position
from maxent_jax.fitting.options import FitOptions
from maxent_jax.tableaux.columns import as_names
from maxent_jax.tableaux.table import Table, Term
from maxent_jax.tableaux.terms import covariate, levels


def choose_terms(table: Table, options: FitOptions) -> list[Term]:
    """Slopes, and then copies. The column with most copies comes last, where the solver can eliminate them."""
    is_observed = np.bincount(table.tableau, table.counts)[table.tableau] > 0
    slopes, indexed = [], []
    for column, names in (options.slopes or {}).items():
        require_several(len(np.unique(covariate(table, str(column))[is_observed])), column, "slopes")
        slopes += [Term(name, str(column)) for name in named_constraints(table, names, "slopes")]
    for column, names in (options.indexed or {}).items():
        values, codes = levels(table, str(column))
        # A value without observations has no copy, just like one that is first seen in a prediction.
        seen = tuple(values[np.unique(codes[is_observed])])
        require_several(len(seen), column, "indexed")
        indexed.append([Term(name, str(column), seen) for name in named_constraints(table, names, "indexed")])
    indexed.sort(key=lambda terms: sum(len(term.names) for term in terms))
    return [*slopes, *itertools.chain(*indexed)]


def named_constraints(table: Table, names: Any, what: str) -> list[str]:
    if not np.iterable(names) or isinstance(names, Mapping) or not len(names := as_names(names)):
        raise InputError(f"{what} needs a list of constraints for each column, as in ['Max'], not {names!r:.80}.")
    return list(dict.fromkeys(table.constraints[position(table, name, what)] for name in names))


def require_several(count: int, column: str, what: str) -> None:
    if count < 2:
        raise InputError(
            f"Column '{column}' has one value in all the observed tableaux, so it can tell nothing apart. "
            f"Leave it out of `{what}`."
        )


def term_options(terms: Sequence[Term]) -> dict[str, Any]:
    """The options that give these terms."""
    options: dict[str, Any] = {}
    for term in terms:
        by_column = options.setdefault("slopes" if term.values is None else "indexed", {})
        by_column.setdefault(term.column, []).append(term.constraint)
    return options
