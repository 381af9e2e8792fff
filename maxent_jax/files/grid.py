"""A sheet of cells, whether it came from text or from a workbook."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import pandas as pd

from maxent_jax.files.numerals import holds_number

HEAD_ROWS = 100
"""How many rows are looked at to work out a file's form."""


class Row(NamedTuple):
    number: int
    """As an editor or a spreadsheet shows it."""
    cells: dict[int, str]
    """The cells that are not blank, by column and in order, without the spaces around them."""

    @property
    def start(self) -> int:
        return next(iter(self.cells))

    def cells_from(self, column: int) -> dict[int, str]:
        return {position: cell for position, cell in self.cells.items() if position >= column}


class Grid(ABC):
    source: str
    unit: str
    """What a row is called in a message."""
    decimal: str | None = None
    """The decimal mark that such a file usually has, or None if it stores numbers as numbers."""
    has_escapes: bool = False
    """Whether labels may carry an apostrophe against being run as formulas."""
    faults: Mapping[tuple[int, int], str] = MappingProxyType({})
    """By row number and column, the cells that must not be used, and why."""
    merges: Sequence[tuple[int, int, int, int]] = ()
    """The top row, left column, bottom row and right column of each merged cell."""

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """The rows that are not empty."""

    @abstractmethod
    def body(self, first: int, *, inputs: int, text: Collection[int], decimal: str) -> pd.DataFrame:
        """All rows from number `first` on, indexed by row number and column.

        The columns in `text`, which include `inputs`, hold strings. The others hold numbers, NaN for a blank,
        and strings for whatever is not a plain number.
        """

    def even_width(self, first: int) -> int | None:
        """How many cells each row from number `first` on has, if all agree and a name could hold the separator."""
        return None


class CellGrid(Grid):
    """Cells that are held one by one."""

    unit = "row"

    def __init__(self, source: str) -> None:
        self.source = source
        self.faults: dict[tuple[int, int], str] = {}
        self.cells: dict[int, dict[int, object]] = {}
        """By row number and column."""
        self.merges: list[tuple[int, int, int, int]] = []

    def rows(self) -> Iterator[Row]:
        for number, cells in sorted(self.cells.items()):
            if filled := {column: text for column in sorted(cells) if (text := cell_text(cells[column]).strip())}:
                yield Row(number, filled)

    def body(self, first: int, *, inputs: int, text: Collection[int], decimal: str) -> pd.DataFrame:
        rows = {number: cells for number, cells in sorted(self.cells.items()) if number >= first and cells}
        width = max(*text, *map(max, rows.values())) + 1
        frame = pd.DataFrame(
            {column: pd.Series([cells.get(column) for cells in rows.values()], dtype=object) for column in range(width)}
        ).set_axis(list(rows))
        for top, left, bottom, right in self.merges:
            value = rows.get(top, {}).get(left)
            if right > left and holds_number(value) and left not in text:
                self.faults[top, left] = "the cell is merged with its neighbour. Give each column its own number."
            elif value is not None and left != inputs:  # A merged input is one written only on its first row.
                frame.loc[top:bottom, left] = value
        for column in text:
            frame[column] = pd.Series(list(map(cell_text, frame[column])), frame.index, dtype=object)
        return frame


def cell_text(cell: object) -> str:
    """A cell as a spreadsheet shows it."""
    if isinstance(cell, bool):
        return str(cell).upper()
    return "" if cell is None or cell != cell else f"{cell:.15g}" if isinstance(cell, float) else str(cell)
