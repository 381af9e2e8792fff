"""Give every column its role, for files and DataFrames alike.

1. The input, the output and the frequency go by name, or else by place (`leading`, `frequency`).
2. Tableau, Hidden, Group and tab.prob go by name.
3. Words are labels, and so are the numbers of speakers, items and the like.
4. Row numbers, side tables and calculated columns are left out (`calculations`).
5. The rest are constraints.

What the user lists in `labels` or `constraints` overrules 3 to 5.
"""

import difflib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.tableaux import vocabulary as named
from maxent_jax.tableaux.calculations import calculated_columns, without_side_tables
from maxent_jax.tableaux.cells import SPREADSHEET_ERRORS, Origin
from maxent_jax.tableaux.contents import NO_VIOLATIONS, Contents, not_tableaux
from maxent_jax.tableaux.frequency import require_frequency
from maxent_jax.tableaux.leading import Leading, find_leading
from maxent_jax.tableaux.table import LEADING, RESERVED


class Request(NamedTuple):
    """What the user has said about the columns."""

    constraints: list[str] | None
    labels: list[str]
    any_sign: bool = False
    """Whether weights may be negative, which makes sense of violations that all are."""
    within: str | None = None
    """One of `labels`, each of whose values is a data set of its own."""

    @classmethod
    def of(cls, constraints: Iterable[str] | None, labels: Iterable[str] | None, any_sign: bool = False) -> "Request":
        picked = None if constraints is None else as_names(constraints)
        return cls(picked, [] if labels is None else as_names(labels), any_sign)


class Columns(NamedTuple):
    """The positions of the columns in each role."""

    names: list[str]
    """By position, as messages call them."""
    leading: Leading
    scale: int | None
    constraints: dict[str, int]
    labels: dict[str, int]
    """Those that the user listed."""
    found_labels: dict[str, int]
    numbered: list[str]
    """Those of `found_labels` that are constraints after all, if they vary within a tableau."""
    set_aside: list[str]
    """The columns that the user should be told about."""

    @property
    def numeric(self) -> list[int]:
        return [self.leading.frequency, *self.constraints.values(), *([] if self.scale is None else [self.scale])]

    @property
    def textual(self) -> list[int]:
        """The labels that a name or the user calls for."""
        return [self.leading.input, self.leading.output, *self.leading.reserved.values(), *self.labels.values()]


def as_names(names: Iterable[str] | str) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names]


def assign_columns(frame: pd.DataFrame, request: Request, origin: Origin, leading: Leading | None = None) -> Columns:
    """Sort the columns by role. `frame.attrs` remembers what was settled when a file was read."""
    contents, short_names = Contents(frame), frame.attrs.get("short_names", {})
    names = contents.names
    picked = _long_names(request.constraints, names, short_names, origin)
    known_labels = [name for name in frame.attrs.get("labels", ()) if name not in (picked or ())]
    known = {*(frame.attrs.get("constraints", ()) if picked is None else picked)}
    leading = leading or find_leading(contents, origin, [*request.labels, *known_labels], known)
    labels = _listed_labels(request.labels, names, leading, origin)

    taken = {*leading[:3], *leading.reserved.values(), *leading.row_names, *labels.values()}
    table = without_side_tables(contents, {*known, *labels, *known_labels, *filter(None, (names[c] for c in taken))})
    free = [column for column in table if column not in taken and names[column]]
    if twins := [names[c] for c in free if names[c] == names[leading.frequency] and not named.is_probability(names[c])]:
        raise origin.general_error(f"Two columns are named '{twins[0]}'. Rename one.")
    scale = next((column for column in free if named.is_scale(names[column]) and names[column] not in known), None)
    free = [column for column in free if column != scale]

    unknown = [column for column in free if names[column] not in known]
    worded = {c for c in unknown if names[c] in known_labels or _is_label(contents, c)}
    numbered = {column for column in unknown if column not in worded and named.is_unit(names[column])}
    unused = {column for column in unknown if _is_redundant(names[column])}
    found = sorted((worded | numbered) - unused)
    rest = [column for column in free if column not in worded and column not in numbered and column not in unused]
    others = calculated_columns(contents, rest, leading.input) if picked is None else set(rest)
    others = {column for column in others if names[column] not in known}
    rest = [column for column in rest if column not in others]
    if picked is None:
        unused |= others | {column for column in contents.used[len(table) :] if names[column]}
        if not rest and not numbered and (found or unused or origin.source):
            raise not_tableaux(contents, origin, NO_VIOLATIONS)
        _refuse_split_name(contents, rest, origin)
    require_frequency(contents, leading, rest, origin)
    # Numbers may stray into a sheet's margins: left of the input, and right of a calculation after the constraints.
    end = min((column for column in others if column > max(rest, default=0)), default=len(names))
    nameless = [c for c in table if c not in taken and not names[c] and leading.input < c < end]
    _refuse_nameless(contents, nameless, origin)
    _refuse_bad_names([names[column] for column in rest + found], origin)

    constraints = {names[column]: column for column in rest}
    if picked is not None:
        constraints = _picked(picked, constraints, labels, [names[column] for column in free], origin)
    aside = dict.fromkeys(names[column] for column in sorted({*found, *unused}))
    told = [name for name in aside if name not in known_labels and name not in constraints]
    shown = names.copy()
    for column, default in zip(leading[:3], LEADING, strict=True):
        shown[column] = names[column] or default
    return Columns(
        shown,
        leading,
        scale,
        constraints,
        labels,
        found_labels={names[column]: column for column in found},
        numbered=[names[column] for column in sorted(numbered)] if picked is None else [],
        set_aside=told if picked is None else [],
    )


def _is_label(contents: Contents, column: int) -> bool:
    if named.is_remark(contents.names[column]) and contents.is_empty(column):
        return True
    return contents.holds_words(column) and not named.is_constraint(contents.names[column])


@lru_cache(16_384)
def _is_redundant(name: str) -> bool:
    """A further column for the input or output, or one that numbers them."""
    return name == "Frequency" or any(
        test(name) for test in (named.is_numbering, named.is_input, named.is_output, named.is_candidate)
    )


def _long_names(
    constraints: list[str] | None, names: list[str], short_names: Mapping[str, str], origin: Origin
) -> list[str] | None:
    if constraints is None:
        return None
    present = set(names)
    picked = [name if name in present else short_names.get(name, name) for name in constraints]
    if len(set(picked)) < len(picked):
        raise origin.general_error(f"`constraints` lists '{_repeated(picked)}' twice. List it once.")
    return picked


def _listed_labels(labels: list[str], names: list[str], leading: Leading, origin: Origin) -> dict[str, int]:
    if not labels:
        return {}
    known = dict(zip(LEADING[:2], leading[:2], strict=True)) | leading.reserved
    known |= {name: column for column, name in enumerate(names) if name and name not in known}
    found = {}
    for name in labels:
        if (column := known.get(name, known.get(named.reserved_name(name) or ""))) is None:
            raise origin.general_error(f"There is no column '{name}'. {_suggestion(name, list(known))}")
        found[name] = column
    return found


def _picked(
    picked: list[str], constraints: dict[str, int], labels: dict[str, int], choices: list[str], origin: Origin
) -> dict[str, int]:
    for name in picked:
        if name in RESERVED:
            raise origin.general_error(f"'{name}' is a reserved column. Rename it to use it as a constraint.")
        if name not in constraints and name not in labels:
            raise origin.general_error(f"There is no constraint '{name}'. {_suggestion(name, choices)}")
    return {name: constraints[name] for name in picked if name in constraints}


def _refuse_bad_names(names: list[str], origin: Origin) -> None:
    if spoilt := SPREADSHEET_ERRORS.intersection(names):
        raise origin.general_error(
            f"A spreadsheet has turned a column's name into {min(spoilt)}. Format the cell as Text, and type it again."
        )
    if len(set(names)) < len(names):
        raise origin.general_error(f"Two columns are named '{_repeated(names)}'. Rename one.")
    if clash := set(LEADING).intersection(names):
        raise origin.general_error(f"A constraint cannot be named '{min(clash)}'. Rename it.")


def _refuse_split_name(contents: Contents, constraints: list[int], origin: Origin) -> None:
    """A name cut in two shifts the later names to the right, which leaves the last with no cells."""
    for left, right in pairwise(contents.names[column] for column in constraints):
        is_open = left.count("(") > left.count(")") or left.count("[") > left.count("]")
        if is_open and (")" in right or "]" in right or "(" in left) and contents.is_empty(constraints[-1]):
            raise origin.general_error(
                f"'{left}' and '{right}' look like one name that was cut at a comma, and the last constraint has no "
                "cells. Put the whole name in double quotes, or take the comma out of it."
            )


def _refuse_nameless(contents: Contents, columns: list[int], origin: Origin) -> None:
    """Remarks in the margin are harmless, but a number there is a nameless constraint or a row that has slipped."""
    for column in columns:
        if (is_number := np.isfinite(contents.numbers(column))).any():
            row = int(is_number.argmax())
            problem = (
                f"'{contents.frame.iloc[row, column]}' stands in column {column + 1}, which has no name. Name the "
                "column, or clear it; a cell that holds the separator, as 0,5 may, needs double quotes around it."
            )
            raise origin.error(row, problem)


def _repeated(names: Iterable[str]) -> str:
    return Counter(names).most_common(1)[0][0]


def _suggestion(name: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean '{close[0]}'?"
    return f"Choose from: {', '.join(known[:20])}{', ...' if len(known) > 20 else '.'}"
