"""Simulate learners who adjust their weights a few tokens at a time."""

from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.run.learners import simulate
from maxent_jax.core.solver.learner import Learner, Limits
from maxent_jax.errors import ConvergenceWarning, InputError, warn
from maxent_jax.fitting.candidates import Candidates
from maxent_jax.fitting.names import per_constraint, whole_number
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.priors import single_prior
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.tokens import lay_out_tokens
from maxent_jax.results.learning import Learning

MAX_BYTES = 2**32


@takes(FitAndPriorOptions)
def learn(
    tableaux: Any,
    optimizer: Any,
    *,
    steps: int = 1000,
    learners: int = 1,
    batch_size: int = 1,
    initial_weights: Any = 0,
    record_every: int = 1,
    **options: Any,
) -> Learning:
    """Simulate learners who adjust their weights gradually, as they hear tokens drawn from the data.

    A step follows the gradient of ``-mean(log P(token)) + penalty / n``, where n is the sum of the frequencies, and
    then returns the weights to their bounds. With small steps, learners approach the result of `optimize_weights`.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    optimizer
        Any optax optimiser, such as ``optax.sgd(0.1)``.
    steps
        How many updates each learner makes.
    learners
        How many learners to simulate. Each draws its own tokens, in proportion to their frequencies.
    batch_size
        The tokens in one update.
    initial_weights
        A number, a sequence in column order, or a dict by name, in which the rest start at 0.
    record_every
        Keep only the weights after every so many steps, and after the last.

    Returns
    -------
    Learning
        Each learner's `weights` and `probabilities` over time.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> import optax
    >>> mx.learn(mx.datasets.french_onsets(), optax.sgd(0.1), steps=500, learners=20).weights.shape
    (20, 500, 4)
    """
    chosen = FitAndPriorOptions(**options)
    if not all(callable(getattr(optimizer, name, None)) for name in ("init", "update")):
        raise InputError(f"optimizer must come from optax, as in optax.sgd(0.1), not be {optimizer!r:.80}.")
    if chosen.starts is not None:
        raise InputError("starts has no effect on learners. Say where they begin with initial_weights.")
    steps, learners = whole_number(steps, "steps"), whole_number(learners, "learners")
    batch_size, record_every = whole_number(batch_size, "batch_size"), whole_number(record_every, "record_every")
    problem = Problem.read(tableaux, chosen)
    if chosen.indexed_prior is not None or (chosen.slopes and problem.grammar.has_noisy_weights):
        raise InputError("learn takes no indexed_prior, and no slopes under a grammar with noise on its weights.")
    table, start = problem.table, _start(problem, initial_weights)
    if (size := 8 * learners * len(start) * (steps // record_every)) > MAX_BYTES:
        raise InputError(
            f"The learners' weights would take {size / 2**30:.0f} GiB. Keep fewer, by raising record_every."
        )

    recorded = np.append(np.arange(record_every, steps, record_every), steps)
    tokens = lay_out_tokens(problem, batch_size)
    learner = Learner.of(problem.grammar, batch_size, optimizer, len(start))
    restraints: Any = problem.lower, problem.upper, single_prior(table, chosen), np.asarray(1 / table.counts.sum())
    seeds = np.random.default_rng(int(chosen.seed)).integers(2**63, size=learners)
    with Progress(steps * learners, "step") as progress:
        history = simulate(learner, tokens, Limits(*restraints), start, seeds, recorded, progress)
    if lost := np.sum(~np.isfinite(history[:, -1]).all(1)):
        warn(
            f"{lost} of {learners} learners ended without finite weights. Lower the learning rate.", ConvergenceWarning
        )
    names = list(table.constraints)
    return Learning(history, recorded, names, pd.Series(start, names), _candidates=Candidates.of(problem))


def _start(problem: Problem, initial_weights: Any) -> np.ndarray:
    start = per_constraint(problem.table, initial_weights, "initial_weights", default=0)
    start = np.where(problem.lower == problem.upper, problem.lower, start)
    if (is_outside := (start < problem.lower) | (start > problem.upper) | np.isinf(start)).any():
        k = int(is_outside.argmax())
        raise InputError(
            f"The initial weight of {problem.names[k]} is {start[k]:g}. Give a finite one within its bounds, "
            f"{problem.lower[k]:g} to {problem.upper[k]:g}."
        )
    return start
