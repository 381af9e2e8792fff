"""Tableaux that have been checked, as plain arrays in the caller's row order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux.cells import label_codes

LEADING = ("Input", "Output", "Frequency")
RESERVED = ("Tableau", "Hidden", "Group")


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
    violations: np.ndarray
    """Floats, (row, constraint), in either memory order."""
    constraints: tuple[str, ...]
    short_names: Mapping[str, str]
    """Short name to long name, where a file gave both."""
    tableau: np.ndarray
    """Which rows compete: tableaux are numbered from 0 in order of first appearance."""
    first_parse: np.ndarray | None
    """The first row of the same tableau with the same output, or None if no output has several parses."""
    left_out: frozenset[str] = frozenset()
    """The long and short names of the columns that were set aside, or that `constraints=` did not pick."""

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
