"""A sheet of cells, whether it came from text or from a workbook."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from types import MappingProxyType
from typing import NamedTuple

import pandas as pd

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

    @abstractmethod
    def rows(self) -> Iterator[Row]:
        """The rows that are not empty."""

    @abstractmethod
    def body(self, first: int, *, inputs: int, text: Collection[int], decimal: str) -> pd.DataFrame:
        """All rows from number `first` on, indexed by row number and column.

        The columns in `text`, which include `inputs`, hold strings. The others hold numbers, NaN for a blank,
        and strings for whatever is not a plain number.
        """
