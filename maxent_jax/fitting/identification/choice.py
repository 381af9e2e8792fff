"""Give a fit without a prior one answer: the least weights among equals, and the names of those that diverge."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.fitting.grammars import log_probabilities
from maxent_jax.fitting.identification.divergence import Escape, vanishing
from maxent_jax.fitting.identification.plateaus import Plateaus
from maxent_jax.fitting.identification.redundancy import grammar_ridges, least_norm
from maxent_jax.fitting.starts import tolerance
from maxent_jax.tableaux.compile import Compiled


def _alike(*arrays: np.ndarray) -> Iterator[np.ndarray]:
    """The groups of rows on which all the arrays agree."""
    if len(arrays[0]) == 1:
        return iter([np.zeros(1, int)])
    groups: dict[bytes, list[int]] = {}
    packed = [np.packbits(array, axis=1) if array.dtype == bool else array for array in arrays]
    for row, parts in enumerate(zip(*packed, strict=True)):
        groups.setdefault(b"".join(part.tobytes() for part in parts), []).append(row)
    return map(np.array, groups.values())


def settle(
    compiled: Compiled, grammar: Grammar, setting: Any, is_flat: np.ndarray, weights: np.ndarray, loglik: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Settle fitted weights (setting, constraint), of which `is_flat` have no prior, and say which diverge."""
    counts, lower, upper, present = (
        np.broadcast_to(field, (len(weights), field.shape[1]))
        for field in (setting.counts, setting.lower, setting.upper, setting.present)
    )
    weights, divergent = weights.copy(), np.zeros(weights.shape, bool)
    totals = compiled.totals(counts)
    is_observed = totals > 0
    is_lost = np.zeros(counts.shape, bool)
    if not grammar.follows_harmony:
        plateaus = Plateaus(compiled, grammar)
        for row, found in enumerate(weights):
            low, high = (np.where(is_flat, bound[row], found) for bound in (lower, upper))
            weights[row], divergent[row] = plateaus.follow(found, counts[row], present[row], low, high)
    elif (is_observed & (counts == 0)).any():
        # An observed output may still lose all but one of its parses.
        required, slack = counts * (compiled.data.parses is None), tolerance(grammar, compiled.data, loglik)
        for part, log_p, _ in log_probabilities(compiled, grammar, weights, present):
            is_lost[part] = vanishing(log_p, required[part], totals[part], slack[part, None])

    for rows in _alike(is_observed, lower, upper):
        observed, low, high = is_observed[rows[0]], lower[rows[0]], upper[rows[0]]
        columns = np.flatnonzero(is_flat & (low < high))
        ridges = grammar_ridges(compiled, grammar, np.flatnonzero(observed), columns)
        # This comes first, or a weight that is merely redundant would seem to serve the lost candidates.
        weights[rows] = least_norm(weights[rows], low, high, ridges)
        for same in (rows[some] for some in _alike(is_lost[rows])):
            if (lost := is_lost[same[0]]).any():
                escape = Escape(compiled, np.flatnonzero(observed & ~lost), np.flatnonzero(lost), columns)
                pushed, divergent[same] = escape.follow(weights[same], low, high)
                if not np.array_equal(pushed, weights[same]):
                    weights[same] = least_norm(pushed, low, high, ridges)
    return weights, divergent
