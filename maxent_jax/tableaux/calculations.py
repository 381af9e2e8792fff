"""Find what a spreadsheet keeps beside its tableaux: calculated columns, totals and side tables."""

from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd

from maxent_jax.tableaux import vocabulary as named
from maxent_jax.tableaux.cells import text_number
from maxent_jax.tableaux.contents import Contents
from maxent_jax.tableaux.table import LEADING

_PREDICTION_COLUMNS = {"Predicted", "PredictedOutput", "PredictedLower", "PredictedUpper", "Observed", "Error"}
_ROUNDING = 0.011
"""A sheet that is saved as text keeps only the digits on show, often two decimals."""
_GLANCE_ROWS = 30
_EVIDENCE_ROWS = 200


def without_side_tables(contents: Contents, wanted: Collection[str]) -> list[int]:
    """The columns left of the first side table. An empty column may also just space out the constraints."""
    used = contents.used
    starts = [index for index in range(len(LEADING) + 1, len(used)) if used[index] > used[index - 1] + 1]
    for start, stop in pairwise([*starts, len(used)]):
        block = used[start:stop]
        if not any(contents.names[column] in wanted for column in block) and _is_apart(contents, used[:start], block):
            return used[:start]
    return used


def _is_apart(contents: Contents, table: list[int], block: list[int]) -> bool:
    names = [contents.names[column] for column in block]
    first = names[0]
    has_frequency = any(named.may_be_frequency(contents.names[column]) for column in table)
    if named.reserved_name(first) or named.is_scale(first) or (named.is_count(first) and not has_frequency):
        return False
    is_figure = np.isfinite(text_number(first)) and np.isnan(text_number(contents.names[table[-1]]))
    if not first or is_figure or all(named.is_calculation(name) or named.is_parameter(name) for name in names):
        return True
    if contents.holds_words(block[0]) and not named.is_unit(first) and not named.is_constraint(first):
        return not named.names_input_and_output(names) or named.names_input_and_output(contents.names[: block[0]])
    # Blanks to the last row may be zeros, unless the table writes its zeros out.
    is_blank = np.isnan(contents.matrix(block))
    ends_early = is_blank[-1].all() and not is_blank[0].all() and not any(map(named.is_constraint, names))
    marks = contents.matrix(c for c in table[len(LEADING) :] if not named.may_be_frequency(contents.names[c]))
    return bool(ends_early and (not all(names) or ((marks == 0).any() and not np.isnan(marks).any())))


def calculated_columns(contents: Contents, columns: list[int], inputs: int) -> set[int]:
    """Which of `columns` are worked out from the others: harmony, its exponential, Z, probabilities and totals."""
    names = contents.names
    # A table from predict_probabilities keeps its results, for simulation to read and for fitting to refuse.
    results = [column for column in columns if names[column] in _PREDICTION_COLUMNS] if "Predicted" in names else []
    columns = [column for column in columns if column not in results]
    found = {column for column in columns if _is_surely_calculated(names[column])}
    found |= _totals(contents, columns) | _exponentials(contents, columns)

    doubtful = [column for column in columns if column not in found and named.is_calculation(names[column])]
    uncounted = {column for column in doubtful if not contents.holds_counts(column)}
    constraints = [column for column in columns if column not in found and column not in doubtful]
    found |= {c for c in uncounted if names[c].lower() in ("p", "pr") and contents.holds_shares(c, inputs)}
    for column in doubtful:
        is_last_and_large = column > max(constraints, default=0) and (contents.numbers(column) > 1).any()
        may_be_harmony = named.is_harmony(names[column]) and (found or column in uncounted or is_last_and_large)
        if may_be_harmony and _is_sum(contents, column, constraints):
            found.add(column)
    if not found:
        return found if constraints or doubtful else set(results)
    # Once the constraints have given way to calculations for good, the names no longer matter.
    counted = [column for column in constraints if contents.holds_counts(column)]
    start = min((column for column in found if column > max(counted or constraints[:1], default=0)), default=len(names))
    return found.union(results, uncounted, (column for column in columns if column > start))


@lru_cache(16_384)
def _is_surely_calculated(name: str) -> bool:
    return named.is_result(name) or named.is_count(name) or named.is_observation(name) or named.is_probability(name)


def _totals(contents: Contents, columns: list[int]) -> set[int]:
    """A total in the header row is a number where a name should be. Its caption may stand to its left."""
    found = set()
    for column in columns:
        name = contents.names[column]
        if not (name[-1:].isdigit() and name[0] in "-−0123456789"):
            continue
        total, caption = text_number(name.replace(",", ".")), contents.names[column - 1]
        is_captioned = column - 1 in columns and (caption.endswith((":", "=")) or named.is_calculation(caption))
        is_numbering = total == text_number(caption) + 1 or total == 1
        if np.isfinite(total) and not is_numbering and ((total < 0 and total % 1) or contents.is_empty(column)):
            found.add(column)
            if is_captioned and (contents.is_empty(column - 1) or not contents.holds_counts(column - 1)):
                found.add(column - 1)
    return found


def _exponentials(contents: Contents, columns: list[int]) -> set[int]:
    """Neighbours of which the second is e to the power of plus or minus the first, whatever they are called."""
    pairs = [pair for pair in pairwise(columns) if contents.kinds[pair[1]] in "fO"]
    if not pairs:
        return set()
    # An exponential is written in every row and is seldom whole, which rules out most constraints at a glance.
    glance = contents.frame.iloc[:_GLANCE_ROWS].to_numpy(object)
    is_float = np.array(contents.kinds) == "f"
    is_possible = pd.notna(glance[:3]).all(0)
    is_possible[is_float] &= (np.modf(glance[:, is_float].astype(float))[0] > 0).any(0)
    found: set[int] = set()
    for pair in pairs:
        if not is_possible[pair[1]] or contents.holds_counts(pair[1]):
            continue
        numbers = contents.matrix(pair)[:_EVIDENCE_ROWS]
        harmony, value = numbers[np.isfinite(numbers).all(1)].T.clip(-700, 700)
        is_varied = len(np.unique(harmony[(harmony != 0) & (value > 2 * _ROUNDING)])) > 1
        if is_varied and any(
            np.allclose(np.exp(s * harmony).clip(0, 700), value, _ROUNDING, _ROUNDING) for s in (-1, 1)
        ):
            found.update(pair)
    return found


def _is_sum(contents: Contents, column: int, constraints: list[int]) -> bool:
    """Whether a column is a weighted sum of the constraints."""
    numbers = np.nan_to_num(contents.matrix([column, *constraints])[:_EVIDENCE_ROWS], posinf=0, neginf=0)
    harmony, violations = numbers[:, 0], numbers[:, 1:]
    return bool(constraints) and np.allclose(violations @ np.linalg.lstsq(violations, harmony)[0], harmony, 0, 0.1)
