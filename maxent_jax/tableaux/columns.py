"""Which column is which: the three leading ones, the label columns and the constraints."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from maxent_jax.tableaux.cells import Origin
from maxent_jax.tableaux.table import RESERVED

LEADING = ("Input", "Output", "Frequency")
INPUT_NAMES = {"input", "inputs"}
OUTPUT_NAMES = {"output", "outputs", "candidate", "candidates"}
FREQUENCY_NAMES = {"frequency", "frequencies", "freq", "freq."}
COUNT_NAMES = FREQUENCY_NAMES | {
    *("count", "counts", "n", "f", "token", "tokens", "observed", "obs", "winner", "total", "responses"),
    *("probability", "prob", "p", "proportion", "percent", "%"),
}
_CONSTRAINT_NAME = re.compile(r"\*|(?:max|dep|ident|agree|align|faith|ocp|onset|no-?coda)(?![a-z])", re.IGNORECASE)
_RESERVED_BY_LOWER_CASE = {name.lower(): name for name in RESERVED}


class Columns(NamedTuple):
    """Names, each with its position."""

    constraints: dict[str, int]
    reserved: dict[str, int]
    labels: dict[str, int]


def reserved_name(name: str) -> str | None:
    """The proper spelling of a reserved column's name, which may come in any letter case."""
    return _RESERVED_BY_LOWER_CASE.get(name.strip().lower())


def misplaced_frequency(third: str, later: Iterable[str]) -> str | None:
    """What is wrong, if the names show that the third column is a constraint."""
    if third.lower() in COUNT_NAMES:
        return None
    if elsewhere := next((name for name in later if name.lower() in FREQUENCY_NAMES), None):
        return not_frequency(third, f"Move '{elsewhere}' there, or rename it if it is a constraint")
    return not_frequency(third) if _CONSTRAINT_NAME.match(third) else None


def not_frequency(third: str, cure: str = "Add one, which may be blank, or name this one Frequency") -> str:
    """The message for a constraint in the third column."""
    return f"'{third}' stands where the frequency column belongs, after the output. {cure}."


def _misplaced_leading(names: Sequence[str]) -> str | None:
    """The leading columns go by position, so names that contradict their positions would give a wrong fit."""
    first, second, third = (name.lower() for name in names[: len(LEADING)])
    if second in INPUT_NAMES and first not in INPUT_NAMES and (first in OUTPUT_NAMES or third in OUTPUT_NAMES):
        return f"'{names[0]}' stands before '{names[1]}'. Put the input, output and frequency first, in that order."
    return misplaced_frequency(names[2], names[len(LEADING) :])


def as_names(names: Iterable[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def assign_columns(
    names: Sequence[str],
    origin: Origin,
    *,
    constraints: Iterable[str] | None,
    labels: Iterable[str],
    short_names: Mapping[str, str],
) -> Columns:
    """Sort the columns by role. Those that `constraints` leaves out have none."""
    if len(names) < len(LEADING):
        raise origin.general_error(
            f"Tableaux need columns for input, output and frequency, then the constraints, but have only {list(names)}."
        )
    if problem := _misplaced_leading(names):
        raise origin.general_error(problem)
    positions = {name: position for position, name in enumerate(names) if position >= len(LEADING)}
    if len(positions) < len(names) - len(LEADING):
        raise origin.general_error(f"Two columns are named '{_repeated(names[len(LEADING) :])}'. Rename one.")

    picked = None
    if constraints is not None:
        picked = [name if name in positions else short_names.get(name, name) for name in as_names(constraints)]
        if len(set(picked)) < len(picked):
            raise origin.general_error(f"`constraints` lists '{_repeated(picked)}' twice. List it once.")

    reserved: dict[str, int] = {}
    for name, position in positions.items():
        if (proper := reserved_name(name)) and (name == proper or name not in (picked or ())):
            if proper in reserved:
                raise origin.general_error(f"Two columns are named '{proper}'. Rename one.")
            reserved[proper] = position

    asked = {}
    if labels := as_names(labels):
        known = {name: position for position, name in enumerate(names[: len(LEADING)])} | reserved | positions
        for name in labels:
            if (found := known.get(name, reserved.get(reserved_name(name) or ""))) is None:
                raise origin.general_error(f"There is no column '{name}'. {_suggestion(name, list(known))}")
            asked[name] = found

    taken = {*reserved.values(), *asked.values()}
    free = {name: position for name, position in positions.items() if position not in taken}
    if picked is not None:
        for name in picked:
            if name in RESERVED:
                raise origin.general_error(f"'{name}' is a reserved column. Rename it to use it as a constraint.")
            if name not in positions:
                if name == names[2] and name.lower() not in COUNT_NAMES:
                    raise origin.general_error(not_frequency(name))
                raise origin.general_error(f"There is no constraint '{name}'. {_suggestion(name, list(free))}")
        free = {name: free[name] for name in picked if name in free}
    return Columns(free, reserved, asked)


def left_out(names: Sequence[str], columns: Columns, short_names: Mapping[str, str]) -> list[str]:
    """The long and short names of the columns that have no role."""
    unused = set(names[len(LEADING) :]).difference(*columns)
    return sorted(unused.union(short for short, long in short_names.items() if long in unused))


def _repeated(names: Iterable[str]) -> str:
    return Counter(names).most_common(1)[0][0]


def _suggestion(name: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known[:20])}{', ...' if len(known) > 20 else '.'}"
