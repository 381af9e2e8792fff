"""What a column's cells say about its role."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux.cells import SPREADSHEET_ERRORS, Origin, cell_number, label_codes, last_written
from maxent_jax.tableaux.vocabulary import own_name

NOTHING_COMPETES = "no input has more than one candidate, so nothing competes"
NO_VIOLATIONS = "no column holds violations of a constraint"
_SAMPLE = 200
_ROUNDED_SUM = 0.03
"""How far from 1 some proportions may sum, if each was rounded to two decimals."""
# What people put among violations by mistake or as a mark of their own. Such a cell is an error to report.
_NOT_A_WORD = re.compile(r"[xX*!\s]+|[WLelIoO]|(?i:n/?a|#n/a|nan|none|null|[-+]?inf|true|false|[-+]?[\d.,]+e[-+]?\d+)")
_LETTER = re.compile(r"[^\W\d_]")


def is_word(cell: object) -> bool:
    if not isinstance(cell, str) or not _LETTER.search(cell):
        return False
    return not _NOT_A_WORD.fullmatch(cell.strip()) and cell not in SPREADSHEET_ERRORS


def _rough_number(cell: object) -> float:
    if isinstance(cell, str) and not cell.strip():
        return np.nan
    number = cell_number(cell.replace(",", ".") if isinstance(cell, str) else cell, allow_marks=True)
    return np.inf if np.isnan(number) else number


class Contents:
    """A frame's columns, by position. Cells are looked at only when the names leave a question open."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.names = [own_name(str(name)) for name in frame.columns.tolist()]
        self.kinds = [dtype.kind for dtype in frame.dtypes.tolist()]
        self._numbers: dict[int, np.ndarray] = {}
        self.used = [column for column, name in enumerate(self.names) if name or not self.is_empty(column)]
        """All columns but those with neither a name nor a cell."""

    def numbers(self, column: int) -> np.ndarray:
        """Floats, with NaN for a blank and infinity for a cell that is no number."""
        if column not in self._numbers:
            cells = self.frame.iloc[:, column]
            if self.kinds[column] in "biuf":
                self._numbers[column] = cells.to_numpy(float, na_value=np.nan)
            else:
                codes, distinct = pd.factorize(cells.map(str, na_action="ignore"))
                self._numbers[column] = np.array([*map(_rough_number, distinct), np.nan])[codes]
        return self._numbers[column]

    def matrix(self, columns: Iterable[int]) -> np.ndarray:
        """(row, column): `numbers` side by side."""
        return np.array([self.numbers(column) for column in columns]).reshape(-1, len(self.frame)).T

    def is_empty(self, column: int) -> bool:
        if self.kinds[column] != "O":
            return bool(self.frame.iloc[:, column].isna().all())
        return not self._first_cells(column, 1)

    def holds_words(self, column: int) -> bool:
        """Whether words far outnumber numbers. A constraint with a few slips of the hand is still a constraint."""
        if self.kinds[column] != "O":
            return False
        cells = self._first_cells(column, _SAMPLE)
        return sum(map(is_word, cells)) > 3 * np.isfinite(list(map(_rough_number, cells))).sum()

    def holds_counts(self, column: int) -> bool:
        """Whether every cell is blank or a whole number from 0 up, as violations mostly are."""
        numbers = self.numbers(column)
        return not (np.isinf(numbers) | (numbers < 0) | (numbers > np.floor(numbers))).any()

    def holds_shares(self, column: int, inputs: int) -> bool:
        """Whether the cells are proportions that sum to 1 for each input, or for each copy of its tableau."""
        numbers = np.nan_to_num(self.numbers(column), posinf=0)
        sums = np.bincount(self.groups(inputs), numbers)
        is_fraction = numbers.min() >= 0 and numbers.max() <= 1 and not self.holds_counts(column)
        return bool(is_fraction and sums.max() > 0.5 and np.allclose(sums, sums.round(), 0, _ROUNDED_SUM))

    def groups(self, column: int) -> np.ndarray:
        """Number a column's labels from 1, with a blank repeating the one above."""
        codes = label_codes(self.frame.iloc[:, column].astype("string"))
        return codes[last_written(codes >= 0)] + 1

    def is_serial(self, column: int) -> bool:
        """Whether each row has a whole number of its own."""
        if self.holds_words(column):
            return False
        numbers = self.numbers(column)
        return self.holds_counts(column) and len(np.unique(numbers[~np.isnan(numbers)])) == len(numbers) > 1

    def _first_cells(self, column: int, enough: int) -> list[object]:
        cells = np.asarray(self.frame.iloc[:, column].array)
        found: list[object] = []
        for start in range(0, len(cells), _SAMPLE):
            part = cells[start : start + _SAMPLE]
            found += [cell for cell in part[pd.notna(part)] if not isinstance(cell, str) or cell.strip()]
            if len(found) >= enough:
                break
        return found


def not_tableaux(contents: Contents, origin: Origin, reason: str) -> InputError:
    names = [name for name in contents.names if name]
    shown = ", ".join(names[:8]) + (", ..." if len(names) > 8 else "")
    return origin.general_error(
        f"These do not look like tableaux: {reason}. The columns are: {shown}. "
        "Tableaux have a row for each candidate, with its input, output and frequency, and its violations. "
        "From a table with a row for each response, build_tableaux makes them."
    )
