"""Tables whose cells are already text, and how they are fitted to the width of a page. Every format starts here."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

from maxent_jax.display.cells import GAP

PADDING = 2
"""The room between two columns, in characters. In plain text a rule takes one more."""
_NARROWEST_WRAPPED = 32
_UPRIGHT_WIDTH = 2


@dataclass(frozen=True)
class Column:
    """Cells that are not yet escaped. The columns of a grid have equally many."""

    head: Sequence[str]
    body: Sequence[str]
    align: str = "l"
    """l, c or r."""
    is_ruled: bool = False
    """Whether it has a vertical rule on its left, as in a tableau."""
    is_joined: bool = False
    """Whether it must stay beside the column before it."""
    may_turn: bool = False
    """Whether its first heading may be turned to read upwards, to save room."""
    is_turned: bool = False
    wrap: int | None = None
    """The width at which its cells break into lines."""

    @property
    def width(self) -> int:
        """In characters."""
        head = [" " * _UPRIGHT_WIDTH, *self.head[1:]] if self.is_turned else self.head
        return self.wrap or max(map(text_width, {*head, *self.body}))


@dataclass(frozen=True)
class Grid:
    """One table."""

    columns: Sequence[Column]
    stub: int = 1
    """How many columns name the rows, and so are repeated wherever the table continues."""
    breaks: frozenset[int] = frozenset()
    """The rows of the body that have a rule above them."""

    @property
    def head(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.head for column in self.columns), strict=True))

    @property
    def body(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.body for column in self.columns), strict=True))

    @property
    def is_ruled(self) -> bool:
        return any(column.is_ruled for column in self.columns)


class Page(NamedTuple):
    """Tables one under another, between a title and notes."""

    grids: Iterable[Grid]
    title: str = ""
    notes: Sequence[str] = ()

    def fitted(self, width: int | None, *, is_typeset: bool = False) -> list[Grid]:
        """The grids, none wider than so many characters if that can be helped.

        In a typeset table, first the headings are turned, in all the grids alike. Then long text is broken into lines,
        and last a table continues underneath.
        """
        grids = [grid for grid in self.grids if grid.columns]
        if width is None:
            return grids
        if is_typeset and any(sum(_widths(grid.columns, is_typeset)) > width for grid in grids):
            grids = [_turned(grid) for grid in grids]
        return [piece for grid in grids for piece in _fitted(grid, width, is_typeset)]


def text_width(cell: str) -> int:
    """The width on screen, where combining marks take no room."""
    if cell.isascii():
        return len(cell)
    from wcwidth import wcswidth

    return wcswidth(cell)


def _widths(columns: Iterable[Column], is_typeset: bool) -> list[int]:
    return [column.width + PADDING + (column.is_ruled and not is_typeset) for column in columns]


def _turned(grid: Grid) -> Grid:
    turned = [replace(column, is_turned=column.may_turn) for column in grid.columns]
    return replace(grid, columns=turned) if sum(_widths(turned, True)) < sum(_widths(grid.columns, True)) else grid


def _fitted(grid: Grid, width: int, is_typeset: bool) -> Iterator[Grid]:
    columns, widths = list(grid.columns), _widths(grid.columns, is_typeset)
    if sum(widths) <= width:
        yield grid
        return
    for at in sorted(range(len(columns)), key=lambda at: -widths[at]):
        column, room = columns[at], max(_NARROWEST_WRAPPED, width - sum(widths) + widths[at] - PADDING)
        if widths[at] - PADDING > room and column.align == "l":
            words = {word for cell in set(column.body) for word in cell.split()}
            columns[at] = replace(column, wrap=max(room, *map(text_width, {*words, *column.head})))
            widths[at] = columns[at].width + PADDING
    if sum(widths) <= width:
        yield replace(grid, columns=columns)
        return

    continued = [Column([GAP, *[""] * (len(grid.head) - 1)], [""] * len(columns[0].body), is_ruled=True)]
    continued *= grid.is_ruled  # Without it, part of a tableau would pass for the whole.
    room = max(width // 3, width - sum(widths[: grid.stub]) - sum(_widths(continued, is_typeset)))
    starts = [at for at in range(grid.stub, len(columns)) if at == grid.stub or not columns[at].is_joined]
    blocks = {start: sum(widths[start:stop]) for start, stop in pairwise([*starts, len(columns)])}
    cuts = _cuts(blocks, room)
    while room > 0 and len(tighter := _cuts(blocks, room - 1)) == len(cuts):  # Even the pieces out.
        cuts, room = tighter, room - 1
    for start, stop in pairwise([grid.stub, *cuts, len(columns)]):
        ending = continued if stop < len(columns) else []
        yield replace(grid, columns=[*columns[: grid.stub], *columns[start:stop], *ending])


def _cuts(blocks: dict[int, int], room: int) -> list[int]:
    """The columns that start new pieces, from the width of each block that must stay together, by its first column."""
    cuts, used = [], 0
    for start, width in blocks.items():
        if used and used + width > room:
            cuts.append(start)
            used = 0
        used += width
    return cuts
