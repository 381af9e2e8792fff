"""Take the frequencies and the violations out of a frame, with few pandas calls and one copy."""

import numpy as np
import pandas as pd

from maxent_jax.core.run.memory import require_memory
from maxent_jax.tableaux.cells import Origin, column_numbers

FEW_ROWS, MANY_CELLS = 200, 2**18


def read_numbers(
    frame: pd.DataFrame, frequency: int, constraints: list[int], names: list[str], origin: Origin
) -> tuple[np.ndarray, np.ndarray]:
    """From the positions of their columns. The violations are as `Table.compact` has them."""
    if (small := _small_counts(frame, constraints)) is not None:
        return _numbers(frame, [frequency], names, origin)[:, 0], small
    numbers = _numbers(frame, [frequency, *constraints], names, origin)
    return numbers[:, 0], numbers[:, 1:]


def _small_counts(frame: pd.DataFrame, positions: list[int]) -> np.ndarray | None:
    """Many cells as bytes, if all are small whole numbers. As floats they would take eight times the memory."""
    if len(frame) * len(positions) < MANY_CELLS:
        return None
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iu" for dtype in set(frame.dtypes.iloc[positions])):
        return None
    part = frame.iloc[:, _as_slice(positions)]
    return part.to_numpy(np.int8, copy=True) if part.min().min() >= -127 and part.max().max() <= 127 else None


def _as_slice(positions: list[int]) -> slice | list[int]:
    """If they are a run, since a slice of a frame copies nothing."""
    first, stop = positions[0], positions[0] + len(positions)
    return slice(first, stop) if positions == list(range(first, stop)) else positions


def _numbers(frame: pd.DataFrame, positions: list[int], names: list[str], origin: Origin) -> np.ndarray:
    """The frequency and then the constraints, as finite floats, with blanks as 0."""
    cure = "Use fewer rows, or choose fewer constraints with `constraints`."
    require_memory(16 * len(frame) * len(positions), f"{len(frame):,} rows of {len(positions) - 1:,} constraints", cure)
    dtypes = set(frame.dtypes.to_numpy()[positions])
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        picked = _as_slice(positions)
        if len(frame) < FEW_ROWS:  # Slicing a frame costs more for each column than boxing this many numbers.
            numbers = frame.to_numpy(object)[:, picked].astype(np.float64)
        else:
            numbers = frame.iloc[:, picked].to_numpy(np.float64)
        if all(dtype.kind != "f" for dtype in dtypes) or np.isfinite(numbers).all():
            return numbers
        if not np.isinf(numbers).any():
            return np.where(np.isnan(numbers), 0.0, numbers)
    return np.array(
        [
            column_numbers(frame.iloc[:, position], names[position], origin, is_constraint=position != positions[0])
            for position in positions
        ]
    ).T
