"""Tableaux as rectangular arrays, with their labels."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Arrays:
    """The result of `to_arrays`. Tableaux and candidates keep their order, and padding comes last."""

    violations: np.ndarray
    """(tableau, candidate, constraint)."""
    counts: np.ndarray
    """(tableau, candidate). An output with several parses is counted on its first."""
    is_candidate: np.ndarray
    """(tableau, candidate): false on padding."""
    first_parse: np.ndarray | None
    """(tableau, candidate): the position of the first parse of the same output; None without hidden structure."""
    constraints: list[str]
    """The names along the last axis of `violations`."""
    inputs: list[str]
    """One a tableau."""
    outputs: np.ndarray
    """(tableau, candidate): labels, empty on padding."""
    rows: np.ndarray
    """(tableau, candidate): positions in the DataFrame, -1 on padding."""
