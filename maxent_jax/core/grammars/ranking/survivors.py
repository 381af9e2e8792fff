"""The sets of candidates that can be left as evaluation goes down a ranking. They depend on the violations alone.

A constraint is *active* in a set if it tells some of its members apart. A *step* applies an active constraint, and
leads to the set of those that violate it least. A *final* set has no active constraint, so its members share the win.
Candidates that no ranking lets win are left out from the start. Everything here runs on the host.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.grammars.noise.plans import list_places, room_for, tells_apart, unbounded
from maxent_jax.errors import InputError

MAX_SETS = 5000
"""For one tableau."""
MAX_TOTAL_SETS = 500_000
"""For all tableaux together, each padded to the largest of its size class."""


class Plan(NamedTuple):
    """One tableau's sets and steps, padded with zeros; or with a leading axis, those of a size class.

    Sets are numbered by place: the whole tableau, then each level in turn, then the final sets. A step is a row of its
    source's number, its kind of constraint plus 1, and its target's place within its own level.
    """

    columns: Any
    """(column,): the constraints that are active in the whole tableau; -1 on padding."""
    kinds: Any
    """(column,): constraints that order the candidates alike are of one kind, and take their steps together."""
    is_active: Any  # (set, kind)
    member: Any
    """(set,): one of its candidates; -1 on padding."""
    inner_steps: Any
    """(level, step, 3): those that lead to each level, all from earlier ones."""
    final_steps: Any  # (step, 3)
    levels: Any
    """(level, place): the number of each set that is neither the first nor final."""


class _Sets(NamedTuple):
    """One tableau's sets, each a bit mask of candidates. The first level is the whole, and the last is final."""

    levels: list[list[int]]
    steps: dict[int, list[tuple[int, int]]]
    """For each set, its active kinds and where they lead."""


def _find_sets(violations: np.ndarray) -> _Sets | None:
    """For (candidate, kind); None as soon as there are too many."""
    tiers = []
    for column in violations.T.tolist():
        masks: dict[float, int] = {}
        for candidate, value in enumerate(column):
            masks[value] = masks.get(value, 0) | 1 << candidate
        tiers.append([masks[value] for value in sorted(masks)])
    whole = (1 << len(violations)) - 1
    steps: dict[int, list[tuple[int, int]]] = {}
    waiting = {whole}
    while waiting:
        members = waiting.pop()
        best = (next(members & mask for mask in column if members & mask) for column in tiers)
        steps[members] = [(column, left) for column, left in enumerate(best) if left != members]
        waiting.update(left for _, left in steps[members] if left not in steps)
        if len(steps) + len(waiting) > MAX_SETS:
            return None

    # A set's level is the length of the longest path to it. Every step leads to a smaller mask.
    depth = dict.fromkeys(sorted(steps, reverse=True), 0)
    for members in depth:
        for _, left in steps[members]:
            depth[left] = max(depth[left], depth[members] + 1)
    levels: list[list[int]] = [[] for _ in range(max(2, max(depth.values()) + 1))]
    for members, level in depth.items():
        levels[level if steps[members] or members == whole else -1].append(members)
    return _Sets(levels, steps)


def _find_kinds(violations: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """For (candidate, column): one column of each kind, and each column's kind."""
    orders: dict[tuple[int, ...], int] = {}
    kinds = []
    for column in violations.T.tolist():
        ranks = {value: rank for rank, value in enumerate(sorted(set(column)))}
        kinds.append(orders.setdefault(tuple(map(ranks.__getitem__, column)), len(orders)))
    return np.array(list(orders), int).reshape(-1, len(violations)).T, kinds


def _lay_out(sets: _Sets, candidates: np.ndarray, plan: Plan) -> None:
    """Fill in one tableau's sets and steps. `candidates` are those that the masks' bits stand for."""
    depth, width = plan.levels.shape
    places = {sets.levels[0][0]: (-1, 0, 0)}
    for level, group in [*enumerate(sets.levels[1:-1]), (depth, sets.levels[-1])]:
        places |= {members: (level, place, 1 + level * width + place) for place, members in enumerate(group)}
    rows: list[list[tuple[int, int, int]]] = [[] for _ in range(depth + 1)]
    for members, (_, _, number) in places.items():
        plan.member[number] = candidates[members.bit_length() - 1]
        for column, left in sets.steps[members]:
            plan.is_active[number, column] = True
            rows[places[left][0]].append((number, column + 1, places[left][1]))
    for steps, found in zip([*plan.inner_steps, plan.final_steps], rows, strict=True):
        steps[: len(found)] = np.reshape(found, (-1, 3))


def plan_class(violations: np.ndarray, is_candidate: np.ndarray, describe: Callable[[int], str]) -> Plan:
    """For a size class (tableau, candidate, constraint). `describe` names one of its tableaux in a refusal."""
    can_win = possible_winners(violations, is_candidate)
    columns, (count, candidates) = list_places(tells_apart(violations, can_win)), is_candidate.shape
    cure = "Leave out candidates that are never observed, or some constraints, or choose another grammar."
    found, kinds, most = [], np.zeros_like(columns), 0
    for tableau, (rows, is_real, own) in enumerate(zip(violations, can_win, columns, strict=True)):
        orders, kinds[tableau, own >= 0] = _find_kinds(rows[is_real][:, own[own >= 0]])
        if (sets := _find_sets(orders)) is None:
            raise InputError(
                f"The tableau of {describe(tableau)} is too large for stochastic_ot: rankings can narrow its "
                f"{is_candidate[tableau].sum():,} candidates down to more than {MAX_SETS:,} different sets, which is "
                f"the limit. {cure}"
            )
        if (most := max(most, len(sets.steps))) * count > MAX_TOTAL_SETS:
            raise InputError(
                f"There are too many large tableaux for stochastic_ot: about {count:,} like that of "
                f"{describe(tableau)}, with {most:,} sets of candidates. The limit is {MAX_TOTAL_SETS:,} in all. {cure}"
            )
        found.append(sets)

    def arrivals(sets: _Sets) -> list[int]:
        level = {members: number for number, group in enumerate(sets.levels) for members in group}
        targets = [level[left] for steps in sets.steps.values() for _, left in steps]
        return np.bincount(np.array(targets, int), minlength=len(sets.levels)).tolist()

    counts = [arrivals(sets) for sets in found]
    depth = max(len(sets.levels) for sets in found) - 2
    width = room_for(max((len(group) for sets in found for group in sets.levels[1:-1]), default=0))
    total = 1 + depth * width + min(candidates, room_for(max(len(sets.levels[-1]) for sets in found)))
    plan = Plan(
        columns,
        kinds,
        np.zeros((count, total, room_for(int(kinds.max()) + 1)), bool),
        np.full((count, total), -1, np.int32),
        np.zeros((count, depth, room_for(max(max(each[:-1]) for each in counts)), 3), np.int32),
        np.zeros((count, room_for(max(each[-1] for each in counts)), 3), np.int32),
        np.tile(1 + np.arange(depth * width, dtype=np.int32).reshape(depth, width), (count, 1, 1)),
    )
    for tableau, sets in enumerate(found):
        _lay_out(sets, np.flatnonzero(can_win[tableau]), Plan(*(field[tableau] for field in plan)))
    return plan


def possible_winners(violations: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """(tableau, candidate): which win under some ranking, by constraint demotion (Tesar and Smolensky 2000)."""
    can_win, violations = unbounded(violations, is_candidate), np.ascontiguousarray(violations)
    [rivals] = np.nonzero(can_win.any(0))
    others = violations[:, rivals]
    for candidate in rivals:
        is_better, is_worse = others < violations[:, [candidate]], others > violations[:, [candidate]]
        is_rival = can_win[:, rivals] & is_better.any(2)
        while True:
            may_rank = ~np.any(is_better & is_rival[..., None], axis=1, keepdims=True)
            if not (is_beaten := is_rival & np.any(is_worse & may_rank, axis=2)).any():
                break
            is_rival &= ~is_beaten
        can_win[:, candidate] &= ~is_rival.any(1)
    return can_win
