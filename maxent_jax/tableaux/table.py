"""Tableaux that have been checked, as plain arrays in the caller's row order."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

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
    """The reserved columns that the frame has, and any other label column that was asked for."""
    frequencies: np.ndarray
    """As written: an output's frequency is repeated on each of its parses."""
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
    """The long and short names of the columns that `constraints=` did not pick."""

    @property
    def counts(self) -> np.ndarray:
        """Frequencies with each output counted once, on its first parse."""
        if self.first_parse is None:
            return self.frequencies
        return np.where(self.first_parse == np.arange(len(self.frequencies)), self.frequencies, 0.0)
