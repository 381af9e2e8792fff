"""Find the header of a table of tableaux in a grid, and the columns of its input, output and frequency."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from maxent_jax.errors import InputError
from maxent_jax.files.grid import Grid, Row
from maxent_jax.files.numerals import is_number
from maxent_jax.tableaux.columns import (
    COUNT_NAMES,
    FREQUENCY_NAMES,
    INPUT_NAMES,
    OUTPUT_NAMES,
    misplaced_frequency,
    reserved_name,
)

_ROW_NAMES = {"", "unnamed: 0", "x", "...1", "index", "row", "rowname", "row.names"}


class Header(NamedTuple):
    names: Row
    short_names: dict[int, str]
    sample: list[Row]
    """The first rows of candidates."""
    is_otsoft: bool
    """Whether the input and output columns are unnamed."""


class Roles(NamedTuple):
    leading: tuple[int, int, int]
    others: dict[int, str]
    row_names: list[int]


def find_header(head: list[Row]) -> Header | None:
    """The header is what stands right above the first candidate; anything higher up is a title."""
    header = _header_by_shape(head)
    for index, row in enumerate(head[:-1]):
        if header and row.number >= header.names.number:
            break
        # A header in so many words outranks a later row of text, as when the labels stand in unusual columns.
        if _says_input_and_output(row.cells) and not (header and _says_input_and_output(header.names.cells)):
            outputs = _named(row.cells, OUTPUT_NAMES)
            if not header or outputs in header.names.cells:
                return Header(row, {}, head[index + 1 :], False) if len(row.cells) > 2 else header
    return header


def _says_input_and_output(names: dict[int, str]) -> bool:
    return _named(names, INPUT_NAMES) is not None and _named(names, OUTPUT_NAMES) is not None


def _header_by_shape(head: list[Row]) -> Header | None:
    for first in range(1, len(head)):
        left = head[first].start
        is_indented = any(len(row.cells) > 1 and row.start <= left - 2 for row in head[first + 1 : first + 3])
        if len(head[first].cells) < 2 or is_indented:
            continue
        # A candidate may be all blanks, so the first row with anything past the labels speaks for it.
        beyond = next(filter(None, (_from(row, left + 2) for row in head[first:])), None)
        if (beyond is None or any(map(is_number, beyond.values()))) and (header := _header_above(head, first)):
            return header
    return None


def require_header(grid: Grid, head: list[Row]) -> Header:
    if header := find_header(head):
        return header
    if not head:
        raise InputError(f"{grid.source} is empty.")
    for first in range(1, len(head)):  # With no number anywhere, the best message is about a cell.
        if header := _header_above(head, first):
            return header
    raise InputError(
        f"{grid.source}: found no header with candidates under it. The header names the input, the output, the "
        "frequency and each constraint, separated by commas, tabs or semicolons; each later row is a candidate."
    )


def _from(row: Row, column: int) -> dict[int, str]:
    return {position: cell for position, cell in row.cells.items() if position >= column}


def _mostly_words(cells: Collection[str]) -> bool:
    return 2 * sum(map(is_number, cells)) < len(cells)


def _named(names: dict[int, str], words: Collection[str]) -> int | None:
    return next((column for column, name in names.items() if name.lower() in words), None)


def _header_above(head: list[Row], first: int) -> Header | None:
    left, top = head[first].start, first
    while top and head[top - 1].start >= left + 2:
        top -= 1
    # Indented rows hold OTSoft's names and short names, or a spreadsheet's row of weights.
    indented = [row for row in head[top:first] if _mostly_words(_from(row, left + 3).values())]
    full = head[top - 1] if top and _is_full_header(head[top - 1], left) else None
    if full and not indented and top > 1 and _has_short_names(head[top - 2], full, left):
        long = Row(head[top - 2].number, full.cells | _from(head[top - 2], left + 3))
        return Header(long, _from(full, left + 3), head[first:], False)
    rows = (([full] if full else []) + indented)[-2:] or head[top:first][:1]
    if not rows:
        return None
    has_two = len(rows) == 2 and _from(rows[1], left + 3).keys() <= rows[0].cells.keys()
    names = rows[0] if has_two else rows[-1]
    return Header(names, _from(rows[1], left + 3) if has_two else {}, head[first:], names is not full)


def _is_full_header(row: Row, left: int) -> bool:
    if len(row.cells) < 3:
        return False
    past_labels = list(_from(row, left + 2).values())
    return _mostly_words(past_labels) or (
        _named(row.cells, COUNT_NAMES) is not None and _named(row.cells, INPUT_NAMES) is not None
    )


def _has_short_names(upper: Row, lower: Row, left: int) -> bool:
    """Whether OTSoft's two header rows have had "Input" and so on typed into the second."""
    long = _from(upper, left + 3)
    labels_agree = all(lower.cells.get(column) == cell for column, cell in upper.cells.items() if column not in long)
    is_distinct = len(set(long.values())) == len(long)
    return (
        labels_agree and is_distinct and long.keys() == _from(lower, left + 3).keys() and _mostly_words(long.values())
    )


def find_roles(grid: Grid, header: Header, labels: Collection[str]) -> Roles:
    """Input, output and frequency come first, not counting row names and columns that are known to be labels."""
    names, sample = header.names.cells, header.sample
    place = f"{grid.source}, {grid.unit} {header.names.number}"
    left = min(sample[0].start, header.names.start)
    used = sorted(
        {*names, *(column for row in sample for column in row.cells if len(row.cells) > 1 and column >= left)}
    )
    if header.is_otsoft:
        return _otsoft_roles(names, used, sample, place)

    if _lacks_cell_for_row_names(names, used, sample):
        names = {column + 1: name for column, name in names.items()}
    row_names = []
    while len(used) > 3 and _holds_row_names(names, used, sample):
        row_names.append(used.pop(0))
    plain = [column for column in used if not reserved_name(name := names.get(column, "")) and name not in labels]
    leading = _leading(names, used, plain, sample)
    if len(leading) < 3:
        raise InputError(f"{place}: the header needs columns for input, output and frequency, then the constraints.")

    third = names.get(leading[2], "")
    others = {column: name for column, name in names.items() if column not in (*leading, *row_names)}
    if problem := misplaced_frequency(third, others.values()):
        raise InputError(f"{place}: {problem}")
    return Roles((leading[0], leading[1], leading[2]), others, row_names)


def _otsoft_roles(names: dict[int, str], used: list[int], sample: list[Row], place: str) -> Roles:
    others = dict(names)
    if names[first := min(names)].lower() in COUNT_NAMES and first == used[0] + 2:
        del others[first]
    first = min(others, default=first + 1)
    leading = [column for column in used if column < first]
    row_names = [leading.pop(0)] if len(leading) == 4 and _are_serial(_column(sample, leading[0])) else []
    if len(leading) == 2 and leading[1] < first - 1:  # The frequencies are all blank so far.
        leading.append(first - 1)
    if len(leading) != 3:
        raise InputError(
            f"{place}: the constraint names must start in the fourth column, after the input, the output and the "
            "frequency, and the first candidate must have an input."
        )
    return Roles((leading[0], leading[1], leading[2]), others, row_names)


def _leading(names: dict[int, str], used: list[int], plain: list[int], sample: list[Row]) -> list[int]:
    inputs, outputs = _named(names, INPUT_NAMES), _named(names, OUTPUT_NAMES)
    third_is_count = len(used) > 2 and names.get(used[2], "").lower() in COUNT_NAMES
    if inputs is None or outputs is None or (third_is_count and {inputs, outputs} != set(used[:2])):
        # The first three columns may have any names, even "Tableau", if they look the part.
        in_place = third_is_count or (len(used) > 2 and used[2] in plain and not _holds_words(sample, used[2]))
        return used[:3] if in_place else plain[:3]
    last = max(inputs, outputs)
    earlier = [column for column in plain if column < last and names.get(column, "").lower() in FREQUENCY_NAMES]
    return [inputs, outputs, *earlier, *(column for column in plain if column > last)][:3]


def _column(sample: list[Row], column: int) -> list[str]:
    """A column's cells, leaving out notes, which have a row to themselves."""
    return [row.cells.get(column, "") for row in sample if len(row.cells) > 1]


def _holds_words(sample: list[Row], column: int) -> bool:
    return _mostly_words([cell for cell in _column(sample, column) if cell])


def _are_serial(cells: Iterable[str]) -> bool:
    cells = list(cells)
    return all(map(str.isdigit, cells)) and len(set(cells)) == len(cells)


def _lacks_cell_for_row_names(names: dict[int, str], used: list[int], sample: list[Row]) -> bool:
    """R's write.table starts its header one cell early."""
    if len(used) < 4 or used[0] not in names or used[-1] != max(names) + 1:
        return False
    return _are_serial(_column(sample, used[0])) or (
        _holds_words(sample, used[2]) and names.get(used[2], "").lower() in COUNT_NAMES
    )


def _holds_row_names(names: dict[int, str], used: list[int], sample: list[Row]) -> bool:
    first, second, third = (names.get(column, "") for column in used[:3])
    if third.lower() in COUNT_NAMES or first.lower() in INPUT_NAMES or reserved_name(first):
        return False
    is_shifted = second.lower() in INPUT_NAMES or (_holds_words(sample, used[2]) and not reserved_name(third))
    is_serial = _are_serial(_column(sample, used[0]))
    return (is_shifted or (is_serial and len(sample) > 1)) if first.lower() in _ROW_NAMES else is_shifted and is_serial
