"""Run many gradual learners side by side."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from maxent_jax.core.run.dispatch import dispatch
from maxent_jax.core.run.placement import Work, place
from maxent_jax.core.solver.learner import Learner, Limits, advance
from maxent_jax.core.solver.tokens import TokenSource

STEP_FLOATS = 2**15
"""On a CPU, learners go in groups whose steps touch about this many numbers, and so stay in the cache."""
CALL_FLOATS = 2**21
"""The numbers that one call on a CPU works through: milliseconds' worth, and little memory for the weights."""
MAX_CALL_STEPS = 2048


def simulate(
    learner: Learner,
    tokens: TokenSource,
    limits: Limits,
    start: np.ndarray,
    seeds: np.ndarray,
    recorded: np.ndarray,
    progress: Callable[[float], object],
) -> np.ndarray:
    """The weights (learner, step, constraint) after the `recorded` steps, for one learner a seed.

    `progress` hears how many learners' steps each call has taken.
    """
    steps, floats = int(recorded[-1]), len(start) + tokens.floats(learner.grammar, learner.batch_size)
    placement = place(Work(1e-9 * floats * steps, steps, 32 * floats), len(seeds))
    budget = CALL_FLOATS * placement.width**0.5
    if placement.width == 1:  # Learners take equal steps, so on a CPU too they gain from vmap.
        each = math.ceil(len(seeds) / placement.lanes)
        placement = placement._replace(width=math.ceil(each / math.ceil(each * floats / STEP_FLOATS)))
    room = int(np.clip(budget // (floats * placement.width), 1, MAX_CALL_STEPS))
    spans = math.ceil(steps / room)
    with jax.enable_x64(True):
        shapes = jax.tree.leaves(jax.eval_shape(lambda weights: (weights, learner.optimizer.init(weights)), start))
    blank = [np.zeros((placement.width, *leaf.shape), leaf.dtype) for leaf in shapes]
    history = np.empty((len(seeds), len(recorded), len(start)))

    def span(tasks: np.ndarray) -> np.ndarray:
        return np.minimum((tasks[0] % spans + np.arange(2)) * room, steps)

    def load(tasks: np.ndarray, previous: Any) -> tuple[Any, np.ndarray]:
        return (seeds[tasks // spans], blank if previous is None else previous[1]), span(tasks)

    def store(tasks: np.ndarray, is_real: np.ndarray, result: Any) -> int:
        first, last = span(tasks)
        kept = slice(*np.searchsorted(recorded, [first, last], side="right"))
        rows = slice(last - first) if len(recorded) == steps else recorded[kept] - first - 1
        real = slice(None) if is_real.all() else is_real
        history[tasks[real] // spans, kept] = result[0][:, rows][real]
        return (last - first) * is_real.sum()

    options: Any = {"load": load, "store": store, "progress": progress, "together": spans}
    dispatch(advance, (learner, room), (tokens, limits, start), placement, len(seeds) * spans, **options)
    return history
