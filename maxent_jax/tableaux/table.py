"""Tableaux that have been checked, as plain arrays in the caller's row order."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.core.run.memory import require_memory
from maxent_jax.errors import InputError
from maxent_jax.tableaux.cells import label_codes

LEADING = ("Input", "Output", "Frequency")
RESERVED = ("Tableau", "Hidden", "Group")


class Term(NamedTuple):
    """A constraint whose weight depends on a column: along a slope, or through a copy for each of some values."""

    constraint: str
    column: str
    values: tuple[str, ...] | None = None
    """None for a slope."""

    @property
    def names(self) -> list[str]:
        """Those of the weights that it adds."""
        if self.values is None:
            return [f"{self.constraint}:{self.column}"]
        return [f"{self.constraint}[{value}]" for value in self.values]


@dataclass(frozen=True)
class Table:
    """One entry a row of the caller's frame.

    `violations` and `extras` may be views of that frame, so never write to them. The rest are copies, since results
    read them later, when the caller may have changed the frame.
    """

    inputs: pd.Series
    """Each row's input, with blanks filled from above."""
    outputs: pd.Series
    extras: Mapping[str, pd.Series]
    """The reserved columns that the frame has, and its other label columns. These may have blanks."""
    frequencies: np.ndarray
    """As written, times any tab.prob. An output's frequency is repeated on each of its parses."""
    compact: np.ndarray
    """`violations` as they are stored: floats or, for a large table of small whole numbers, bytes."""
    constraints: tuple[str, ...]
    """The names of the weights: the frame's own constraints, then those that `terms` add."""
    short_names: Mapping[str, str]
    """Short name to long name, where a file gave both."""
    tableau: np.ndarray
    """Which rows compete: tableaux are numbered from 0 in order of first appearance."""
    first_parse: np.ndarray | None
    """The first row of the same tableau with the same output, or None if no output has several parses."""
    left_out: frozenset[str] = frozenset()
    """The long and short names of the columns that were set aside, or that `constraints=` did not pick."""
    terms: tuple[Term, ...] = ()
    """Slopes first."""
    copies: Any = None
    """A sparse array (row, copy): the violations of the indexed copies, if there are any."""
    groups: tuple[np.ndarray, ...] = ()
    """Codes by row, such as the word's. Tableaux that differ in one are never merged."""

    @cached_property
    def violations(self) -> np.ndarray:
        """Floats, (row, constraint), in either memory order. They include any slopes, but not `copies`."""
        return self.compact.astype(float, copy=False)

    @cached_property
    def parents(self) -> np.ndarray:
        """For each weight that `terms` add, the position of its constraint."""
        places = [self.constraints.index(term.constraint) for term in self.terms]
        return np.repeat(places, [len(term.names) for term in self.terms]).astype(int)

    @property
    def own(self) -> int:
        """How many of the constraints are the frame's own."""
        return len(self.constraints) - len(self.parents)

    @property
    def slopes(self) -> slice:
        """Where the slopes stand among the constraints. The copies come after them."""
        return slice(self.own, self.compact.shape[1])

    def harmony(self, weights: np.ndarray) -> np.ndarray:
        """(row,)."""
        size = self.compact.shape[1]
        return np.einsum("rk,k->r", self.compact, weights[:size]) + (
            0 if self.copies is None else self.copies @ weights[size:]
        )

    def all_violations(self, rows: Any = slice(None)) -> np.ndarray:
        """Some rows, with the copies written out."""
        if self.copies is None:
            return self.compact[rows].astype(float, copy=False)
        copies, cure = self.copies[rows], "Index fewer constraints, or by a column with fewer values."
        require_memory(32 * np.prod(copies.shape, dtype=float), f"Writing out {copies.shape[1]:,} indexed copies", cure)
        return np.hstack([self.violations[rows], copies.toarray()])

    @property
    def counts(self) -> np.ndarray:
        """Frequencies with each output counted once, on its first parse."""
        if self.first_parse is None:
            return self.frequencies
        return np.where(self.first_parse == np.arange(len(self.frequencies)), self.frequencies, 0.0)

    def complete_label(self, name: str) -> pd.Series:
        """A label column that must have a value in every row, as one that groups the observations must."""
        column = self.extras[name]
        if (is_blank := label_codes(column) < 0).any():
            source = self.inputs.iloc[int(is_blank.argmax())]
            raise InputError(f"Column '{name}' is blank for input '{source}'. Give each tableau a value.")
        return column
