"""Tell candidates from what people type around them: empty rows, headings, notes and totals."""

import math
import re

import numpy as np
import pandas as pd

from maxent_jax.files.numerals import holds_number
from maxent_jax.tableaux.cells import Origin

_TOTAL = re.compile(r"((grand )?totals?|sums?|Σ):?", re.IGNORECASE)
# An output could be the word "total" or "sum", but hardly with a capital.
_TOTAL_AS_OUTPUT = re.compile(r"((Grand [Tt]|T)otals?|(GRAND )?TOTALS?|Sum|SUM):?|total:")


def is_filled(column: pd.Series) -> np.ndarray:
    filled = np.array(column.notna())
    if column.dtype.kind == "O":
        filled[filled] = [not isinstance(cell, str) or bool(cell.strip()) for cell in column.to_numpy(object)[filled]]
    return filled


def find_candidates(inputs: np.ndarray, outputs: np.ndarray, numbers: pd.DataFrame) -> np.ndarray:
    """Mark the rows to keep. A row that might be a damaged candidate is kept, for the check to refuse."""
    keep = np.ones(len(inputs), bool)
    if len(suspects := np.flatnonzero(outputs == "")):
        rows = numbers.iloc[suspects]
        bare = suspects[~np.any([is_filled(column) for _, column in rows.items()], axis=0)]
        keep[bare[inputs[bare] == ""]] = False
        # A heading is alone on its row, and has nothing to do with the tableaux before and after it.
        headings = bare[inputs[bare] != ""]
        kept = np.flatnonzero(keep & (outputs != ""))
        around = np.concatenate([[None], inputs[kept], [None]])
        after = np.searchsorted(kept, headings) + 1
        is_heading = (
            (around[after] != "") & (around[after] != inputs[headings]) & (around[after - 1] != inputs[headings])
        )
        keep[headings[is_heading]] = False

    for row in np.flatnonzero(keep)[:0:-1][:100]:
        cells = numbers.iloc[row]
        is_apart = numbers.index[row] > numbers.index[row - 1] + 1 or not keep[row - 1]
        is_prose = not any(map(holds_number, cells)) and (
            not outputs[row] or (is_apart and inputs[row] and is_filled(cells).any())
        )
        is_total = not outputs[row] and _TOTAL.fullmatch(inputs[row])
        if not (is_total or (is_prose and inputs[row] != inputs[row - 1]) or (is_prose and not inputs[row])):
            break
        keep[row] = False
    return keep


def ends_in_total(inputs: np.ndarray, outputs: np.ndarray, numbers: np.ndarray, origin: Origin) -> bool:
    """Whether the last row is the sum of the frequencies above it. `numbers` are the frequencies."""
    last = len(inputs) - 1
    is_called_total = bool(_TOTAL_AS_OUTPUT.fullmatch(outputs[last]))
    if last < 2 or numbers[last] <= 0:
        return False
    if math.isclose(numbers[last], numbers[:last].sum(), rel_tol=1e-6):
        if not inputs[last]:
            return is_called_total or not outputs[last]
        if _TOTAL_AS_OUTPUT.fullmatch(inputs[last]) and inputs[last] not in inputs[:last]:
            return True
    if is_called_total:
        first = last
        while first and (not inputs[first] or inputs[first] == inputs[first - 1]):
            first -= 1
        if last - first > 1 and math.isclose(numbers[last], numbers[first:last].sum(), rel_tol=1e-6):
            raise origin.error(last, f"'{outputs[last]}' is the sum of its tableau, not a candidate. Remove such rows.")
    return False
