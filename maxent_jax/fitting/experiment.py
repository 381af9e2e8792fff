"""Training data, any test data and any conditions, as the settings of one batch."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.errors import InputError
from maxent_jax.fitting.folds import label_columns
from maxent_jax.fitting.held_out import choose_folds, remainder
from maxent_jax.fitting.options import FitOptions
from maxent_jax.fitting.priors import bind
from maxent_jax.fitting.problem import Problem, read_table
from maxent_jax.fitting.terms import choose_terms
from maxent_jax.tableaux.columns import as_names
from maxent_jax.tableaux.parts import join_tables, number_parts, take_rows
from maxent_jax.tableaux.table import Table, Term
from maxent_jax.tableaux.terms import levels, with_terms


class Splits(NamedTuple):
    """A setting for each fold and condition, with the conditions innermost. Test data count as one fold."""

    training: np.ndarray
    test: np.ndarray
    """Both (setting, slot)."""
    held_out: np.ndarray | None
    """(fold, row), if there are folds."""
    folds: int


@dataclass(frozen=True)
class Experiment:
    """One problem that holds the training rows and then the test rows. Without conditions, there is one."""

    problem: Problem
    table: Table
    """The same rows as they were read, without the columns that options add."""
    is_test: np.ndarray
    condition: np.ndarray
    """Both (row,)."""
    values: list[Any] | None
    """The conditions' labels."""

    @classmethod
    def read(
        cls, tableaux: Any, options: FitOptions, *, test: Any, each: str | None, by: str, folds: Any
    ) -> "Experiment":
        """From the arguments of `cross_validate` and `tune_prior`."""
        if not isinstance(each, str | None):
            raise InputError(f"each must be the name of a column, as in each='Condition', not {each!r:.80}.")
        if each is not None and options.random:
            raise InputError("each does not combine with random. Give the conditions slopes, or fit them one by one.")
        if test is None:
            table = read_table(tableaux, options, labels=label_columns(by), within=each)
            size = len(table.tableau)
        elif folds is not None or by != "token":
            raise InputError("With test data there are no folds to choose. Leave out by and folds, or test.")
        else:
            table, size = _read_both(tableaux, test, options, each)
        rows = np.arange(len(table.tableau))
        condition, values = (0 * rows, None) if each is None else number_parts(table, each)
        # Only the training data say which values have indexed copies.
        training = replace(table, frequencies=table.frequencies * (rows < size))
        terms = choose_terms(training if training.frequencies.any() else table, options)
        problem = Problem.of(with_terms(table, terms) if terms else table, options)
        return cls(problem, table, rows >= size, condition, values)

    @property
    def conditions(self) -> int:
        return 1 if self.values is None else len(self.values)

    def describe(self, setting: int) -> str:
        """A setting of `split`, for a message."""
        fold, condition = divmod(int(setting), self.conditions)
        parts = [] if self.values is None else [f"'{self.values[condition]}'"]
        return " in ".join(parts if self.is_test.any() else [*parts, f"fold {fold}"]) or "the grammar"

    def by_condition(self, counts: np.ndarray) -> np.ndarray:
        """From counts (fold, row) to (fold and condition, slot)."""
        compiled = self.problem.compiled
        slots, place = len(compiled.row), self.condition * len(compiled.row) + compiled.slot
        return np.concatenate([np.bincount(place, one, self.conditions * slots) for one in counts]).reshape(-1, slots)

    @property
    def training(self) -> np.ndarray:
        """(condition, slot): all the training data."""
        return self.by_condition((self.table.counts * ~self.is_test)[None])

    def split(self, k: Any, by: str, folds: Any) -> Splits:
        """The test data, the caller's folds, or new ones."""
        if self.is_test.any():
            return Splits(self.training, self.by_condition((self.table.counts * self.is_test)[None]), None, 1)
        held_out = choose_folds(self.problem, k, by, folds).copy()
        test = self.by_condition(held_out)
        training = remainder(self.training, test.reshape(len(held_out), self.conditions, -1))
        return Splits(training.reshape(test.shape), test, held_out, len(held_out))

    @cached_property
    def _terms(self) -> list[list[Term]]:
        """Those of each condition, which has copies only for the values that it is trained on."""
        table, terms = self.table, self.problem.table.terms
        is_trained = (np.bincount(table.tableau, table.counts)[table.tableau] > 0) & ~self.is_test
        labels = {term.column: levels(table, term.column) for term in terms if term.values}

        def narrowed(term: Term, condition: int) -> Term:
            if term.values is None:
                return term
            values, codes = labels[term.column]
            return term._replace(values=tuple(values[np.unique(codes[is_trained & (self.condition == condition)])]))

        return [[own for term in terms if (own := narrowed(term, n)).names] for n in range(self.conditions)]

    @cached_property
    def _has(self) -> np.ndarray:
        """(condition, constraint)."""
        if not self.problem.table.terms:
            return np.ones((self.conditions, len(self.problem.names)), bool)
        names = pd.Index(self.problem.names)
        added = ([name for term in terms for name in term.names] for terms in self._terms)
        return np.array([names.isin([*self.table.constraints, *own]) for own in added])

    def present(self, folds: int = 1) -> np.ndarray | None:
        """(fold and condition, constraint), or None if every grammar has every constraint."""
        return None if self._has.all() else np.tile(self._has, (folds, 1))

    def learner(self, condition: int, prior: Prior) -> tuple[Problem, Prior]:
        """One condition's training data alone, and a prior of the batch as it applies to them."""
        problem, options = self.problem, self.problem.options
        whole, has = bind(problem.table, prior, options), self._has[condition]
        if (bound := whole if has.all() else whole.subset(has)) is None:
            raise InputError("The conditions have different indexed copies, and this prior needs all. Use another.")
        if self.values is None and not self.is_test.any():
            return problem, bound
        is_own = self.condition == condition
        if (is_own & ~self.is_test).any():
            table = take_rows(self.table, np.flatnonzero(is_own & ~self.is_test))
        else:  # A model needs some tableaux, even if it has seen nothing of them.
            table = take_rows(self.table, np.flatnonzero(is_own))
            table = replace(table, frequencies=0 * table.frequencies)
        terms = self._terms[condition]
        if not any(term.values for term in terms):
            options = replace(options, indexed=None, indexed_prior=None)
        # The options may name copies that only other conditions have.
        table = replace(table, left_out=table.left_out.union(problem.names[~self._has[condition]]))
        return Problem.of(with_terms(table, terms) if terms else table, options, may_be_empty=True), bound


def _read_both(training: Any, test: Any, options: FitOptions, each: str | None) -> tuple[Table, int]:
    """The two as one table, and the number of training rows. The test's speakers need not be in the training data."""
    columns = [set(map(str, data.columns)) if isinstance(data, pd.DataFrame) else set() for data in (training, test)]
    labels = as_names(options.labels or ())
    own_labels = [name for name in labels if name in columns[0] or name not in columns[1]]
    if isinstance(training, pd.DataFrame) and not len(training):
        first, constraints = None, options.constraints
    else:
        first = read_table(training, replace(options, labels=own_labels), within=each)
        constraints = first.constraints
    try:
        test_options = replace(options, constraints=constraints, labels=[name for name in labels if name in columns[1]])
        second = read_table(test, test_options, within=each)
    except InputError as error:
        raise InputError(f"In the test data: {error}") from None
    if not second.frequencies.any():
        raise InputError("The test data have no observations: every frequency is 0. Give the responses to score.")
    return (second, 0) if first is None else (join_tables(first, second), len(first.tableau))
