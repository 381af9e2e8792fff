"""Run Markov chains side by side, a span of draws at a time. Importing this imports BlackJAX."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from blackjax.adaptation.window_adaptation import build_schedule
from jax import Array

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.posterior.density import Coordinates, Target, log_posterior
from maxent_jax.core.posterior.nuts import MAX_DOUBLINGS, STATISTICS, Sampler, Start, advance, begin
from maxent_jax.core.run.dispatch import dispatch, map_rows
from maxent_jax.core.run.placement import Work, place

TYPICAL_STEPS = 64
"""Gradients for one draw."""
MAX_SPAN = 128
SPAN_FLOATS = 2**18


def _gradient_work(grammar: Grammar, target: Target, floats: int) -> Work:
    """One gradient, with a mass matrix of this many numbers."""
    cost, terms = grammar.cost(target.data), 0 if target.design is None else target.design.violations.size
    return Work(cost.evaluation + 1e-5 + 5e-9 * terms + 1e-9 * floats, 1, 8 * (cost.floats + 4 * terms + 16 * floats))


def _log_posterior(grammar: Grammar, target: Target, parameters: Array) -> tuple[Array, Array]:
    return log_posterior(grammar, target._replace(prior=target.prior.prepared(target.present)), parameters)


def log_posteriors(
    grammar: Grammar, target: Target, points: Callable[[np.ndarray], np.ndarray], count: int, **options: Any
) -> list[np.ndarray]:
    """The values and gradients at `count` sets of parameters. `points` and the options are as for `map_rows`."""
    return map_rows(_log_posterior, (grammar,), target, points, count, _gradient_work(grammar, target, 0), **options)


def _stages(warmup: int, draws: int) -> np.ndarray:
    """(step, 3), as `advance` reads them."""
    stages = np.zeros((warmup + draws + MAX_SPAN, 3), bool)
    stages[:warmup, 0], stages[:warmup, 1:] = (
        True,
        np.asarray(build_schedule(warmup, final_buffer_size=max(50, warmup // 4))),
    )
    return stages


def run_chains(
    grammar: Grammar,
    target: Target,
    coordinates: Coordinates,
    starts: Any,
    warmup: int,
    draws: int,
    acceptance: float,
    progress: Callable[[float], object],
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """For a `Start` with a leading axis of chains: the free parameters (chain, draw, coordinate), and statistics."""
    (chains, size), steps = starts.position.shape, warmup + draws
    gradient = _gradient_work(grammar, target, starts.covariance[0].size)
    one_draw = gradient._replace(seconds=TYPICAL_STEPS * gradient.seconds, steps=TYPICAL_STEPS)
    placement = place(one_draw._replace(seconds=steps * one_draw.seconds, steps=steps * TYPICAL_STEPS), chains)
    room = int(np.clip(SPAN_FLOATS // size, 1, MAX_SPAN))
    length = int(np.clip(placement.items_in_a_call(one_draw), 1, room))
    spans, stages = math.ceil(steps / length), _stages(warmup, draws)
    with jax.enable_x64(True):
        shapes = jax.tree.leaves(jax.eval_shape(begin, Start(*(field[0] for field in starts))))
    blank = [np.zeros((placement.width, *leaf.shape), leaf.dtype) for leaf in shapes]
    kept = np.empty((chains, draws, size)), np.empty((chains, draws, len(STATISTICS)))

    def span(tasks: np.ndarray) -> tuple[int, int]:
        first = tasks[0] % spans * length
        return first, min(length, steps - first)

    def load(tasks: np.ndarray, previous: Any) -> tuple[Any, Any]:
        first, count = span(tasks)
        own = Start(*(field[tasks // spans] for field in starts)), blank if previous is None else previous[2]
        return own, (np.int32(first), np.int32(count), stages[first : first + room])

    def store(tasks: np.ndarray, is_real: np.ndarray, result: Any) -> int:
        first, count = span(tasks)
        if (skipped := max(warmup - first, 0)) < count:
            rows = slice(first + skipped - warmup, first + count - warmup)
            for whole, part in zip(kept, result, strict=False):
                whole[tasks[is_real] // spans, rows] = part[is_real, skipped:count]
        return count * is_real.sum()

    shared, longest = (target, coordinates, np.float64(acceptance)), length * 2**MAX_DOUBLINGS * gradient.seconds
    options: Any = {"load": load, "store": store, "progress": progress, "together": spans, "seconds": longest}
    dispatch(advance, (Sampler(grammar, room),), shared, placement, chains * spans, has_large_matrices=True, **options)
    return kept[0], dict(zip(STATISTICS, np.moveaxis(kept[1], 2, 0), strict=True))
