"""Candidates' probabilities under each draw, a few tableaux at a time, so that they need never all be held."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.fitting.grammars import compile_for, log_probabilities
from maxent_jax.fitting.mixed.averaging import average_log_probabilities, pool_outputs
from maxent_jax.fitting.mixed.effects import output_slots
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.posterior.offsets import OffsetDraws
from maxent_jax.tableaux.compile import Compiled
from maxent_jax.tableaux.table import Table

BLOCK_FLOATS = 2**22

Random = list[tuple[Offsets, OffsetDraws, np.ndarray]]
"""For each column of `random`: its fit, its draws, and the place of each row's value among them, or -1 if it is new."""


def _blocks(compiled: Compiled, slots: np.ndarray, draws: int) -> list[np.ndarray]:
    """The slots in groups of whole tableaux."""
    slots = slots[np.argsort(compiled.tableau[slots], kind="stable")]
    tableau = compiled.tableau[slots]
    block = np.searchsorted(tableau, tableau) // max(1, BLOCK_FLOATS // draws)
    return np.split(slots, np.flatnonzero(np.diff(block)) + 1)


def _mixed(compiled: Compiled, weights: np.ndarray, random: Random, slots: np.ndarray) -> list[np.ndarray]:
    """As a fit's predictions are made, with each draw's tableaux standing for further tableaux."""
    rows, draws = compiled.row[slots], np.arange(len(weights))[:, None]
    harmony, loadings = (compiled.matrix[slots] @ weights.T).T, [np.zeros((len(weights), len(slots), 0))]
    for fitted, own, place in random:
        violations, is_new = fitted.violations(compiled.table)[rows], place[rows, None] < 0
        harmony = harmony + np.sum(own.offsets[:, place[rows]] * (violations * ~is_new), 2)
        loadings += [(violations * is_new) @ own.factors] if is_new.any() else []
    tableau = np.unique(compiled.tableau[slots], return_inverse=True)[1]
    tableaux, stacked = draws * (tableau.max() + 1) + tableau, np.concatenate(loadings, 2)
    log_p = average_log_probabilities(
        harmony.ravel(), stacked.reshape(harmony.size, stacked.shape[2]), tableaux.ravel()
    )
    if compiled.data.parses is None:
        return [log_p.reshape(harmony.shape)] * 2
    outputs = draws * len(slots) + np.unique(output_slots(compiled)[slots], return_inverse=True)[1]
    return [log_p.reshape(harmony.shape), pool_outputs(log_p, outputs.ravel(), log_p.size)[outputs]]


def summarise_draws(
    table: Table,
    grammar: Grammar,
    weights: np.ndarray,
    random: Random,
    rows: np.ndarray,
    summarise: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> np.ndarray:
    """(statistic, row): ``summarise(parses, outputs)`` for some rows, from their log probabilities (draw, row).

    `weights` are (draw, constraint). Rows of equal tableaux are summarised once.
    """
    compiled = compile_for(replace(table, groups=(*table.groups, *(place + 1 for *_, place in random))), grammar)
    wanted, outputs = compiled.slot[rows], output_slots(compiled)
    is_wanted = np.bincount(wanted, minlength=len(compiled.row)) > 0

    def evaluate(slots: np.ndarray) -> list[np.ndarray]:
        if random:
            return [each[:, is_wanted[slots]] for each in _mixed(compiled, weights, random, slots)]
        own = slots[is_wanted[slots]]
        return log_probabilities(compiled, grammar, weights, reduce=lambda _, p, q: [p[:, own], q[:, outputs[own]]])

    blocks = _blocks(compiled, np.flatnonzero(compiled.totals(1.0 * is_wanted)), len(weights))
    slots = np.concatenate(blocks)
    place = np.zeros(len(compiled.row), int)
    place[slots] = np.cumsum(is_wanted[slots]) - 1
    return np.hstack([summarise(*evaluate(block)) for block in blocks])[:, place[wanted]]
