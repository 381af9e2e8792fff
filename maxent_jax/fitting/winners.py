"""Refuse observations that a grammar can never produce."""

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.errors import InputError
from maxent_jax.tableaux.compile import Compiled


def refuse_impossible(compiled: Compiled, grammar: Grammar, log_outputs: np.ndarray | None = None) -> None:
    """Raise if an observed output has no candidate that can win, whatever the weights.

    Given log probabilities (slot,), only tableaux with an observation at minus infinity are looked into.
    """
    if (bounded_pair := grammar.can_win(np.array([[0.0], [1.0]]))) is None:
        return
    if compiled.data.classes[-1][0] <= (safe_size := 2 if bounded_pair.all() else 1):
        return
    is_suspect = compiled.counts > 0
    if log_outputs is not None:
        is_suspect &= np.isneginf(log_outputs)
    is_suspect_tableau = np.bincount(compiled.tableau, is_suspect) > 0
    slots = np.flatnonzero(is_suspect_tableau[compiled.tableau] & (compiled.row >= 0))
    slots = slots[np.argsort(compiled.tableau[slots], kind="stable")]
    can_win = np.ones(len(compiled.row), bool)
    for members in np.split(slots, np.flatnonzero(np.diff(compiled.tableau[slots])) + 1):
        if len(members) > safe_size:
            can_win[members] = grammar.can_win(compiled.matrix[members])

    table = compiled.table
    is_possible = can_win[compiled.slot]
    if table.first_parse is not None:
        is_possible = np.bincount(table.first_parse, is_possible, len(is_possible)) > 0
    if len(rows := np.flatnonzero((table.counts > 0) & ~is_possible)):
        more = f" The same holds of {len(rows) - 1} more." if len(rows) > 1 else ""
        why = "its violations are an average of its rivals', so under any weights"
        why = "it is harmonically bounded by its rivals, so under any ranking" if grammar.ranks_constraints else why
        raise InputError(
            f"For input '{table.inputs.iloc[rows[0]]}', the candidate '{table.outputs.iloc[rows[0]]}' is observed, but "
            f"{grammar.name} can never produce it: {why} one of them is better.{more} Add a constraint that sets it "
            "apart, set its frequency to 0, or choose another grammar."
        )
