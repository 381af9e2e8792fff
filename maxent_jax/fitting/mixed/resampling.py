"""Redraw data with random effects. Each draw has its own speakers or words, or refits would vary too little."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.fitting.draws import BLOCK_FLOATS, draw, simulation_urns
from maxent_jax.fitting.folds import units
from maxent_jax.fitting.mixed.averaging import average_log_probabilities
from maxent_jax.fitting.mixed.effects import RandomEffects
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.parts import take_rows
from maxent_jax.tableaux.table import Table
from maxent_jax.tableaux.terms import levels

Samples = Iterator[tuple[Problem, np.ndarray]]
"""Problems, each with some data sets (data set, slot)."""


def resample_groups(problem: Problem, by: str, total: int) -> Samples:
    """Draw the values of `by` with replacement. A speaker who is drawn twice becomes two, each with its own offsets."""
    assert problem.random is not None
    table, groupings = problem.table, problem.random.groupings
    cure = f'Use by="{groupings[0].column}", or monte_carlo_weights.'
    if by == "token":
        raise InputError(f"With random, resampled tokens would hide how much {groupings[0].column} varies. {cure}")
    observed, numbers = units(table, by)
    by_tableau = np.full(table.tableau.max() + 1, -1)
    by_tableau[table.tableau[observed]] = numbers
    unit, count = by_tableau[table.tableau], numbers.max() + 1
    is_nested = [
        len(np.unique(each.level[observed])) == len(np.unique(each.level[observed] * count + numbers))
        for each in groupings
    ]
    if count < 2 or not any(is_nested):
        raise InputError(f"With random, resampling by {by} would never draw a whole value of its columns. {cure}")
    members = np.split(np.argsort(unit, kind="stable"), np.cumsum(np.bincount(unit + 1))[:-1])[1:]

    def resample(drawn: np.ndarray) -> tuple[Problem, np.ndarray]:
        rows = np.concatenate([members[number] for number in drawn])
        place = np.repeat(np.arange(count), [len(members[number]) for number in drawn])

        def apart(codes: np.ndarray) -> np.ndarray:
            return np.unique(place * len(unit) + codes[rows], return_inverse=True)[1]

        relabelled = [
            each._replace(level=apart(each.level) if nested else each.level[rows])
            for each, nested in zip(groupings, is_nested, strict=True)
        ]
        parse = None if table.first_parse is None else apart(table.first_parse)
        sample = replace(
            take_rows(replace(table, first_parse=None), rows),
            tableau=apart(table.tableau),
            first_parse=None if parse is None else np.unique(parse, return_index=True)[1][parse],
            copies=None if table.copies is None else table.copies[rows],
            groups=tuple(codes[rows] for codes in table.groups),
        )
        random = RandomEffects.of(sample, relabelled, correlated=problem.options.correlated)
        return replace(problem, compiled=random.compiled, random=random), random.compiled.counts[None]

    rng = np.random.default_rng(problem.options.seed)
    return (resample(rng.integers(count, size=count)) for _ in range(total))


def simulate_groups(
    problem: Problem,
    table: Table,
    weights: np.ndarray,
    random: Sequence[Offsets],
    temperature: float,
    tokens: np.ndarray,
    total: int,
) -> Samples:
    """Draw each tableau's tokens under new offsets, for a model of `table`. The problem has the same rows."""
    if missing := [each.column for each in random if each.column not in table.extras]:
        raise InputError(
            f"The predictions have no column '{missing[0]}', which says which tableaux share offsets. Add it."
        )
    compiled, rng = problem.compiled, np.random.default_rng(problem.options.seed)
    terms = [(each.loadings(table), levels(table, each.column)[1]) for each in random]

    def simulate() -> np.ndarray:
        own = table.harmony(weights)
        for loadings, level in terms:
            own += np.sum(loadings * rng.standard_normal((level.max() + 1, loadings.shape[1]))[level], 1)
        p = np.exp(average_log_probabilities(own / temperature, np.zeros((len(own), 1)), table.tableau))
        p = p if table.first_parse is None else np.bincount(table.first_parse, p)[table.first_parse]
        expected = replace(compiled, table=replace(compiled.table, frequencies=p * tokens[table.tableau]))
        return next(draw(simulation_urns(expected, p, tokens), 1, int(rng.integers(2**32))))[0]

    block = max(16, BLOCK_FLOATS // len(compiled.row))
    for done in range(0, total, block):
        yield problem, np.array([simulate() for _ in range(min(block, total - done))])
