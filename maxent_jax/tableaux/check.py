"""Check a DataFrame of tableaux and turn it into plain arrays.

Every public function starts here, so a clean frame takes few pandas calls and one copy of its numbers.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.tableaux import competition
from maxent_jax.tableaux.cells import Origin, column_numbers, frame_origin, label_codes, last_written
from maxent_jax.tableaux.columns import Columns, as_names, assign_columns, left_out
from maxent_jax.tableaux.table import Table

_FEW_ROWS = 200


def check_tableaux(
    frame: pd.DataFrame,
    *,
    constraints: Iterable[str] | None = None,
    labels: Iterable[str] = (),
    origin: Origin | None = None,
) -> Table:
    """Check tableaux and work out which rows compete. The frame is left as it is.

    Parameters
    ----------
    frame
        Input, output and frequency, whatever their names, then constraints and any of Tableau, Hidden and Group.
    constraints
        The columns to use as constraints, in this order, by long or short name. By default, all the others.
    labels
        Further columns that hold labels, such as the speaker. They are never constraints, and nor are those in
        ``frame.attrs["labels"]``.
    origin
        How messages name a row. By default they use the frame's index.

    Raises
    ------
    InputError
        If a cell or a name is bad, or if it is unclear which rows compete.
    """
    if not isinstance(frame, pd.DataFrame):
        cure = "Give the data first; a model or other result does not stand for them."
        cure = "Call it, with () after its name." if callable(frame) else cure
        raise InputError(f"Tableaux must be a DataFrame or the path of a file, not {type(frame).__name__}. {cure}")
    origin = origin or frame_origin(frame)
    names = list(map(str, frame.columns.tolist()))
    short_names = frame.attrs.get("short_names", {})
    constraints = None if constraints is None else as_names(constraints)
    remembered = [name for name in frame.attrs.get("labels", ()) if name in names and name not in (constraints or ())]
    labels = [*as_names(labels), *remembered]
    columns = assign_columns(names, origin, constraints=constraints, labels=labels, short_names=short_names)
    if not len(frame):
        raise origin.general_error("The tableaux have no rows. Give one row for each candidate.")

    inputs, input_codes, is_written = _filled(frame.iloc[:, 0], origin)
    outputs = frame.iloc[:, 1]
    # Outputs are many. Unless they have parses, a stray space in one can at worst make a copy unrecognised and refused.
    output_codes = _codes(outputs, origin, is_exact="Hidden" not in columns.reserved)
    if output_codes.min() < 0:
        problem = "the output is blank. Remove the row if it is not a candidate, or write a null output as ∅."
        raise origin.error(int(output_codes.argmin()), problem, names[1])
    numbers = _numbers(frame, [2, *columns.constraints.values()], names, origin)
    frequencies, violations = numbers[:, 0], numbers[:, 1:]
    if frequencies.min() < 0:
        row = int((frequencies < 0).argmax())
        raise origin.error(row, f"the frequency {frequencies[row]:.15g} is negative. Give 0 or more.", names[2])

    extras, codes = _label_columns(frame, columns, inputs, input_codes, origin)
    hidden = codes.pop("Hidden", None)
    is_explicit: np.ndarray | bool
    if "Tableau" in codes:
        tableau, is_explicit = codes.pop("Tableau"), True
    elif is_written.all():
        tableau, is_explicit = input_codes, False
    else:
        tableau, is_explicit = competition.written_blocks(input_codes, is_written)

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
            raise origin.error(row, problem, names[2])

    table = Table(
        inputs=inputs.copy(),
        outputs=outputs.copy(),
        extras=extras,
        frequencies=frequencies.copy(),
        violations=violations,
        constraints=tuple(columns.constraints),
        short_names={short: long for short, long in short_names.items() if long in columns.constraints},
        tableau=tableau,
        first_parse=first_parse,
        left_out=frozenset(frame.attrs.get("left_out", ())).union(left_out(names, columns, short_names))
        - {*columns.constraints},
    )
    if "Tableau" not in extras and not is_written.all() and tableau.max() > input_codes.max():
        # Filling in the inputs must not lose the boundaries, since results are made from the filled rows.
        return table if labels_suffice(table) else _with_ids(table)
    return table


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


def _codes(column: pd.Series, origin: Origin, *, is_exact: bool = False) -> np.ndarray:
    try:
        return label_codes(column, is_exact=is_exact)
    except TypeError:
        raise origin.general_error(f"Column '{column.name}' must hold labels, not lists or the like.") from None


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
    """The reserved and asked-for columns by name, and the codes of those that bear on which rows compete."""
    extras: dict[str, pd.Series] = {}
    codes: dict[str, np.ndarray] = {}
    seen: dict[int, pd.Series] = {0: inputs}
    for name, position in (columns.reserved | columns.labels).items():
        if position not in seen:
            column = frame.iloc[:, position]
            if name == "Tableau":
                column, codes[name], _ = _filled(column, origin)
            elif name == "Hidden":
                codes[name] = _codes(column, origin)
            else:
                # A speaker may be written once for a tableau, but a tableau with none belongs to no one.
                group = _codes(column, origin)
                above = last_written((group >= 0) | (np.diff(input_codes, prepend=-1) != 0))
                column, codes[name] = _take(column, above), group[above]
                if position in columns.labels.values() and codes[name].min() < 0:
                    raise origin.error(int(codes[name].argmin()), "the cell is blank. Give each tableau a value.", name)
            seen[position] = column
        extras[name] = seen[position]
    return extras, codes


def _numbers(frame: pd.DataFrame, positions: list[int], names: list[str], origin: Origin) -> np.ndarray:
    """The given columns as finite floats, with blanks as 0."""
    dtypes = set(frame.dtypes.to_numpy()[positions])
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
        is_run = positions == list(range(2, 2 + len(positions)))
        picked = slice(2, 2 + len(positions)) if is_run else positions
        if len(frame) < _FEW_ROWS:  # Slicing a frame costs more for each column than boxing this many numbers.
            numbers = frame.to_numpy(object)[:, picked].astype(np.float64)
        else:
            numbers = frame.iloc[:, picked].to_numpy(np.float64)
        if all(dtype.kind != "f" for dtype in dtypes) or np.isfinite(numbers).all():
            return numbers
        if not np.isinf(numbers).any():
            return np.where(np.isnan(numbers), 0.0, numbers)
    return np.array(
        [
            column_numbers(frame.iloc[:, position], names[position], origin, is_constraint=position > 2)
            for position in positions
        ]
    ).T
