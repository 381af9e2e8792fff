"""Choose a grammar from the options that a user gives, and evaluate it on compiled tableaux."""

from collections.abc import Iterator

import numpy as np

from maxent_jax.core.grammars import grammar_named
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.run import evaluate
from maxent_jax.fitting.names import whole_number
from maxent_jax.tableaux.compile import Compiled

LEAST_POINTS = 16


def choose_grammar(name: str, points: int | None = None) -> Grammar:
    """The grammar of this name. `points` matters only to those that sample."""
    return grammar_named(name, None if points is None else whole_number(points, "points", LEAST_POINTS))


def log_probabilities(
    compiled: Compiled, grammar: Grammar, weights: np.ndarray, present: np.ndarray | None = None, seed: int = 0
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """As `maxent_jax.core.evaluate.log_probabilities`, for weights (fit, constraint) that are not padded."""
    present = compiled.present if present is None else compiled.pad(present)
    return evaluate.log_probabilities(grammar, compiled.data, compiled.pad(weights), present, seed)


def log_probabilities_at(
    compiled: Compiled, grammar: Grammar, weights: np.ndarray, present: np.ndarray | None = None, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """For one set of weights: those of the parses and those of the outputs, each (slot,)."""
    _, parses, outputs = next(log_probabilities(compiled, grammar, weights[None], present, seed))
    return parses[0], outputs[0]
