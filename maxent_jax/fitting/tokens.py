"""Lay out tableaux for gradual learners, in the form that is quickest for their batches."""

from typing import Any

import numpy as np

from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.solver.tokens import AliasTable, ByCount, ByToken, Rows, TokenSource
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.shapes import round_up
from maxent_jax.tableaux.table import Table

MAX_DENSITY = 0.1
"""If no candidate violates more than this share of the constraints, lists of violations are faster than full rows."""
LEAST_COUNTED = 8
"""The smallest batch that can be worth counting."""
COUNTING_GAIN = 3
"""How many slots matrix products get through in the time that it takes to fetch one candidate."""


def lay_out_tokens(problem: Problem, batch_size: int) -> TokenSource:
    """The observed tableaux in the compiler's order, which does not depend on the caller's. Every form draws alike."""
    compiled, table, needs_dense = problem.compiled, problem.table, problem.grammar.reads_tableaux
    slots = compiled.observed_slots
    slots = slots[np.argsort(compiled.tableau[slots], kind="stable")]
    _, firsts, sizes = np.unique(compiled.tableau[slots], return_index=True, return_counts=True)
    first, size, candidates = np.repeat(firsts, sizes), np.repeat(sizes, sizes), max(2, int(sizes.max()))
    position, rows = np.arange(len(slots)) - first, compiled.row[slots]
    # Rows are rounded up so that new data seldom compile.
    room = (0, round_up(len(slots) + candidates, least=64, steps=1) - len(slots))
    counts = np.pad(compiled.counts[slots], room)
    violations: Any = table.all_violations(rows)
    violations -= np.repeat(np.minimum.reduceat(violations, firsts), sizes, axis=0)
    violations = np.pad(violations, (room, (0, 0)))
    listed = Rows(violations, None) if needs_dense else _rows(violations)
    is_large = batch_size >= LEAST_COUNTED and COUNTING_GAIN * batch_size * candidates >= len(compiled.row)
    is_large &= not needs_dense and listed.constraints is None and isinstance(compiled.data.violations, Dense)
    if is_large or problem.grammar.ranks_constraints:  # Ranking needs a plan, which a fetched tableau would lack.
        return ByCount(AliasTable.of(counts, np.pad(slots, room)), compiled.data)
    parses: Any = _first_parses(table, compiled.slot, rows, position, room)
    outcomes = AliasTable.of(counts, np.pad(np.stack([first, size, position], 1), (room, (0, 0))))
    return ByToken(outcomes, listed, parses, candidates)


def _rows(violations: Any) -> Rows:
    entries = max(1, np.count_nonzero(violations, axis=1).max())
    if entries <= MAX_DENSITY * violations.shape[1]:
        constraints: Any = np.argsort(violations == 0, axis=1, kind="stable")[:, :entries].astype(np.int32)
        return Rows(violations[np.arange(len(violations))[:, None], constraints], constraints)
    return Rows(violations, None)


def _first_parses(
    table: Table, slot: np.ndarray, rows: np.ndarray, position: np.ndarray, room: tuple[int, int]
) -> np.ndarray | None:
    if table.first_parse is None:
        return None
    by_slot = np.zeros(slot.max() + 1, np.int32)
    by_slot[slot[rows]] = position
    return np.pad(by_slot[slot[table.first_parse[rows]]], room)
