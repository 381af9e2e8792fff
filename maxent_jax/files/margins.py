"""Tell candidates from what people type around them: headings, further headers, weights, totals and notes.

A candidate has an output. Any other row is dropped, unless it could be a damaged candidate.
Frames here are indexed by row number, which is also what `origin` takes.
"""

import math
import re

import numpy as np
import pandas as pd

from maxent_jax.files.grid import cell_text
from maxent_jax.files.nested import flatten
from maxent_jax.files.numerals import holds_number, is_number
from maxent_jax.tableaux.cells import Origin, last_written
from maxent_jax.tableaux.check import BLANK_OUTPUT
from maxent_jax.tableaux.columns import Columns
from maxent_jax.tableaux.contents import Contents, is_word
from maxent_jax.tableaux.leading import Leading

END = re.compile(r"\[end of tableaux\]|\|weights\| after", re.IGNORECASE)
"""After these, OT-Help has its options and the MaxEnt Grammar Tool its results."""
_CAPTION = re.compile(r"((grand )?totals?|sums?|Σ|weights?|w|mu|sigma|mean|priors?):?", re.IGNORECASE)
# An output could be the word "total", "sum" or "weight", but hardly with a capital or a colon.
_TOTAL_AS_OUTPUT = re.compile(r"((Grand [Tt]|T)otals?|(GRAND )?TOTALS?|Sum|SUM):?|total:")
WEIGHT_CAPTIONS = ("Weight", "Weights", "weights", "Weight:", "Weights:", "weight:", "weights:")
_LAST_ROWS = 100


def split_rows(
    body: pd.DataFrame, leading: Leading, names: list[str], origin: Origin
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The candidates, and the other rows that `require_harmless` should look at."""
    if (is_blank := body[leading.output].to_numpy() == "").any():
        ends = (number for number, text in body[leading.input][is_blank].items() if END.match(text))
        body = body[body.index < next(ends, math.inf)]
    # Further headers, weights and headings have no frequency, so a column of integers rules them out.
    has_gaps = body[leading.frequency].dtype.kind != "i"
    others = [body.iloc[:0]]
    if has_gaps and (is_caption := _captions(body, leading, names)).any():
        body, others = body[~is_caption], [body[is_caption]]
    if is_blank.any():
        body = flatten(body, leading, origin)
        is_blank = body[leading.output].to_numpy() == ""
        body, others = body[~is_blank], [*others, body[is_blank]]
    if has_gaps and (is_heading := _headings(body, leading)).any():
        body = body[~is_heading]
    return body.iloc[: _first_footnote(body, leading)], pd.concat(others).sort_index()


def _captions(body: pd.DataFrame, leading: Leading, names: list[str]) -> np.ndarray:
    """The rows that repeat the header, or have the word Weights for an output."""
    is_caption = np.array(body[leading.output].isin(filter(None, [names[leading.output], *WEIGHT_CAPTIONS])))
    for row in np.flatnonzero(is_caption):
        source, frequency = body[leading.input].iloc[row], body[leading.frequency].iloc[row]
        is_caption[row] = source in ("", names[leading.input]) and not holds_number(frequency)
    return is_caption


def _headings(body: pd.DataFrame, leading: Leading) -> np.ndarray:
    """Headings of several cells. They are the only rows without a frequency, hold no number, and compete with none."""
    frequencies = body[leading.frequency]
    is_blank = np.array(frequencies.isna())
    if frequencies.dtype.kind == "O":
        is_blank |= ~np.isfinite(Contents(frequencies.to_frame()).numbers(0))
    if not 0 < is_blank.sum() < len(body) / 2:
        return np.zeros(len(body), bool)
    written = body[leading.input].to_numpy()
    inputs = written[last_written(written != "")]
    is_lone = (inputs != np.append(inputs[1:], "")) & (written != "")
    if not is_lone[is_blank].all() or not {*inputs[is_blank]}.isdisjoint(inputs[~is_blank]):
        return np.zeros(len(body), bool)
    rest = body[is_blank].drop(columns=[*leading[:2], *leading.row_names]).to_numpy(object)
    # Words in every column are a second header, perhaps with other constraints, which must not pass unseen.
    is_header = any(sum(map(is_word, cells)) > max(1, len(cells) / 2) for cells in rest)
    return is_blank & (not is_header and not any(map(holds_number, rest.ravel())))


def _first_footnote(body: pd.DataFrame, leading: Leading) -> int:
    """Where the last rows start to stand apart and hold prose, or a caption and its figure."""
    inputs, outputs = body[leading.input].to_numpy(), body[leading.output].to_numpy()
    first = len(body)
    for row in range(len(body) - 1, max(0, len(body) - _LAST_ROWS), -1):
        if not inputs[row] or inputs[row] == inputs[row - 1]:
            break
        cells = body.iloc[row].drop([*leading[:2], *leading.row_names])
        has_numbers = any(map(holds_number, cells))
        is_figure = is_number(outputs[row]) and not is_number(outputs[0])
        if not is_figure and (has_numbers or (row == len(body) - 1 and not any(map(is_word, cells)))):
            break
        if body.index[row] > body.index[row - 1] + 1 or (is_figure and not has_numbers):
            first = row
    return first


def require_harmless(others: pd.DataFrame, frame: pd.DataFrame, columns: Columns, origin: Origin) -> None:
    """Refuse a row of `others` that could be a damaged candidate. `frame` has the sound ones."""
    leading, lines, candidates = columns.leading, others.index.to_numpy(), Contents(frame)
    numbers = Contents(others).matrix([leading.frequency, *columns.constraints.values()])
    frequencies, violations = numbers[:, 0], numbers[:, 1:]
    is_inside = (lines > frame.index[0]) & (lines < frame.index[-1])
    is_header = np.isinf(violations).sum(1) > max(1, violations.shape[1] / 2)
    _require_same_constraints(others[is_inside & is_header], columns, frame.attrs["short_names"], origin)

    written, labels = (rows.iloc[:, leading.input].to_numpy(object) for rows in (frame, others))
    inputs = np.concatenate([[None], written[last_written(written != "")], [None]])
    below = np.searchsorted(frame.index, lines) + 1
    is_between = np.concatenate([[True], written != "", [True]])[below]
    has_input = (labels != "") & (~is_between | (labels == inputs[below]) | (labels == inputs[below - 1]))

    # A row with numbers must stand between tableaux, and show that it holds weights or totals.
    is_last, is_apart = below > len(frame), ~np.isin(lines - 1, frame.index)
    has_caption = np.isinf(frequencies) | (others.iloc[:, leading.output].to_numpy(object) != "")
    has_caption |= np.array([bool(_CAPTION.fullmatch(label)) for label in labels])
    is_total = is_last & (is_apart | np.isclose(frequencies, np.nansum(candidates.numbers(leading.frequency))))
    has_fractions = (violations > np.floor(violations)).any(1)
    has_fractions &= has_fractions.any() and all(map(candidates.holds_counts, columns.constraints.values()))
    has_weights = np.isnan(frequencies) & (is_apart | has_fractions | ((labels == "") & (written != "").all()))
    is_explained = is_between & (has_caption | is_total | has_weights)
    if (is_damaged := has_input | (np.isfinite(numbers).any(1) & ~is_explained)).any():
        raise origin.error(lines[is_damaged.argmax()], BLANK_OUTPUT, columns.names[leading.output])


def _require_same_constraints(
    headers: pd.DataFrame, columns: Columns, short_names: dict[str, str], origin: Origin
) -> None:
    for number, cells in zip(headers.index, headers.to_numpy(object), strict=True):
        for name, column in columns.constraints.items():
            if name not in (text := cell_text(cells[column]).strip(), short_names.get(text)):
                problem = f"this header has '{text}' where the first has '{name}'. Give every block the same columns."
                raise origin.error(number, problem)


def without_total(frame: pd.DataFrame, columns: Columns, origin: Origin) -> pd.DataFrame:
    """Drop a last row that is the sum of the others, and refuse one that may be a note or its tableau's sum."""
    leading, last = columns.leading, len(frame) - 1
    source, output = (frame.iloc[last, column] for column in leading[:2])
    if last and not source and frame.index[last] > frame.index[last - 1] + 1:
        numbers = Contents(frame.iloc[last:]).matrix([leading.frequency, *columns.constraints.values()])
        if np.isnan(numbers).all():
            problem = f"is '{output}' a note or a candidate? Remove it if it is a note, or else the empty row above it."
            raise origin.error(frame.index[last], problem)
    is_called_total = bool(_TOTAL_AS_OUTPUT.fullmatch(output))
    if not is_called_total and not _TOTAL_AS_OUTPUT.fullmatch(source):
        return frame
    inputs = frame.iloc[:, leading.input].to_numpy(object)
    *counts, total = np.nan_to_num(Contents(frame).numbers(leading.frequency), posinf=0)

    def is_sum_from(first: int) -> bool:
        return last - first > 1 and total > 0 and math.isclose(total, sum(counts[first:]), rel_tol=1e-6)

    if is_sum_from(0) and (not source or source not in inputs[:last]):
        return frame.iloc[:last]
    first = last
    while first and (not inputs[first] or inputs[first] == inputs[first - 1]):
        first -= 1
    if is_called_total and is_sum_from(first):
        problem = f"'{output}' is the sum of its tableau, not a candidate. Remove such rows."
        raise origin.error(frame.index[last], problem)
    return frame
