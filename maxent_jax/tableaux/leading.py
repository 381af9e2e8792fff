"""Find the input, the output and the frequency: by name if they have one, and otherwise by place."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from maxent_jax.tableaux import vocabulary as named
from maxent_jax.tableaux.calculations import without_side_tables
from maxent_jax.tableaux.cells import Origin
from maxent_jax.tableaux.contents import Contents, not_tableaux
from maxent_jax.tableaux.frequency import find_frequency
from maxent_jax.tableaux.table import LEADING

_LONG_SERIES = 10
"""From this many rows, a different whole number in each is a numbering, and not violations."""


class Leading(NamedTuple):
    """Positions of the columns that say what was observed."""

    input: int
    output: int
    frequency: int
    reserved: dict[str, int]
    row_names: list[int]


def find_leading(contents: Contents, origin: Origin, labels: Collection[str], constraints: Collection[str]) -> Leading:
    """A few rows are enough for this. `labels` and `constraints` are the names that the user gave."""
    names = contents.names
    used = without_side_tables(contents, {*labels, *constraints})
    row_names = []
    while len(used) > len(LEADING) and names[used[0]] not in constraints and _holds_row_names(contents, used):
        row_names.append(used[0])
        used = used[1:]
    if len(used) < len(LEADING):
        raise not_tableaux(contents, origin, "there are too few columns")

    unclaimed = [column for column in used if names[column] not in constraints and names[column] not in labels]
    reserved = {column: proper for column in unclaimed if (proper := named.reserved_name(names[column]))}
    reserved |= {
        column: proper
        for column in used
        if (proper := named.reserved_name(names[column])) and (names[column] == proper or names[column] in labels)
    }
    parses = [column for column in unclaimed if named.is_parse(names[column]) and contents.holds_words(column)]
    found = _named_forms(contents, used, labels)
    if not all(found):
        others = {*reserved, *parses, *(column for column in used if names[column] in labels)}
        found = _forms_by_place(contents, origin, used, found, others)
    (inputs,), (outputs, *candidates) = found
    by_name: dict[str, int] = {}
    for column, proper in reserved.items():
        if column not in (inputs, outputs) and by_name.setdefault(proper, column) != column:
            raise origin.general_error(f"Two columns are named '{proper}'. Rename one.")
    if parses := parses + candidates:
        by_name.setdefault("Hidden", parses[0])

    taken = {inputs, outputs, *by_name.values()}
    free = [column for column in used if column not in taken and names[column] not in labels]
    frequency = find_frequency(contents, origin, free, max(inputs, outputs), constraints)
    return Leading(inputs, outputs, frequency, by_name, row_names)


def _holds_row_names(contents: Contents, used: list[int]) -> bool:
    """Whether the first of these columns only names or numbers the rows, as R and pandas save them."""
    first, second, third = (contents.names[column] for column in used[:3])
    if named.is_input(first) or named.reserved_name(first) or named.says_frequency(third):
        return False
    is_shifted = named.is_input(second) or named.is_underlying(second)
    is_shifted = is_shifted or (not named.reserved_name(third) and contents.holds_words(used[2]))
    if not named.is_row_name(first):
        return is_shifted and len(contents.frame) >= _LONG_SERIES and contents.is_serial(used[0])
    return (is_shifted and not first) or contents.is_serial(used[0])  # ID and X also name constraints.


def _named_forms(contents: Contents, used: list[int], labels: Collection[str]) -> tuple[list[int], list[int]]:
    """The columns named as the input, and as the output. A second output is a column of parses, as in GLaPL."""
    names = contents.names

    def called(test: named.Test) -> list[int]:
        return [column for column in used if test(names[column])]

    def worded(test: named.Test) -> list[int]:
        return [column for column in called(test) if names[column] not in labels and contents.holds_words(column)]

    inputs = (called(named.is_input) or worded(named.is_underlying))[:1]
    outputs, candidates = (called(named.is_output) or worded(named.is_surface))[:1], called(named.is_candidate)[:1]
    if outputs and candidates and named.says_frequency(names[used[2]]) and used[1] in outputs + candidates:
        return inputs, [used[1]]
    if outputs and candidates:
        return inputs, (worded(named.is_output) or worded(named.is_surface))[:1] + worded(named.is_candidate)[:1]
    return inputs, outputs or candidates


def _forms_by_place(
    contents: Contents, origin: Origin, used: list[int], found: tuple[list[int], list[int]], others: set[int]
) -> tuple[list[int], list[int]]:
    """Take the input or output that no name shows from the first columns. `others` have other roles, by name."""
    names, third = contents.names, used[2]
    is_usual = named.says_frequency(names[third])
    inputs, outputs = ([column for column in columns[:1] if not is_usual or column < third] for columns in found)
    # In the usual order, the first two columns may have any names, even Tableau or Speaker.
    if is_usual or (contents.holds_words(used[1]) and not contents.holds_words(third) and third not in others):
        free = [column for column in used if not (column in others and named.is_parse(names[column]))]
    else:
        free = [column for column in used if column not in others and not named.is_person(names[column])]
    free = [column for column in free if column not in (*inputs, *outputs)]
    if len(free) < len(LEADING) - len(inputs + outputs):
        raise not_tableaux(contents, origin, "there are too few columns")
    inputs, outputs = inputs or [free.pop(0)], outputs or [free.pop(0)]
    for column, role in zip(inputs + outputs, ("input", "output"), strict=True):
        if not is_usual and names[column] and not contents.holds_words(column):
            numbers = contents.numbers(column)
            if (numbers > np.floor(numbers)).any() and not np.isinf(numbers).any():
                raise not_tableaux(contents, origin, f"'{names[column]}' holds measurements where the {role} belongs")
    if not named.may_be_frequency(names[free[0]]) and contents.holds_words(free[0]):
        reason = f"'{names[free[0]]}' holds words where the frequency belongs, and no two columns are named "
        raise not_tableaux(contents, origin, reason + "Input and Output")
    return inputs, outputs
