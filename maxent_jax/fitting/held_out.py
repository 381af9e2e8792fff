"""What the analyses that score held-out data share."""

from collections.abc import Callable
from typing import Any

import numpy as np

from maxent_jax.errors import InputError
from maxent_jax.fitting.folds import given_folds, make_folds
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.problem import Problem


def choose_folds(problem: Problem, k: Any, by: str, folds: Any) -> np.ndarray:
    """(fold, row): the caller's folds, or new ones."""
    table = problem.table
    return make_folds(table, k, by, problem.options.seed) if folds is None else given_folds(table, folds)


def split_counts(problem: Problem, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For held-out counts (fold, row), the training and the test counts (fold, slot)."""
    test = problem.compiled.to_slots(held_out)
    return remainder(problem.compiled.counts, test), test


def remainder(counts: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The counts that are left to train on."""
    training = counts - test
    training *= test < counts * (1 - 1e-11)  # What is left of fractions that were all held out is rounding error.
    return training


def refuse_divergent(
    problem: Problem, is_divergent: np.ndarray, first_fold: int = 0, describe: Callable[[int], str] = "fold {}".format
) -> None:
    """Raise if any weight (fold, fit, constraint) has no finite optimum. `describe` names a fold by its number."""
    if is_divergent.any():
        fold = int(is_divergent.any((1, 2)).argmax())
        raise InputError(
            f"Without a prior, the training data of {describe(first_fold + fold)} push the weights of "
            f"{listed(problem.names[is_divergent[fold].any(0)])} towards infinity, so its held-out score would mean "
            "nothing. Give a prior, such as sigma=10."
        )
