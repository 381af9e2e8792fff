"""Fit many data sets as few batches.

Data sets that differ only in their frequencies have one *design*, and are settings of one problem. Where a fit is
quick and has one optimum, a problem also holds several small designs side by side, and each data set observes only its
own. That saves a call for each, which would cost far more than its fit.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import InputError
from maxent_jax.fitting.data_sets import Stack
from maxent_jax.fitting.fits import Fits
from maxent_jax.fitting.grammars import choose_grammar, saturated_loglik
from maxent_jax.fitting.options import FitAndPriorOptions
from maxent_jax.fitting.priors import single_prior, stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.starts import is_perfect
from maxent_jax.tableaux.cells import label_codes
from maxent_jax.tableaux.competition import first_rows
from maxent_jax.tableaux.parts import take_rows
from maxent_jax.tableaux.shapes import SMALL

BATCH_ROWS, BATCH_CELLS = 1280, 2**15
"""The most candidates, and violations, of different designs in one problem."""
BATCH_FLOATS = 2**21
FIRST_STARTS = 2

Design = list[int]
"""The numbers of data sets that have one design."""


class Batch(NamedTuple):
    """Some data sets and their fits, which have one leading axis."""

    numbers: list[int]
    names: np.ndarray
    prior: Prior | None
    tokens: np.ndarray
    fits: Fits


def fit_stack(
    data: Stack, options: FitAndPriorOptions, total: int, errors: dict[int, str], progress: Progress
) -> Iterator[Batch]:
    """Fit each data set of a stack, or say in `errors` why it cannot be. All the stacks have `total` between them."""
    grammar = choose_grammar(options.grammar, options.points)
    is_quick = grammar.is_log_concave and not grammar.reads_tableaux and data.table.first_parse is None
    may_mix = is_quick and getattr(options.prior, "convex", True) and not options.term_columns
    room = min(BATCH_ROWS, BATCH_CELLS // max(1, len(data.table.constraints))) if may_mix else 0
    pending = _group(_designs(data, options.term_columns), data, room)[::-1]
    is_coarse = len(pending) + total - len(data.rows) > 2
    while pending:
        designs = pending.pop()
        numbers = [number for design in designs for number in design]
        try:
            batch = _fit(designs, data, options, is_coarse)
        except InputError as error:
            if len(numbers) > 1:
                pending += [[[number]] for number in numbers]
                continue
            errors[numbers[0]] = str(error)
        else:
            # The batch's other data may set the solver's units, so a fit that failed among them is made again alone.
            if len(numbers) > 1 and not (is_kept := batch.fits.converged).all():
                pending += [[[number]] for number in np.compress(~is_kept, numbers).tolist()]
                numbers = np.compress(is_kept, numbers).tolist()
                batch = batch._replace(numbers=numbers, tokens=batch.tokens[is_kept], fits=batch.fits.take(is_kept))
            yield batch
        progress(len(numbers))


def _designs(data: Stack, columns: list[str]) -> list[Design]:
    """The data sets by design. That includes the label `columns` on which weights depend, where they are observed."""
    table, designs = data.table, dict[Any, Design]()
    place = np.empty(len(table.tableau))
    for rows in data.rows.values():
        place[rows] = np.arange(len(rows))
    # Competitors and parses are named by their first row's place in its own data set.
    leaders = [first_rows(table.tableau), *([] if table.first_parse is None else [table.first_parse])]
    is_observed = np.bincount(table.tableau, table.frequencies)[table.tableau] > 0
    labels = [is_observed, *(label_codes(table.extras[name]) for name in columns)] if columns else []
    structure = np.column_stack([*(place[rows] for rows in leaders), *labels])
    for number, rows in data.rows.items():
        # A large fit gains nothing from company, and would pay for the outputs that only others observe.
        is_alone = len(rows) > SMALL or not np.count_nonzero(is_observed[rows])
        key = number if is_alone else (structure[rows].tobytes(), table.violations[rows].tobytes())
        designs.setdefault(key, []).append(number)
    return list(designs.values())


def _group(designs: list[Design], data: Stack, room: int) -> list[list[Design]]:
    """Put designs together while they have at most `room` rows. Like sizes go together, so that few shapes compile."""
    sizes = np.bincount(data.table.tableau)[data.table.tableau]
    groups: list[list[Design]] = []
    used = room
    for design in sorted(designs, key=lambda design: sizes[data.rows[design[0]]].max()):
        rows = data.rows[design[0]]
        most = max(1, BATCH_FLOATS // max(len(rows), room))
        size = len(rows) if np.count_nonzero(data.table.frequencies[rows]) else room + 1
        for first in range(0, len(design), most):
            if used + size > room or first:
                groups.append([])
                used = 0
            groups[-1].append(design[first : first + most])
            used += size
    return groups


def _fit(designs: list[Design], data: Stack, options: FitAndPriorOptions, is_coarse: bool) -> Batch:
    numbers = [number for design in designs for number in design]
    shown = [data.rows[design[0]] for design in designs]
    sizes, copies = np.array([len(rows) for rows in shown]), [len(design) for design in designs]
    # For every row of every data set: its row in the stack, its data set, and its row in the problem's table.
    rows, lengths = np.concatenate([data.rows[number] for number in numbers]), np.repeat(sizes, copies)
    member = np.repeat(np.arange(len(numbers)), lengths)
    twin = np.arange(len(rows)) + (np.repeat(np.cumsum(sizes), copies) - np.cumsum(lengths))[member]

    frequencies = data.table.frequencies[rows]
    table = replace(take_rows(data.table, np.concatenate(shown)), frequencies=np.bincount(twin, frequencies))
    problem = Problem.of(table, options, may_be_empty=options.has_prior, is_coarse=is_coarse)
    prior, compiled = single_prior(problem.table, options), problem.compiled
    if table.first_parse is not None:
        frequencies = frequencies * (table.first_parse[twin] == twin)
    slots = len(compiled.row)
    counts = np.bincount(member * slots + compiled.slot[twin], frequencies, len(numbers) * slots).reshape(-1, slots)
    return Batch(numbers, problem.names, prior, counts.sum(1), _solve(problem, prior, counts).take(np.s_[:, 0]))


def _solve(problem: Problem, prior: Prior | None, counts: np.ndarray) -> Fits:
    """With hidden structure, a start that matches the data perfectly is the best there is, and no more are needed."""
    options, compiled = problem.options, problem.compiled

    def fit(problem: Problem, counts: np.ndarray) -> Fits:
        start = np.zeros((len(counts), len(problem.lower)))  # So that no fit depends on the one before.
        return problem.fit(
            stack([prior], start.shape[1]), counts=counts, start=start, aim=PRECISE, progress=lambda _: None
        )

    if compiled.data.parses is None or prior is not None or options.indexed_prior is not None or options.starts:
        return fit(problem, counts)
    fits = fit(replace(problem, options=replace(options, starts=FIRST_STARTS)), counts)
    if len(rows := np.flatnonzero(~is_perfect(fits, saturated_loglik(counts, compiled.totals(counts))))):
        fits.put(rows, fit(problem, counts[rows]))
    return fits
