"""Choose a grammar from the options that a user gives, and evaluate it on compiled tableaux."""

from dataclasses import replace
from typing import Any

import numpy as np

from maxent_jax.core.grammars import grammar_named
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.run import evaluate
from maxent_jax.core.solver.tolerance import fit_tolerance
from maxent_jax.fitting.names import whole_number
from maxent_jax.tableaux.compile import Compiled, compile_tableaux
from maxent_jax.tableaux.table import Table

LEAST_POINTS = 16


def choose_grammar(name: str, points: int | None = None) -> Grammar:
    """The grammar of this name. `points` matters only to those that sample."""
    return grammar_named(name, None if points is None else whole_number(points, "points", LEAST_POINTS))


def compile_for(table: Table, grammar: Grammar, **options: Any) -> Compiled:
    """As `compile_tableaux`, in the form that the grammar needs."""
    compiled = compile_tableaux(table, by_tableau=grammar.reads_tableaux, **options)

    def describe(tableau: int) -> str:
        return f"input '{table.inputs.iloc[compiled.row[np.argmax(compiled.tableau == tableau)]]}'"

    data = grammar.planned(compiled.data, table.constraints, describe)
    return compiled if data is compiled.data else replace(compiled, data=data)


def log_probabilities(
    compiled: Compiled, grammar: Grammar, weights: np.ndarray, present: np.ndarray | None = None, **options: Any
) -> list[np.ndarray]:
    """As `maxent_jax.core.run.evaluate.log_probabilities`, for weights (fit, constraint) that are not padded."""
    present = compiled.present if present is None else compiled.pad(present)
    return evaluate.log_probabilities(grammar, compiled.data, compiled.pad(weights), present, **options)


def log_probabilities_at(
    compiled: Compiled, grammar: Grammar, weights: np.ndarray, present: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For one set of weights: those of the parses and those of the outputs, each (slot,)."""
    parses, outputs = log_probabilities(compiled, grammar, weights[None], present)
    return parses[0], outputs[0]


def log_likelihoods(compiled: Compiled, grammar: Grammar, weights: np.ndarray) -> np.ndarray:
    """(fit,): that of all the observations, for weights (fit, constraint)."""
    seen = np.flatnonzero(compiled.counts)

    def total(_: np.ndarray, __: np.ndarray, outputs: np.ndarray) -> list[np.ndarray]:
        return [(outputs[:, seen] * compiled.counts[seen]).sum(1)]

    return log_probabilities(compiled, grammar, weights, reduce=total)[0]


def saturated_loglik(counts: np.ndarray, totals: np.ndarray) -> Any:
    """That of a perfect fit, summed over a last axis of candidates. `totals` are those of their tableaux."""
    return np.sum(counts * np.log(np.divide(counts, totals, out=np.ones(counts.shape), where=counts > 0)), axis=-1)


def objective_tolerance(grammar: Grammar, compiled: Compiled, objective: Any) -> Any:
    """The least difference between two objectives that is not the solver's error, or a small part of sampling's."""
    sampling = grammar.sampling(compiled.data)
    return fit_tolerance(objective) + (0 if sampling is None else 0.1 * sampling.precision * np.sqrt(np.abs(objective)))
