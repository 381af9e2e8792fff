"""Check the option `random` against a table, and lay its offsets out for the solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.grammars.maxent import MaxEnt
from maxent_jax.core.mixed.design import Design, Layout
from maxent_jax.core.mixed.grammar import Marginal
from maxent_jax.core.run.memory import require_memory
from maxent_jax.core.run.placement import fit_work
from maxent_jax.errors import InputError
from maxent_jax.fitting.identification.redundancy import contrasts, dense
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.terms import named_constraints, require_several
from maxent_jax.tableaux.compile import Compiled, compile_tableaux
from maxent_jax.tableaux.shapes import round_up
from maxent_jax.tableaux.table import Table
from maxent_jax.tableaux.terms import levels


class Grouping(NamedTuple):
    """A column whose values have offsets."""

    column: str
    constraints: list[int]
    level: np.ndarray
    """(row,): the number of each row's value."""

    @property
    def levels(self) -> int:
        return int(self.level.max()) + 1


def _find_groupings(table: Table, random: Mapping[str, Sequence[str]]) -> list[Grouping]:
    """One for each column that `random` names."""
    groupings = []
    for column, names in zip(map(str, random), random.values(), strict=True):
        constraints = [table.constraints.index(name) for name in named_constraints(table, names, "random")]
        if max(constraints) >= table.slopes.stop:
            raise InputError(
                f"random names the indexed copy '{table.constraints[max(constraints)]}'. Name its constraint."
            )
        level = levels(table, column)[1]
        require_several(len(np.unique(level[table.frequencies > 0])), column, "random")
        groupings.append(Grouping(column, constraints, level))
    return groupings


@dataclass(frozen=True)
class RandomEffects:
    """The offsets of one problem."""

    compiled: Compiled
    groupings: list[Grouping]
    design: Design
    """Holding NumPy arrays."""
    terms: dict[str, slice]
    """Where each column's terms lie in the design."""

    @classmethod
    def of(cls, table: Table, groupings: list[Grouping], *, correlated: bool) -> "RandomEffects":
        """Compile the table, keeping the tableaux of different levels apart."""
        groups = (*table.groups, *(grouping.level for grouping in groupings))
        compiled = compile_tableaux(replace(table, groups=groups), observed_only=True)
        ordered = sorted(groupings, key=lambda grouping: -len(grouping.constraints) * grouping.levels)
        columns = [k for grouping in ordered for k in grouping.constraints]
        violations = dense(compiled.matrix[:, columns]).T
        row = np.zeros(compiled.tableau[-1] + 1, np.intp)
        row[compiled.tableau[compiled.row >= 0]] = compiled.row[compiled.row >= 0]

        effect: list[np.ndarray] = []
        terms, entries, effects = {}, [], 0
        for grouping in ordered:
            own = range(len(effect), len(effect) + len(grouping.constraints))
            terms[grouping.column] = slice(own.start, own.stop)
            entries += [(i, j) for i in own for j in own if i == j or (correlated and j < i)]
            for _ in own:
                effect.append(effects + grouping.level[row])
                effects += _padded(grouping.levels)
        leading, room = len(ordered[0].constraints), _padded(ordered[0].levels)
        layout = Layout(leading, room, max(1, effects - leading * room), tuple(entries))
        scale = np.r_[compiled.data.scale, [compiled.data.scale[columns[i]] for i, _ in entries]]
        arrays: Any = np.ascontiguousarray(violations), np.array(effect, np.int32), _outputs(compiled), scale, layout
        design: Any = Design(compiled.data, *arrays)
        what = "Fitting offsets for " + " and ".join(f"{each.levels:,} values of {each.column}" for each in ordered)
        require_memory(fit_work(Marginal(), design).bytes, what, "Name fewer columns or constraints in `random`.")
        return cls(compiled, groupings, design, terms)

    @property
    def units(self) -> np.ndarray:
        """(entry,): the natural unit of each of the factor's entries."""
        return 1 / np.asarray(self.design.scale[self.compiled.width :])

    @property
    def start(self) -> np.ndarray:
        """(entry,): deviations of one unit, and no correlation."""
        return self.units * np.equal(*np.transpose(self.design.layout.entries))

    def factor(self, entries: np.ndarray) -> np.ndarray:
        """(term, term)."""
        factor = np.zeros((len(self.design.effect),) * 2)
        factor[tuple(np.transpose(self.design.layout.entries))] = entries
        return factor

    def tokens(self, counts: np.ndarray) -> np.ndarray:
        """(effect,): how many of the counts (slot,) each one's level has."""
        effect = np.asarray(self.design.effect)
        totals = np.tile(np.bincount(self.compiled.tableau, counts), len(effect))
        return np.bincount(effect.ravel(), totals, self.design.layout.effects)


def read_random(table: Table, grammar: Grammar, options: FitOptions) -> RandomEffects:
    """Those that the options ask for."""
    if grammar != MaxEnt():
        raise InputError(f"random needs the grammar maxent, not {grammar.name}. Use indexed or slopes instead.")
    random = RandomEffects.of(table, _find_groupings(table, options.random or {}), correlated=options.correlated)
    for grouping in random.groupings:
        _refuse_idle(random.compiled, grouping)
    return random


def output_slots(compiled: Compiled) -> np.ndarray:
    """(slot,): that of each one's first parse."""
    slots, first = np.arange(len(compiled.row)), compiled.table.first_parse
    return slots if first is None else np.where(compiled.row < 0, slots, compiled.slot[first[compiled.row]])


def _outputs(compiled: Compiled) -> np.ndarray | None:
    if compiled.data.parses is None:
        return None
    sizes = np.prod(compiled.data.classes, axis=1)
    return (output_slots(compiled) - np.repeat(np.cumsum(sizes) - sizes, sizes)).astype(np.int32)


def _padded(count: int) -> int:
    return round_up(count, least=16, steps=8 if count > 64 else 2)


def _refuse_idle(compiled: Compiled, grouping: Grouping) -> None:
    slots, table = compiled.observed_slots, compiled.table
    chosen = np.equal.outer(np.arange(len(table.constraints)), grouping.constraints) * 1.0
    if not (is_used := contrasts(compiled, slots, slots, chosen).any(0)).all():
        name = table.constraints[grouping.constraints[is_used.argmin()]]
        raise InputError(
            f"No offset of '{name}' by '{grouping.column}' can change any probability, since {name} never tells "
            "candidates apart in the observed tableaux. Leave it out of random."
        )
