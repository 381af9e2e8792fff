"""Tell candidates from the rows around them. A candidate has an output; the rest are checked before they are dropped."""

import math
import re

import numpy as np
import pandas as pd

from maxent_jax.files.grid import cell_text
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
_WEIGHTS_AS_OUTPUT = ["Weight", "Weights", "weights", "Weight:", "Weights:", "weight:", "weights:"]
_LAST_ROWS = 100


def split_rows(
    body: pd.DataFrame, leading: Leading, names: list[str], origin: Origin
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The candidates, and the rows among them that have no output. `origin` takes a row's number."""
    inputs, outputs = body[leading.input].to_numpy(), body[leading.output].to_numpy()
    has_output = outputs != ""
    if (
        ends := [row for row in np.flatnonzero(~has_output & (inputs != "")) if END.match(inputs[row])]
        if not has_output.all()
        else []
    ):
        return split_rows(body.iloc[: ends[0]], leading, names, origin)
    if not has_output.all():
        body = _unnest(body, leading, origin)
        inputs, outputs = body[leading.input].to_numpy(), body[leading.output].to_numpy()
        has_output = outputs != ""
    # A repeated header or a row of weights has no frequency, so a column of integers rules both out.
    if body[leading.frequency].dtype.kind != "i":
        rows = np.flatnonzero(body[leading.output].isin([names[leading.output], *_WEIGHTS_AS_OUTPUT]))
        for row in rows[has_output[rows]]:
            is_caption = inputs[row] in ("", names[leading.input])
            has_output[row] = holds_number(body[leading.frequency].iloc[row]) or not is_caption
    notes = _notes(body, np.flatnonzero(has_output), leading)
    is_other = ~has_output
    has_output[notes] = False
    return (body if has_output.all() else body[has_output]), body[is_other]


def _unnest(body: pd.DataFrame, leading: Leading, origin: Origin) -> pd.DataFrame:
    """Where inputs, or outputs with their frequencies, have rows of their own, hand them down to the rows below."""
    inputs, outputs = (body[column].to_numpy().copy() for column in leading[:2])
    hidden = leading.reserved.get("Hidden")
    is_candidate = outputs != ""
    if hidden is not None and ((has_parse := body[hidden].to_numpy() != "") & ~is_candidate).any():
        if (is_childless := is_candidate & ~has_parse & ~np.append(has_parse[1:] & ~is_candidate[1:], False)).any():
            row = int(is_childless.argmax())
            raise origin.error(body.index[row], f"output '{outputs[row]}' has no parse. Give it one, or remove it.")
        above = last_written(is_candidate | (inputs != ""))
        frequencies = body[leading.frequency]
        inherited = frequencies.where(frequencies.notna() | ~has_parse, frequencies.to_numpy()[above])
        # A parent row has given all it holds to its children, but for an input, which is handed down below.
        outputs = np.where(has_parse, outputs[above], "")
        body = body.copy()
        body[leading.frequency] = inherited.where(has_parse | ~is_candidate)
        is_candidate = outputs != ""
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) and not inputs[candidates[0]]:
        parents = np.flatnonzero((inputs != "") & ~is_candidate)
        parents = parents[parents < candidates[-1]]
        children = candidates[np.searchsorted(candidates, parents)]
        is_nearest = (inputs[children] == "") & (np.diff(children, append=-1) != 0)
        parents, children = parents[is_nearest], children[is_nearest]
        inputs[children], inputs[parents] = inputs[parents], ""
    body = body.copy()
    for column, cells in zip(leading[:2], (inputs, outputs), strict=True):
        body[column] = pd.Series(cells, body.index, dtype=object)
    return body


def _notes(body: pd.DataFrame, rows: np.ndarray, leading: Leading) -> np.ndarray:
    """Those of the last `rows` that stand apart and hold prose, or a caption and its number."""
    inputs, outputs = body[leading.input].to_numpy(), body[leading.output].to_numpy()
    first = len(rows)
    for index in range(len(rows) - 1, max(0, len(rows) - _LAST_ROWS), -1):
        row, above = rows[index], rows[index - 1]
        if not inputs[row] or inputs[row] == inputs[above]:
            break
        cells = body.iloc[row].drop([*leading[:2], *leading.row_names])
        has_numbers = any(map(holds_number, cells))
        is_figure = is_number(outputs[row]) and not is_number(outputs[rows[0]])
        if not is_figure and (has_numbers or not any(map(is_word, cells))):
            break
        if body.index[row] > body.index[above] + 1 or (is_figure and not has_numbers):
            first = index
    return rows[first:]


def require_harmless(others: pd.DataFrame, frame: pd.DataFrame, columns: Columns, origin: Origin) -> None:
    """Refuse a row without an output if it may be a damaged candidate, or a header with other constraints.

    Headings, notes, weights and totals stand between tableaux. Both frames are indexed by row number.
    """
    leading, lines = columns.leading, others.index.to_numpy()
    cells = Contents(others).matrix([leading.frequency, *columns.constraints.values()])
    known = [
        {name, *(s for s, long in frame.attrs["short_names"].items() if long == name)} for name in columns.constraints
    ]
    for row in np.flatnonzero(np.isinf(cells[:, 1:]).sum(1) > len(known) / 2):
        written = [cell_text(others.iloc[row, column]).strip() for column in columns.constraints.values()]
        if (
            lines[row] < frame.index[-1]
            and not all(name in names for name, names in zip(written, known, strict=True))
            and lines[row] > frame.index[0]
        ):
            problem = "this header's constraints differ from the first one's. Give every block the same columns."
            raise origin.error(lines[row], problem)

    written = frame.iloc[:, leading.input].to_numpy(object)
    inputs = np.concatenate([[None], written[last_written(written != "")], [None]])
    after = np.searchsorted(frame.index, lines) + 1
    label = others.iloc[:, leading.input].to_numpy(object)
    opens = np.concatenate([[True], written != "", [True]])[after]
    is_alone = (label == "") | (opens & (label != inputs[after]) & (label != inputs[after - 1]))

    candidates = Contents(frame)
    is_number_cell = np.isfinite(cells)
    is_last, is_apart = after > len(frame), ~np.isin(lines - 1, frame.index)
    has_caption = np.array([bool(_CAPTION.fullmatch(text)) for text in label]) | np.isinf(cells[:, 0])
    has_caption |= others.iloc[:, leading.output].to_numpy(object) != ""
    is_total = is_last & np.isclose(cells[:, 0], np.nansum(candidates.numbers(leading.frequency)))
    has_weights = (cells[:, 1:] > np.floor(cells[:, 1:])).any(1)
    if has_weights.any():
        has_weights &= all(map(candidates.holds_counts, columns.constraints.values()))
    is_aside = has_caption | is_total | (is_last & is_apart) | (~is_number_cell[:, 0] & (is_apart | has_weights))
    if (is_damaged := ~is_alone | (is_number_cell.any(1) & ~(opens & is_aside))).any():
        raise origin.error(lines[is_damaged.argmax()], BLANK_OUTPUT, columns.names[leading.output])


def without_total(frame: pd.DataFrame, columns: Columns, origin: Origin) -> pd.DataFrame:
    """Drop a last row that is the sum of the others, and refuse one that may be a note or a tableau's own sum."""
    leading, last = columns.leading, len(frame) - 1
    source, output = (frame.iloc[last, column] for column in leading[:2])
    is_called_total = bool(_TOTAL_AS_OUTPUT.fullmatch(output))
    if last and not source and frame.index[last] > frame.index[last - 1] + 1:
        cells = Contents(frame.iloc[last:]).matrix([leading.frequency, *columns.constraints.values()])
        if not np.nan_to_num(cells, posinf=1).any():
            problem = f"is '{output}' a note or a candidate? Remove it if it is a note; otherwise remove the empty row above it."
            raise origin.error(frame.index[last], problem)
    if last < 2 or not (is_called_total or _TOTAL_AS_OUTPUT.fullmatch(source)):
        return frame
    inputs = frame.iloc[:, leading.input].to_numpy(object)
    numbers = np.nan_to_num(Contents(frame).numbers(leading.frequency), posinf=0)

    def sums(first: int) -> bool:
        return (
            last - first > 1
            and numbers[last] > 0
            and math.isclose(numbers[last], numbers[first:last].sum(), rel_tol=1e-6)
        )

    if sums(0) and (not source or source not in inputs[:last]):
        return frame.iloc[:last]
    first = last
    while first and (not inputs[first] or inputs[first] == inputs[first - 1]):
        first -= 1
    if is_called_total and sums(first):
        raise origin.error(
            frame.index[last], f"'{output}' is the sum of its tableau, not a candidate. Remove such rows."
        )
    return frame
