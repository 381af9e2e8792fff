"""Find the column of frequencies, and make sure that a constraint does not pass for it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import numpy as np

from maxent_jax.tableaux import vocabulary as named
from maxent_jax.tableaux.cells import Origin
from maxent_jax.tableaux.contents import NOTHING_COMPETES, Contents, not_tableaux

if TYPE_CHECKING:
    from maxent_jax.tableaux.leading import Leading

_FEW_VIOLATIONS = 9


def find_frequency(
    contents: Contents, origin: Origin, free: list[int], after: int, constraints: Collection[str]
) -> int:
    """The column named as the frequency, or else the one after the output, which `require_frequency` then checks."""
    names = contents.names

    def is_label(column: int) -> bool:
        name = names[column]
        is_named = named.is_unit(name) or named.is_numbering(name) or named.is_scale(name)
        return is_named or (not named.says_frequency(name) and contents.holds_words(column))

    usual = next((column for column in free if column > after and not is_label(column)), None)
    if usual is not None and named.is_count(names[usual]):
        return usual
    rest = [column for column in free if names[column] not in constraints]

    def called(test: named.Test, before: int = len(names)) -> list[int]:
        return [c for c in rest if c != usual and c < before and test(names[c]) and not contents.holds_words(c)]

    # Past a sheet's first calculation, counts and proportions are more calculations.
    end = min(set(called(named.is_result)) - set(called(named.is_observation)), default=len(names))
    if usual in rest and named.says_frequency(names[usual]):
        found = [usual, *called(named.is_count, end)]
    elif not (found := called(named.is_count)):
        if usual and usual - 1 > after and usual - 1 not in contents.used and not called(named.is_observation, end):
            return usual - 1  # It has no name, and no observations so far.
        if usual in rest and (not names[usual] or _exceeds_violations(contents, usual, rest)):
            found = [usual, *called(named.is_observation, end)]
        else:
            found = called(named.is_observation) or ([] if called(named.is_harmony) else called(named.is_probability))
            found = found or [c for c in called(named.says_frequency) if _exceeds_violations(contents, c, rest)]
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
    raise origin.general_error(_not_frequency(names[usual]))


def _exceeds_violations(contents: Contents, column: int, others: list[int]) -> bool:
    """Whether a column's numbers are too large to be violations, going by the other columns."""
    if named.is_harmony(contents.names[column]):
        return False
    others = [other for other in others if not named.is_unit(contents.names[other])]
    largest = np.nan_to_num(contents.matrix([column, *(c for c in others if c != column)]), posinf=0).max(0, initial=0)
    return bool(largest[0] > max(_FEW_VIOLATIONS, 2 * largest[1:].max(initial=0)))


def require_frequency(contents: Contents, leading: "Leading", constraints: list[int], origin: Origin) -> None:
    """Refuse a frequency column whose name does not say so, if its values could as well be violations."""
    name = contents.names[leading.frequency]
    if named.may_be_frequency(name):
        return
    inputs, outputs = contents.groups(leading.input), contents.groups(leading.output)
    if "Tableau" not in leading.reserved and np.unique([inputs, outputs], axis=1).shape[1] == len(np.unique(inputs)):
        raise not_tableaux(contents, origin, NOTHING_COMPETES)
    if named.is_result(name):
        raise not_tableaux(contents, origin, f"'{name}' holds results where the frequency belongs")
    is_shares = contents.holds_shares(leading.frequency, leading.input)
    if named.is_constraint(name) or not (is_shares or _exceeds_violations(contents, leading.frequency, constraints)):
        raise origin.general_error(_not_frequency(name))


def _not_frequency(name: str) -> str:
    return (
        f"'{name}' stands where the frequency column belongs, after the output, but could be a constraint. If it is "
        "one, add a column named Frequency, which may be blank. If it holds the observations, name it Frequency."
    )
