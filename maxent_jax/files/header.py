"""Find the header of a table of tableaux among the first rows of a grid."""

from collections.abc import Collection
from typing import NamedTuple

from maxent_jax.files.grid import Row
from maxent_jax.files.numerals import is_number
from maxent_jax.tableaux import vocabulary as named

_NEARBY = 10


class Header(NamedTuple):
    names: Row
    short_names: dict[int, str]
    sample: list[Row]
    """The first rows under it."""


def find_header(head: list[Row]) -> Header | None:
    """The first row that names the input and output, or else the names right above the first candidate.

    Anything higher up is a title, a prior or the like.
    """
    for index, row in enumerate(head[:-1]):
        below = head[index + 1]
        is_title = _says_header(below) and row.cells.keys() != below.cells.keys()  # It only mentions those words.
        if _says_header(row) and not is_title:
            return _with_short_names(head, index, row.start + 3)
    for index, row in enumerate(head[:-1]):
        if header := _header_by_shape(head, index, row):
            return header
    return None


def mostly_words(cells: Collection[str]) -> bool:
    return 2 * sum(map(is_number, cells)) < len(cells)


def _says_header(row: Row) -> bool:
    cells = row.cells.values()
    if len(cells) < 3 or not named.names_input_and_output(cells):
        return False
    return mostly_words(list(cells)[2:]) or any(map(named.says_frequency, cells))


def _header_by_shape(head: list[Row], index: int, row: Row) -> Header | None:
    """The header, if `row` is its last row: names, and then candidates that lie within those names."""
    below = head[index + 1 :]
    left = min(lower.start for lower in below[:_NEARBY])
    names = list(row.cells_from(left + 2).values())
    is_numbered = row.start > left + 2 and names == [str(number + 1) for number in range(len(names))]
    if not (mostly_words(names) or is_numbered):
        return None
    # A candidate may be all blanks, so the first row with anything past the labels speaks for it.
    beyond = next(filter(None, (lower.cells_from(left + 2) for lower in below)), None)
    if beyond is not None and not any(map(is_number, beyond.values())):
        return None
    # A block of settings above the tableaux has a header too, but a later one is wider.
    for later in below[:_NEARBY]:
        later_names = later.cells_from(left + 2)
        if len(later_names) > len(names) and not any(map(is_number, later.cells.values())):
            return None
    if not is_numbered and index and _are_long_names(head[index - 1], row, left + 3):
        return _with_short_names(head, index - 1, left + 3)
    return Header(row, {}, below)


def _with_short_names(head: list[Row], index: int, start: int) -> Header:
    """OTSoft has a row of long names and then one of short names. Input and so on may be typed into either."""
    if index and _says_header(head[index]) and _are_long_names(head[index - 1], head[index], start):
        index -= 1
    upper, lower = head[index : index + 2]
    if index + 2 < len(head) and _are_long_names(upper, lower, start):
        cells = dict(sorted((lower.cells | upper.cells).items()))
        return Header(Row(upper.number, cells), lower.cells_from(start), head[index + 2 :])
    return Header(upper, {}, head[index + 1 :])


def _are_long_names(upper: Row, lower: Row, start: int) -> bool:
    """Whether two rows name the same constraints, which begin in column `start`. A banner names only some."""
    long, short = upper.cells_from(start), lower.cells_from(start)
    labels = [{column: cell for column, cell in row.cells.items() if column < start} for row in (upper, lower)]
    if (all(labels) and labels[0] != labels[1]) or not (mostly_words(long.values()) and mostly_words(short.values())):
        return False
    if labels[1]:
        return long.keys() == short.keys() and len(set(long.values())) == len(long)
    return long.keys() >= short.keys()
