"""Gradual learning: many learners at once, each taking optimiser steps on tokens of its own."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.placement import Costs, local_device, place
from maxent_jax.core.run.programs import compile_for
from maxent_jax.core.run.threads import run_together
from maxent_jax.core.solver.learner import Lessons

STEP_FLOATS = 2**15
"""On a CPU, learners go in groups whose steps touch about this many numbers, and so stay in the cache."""
CALL_FLOATS = 2**21
"""The numbers that one compiled call works through: milliseconds' worth, since it cannot be interrupted."""
MAX_CALL_STEPS = 2048


class Limits(NamedTuple):
    """What restrains every learner."""

    lower: Array
    upper: Array
    prior: Prior | None
    share: Array
    """The part of the penalty that one token bears."""


def _recipe(part: Any, depth: int = 0) -> Hashable:
    """What optax built an optimiser from, so that equal ones compare equal. Any other function stands for itself."""
    if isinstance(part, tuple | list):
        return type(part), *(_recipe(item, depth + 1) for item in part)
    if isinstance(part, FunctionType) and part.__globals__.get("__name__", "").startswith("optax.") and depth < 50:
        cells = [cell.cell_contents for cell in part.__closure__ or ()]
        return part.__code__, _recipe([cells, part.__defaults__, list((part.__kwdefaults__ or {}).items())], depth + 1)
    return (type(part), part) if isinstance(part, Hashable) else id(part)


@dataclass(frozen=True)
class Learner:
    """The part of learning that is compiled. Each ``optax.sgd(0.1)`` is a new object, but they share a program."""

    grammar: Grammar
    batch_size: int
    recipe: Hashable
    optimizer: Any = field(compare=False)

    @classmethod
    def of(cls, grammar: Grammar, batch_size: int, optimizer: Any) -> "Learner":
        import optax

        try:
            recipe = _recipe(optimizer)
        except ValueError:  # A closure with an empty cell.
            recipe = id(optimizer)
        return cls(grammar, batch_size, recipe, optax.with_extra_args_support(optimizer))

    def step(self, lessons: Lessons, limits: Limits, weights: Array, state: Any, draws: Array) -> tuple[Array, Any]:
        """One learner's update, from a batch of draws."""

        def loss(weights: Array) -> Array:
            value = -lessons.loglik(self.grammar, weights, draws) / self.batch_size
            return value if limits.prior is None else value + limits.share * limits.prior.penalty(weights)

        value, gradient = jax.value_and_grad(loss)(weights)
        gradient = jnp.where(limits.lower < limits.upper, gradient, 0)
        change, state = self.optimizer.update(gradient, state, weights, value=value, grad=gradient, value_fn=loss)
        return jnp.clip(weights + change, limits.lower, limits.upper), state


def uniform(keys: Array, counters: Array) -> Array:
    """(key, counter): numbers in [0, 1) from the SplitMix64 generator, which is far cheaper on a CPU than JAX's own."""
    bits = keys[:, None] + counters.astype(jnp.uint64)[None] * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return lax.bitcast_convert_type((bits ^ (bits >> 31)) >> 12 | np.uint64(0x3FF << 52), jnp.float64) - 1


@functools.lru_cache(maxsize=32)
def _programs(learner: Learner, device: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Two compiled functions: the learners' first optimiser states, and `advance`."""

    def advance(trail: Array, lessons: Lessons, limits: Limits, keys: Array, carry: Any, span: Array) -> Any:
        """Take the steps from ``span[0]`` up to ``span[1]``, and return the trail and the new carry.

        The trail is overwritten with the weights before each step, and after the last.
        """
        step = jax.vmap(functools.partial(learner.step, lessons, limits))

        def record(trail: Array, weights: Array, index: Array) -> Array:
            return lax.dynamic_update_index_in_dim(trail, weights, index - span[0], 0, allow_negative_indices=False)

        def one(index: Array, loop: tuple[Array, Any]) -> tuple[Array, Any]:
            (weights, state), tokens = loop[1], index * learner.batch_size + jnp.arange(learner.batch_size)
            # Recording the new weights instead would make the compiler work them out twice.
            return record(loop[0], weights, index), step(weights, state, uniform(keys, tokens))

        trail, carry = lax.fori_loop(span[0], span[1], one, (trail, carry))
        return record(trail, carry[0], span[1]), carry

    return jax.jit(jax.vmap(learner.optimizer.init)), compile_for(device, advance, is_heavy=True, donate=0)


def simulate(
    learner: Learner,
    lessons: Lessons,
    limits: Limits,
    start: np.ndarray,
    keys: np.ndarray,
    recorded: np.ndarray,
    progress: Callable[[int], object],
) -> np.ndarray:
    """The weights (step, learner, constraint) after the `recorded` steps, for one learner a random key.

    `progress` hears how many learners' steps each call has taken.
    """
    size, steps = len(start), int(recorded[-1])
    floats = size + lessons.floats(learner.grammar, learner.batch_size)
    seconds = 1e-9 * floats * steps
    threads = place(Costs(seconds / 3, 0, 0, 8 * floats), len(keys)).threads
    device = local_device(seconds * len(keys) / threads)
    scale = 1 if device.platform == "cpu" else 256
    width = math.ceil(len(keys) / threads / math.ceil(len(keys) * floats / (threads * scale * STEP_FLOATS)))
    stretch = int(
        np.clip(scale * CALL_FLOATS // (floats * width), 1, MAX_CALL_STEPS // (1 + width * size // 256 // scale) + 1)
    )
    begin, advance = _programs(learner, device)
    history = np.empty((len(recorded), len(keys), size))
    with jax.enable_x64(True):
        lessons, limits, weights = jax.device_put((lessons, limits, np.tile(start, (width, 1))), device)
        first = weights, begin(weights)

    def teach(groups: range) -> Iterator[int]:
        with jax.enable_x64(True):
            trail = jnp.zeros((stretch + 1, width, size), device=device)
        for group, done in itertools.product(groups, range(0, steps, stretch)):
            own, span = history[:, group : group + width], np.array([done, min(done + stretch, steps)])
            if not done:
                carry, padded = first, np.resize(keys[group : group + width], width)
            with jax.enable_x64(True):
                trail, carry = advance(trail, lessons, limits, padded, carry, span)
            kept = slice(*np.searchsorted(recorded, span, side="right"))
            rows = slice(1, span[1] - done + 1) if len(recorded) == steps else recorded[kept] - done
            own[kept] = np.asarray(trail)[rows, : own.shape[1]]
            yield int(span[1] - done) * own.shape[1]

    run_together([teach(range(0, len(keys), width)[thread::threads]) for thread in range(threads)], progress)
    return history
