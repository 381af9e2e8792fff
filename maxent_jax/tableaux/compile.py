"""Compile a checked table to the engine's padded arrays, with the map back to its rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.data.indexed import Indexed
from maxent_jax.core.data.linear_maps import Dense
from maxent_jax.core.data.parses import Parses
from maxent_jax.core.data.tableaux import Slopes, Tableaux
from maxent_jax.tableaux.merge import Merged, merge_tableaux
from maxent_jax.tableaux.shapes import SMALL, padded_constraints, round_up, size_classes
from maxent_jax.tableaux.sparse import compile_sparse
from maxent_jax.tableaux.table import Table, Term
from maxent_jax.tableaux.terms import covariate, levels

LEAST_BLOCKED = 64
"""With fewer indexed copies than this, they are columns like any other."""


@dataclass(frozen=True)
class Compiled:
    """A table beside its arrays. Equal tableaux share their slots."""

    table: Table
    data: Tableaux
    """Holding NumPy arrays."""
    slot: np.ndarray
    """(row,): each row's slot; 0 for a row that was left out as unobserved."""
    row: np.ndarray
    """(slot,): a row that has this slot, or -1 on padding."""
    tableau: np.ndarray
    """(slot,): the number of each slot's tableau."""

    @property
    def width(self) -> int:
        """The length of the padded constraint axis."""
        return len(self.data.scale)

    @cached_property
    def counts(self) -> np.ndarray:
        """(slot,): all the observations."""
        return self.to_slots(self.table.counts[None])[0]

    @cached_property
    def matrix(self) -> Any:
        """(slot, constraint): the violations as they were compiled, as a NumPy or SciPy sparse array."""
        violations: Any = self.data.violations
        size = len(self.table.constraints)
        if isinstance(violations, Dense):
            return violations.matrix[:size].T
        from scipy.sparse import csr_array, hstack

        if isinstance(violations, Indexed):
            slots, level = np.arange(len(self.row)), violations.level[self.tableau]
            shape = len(slots), self.levels
            own = violations.matrix[violations.parents] * (level >= 0)
            copies = [csr_array((values, (slots, level.clip(0))), shape=shape) for values in own]
            return hstack([csr_array(violations.matrix.T), *copies], "csr")
        return csr_array((violations.value, (violations.slot, violations.constraint)), shape=(len(self.row), size))

    @property
    def levels(self) -> int:
        """How many values the column has whose copies are eliminated in blocks; 0 if there is none."""
        violations = self.data.violations
        return violations.levels(self.data) if isinstance(violations, Indexed) else 0

    @cached_property
    def present(self) -> np.ndarray:
        """(width,): 1 for each real constraint."""
        return self.pad(np.ones(len(self.table.constraints)))

    @cached_property
    def observed_slots(self) -> np.ndarray:
        """The candidates of the tableaux that have observations."""
        return np.flatnonzero(self.totals(self.counts))

    def observing(self, *counts: np.ndarray) -> Tableaux:
        """`data`, pooling the parses of only those outputs that occur in some counts (batch, slot)."""
        parses: Any = self.data.parses
        if parses is None or len(self.row) <= SMALL:
            return self.data
        output_slot = parses.output_slot[parses.output]
        kept = (parses.slot < len(self.row)) & np.any([some.any(0) for some in counts], axis=0)[output_slot]
        return replace(self.data, parses=_parses(parses.slot[kept], output_slot[kept], len(self.row)))

    def totals(self, counts: np.ndarray) -> np.ndarray:
        """For counts with a last axis of slots, the total of each slot's tableau; 0 on padding."""
        ends = np.cumsum([candidates * count for candidates, count in self.data.classes])
        blocks = zip(np.split(counts, ends[:-1], axis=-1), self.data.classes, strict=True)
        sums = [block.reshape(*counts.shape[:-1], *shape).sum(-2) for block, shape in blocks]
        return np.concatenate(sums, axis=-1)[..., self.tableau] * (self.row >= 0)

    def to_slots(self, counts: np.ndarray) -> np.ndarray:
        """Sum counts of shape (batch, row) to (batch, slot)."""
        return np.stack([np.bincount(self.slot, one, len(self.row)) for one in counts])

    def pad(self, values: Any, fill: float = 0.0) -> np.ndarray:
        """Extend a last axis of constraints to `width`."""
        values = np.asarray(values, float)
        padded = np.full((*values.shape[:-1], self.width), fill)
        padded[..., : values.shape[-1]] = values
        return padded


def compile_tableaux(
    table: Table, *, by_tableau: bool = False, observed_only: bool = False, is_coarse: bool = False
) -> Compiled:
    """Merge equal tableaux and lay the rest out in size classes.

    A grammar that works `by_tableau` needs dense violations, and two-candidate tableaux in a class of their own.
    With `observed_only`, tableaux without observations are left out if that saves much. `is_coarse` is as in
    `size_classes`.
    """
    merged = merge_tableaux(table)
    kept = np.ones(len(merged.sizes), bool)
    if observed_only and merged.sizes.sum() > SMALL:
        observed = np.bincount(merged.distinct, table.frequencies[merged.rows]) > 0
        if 0 < merged.sizes[observed].sum() < 0.8 * merged.sizes.sum():
            kept = observed
    classes = size_classes(merged.sizes[kept], pairs_apart=by_tableau, is_coarse=is_coarse)
    slot, source, tableau, is_real, is_candidate = _lay_out(merged, kept, classes)

    slots = len(source)
    counts = None if by_tableau else np.bincount(slot, table.frequencies, slots)
    blocked = [] if by_tableau or table.first_parse is not None else _blocked_terms(table)
    violations: Any
    if blocked:
        size = len(table.constraints) - sum(len(term.names) for term in blocked)
        general = replace(table, copies=table.copies[:, : size - table.compact.shape[1]]).all_violations()
        dense, scale, sums = _dense(general, source, is_real, classes, size, counts)
        parents = np.array([table.constraints.index(term.constraint) for term in blocked], np.int32)
        level = np.zeros(tableau[-1] + 1, np.int32)
        values, codes = levels(table, blocked[0].column)
        level[tableau] = pd.Index(blocked[0].values).get_indexer(values)[codes[source]]
        violations = Indexed(dense.matrix, parents, level)  # type: ignore[arg-type]
        scale, sums = np.append(scale, np.repeat(scale[parents], len(blocked[0].names))), 2 * sums
    else:
        width = padded_constraints(len(table.constraints), slots)
        written = table.compact if table.copies is None else table.all_violations()
        own_slot = np.full(len(slot), -1)
        own_slot[source[is_real]] = np.flatnonzero(is_real)
        sizes = np.bincount(tableau[is_real], minlength=tableau[-1] + 1)
        violations = None if by_tableau else compile_sparse(written, own_slot, tableau, sizes, width)
        if violations is None:
            violations, scale, sums = _dense(written, source, is_real, classes, width, counts)
        else:
            scale, magnitude = np.zeros(width), np.abs(violations.value)
            np.maximum.at(scale, violations.constraint, magnitude)
            scale[scale == 0] = 1
            sums = np.bincount(violations.slot, magnitude / scale[violations.constraint])

    parses = None
    if table.first_parse is not None:
        parses = _parses(np.flatnonzero(is_real), slot[table.first_parse[source[is_real]]], slots)
    # The engine's types name JAX arrays, which these become in its first call.
    fields: Any = violations, is_candidate, scale, np.asarray(np.sqrt(max(sums.max(), 1.0))), parses, tuple(classes)
    data = replace(Tableaux(*fields), slopes=_slopes(table, source) if by_tableau else None)
    return Compiled(table, data, slot, np.where(is_real, source, -1), tableau)


def _blocked_terms(table: Table) -> list[Term]:
    """The terms of the last indexed column, if they have so many copies that it pays to eliminate them in blocks."""
    terms = [term for term in table.terms if term.values and term.column == table.terms[-1].column]
    return terms if sum(len(term.names) for term in terms) >= LEAST_BLOCKED else []


def _slopes(table: Table, source: np.ndarray) -> Slopes | None:
    """From the row that each slot takes its violations from."""
    if not (terms := [term for term in table.terms if term.values is None]):
        return None
    covariates = np.array([covariate(table, term.column)[source] for term in terms])
    fields: Any = table.own + np.arange(len(terms)), table.parents[: len(terms)], covariates
    return Slopes(*fields)


def _lay_out(merged: Merged, kept: np.ndarray, classes: list[tuple[int, int]]) -> tuple[np.ndarray, ...]:
    """Give each kept tableau a column in the smallest class that holds it.

    Returns each row's slot; then for each slot, the row that it takes its violations from, its tableau, whether it is
    a real candidate, and whether the engine counts it as one, as it does the first slot of a tableau of padding.
    """
    which = np.where(kept, np.searchsorted([size for size, _ in classes], merged.sizes), -1)
    first_slot, stride = np.zeros((2, len(kept)), np.intp)
    parts, slots, numbered = [], 0, 0
    for number, (candidates, count) in enumerate(classes):
        members = np.flatnonzero(which == number)
        first_slot[members], stride[members] = slots + np.arange(len(members)), count
        starts, sizes = np.zeros((2, count), np.intp)
        starts[: len(members)], sizes[: len(members)] = merged.starts[members], merged.sizes[members]
        position = np.arange(candidates)[:, None]
        is_real = position < sizes
        # Padding borrows its tableau's first row, which leaves the column minima as they are.
        source = merged.rows[starts + position * is_real]
        parts.append((source, np.tile(numbered + np.arange(count), candidates), is_real, is_real | (position == 0)))
        slots, numbered = slots + candidates * count, numbered + count
    slot = np.empty(len(merged.rows), np.intp)
    slot[merged.rows] = first_slot[merged.distinct] + merged.position * stride[merged.distinct]
    return slot, *(np.concatenate(blocks, axis=None) for blocks in zip(*parts, strict=True))


def _parses(slot: np.ndarray, output_slot: np.ndarray, slots: int) -> Parses:
    """From the slot of each parse, and that of its output."""
    outputs, output = np.unique(output_slot, return_inverse=True)

    def padded(values: np.ndarray, fill: int) -> Any:
        room = round_up(len(values), least=16, steps=2) - len(values)
        return np.pad(values.astype(np.int32), (0, room), constant_values=fill)

    return Parses(padded(slot, slots), padded(output, 0), padded(outputs, slots))


def _dense(
    violations: np.ndarray,
    source: np.ndarray,
    is_real: np.ndarray,
    classes: list[tuple[int, int]],
    width: int,
    counts: np.ndarray | None,
) -> tuple[Dense, np.ndarray, np.ndarray]:
    """The violations, each constraint's scale and the sum of each slot's violations in those units.

    Each tableau loses its column minima or, given `counts`, the violations of its commonest candidate. Then the
    gradient of a nearly categorical tableau is a sum of small terms, not the difference of two large ones.
    """
    matrix = np.zeros((width, len(source)))
    scale, sums = np.ones(width), np.zeros(len(source))
    edges = np.cumsum([0] + [candidates * count for candidates, count in classes])
    batch = max(1, 2**17 // len(source))  # Columns that fit in the cache together.
    for first in range(0, violations.shape[1], batch):
        columns = slice(first, min(first + batch, violations.shape[1]))
        part = matrix[columns]
        part[:] = np.take(violations.T[columns], source, axis=1, mode="clip")
        for (candidates, count), start, stop in zip(classes, edges, edges[1:], strict=False):
            block = part[:, start:stop].reshape(len(part), candidates, count)
            if counts is None:
                block -= block.min(1, keepdims=True)
            else:
                block -= block[:, None, counts[start:stop].reshape(candidates, count).argmax(0), np.arange(count)]
        part *= is_real
        magnitude = np.abs(part)
        largest = magnitude.max(1)
        scale[columns] = np.where(largest > 0, largest, 1)
        sums += np.einsum("k,ks->s", 1 / scale[columns], magnitude)
    return Dense(matrix), scale, sums  # type: ignore[arg-type]
