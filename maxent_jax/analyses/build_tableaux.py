"""Make tableaux from candidates, constraints and responses."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.files.plain import load_plain
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.progress import Progress
from maxent_jax.results.frames import weight_frame
from maxent_jax.tableaux.cells import Origin, column_numbers, label_codes, last_written, whole_if_possible
from maxent_jax.tableaux.columns import as_names
from maxent_jax.tableaux.competition import combine
from maxent_jax.tableaux.contents import Contents
from maxent_jax.tableaux.responses import refuse_repeats, refuse_word_frequency, tally, tidy_text
from maxent_jax.tableaux.table import LEADING, RESERVED
from maxent_jax.tableaux.violations import count_violations
from maxent_jax.tableaux.vocabulary import is_count


def build_tableaux(
    candidates: Any,
    constraints: Mapping[str, Any] | None = None,
    responses: Any = None,
    *,
    labels: Sequence[str] = (),
    by: Sequence[str] | None = None,
    candidates_sheet: str | int | None = None,
    responses_sheet: str | int | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Count each candidate's violations, and the responses that chose it.

    Parameters
    ----------
    candidates
        A dict from each input to its outputs; or a table or its file, with Input, Output and any other columns.
        Columns of numbers are finished violations, and columns of words are labels.
    constraints
        By name: a regular expression, whose matches in the output are counted with overlaps, or a function of the
        candidate's row, as in ``lambda row: len(row.Input) - len(row.Output)``. Leave it out if the candidates
        have all their violations.
    responses
        A table or its file, with a row a response: Input, Output and any labels, such as Speaker. Each input gets a
        tableau for each combination of labels that it occurs with. A Frequency column counts a row several times.
    labels
        The candidates' columns of numbers that are not violations, such as a word's frequency.
    by
        The labels of the responses to keep; ``[]`` pools them all. By default, every one is kept.
    candidates_sheet, responses_sheet
        A workbook's sheet, by name or by position from 0. By default, its only one, or the one called Candidates or
        Responses.
    encoding
        That of any text files, if it is not UTF-8 or UTF-16.

    Returns
    -------
    DataFrame
        Tableaux, ready to fit. Without `responses`, their frequencies are 0 unless the candidates have their own.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> constraints = {"*VoicedCoda": "[bdg]$", "Ident": lambda row: row.Input != row.Output}
    >>> mx.build_tableaux({"bad": ["bad", "bat"]}, constraints)
      Input Output  Frequency  *VoicedCoda  Ident
    0   bad    bad          0            1      0
    1   bad    bat          0            0      1
    """
    constraints = {} if constraints is None else constraints
    if not isinstance(constraints, Mapping):
        raise InputError("constraints must be a dict by name, as in {'*VoicedCoda': '[bdg]$'}.")
    candidates = _listed(candidates) if isinstance(candidates, Mapping) else candidates
    frame, origin = _load(candidates, "candidates", candidates_sheet, encoding)
    kept: list[str] = []
    if responses is not None:
        heard, heard_origin = _load(responses, "responses", responses_sheet, encoding)
        kept = [name for name in heard if name not in (*LEADING, "Hidden")]
        if by is not None:
            _require_columns(as_names(by), kept, heard_origin, "by")
            kept = [name for name in kept if name in as_names(by) or name in frame]
    elif by is not None or responses_sheet is not None:
        option = "`responses_sheet` names the sheet" if by is None else "`by` chooses among the columns"
        raise InputError(f"{option} of the responses. Give responses, or leave it out.")
    _require_columns(as_names(labels), list(frame), origin, "labels")
    frame, finished = _tidy(frame, {*as_names(labels), *frame.attrs.get("labels", ()), *kept}, origin)

    names = [str(name) for name in constraints]
    if taken := [name for name in names if name in {*LEADING, *RESERVED, *frame, *kept} or names.count(name) > 1]:
        raise InputError(f"The constraint '{taken[0]}' has the name of another column. Rename it.")
    if not names and not finished:
        raise InputError("There are no constraints. Give at least one, as in {'*VoicedCoda': '[bdg]$'}.")
    violations = {name: frame[name].to_numpy() for name in finished}
    with Progress(len(names), "constraint") as progress:
        for name, constraint in zip(names, constraints.values(), strict=True):
            violations[name] = whole_if_possible(count_violations(name, constraint, frame, origin))
            progress(1)
    frame = pd.concat([frame.drop(columns=finished), pd.DataFrame(violations)], axis=1)

    if responses is not None:
        counted = tally(frame, heard, kept, (origin, heard_origin))
        is_numbered = "Tableau" in (*frame, *kept) or any(name in frame for name in kept)
        added = {name: heard[name].array.take(counted.response) for name in kept if name not in frame}
        if is_numbered:
            own = label_codes(frame["Tableau"])[counted.candidate] if "Tableau" in frame else counted.tableau
            added["Tableau"] = combine(counted.tableau, own) + 1
        frame = frame.take(counted.candidate).reset_index(drop=True)
        frame = frame.assign(Frequency=whole_if_possible(counted.frequency), **added)
    else:
        keys = [name for name in frame if name not in ("Frequency", "Hidden", *violations)]
        refuse_repeats(frame, reduce(combine, (label_codes(frame[name]) for name in keys)), origin)
        frame["Frequency"] = frame.get("Frequency", 0)
    others = [name for name in frame if name not in LEADING and name not in violations]
    tableaux = frame[[*LEADING, *others, *violations]]
    tableaux.attrs = {"labels": [name for name in others if name not in RESERVED], "constraints": list(violations)}
    return weight_frame(tableaux, "Tableaux")


def _listed(candidates: Mapping[Any, Any]) -> pd.DataFrame:
    rows = []
    for source, outputs in candidates.items():
        if isinstance(outputs, str) or not np.iterable(outputs) or not (outputs := list(outputs)):
            raise InputError(f"The candidates of '{source}' must be a list of outputs, as in ['bad', 'bat'].")
        rows += [(source, output) for output in (sorted(outputs) if isinstance(candidates[source], set) else outputs)]
    return pd.DataFrame(rows, columns=["Input", "Output"])


def _load(source: Any, what: str, sheet: str | int | None, encoding: str | None) -> tuple[pd.DataFrame, Origin]:
    """A table in which the columns with fixed roles have their usual spelling."""
    frame, origin = load_plain(source, what, sheet=sheet, encoding=encoding)
    counting = "Frequency" if "Frequency" in frame else next(filter(is_count, frame), "")
    usual = {name.lower(): name for name in (*LEADING, *RESERVED)}
    for name in list(frame):
        proper = "Frequency" if is_count(name) else usual.get(name.strip().lower(), name)
        if proper not in frame:
            frame = frame.rename(columns={name: proper})
    for name in ("Input", "Output"):
        if name not in frame:
            raise origin.general_error(f"There is no column {name} among {listed(frame)}. Give one that name.")
    if what == "responses" and "freq" in counting.lower():
        refuse_word_frequency(frame, counting, origin)
    return frame.reset_index(drop=True), origin


def _require_columns(names: list[str], known: list[str], origin: Origin, option: str) -> None:
    if unknown := [name for name in names if name not in known]:
        raise origin.general_error(f"`{option}` names '{unknown[0]}', but the choices are: {listed(known) or 'none'}.")


def _tidy(frame: pd.DataFrame, labels: set[str], origin: Origin) -> tuple[pd.DataFrame, list[str]]:
    """The candidates with their forms as composed text and their numbers as numbers; and the columns of violations."""
    contents = Contents(frame)
    finished = [
        name
        for column, name in enumerate(frame)
        if name not in {*LEADING, *RESERVED, *labels} and not contents.holds_words(column)
    ]
    for name in {"Input", "Tableau"}.intersection(frame):  # These may be written on a tableau's first row only.
        frame = frame.assign(**{name: frame[name].array.take(last_written(label_codes(frame[name]) >= 0))})
    columns = {
        "Input": tidy_text(frame["Input"], origin),
        "Output": tidy_text(frame["Output"], origin, "Write a null output as ∅."),
    }
    for name in [*finished, *["Frequency"] * ("Frequency" in frame)]:
        columns[name] = whole_if_possible(column_numbers(frame[name], name, origin, is_constraint=name in finished))
    return frame.assign(**columns), finished
