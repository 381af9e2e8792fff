"""What data leave open about ranking values: their origin, and gaps that are best infinite."""

from collections.abc import Iterator

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.ranking.survivors import possible_winners
from maxent_jax.fitting.grammars import log_probabilities, objective_tolerance
from maxent_jax.tableaux.compile import Compiled

FAR = 12.0
"""Across a gap this much wider, noise reverses two constraints less often than rounding error."""
WIDE = (2.5, 5.0)
"""Gaps past which two constraints may be on their way apart."""
PIVOTS = 4


def find_conflicts(compiled: Compiled, slots: np.ndarray, present: np.ndarray | None = None) -> np.ndarray:
    """(constraint, constraint): which disagree about two possible winners of a tableau that has some of `slots`.

    Only the ranking of such a pair can ever matter.
    """
    size = len(compiled.table.constraints)
    is_used = np.bincount(compiled.tableau[slots], minlength=compiled.tableau[-1] + 1) > 0
    conflicts = np.zeros((size, size), bool)
    for violations, is_candidate in compiled.data.host_blocks():
        used, is_used = np.split(is_used, [len(violations)])
        violations = violations[used, :, :size] * (1 if present is None else present)
        can_win = possible_winners(violations, is_candidate[used])
        for own in range(can_win.shape[1]):
            leads = (violations - violations[:, [own]])[can_win & can_win[:, [own]]]
            conflicts |= (leads > 0).T.astype(np.float32) @ (leads < 0).astype(np.float32) > 0
    return conflicts


def _reachable(links: np.ndarray) -> np.ndarray:
    """The distinct sets that can be reached from one constraint, as masks (set, constraint)."""
    reached = links | np.eye(len(links), dtype=bool)
    for _ in range(len(links).bit_length()):
        reached = reached.astype(np.float32) @ reached.astype(np.float32) > 0
    return np.unique(reached, axis=0)


def floating_groups(conflicts: np.ndarray, free: np.ndarray) -> list[np.ndarray]:
    """The groups of `free` constraints that conflict with no others, so that each can shift as a whole."""
    return [group for group in map(np.flatnonzero, _reachable(conflicts)) if np.isin(group, free).all()]


def _upper_parts(weights: np.ndarray, conflicts: np.ndarray) -> Iterator[np.ndarray]:
    """Masks of constraints that might rise away from the rest: those above each gap, and those that must go along."""
    yield from weights[None] > np.unique(weights)[:-1, None]
    for gap in WIDE:
        drags = conflicts & (weights[None] > weights[:, None] - gap)
        yield from _reachable(drags)
        yield from ~_reachable(drags.T)


def _pivots(compiled: Compiled, weights: np.ndarray, counts: np.ndarray, conflicts: np.ndarray) -> Iterator[np.ndarray]:
    """Ways to steepen a slope that keep its constraint where it is at one value of the column.

    That value is 0, or one of those at which the constraint comes nearest to a rival.
    """
    slopes = compiled.data.slopes
    for place, parent, covariates in zip(*map(np.asarray, slopes), strict=True) if slopes is not None else ():
        values = np.unique(covariates[counts > 0])
        gaps = np.abs(weights[parent] + weights[place] * values[:, None] - weights[conflicts[parent]][None])
        for pivot in {0.0, *values[np.argsort(gaps.min(1, initial=np.inf))[:PIVOTS]]}:
            way = np.zeros(len(weights))
            way[[place, parent]] = np.sign(weights[place]) * np.array([1, -pivot])
            yield way / np.abs(values - pivot).min(where=values != pivot, initial=np.inf)


def find_endless_gaps(
    compiled: Compiled,
    grammar: Grammar,
    weights: np.ndarray,
    counts: np.ndarray,
    present: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    conflicts: np.ndarray,
) -> np.ndarray:
    """Which of one fit's values diverge.

    They are the smaller side of each gap that the likelihood would as soon have wider, and any slope that it would as
    soon have steeper.
    """
    moves = []
    for group in _reachable(conflicts):
        for is_above in _upper_parts(weights[group], conflicts[np.ix_(group, group)]):
            rise, fall = np.zeros((2, len(weights)))
            rise[group], fall[group] = is_above, -1.0 * ~is_above
            ways = [way for way, end in zip((fall, rise), bounds, strict=True) if np.isinf(end[way != 0]).all()]
            if ways and rise.any() and fall.any():
                moves.append(min(ways[::-1], key=np.count_nonzero))
    steeper = [
        way
        for way in _pivots(compiled, weights, counts, conflicts)
        if way.any() and np.isinf(np.where(way > 0, bounds[1], bounds[0])[way != 0]).all()
    ]
    if not moves and not steeper:
        return np.zeros(len(weights), bool)
    directions, seen = np.unique([np.zeros(len(weights)), *moves], axis=0), counts > 0
    turns = np.reshape(steeper, (-1, len(weights)))
    trials = weights + FAR * np.concatenate([directions, turns, -turns])
    loglik = log_probabilities(compiled, grammar, trials, present)[1][:, seen] @ counts[seen]
    best = loglik[: len(directions)][~directions.any(1)].item()
    # Allow for the rest of the values being tuned to where these stopped.
    serves = loglik >= best - objective_tolerance(grammar, compiled, best) - 1e-5
    widens, steepens, flattens = np.split(serves, [len(directions), len(directions) + len(turns)])
    # A slope that may as well go either way is only redundant.
    return directions[widens].any(0) | turns[steepens & ~flattens].any(0)
