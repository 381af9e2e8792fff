"""Match values that are given per constraint to the constraints."""

import difflib
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux.table import Table


def listed(names: Any, most: int = 12) -> str:
    """Names for a message, cut short if there are many."""
    names = [str(name) for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def described(value: Any) -> str:
    """A wrong value for a message. A result would print as a table, so it is named, with the part that was meant."""
    if not hasattr(type(value), "report"):
        return f"{value!r:.80}"
    parts = [f".{part}" for part in ("model", "prior", "mode") if part in dir(value)]
    return f"a {type(value).__name__}" + (f" (pass its {' or '.join(parts)})" if parts else "")


def is_named(value: Any, table: Table | None = None) -> bool:
    """Whether a value carries constraint names.

    A Series indexed by integers is only a sequence, unless those are the names of columns of `table`.
    """
    if not isinstance(value, pd.Series):
        return isinstance(value, Mapping | pd.DataFrame)
    if not pd.api.types.is_integer_dtype(value.index):
        return True
    return table is not None and table.left_out.union(table.constraints).issuperset(map(str, value.index))


def position(table: Table, name: Any, what: str) -> int:
    """Where a constraint stands, by long or short name."""
    name = str(name)
    long = name if name in table.constraints else table.short_names.get(name)
    if long is None:
        close = difflib.get_close_matches(name, table.constraints, n=1)
        cure = f"Did you mean '{close[0]}'?" if close else f"The constraints are: {listed(table.constraints)}."
        raise InputError(f"{what} names '{name}', which is not a constraint here. {cure}")
    return table.constraints.index(long)


def numbers(value: Any, what: str) -> np.ndarray:
    """A value as floats, none of them NaN."""
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{what} must hold numbers, not {described(value)}.") from None
    if np.isnan(array).any():
        raise InputError(f"{what} holds a missing value or NaN. Give a number.")
    return array


def whole_number(value: Any, what: str, least: int = 1) -> int:
    """A count or a seed, checked."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float | np.number)
        or not (value >= least and float(value).is_integer())
    ):
        raise InputError(f"{what} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def _items(value: Any, what: str) -> list[tuple[Any, Any]]:
    if not isinstance(value, pd.DataFrame):
        return list(value.items())
    if value.shape[1] == 2:
        return list(zip(value.iloc[:, 0], value.iloc[:, 1], strict=True))
    if value.shape[1] == 1:
        return list(value.iloc[:, 0].items())
    raise InputError(f"A table for {what} needs two columns, the constraint and its value, not {value.shape[1]}.")


def per_constraint(table: Table, value: Any, what: str, *, default: float | None = None) -> np.ndarray:
    """One number a constraint, from a scalar, a sequence in column order, or a mapping, Series or table by name.

    A constraint that is not named gets `default`; without one, that is an error. Columns that `constraints=` left
    out may be named, so that one table serves every subset. Slopes and copies need not be mentioned: they get
    `default`, or else the value of their constraint.
    """
    size = len(table.constraints)
    if not is_named(value, table):
        array = numbers(value, what)
        if array.shape == (table.own,):
            return np.append(array, array[table.parents] if default is None else np.full(len(table.parents), default))
        if array.shape not in ((), (size,)):
            raise InputError(
                f"{what} has {array.size} values for {size} constraints ({listed(table.constraints)}). "
                "Give one number, one for each constraint, or a dict by name."
            )
        return np.full(size, array)
    result, is_given = np.full(size, np.nan if default is None else default, float), np.zeros(size, bool)
    places = {name: place for place, name in enumerate(table.constraints)}
    for name, item in _items(value, what):
        if str(name) in table.left_out:
            continue
        place = places[name] if name in places else position(table, name, what)
        number = numbers(item, f"{what} for '{name}'")
        if is_given[place] or number.ndim:
            raise InputError(f"{what} gives '{table.constraints[place]}' more than one value. Give one.")
        result[place], is_given[place] = number, True
    if default is None:
        if not is_given[: table.own].all():
            missing = np.array(table.constraints[: table.own])[~is_given[: table.own]]
            raise InputError(f"{what} has no value for {listed(missing)}. Give one for each.")
        result[table.own :] = np.where(is_given[table.own :], result[table.own :], result[table.parents])
    return result


def means(table: Table, mu: np.ndarray) -> np.ndarray:
    """A batch of priors' mu, with a leading axis. One number is meant for weights, and leaves slopes at 0."""
    if mu.ndim > 1 or table.slopes.start == table.slopes.stop or not mu.any():
        return mu
    mu = np.repeat(mu[:, None], len(table.constraints), axis=1)
    mu[:, table.slopes] = 0
    return mu
