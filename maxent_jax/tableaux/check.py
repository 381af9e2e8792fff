"""Check a DataFrame of tableaux and turn it into plain arrays. Every public function starts here."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError, InputWarning, warn
from maxent_jax.tableaux import competition
from maxent_jax.tableaux.cells import (
    SPREADSHEET_ERRORS,
    Origin,
    coded_labels,
    column_numbers,
    frame_origin,
    label_codes,
    last_written,
)
from maxent_jax.tableaux.columns import Columns, Request, assign_columns
from maxent_jax.tableaux.contents import NO_VIOLATIONS, NOTHING_COMPETES, Contents, not_tableaux
from maxent_jax.tableaux.numbers import FEW_ROWS, read_numbers
from maxent_jax.tableaux.table import Table
from maxent_jax.tableaux.vocabulary import is_subject

BLANK_OUTPUT = "the output is blank. Remove the row if it is not a candidate, or write a null output as ∅."


def check_tableaux(
    frame: pd.DataFrame,
    *,
    constraints: Iterable[str] | None = None,
    labels: Iterable[str] = (),
    any_sign: bool = False,
    within: str | None = None,
) -> Table:
    """Check tableaux and work out which rows compete. The frame is left as it is.

    Parameters
    ----------
    frame
        A row for each candidate. `maxent_jax.tableaux.columns` has the rules for its columns.
    constraints
        The columns to use as constraints, in this order, by long or short name.
    labels
        Columns that hold labels, such as the speaker. They are never constraints, and nor are those in
        ``frame.attrs["labels"]``.
    any_sign
        Accept violations that are all 0 or negative, which make sense only if weights may be negative.
    within
        One of `labels`. Rows with different values in it never compete.

    Raises
    ------
    InputError
        If a cell or a name is bad, or if it is unclear which rows compete.
    """
    if not isinstance(frame, pd.DataFrame):
        cure = "Give the data first; a model or other result does not stand for them."
        cure = "Call it, with () after its name." if callable(frame) else cure
        raise InputError(f"Tableaux must be a DataFrame or the path of a file, not {type(frame).__name__}. {cure}")
    if not len(frame):
        raise InputError("The tableaux have no rows. Give one row for each candidate.")
    request = Request.of(constraints, labels, any_sign)._replace(within=within)
    origin = frame_origin(frame)
    return check_rows(frame, assign_columns(frame, request, origin), request, origin)


def check_rows(frame: pd.DataFrame, columns: Columns, request: Request, origin: Origin) -> Table:
    """Check the cells of a frame whose columns have their roles, and tell the user of any that were set aside."""
    names, leading = columns.names, columns.leading
    inputs, input_codes, is_written = _filled(frame.iloc[:, leading.input], origin)
    outputs = frame.iloc[:, leading.output]
    # Outputs are many. Unless they have parses, a stray space in one can at worst make a copy unrecognised and refused.
    output_codes = _codes(outputs, origin, is_exact="Hidden" not in leading.reserved)
    if output_codes.min() < 0:
        raise origin.error(int(output_codes.argmin()), BLANK_OUTPUT, names[leading.output])
    frequencies, violations = read_numbers(frame, leading.frequency, list(columns.constraints.values()), names, origin)
    _refuse_negative(frequencies, names[leading.frequency], origin)

    extras, codes = _label_columns(frame, columns, inputs, input_codes, origin)
    hidden = codes.pop("Hidden", None)
    is_explicit: np.ndarray | bool
    if "Tableau" in codes:
        tableau, is_explicit = codes.pop("Tableau"), True
    elif is_written.all():
        tableau, is_explicit = input_codes, False
    else:
        tableau, is_explicit = competition.written_blocks(input_codes, is_written)
    if request.within in codes:
        tableau = competition.combine(tableau, codes[request.within])

    def refuse(row: int, earlier: int) -> InputError:
        return origin.error(
            row,
            f"input '{inputs.iloc[row]}' has the output '{outputs.iloc[row]}' again (first on {origin.row(earlier)}), "
            "so it is unclear which rows compete. Add a Tableau column that gives each tableau its own id, "
            "or a Hidden column that names each parse of the output.",
        )

    candidates = output_codes if hidden is None else competition.combine(output_codes, hidden)
    if competition.has_repeats(tableau, candidates):
        tableau = competition.split_copies(tableau, is_explicit, candidates, list(codes.values()), violations, refuse)

    if varying := [name for name in columns.numbered if _varies(extras[name], codes[name], tableau)]:
        return check_rows(frame, _as_constraints(columns, varying), request, origin)
    if tableau.max() + 1 == len(tableau):
        raise not_tableaux(Contents(frame), origin, NOTHING_COMPETES)
    if columns.numbered and not columns.constraints:
        raise not_tableaux(Contents(frame), origin, NO_VIOLATIONS)
    if not request.any_sign:
        _refuse_rewards(violations, origin)
    if columns.scale is not None:
        frequencies = frequencies * _scales(frame.iloc[:, columns.scale], frequencies, tableau, origin)

    first_parse = None
    if hidden is not None and competition.has_repeats(tableau, output_codes):
        first_parse = competition.first_rows(competition.combine(tableau, output_codes))
        if (differs := frequencies != frequencies[first_parse]).any():
            row = int(differs.argmax())
            problem = (
                f"output '{outputs.iloc[row]}' of input '{inputs.iloc[row]}' has the frequency {frequencies[row]:.15g} "
                f"here but {frequencies[first_parse[row]]:.15g} on {origin.row(int(first_parse[row]))}. "
                "Repeat an output's whole frequency on each of its parses."
            )
            raise origin.error(row, problem, names[leading.frequency])

    # With `constraints`, labels that no one asked for help to tell tableaux apart, and are then left out.
    kept = {*leading.reserved, *columns.labels, *frame.attrs.get("labels", ())}
    dropped = [] if request.constraints is None else [name for name in extras if name not in kept]
    short_names = frame.attrs.get("short_names", {})
    is_callers = not origin.source  # The caller may change a frame later, but not one made from a file.
    table = Table(
        inputs=inputs.copy(deep=is_callers),
        outputs=outputs.copy(deep=is_callers),
        extras={name: column for name, column in extras.items() if name not in dropped},
        frequencies=frequencies.copy(),
        compact=violations,
        constraints=tuple(columns.constraints),
        short_names={short: long for short, long in short_names.items() if long in columns.constraints},
        tableau=tableau,
        first_parse=first_parse,
        left_out=_left_out(frame, columns, kept),
    )
    if columns.set_aside:
        warn(_notice(columns.set_aside, origin), InputWarning)
    if "Tableau" not in extras and (dropped or not is_written.all()) and tableau.max() > input_codes.max():
        # Results are made from the filled rows and the kept labels, which must not lose the boundaries.
        return table if labels_suffice(table) else _with_ids(table)
    return table


def _notice(names: list[str], origin: Origin) -> str:
    shown = ", ".join(f"'{name}'" for name in names[:12]) + (", ..." if len(names) > 12 else "")
    text = f"Set aside as not constraints: {shown}. To choose the columns yourself, give `constraints` or `labels`."
    return " ".join(str(origin.general_error(text)).splitlines())


def _left_out(frame: pd.DataFrame, columns: Columns, labels: set[str]) -> frozenset[str]:
    roles = {*columns.leading[:3], *columns.leading.reserved.values(), *columns.constraints.values()}
    unused = {name for column, name in enumerate(columns.names) if name and column not in roles} - labels
    unused |= {short for short, long in frame.attrs.get("short_names", {}).items() if long in unused}
    return frozenset(unused.union(frame.attrs.get("left_out", ())).difference(columns.constraints))


def _varies(column: pd.Series, codes: np.ndarray, tableau: np.ndarray) -> bool:
    """Whether a numbered label differs within a tableau. `codes` are filled in below each written cell."""
    is_blank = label_codes(column) < 0
    if is_subject(str(column.name)) and is_blank.any() and (codes.min() < 0 or codes.max() == 0):
        return True  # This is the constraint, and its blanks are zeros.
    return bool((codes != codes[competition.first_rows(tableau)]).any())


def _as_constraints(columns: Columns, names: list[str]) -> Columns:
    constraints = columns.constraints | {name: columns.found_labels[name] for name in names}
    return columns._replace(
        constraints=dict(sorted(constraints.items(), key=lambda item: item[1])),
        found_labels={name: column for name, column in columns.found_labels.items() if name not in names},
        numbered=[name for name in columns.numbered if name not in names],
        set_aside=[name for name in columns.set_aside if name not in names],
    )


def _refuse_negative(frequencies: np.ndarray, name: str, origin: Origin) -> None:
    if frequencies.min() < 0:
        row = int((frequencies < 0).argmax())
        raise origin.error(row, f"the frequency {frequencies[row]:.15g} is negative. Give 0 or more.", name)


def _refuse_rewards(violations: np.ndarray, origin: Origin) -> None:
    """One constraint may be a reward, but several with no penalty among them are violations with the sign reversed."""
    if not (violations[:FEW_ROWS] > 0).any() and not (violations > 0).any() and violations.any(0).sum() > 1:
        raise origin.general_error(
            "Every violation is 0 or negative, as Harmonic Grammar writes them, but here a negative number is a "
            "reward. Take the minus signs off, so that each cell counts violations."
        )


def _scales(column: pd.Series, frequencies: np.ndarray, tableau: np.ndarray, origin: Origin) -> np.ndarray:
    """For each row, how often its tableau occurs. That may be written on every row of the tableau, or on one."""
    name = str(column.name)
    numbers, is_written = column_numbers(column, name, origin), _codes(column, origin) >= 0
    _refuse_negative(numbers, name, origin)
    scales = np.full(tableau.max() + 1, np.nan)
    scales[tableau[is_written]] = numbers[is_written]
    scales = scales[tableau]
    if (is_bad := np.where(is_written, numbers != scales, np.isnan(scales) & (frequencies > 0))).any():
        problem = "this says how often the tableau occurs, so give each tableau one number."
        raise origin.error(int(is_bad.argmax()), problem, name)
    return np.nan_to_num(scales)


def labels_suffice(table: Table) -> bool:
    """Whether the same rows would compete if the table had no explicit boundaries."""
    tableau, candidates = label_codes(table.inputs), label_codes(table.outputs)
    if "Hidden" in table.extras:
        candidates = competition.combine(candidates, label_codes(table.extras["Hidden"]))
    if competition.has_repeats(tableau, candidates):
        groups = [label_codes(table.extras["Group"])] if "Group" in table.extras else []
        try:
            tableau = competition.split_copies(tableau, False, candidates, groups, table.violations, InputError)
        except InputError:
            return False
    return np.array_equal(tableau, table.tableau)


def _with_ids(table: Table) -> Table:
    ids = pd.Series(table.tableau + 1, index=table.inputs.index, name="Tableau").astype(str)
    return replace(table, extras={"Tableau": ids, **table.extras})


def _codes(column: pd.Series, origin: Origin, *, is_exact: bool = False, is_remark: bool = False) -> np.ndarray:
    try:
        codes, labels = coded_labels(column, is_exact=is_exact)
    except TypeError:
        raise origin.general_error(f"Column '{column.name}' must hold labels, not lists or the like.") from None
    if not is_remark and not SPREADSHEET_ERRORS.isdisjoint(labels):
        row = int(column.isin(SPREADSHEET_ERRORS).to_numpy().argmax())
        problem = (
            f"a spreadsheet took this label for a formula, and left {column.iloc[row]} in its place. "
            "Format the column as Text, and type the label again."
        )
        raise origin.error(row, problem, str(column.name))
    return codes


def _take(column: pd.Series, rows: np.ndarray) -> pd.Series:
    return pd.Series(column.array.take(rows), index=column.index, name=column.name, dtype=column.dtype, copy=False)


def _filled(column: pd.Series, origin: Origin) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """A column with blanks filled from above, its codes, and which rows were written."""
    codes = _codes(column, origin)
    is_written = codes >= 0
    if is_written.all():
        return column, codes, is_written
    if not is_written[0]:
        raise origin.error(0, "the first row is blank, and has no row above to repeat. Fill it in.", str(column.name))
    above = last_written(is_written)
    return _take(column, above), codes[above], is_written


def _label_columns(
    frame: pd.DataFrame, columns: Columns, inputs: pd.Series, input_codes: np.ndarray, origin: Origin
) -> tuple[dict[str, pd.Series], dict[str, np.ndarray]]:
    """The reserved and label columns by name, and the codes of those that bear on which rows compete."""
    extras: dict[str, pd.Series] = {}
    codes: dict[str, np.ndarray] = {}
    seen: dict[int, pd.Series] = {columns.leading.input: inputs}
    for name, position in (columns.leading.reserved | columns.labels | columns.found_labels).items():
        if position not in seen:
            column = frame.iloc[:, position]
            if name == "Tableau":
                column, codes[name], _ = _filled(column, origin)
            elif name == "Hidden":
                codes[name] = _codes(column, origin)
            else:
                # A speaker may be written once for a tableau, but a tableau with none belongs to no one.
                group = _codes(column, origin, is_remark=name != "Group")
                is_first = np.diff([input_codes, codes.get("Tableau", input_codes)], prepend=-1).any(0)
                above = last_written((group >= 0) | is_first)
                codes[name] = group[above]
                if name not in columns.found_labels:  # These may be remarks, which belong to one row.
                    column = _take(column, above)
            seen[position] = column
        extras[name] = seen[position]
    return extras, codes
