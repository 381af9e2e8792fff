"""Find the input, the output and the frequency: by name if they have one, and otherwise by place."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.tableaux import vocabulary as named
from maxent_jax.tableaux.calculations import without_side_tables
from maxent_jax.tableaux.cells import Origin, label_codes, last_written
from maxent_jax.tableaux.contents import Contents
from maxent_jax.tableaux.table import LEADING

NOTHING_COMPETES = "no input has more than one candidate, so nothing competes"
NO_VIOLATIONS = "no column holds violations of a constraint"
_FEW_VIOLATIONS = 9


class Leading(NamedTuple):
    """Positions of the columns that say what was observed."""

    input: int
    output: int
    frequency: int
    reserved: dict[str, int]
    row_names: list[int]


def not_tableaux(contents: Contents, origin: Origin, reason: str) -> InputError:
    names = [name for name in contents.names if name]
    shown = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    return origin.general_error(
        f"These do not look like tableaux: {reason}. The columns are: {shown}. "
        "Tableaux have a row for each candidate, with its input, output and frequency, and its violations."
    )


def not_frequency(name: str) -> str:
    return (
        f"'{name}' stands where the frequency column belongs, after the output, but could be a constraint. If it is "
        "one, add a column named Frequency, which may be blank. If it holds the observations, name it Frequency."
    )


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
    frequency = _frequency(contents, origin, free, max(inputs, outputs), constraints)
    return Leading(inputs, outputs, frequency, by_name, row_names)


def _holds_row_names(contents: Contents, used: list[int]) -> bool:
    """Whether the first of these columns only names or numbers the rows, as R and pandas save them."""
    first, second, third = (contents.names[column] for column in used[:3])
    if named.is_input(first) or named.reserved_name(first) or _says_frequency(third):
        return False
    is_shifted = named.is_input(second) or named.is_underlying(second)
    is_shifted = is_shifted or (not named.reserved_name(third) and contents.holds_words(used[2]))
    if not named.is_row_name(first):
        return is_shifted and len(contents.frame) > _FEW_VIOLATIONS and contents.is_serial(used[0])
    # ID and X also name constraints.
    return (is_shifted and not first) or contents.is_serial(used[0])


def _named_forms(contents: Contents, used: list[int], labels: Collection[str]) -> tuple[list[int], list[int]]:
    """The columns named as the input, and as the output. A second output is a column of parses, as in GLaPL."""
    names = contents.names

    def called(test: named.Test) -> list[int]:
        return [column for column in used if test(names[column])]

    def worded(test: named.Test) -> list[int]:
        return [column for column in called(test) if names[column] not in labels and contents.holds_words(column)]

    inputs = (called(named.is_input) or worded(named.is_underlying))[:1]
    outputs, candidates = (called(named.is_output) or worded(named.is_surface))[:1], called(named.is_candidate)[:1]
    if outputs and candidates and _says_frequency(names[used[2]]) and used[1] in outputs + candidates:
        return inputs, [used[1]]
    if outputs and candidates:
        return inputs, (worded(named.is_output) or worded(named.is_surface))[:1] + worded(named.is_candidate)[:1]
    return inputs, outputs or candidates


def _says_frequency(name: str) -> bool:
    return bool(name) and named.may_be_frequency(name)


def _forms_by_place(
    contents: Contents, origin: Origin, used: list[int], found: tuple[list[int], list[int]], others: set[int]
) -> tuple[list[int], list[int]]:
    """Take the input or output that no name shows from the first columns. `others` have other roles, by name."""
    names, third = contents.names, used[2]
    is_usual = _says_frequency(names[third])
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


def _frequency(contents: Contents, origin: Origin, free: list[int], after: int, constraints: Collection[str]) -> int:
    """The column named as the frequency, or else the one after the output, which `require_frequency` then checks."""
    names = contents.names

    def is_label(column: int) -> bool:
        name = names[column]
        is_named = named.is_unit(name) or named.is_numbering(name) or named.is_scale(name)
        return is_named or (not _says_frequency(name) and contents.holds_words(column))

    usual = next((column for column in free if column > after and not is_label(column)), None)
    if usual is not None and named.is_count(names[usual]):
        return usual
    rest = [column for column in free if names[column] not in constraints]

    def called(test: named.Test, before: int = len(names)) -> list[int]:
        return [c for c in rest if c != usual and c < before and test(names[c]) and not contents.holds_words(c)]

    # Past a sheet's first calculation, counts and proportions are more calculations.
    end = min(called(named.is_result), default=len(names))
    if usual in rest and _says_frequency(names[usual]):
        found = [usual, *called(named.is_count, end)]
    elif not (found := called(named.is_count)):
        if usual and usual - 1 > after and usual - 1 not in contents.used and not called(named.is_observation, end):
            return usual - 1  # It has no name, and no observations so far.
        if usual in rest and (not names[usual] or _exceeds_violations(contents, usual, rest)):
            found = [usual, *called(named.is_observation, end)]
        else:
            found = called(named.is_observation) or ([] if called(named.is_harmony) else called(named.is_probability))
            found = found or [c for c in called(_says_frequency) if _exceeds_violations(contents, c, rest)]
            found = found or [column for column in rest if column == usual]
    if len(found) > 1:
        first, second = (f"'{names[column]}'" if names[column] else f"column {column + 1}" for column in found[:2])
        raise origin.general_error(
            f"Both {first} and {second} could be the frequency. Name the right one Frequency, and put it straight "
            "after the output."
        )
    if found:
        return found[0]
    if usual is None:
        raise not_tableaux(contents, origin, "no column holds frequencies")
    raise origin.general_error(not_frequency(names[usual]))


def _exceeds_violations(contents: Contents, column: int, others: list[int]) -> bool:
    """Whether a column's numbers are too large to be violations, going by the other columns."""
    if named.is_harmony(contents.names[column]):
        return False
    others = [other for other in others if not named.is_unit(contents.names[other])]
    largest = np.nan_to_num(contents.matrix([column, *(c for c in others if c != column)]), posinf=0).max(0, initial=0)
    return bool(largest[0] > max(_FEW_VIOLATIONS, 2 * largest[1:].max(initial=0)))


def require_frequency(contents: Contents, leading: Leading, constraints: list[int], origin: Origin) -> None:
    """Refuse a frequency column whose name does not say so, if its values could as well be violations."""
    name = contents.names[leading.frequency]
    if named.may_be_frequency(name):
        return
    inputs, outputs = (label_codes(contents.frame.iloc[:, column].astype("string")) for column in leading[:2])
    inputs = inputs[last_written(inputs >= 0)] + 1
    if "Tableau" not in leading.reserved and np.unique([inputs, outputs], axis=1).shape[1] == len(np.unique(inputs)):
        raise not_tableaux(contents, origin, NOTHING_COMPETES)
    if named.is_result(name):
        raise not_tableaux(contents, origin, f"'{name}' holds results where the frequency belongs")
    numbers = np.nan_to_num(contents.numbers(leading.frequency), posinf=0)
    sums = np.bincount(inputs, numbers)
    # The tolerance allows for proportions that were rounded to two decimals.
    is_shares = not contents.holds_counts(leading.frequency) and np.allclose(sums[sums != 0], 1, 0, 0.03)
    if named.is_constraint(name) or not (is_shares or _exceeds_violations(contents, leading.frequency, constraints)):
        raise origin.general_error(not_frequency(name))
