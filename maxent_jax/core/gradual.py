"""Gradual learning: many learners at once, each taking optimiser steps on tokens of its own."""

import functools
import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from types import FunctionType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from maxent_jax.core.arrays import Dense, Tableaux
from maxent_jax.core.compiler import compile_for
from maxent_jax.core.grammars import Context, Grammar
from maxent_jax.core.kernels import product
from maxent_jax.core.noisy_grammar import Noisy
from maxent_jax.core.placement import Costs, local_device, place
from maxent_jax.core.priors import Prior
from maxent_jax.core.threads import run_together

STEP_FLOATS = 2**15
"""On a CPU, learners go in groups whose steps touch about this many numbers, and so stay in the cache."""
CALL_FLOATS = 2**22
"""The numbers that one compiled call works through: milliseconds' worth, since it cannot be interrupted."""
MAX_CALL_STEPS = 2048


class Rows(NamedTuple):
    """Violations a row a candidate, the layout in which one tableau is cheap to fetch. Only MaxEnt can read it."""

    values: Array  # (row, constraint), or (row, entry)
    constraints: Array | None
    """(row, entry): whose violations the values are, if only those that are not 0 are listed."""

    def harmony(self, weights: Array, data: Tableaux) -> Array:
        if self.constraints is None:
            return product(self.values, weights)
        violated = weights.at[self.constraints].get(mode="promise_in_bounds", wrap_negative_indices=False)
        return functools.reduce(jnp.add, jnp.unstack(self.values * violated, axis=1))  # This fuses; a sum would not.


class Lessons(NamedTuple):
    """Tableaux end to end, and an urn of observed outputs from which a draw costs the same however full it is."""

    violations: Rows  # with room for a window to overrun the last tableau
    first_parse: Array | None  # (row,): a position within the tableau
    threshold: Array  # (output,): see `alias_table`
    tokens: Array  # (output, 2, 3): for itself and its alias, the tableau's first row and size, and its position there


class Limits(NamedTuple):
    """What restrains every learner."""

    lower: Array
    upper: Array
    prior: Prior | None
    share: Array
    """The part of the penalty that one token bears."""


def alias_table(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Walker's method: pick an index uniformly, keep it with probability `threshold`, or else take its `alias`."""
    threshold = (counts * (len(counts) / counts.sum())).tolist()
    alias = list(range(len(counts)))
    small, large = ([index for index in alias if (threshold[index] < 1) == wanted] for wanted in (True, False))
    while small and large:
        poor, rich = small.pop(), large[-1]
        alias[poor] = rich
        threshold[rich] -= 1 - threshold[poor]
        if threshold[rich] < 1:
            small.append(large.pop())
    return np.array(threshold), np.array(alias)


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
    candidates: int
    batch_size: int
    recipe: Hashable
    optimizer: Any = field(compare=False)

    @classmethod
    def of(cls, grammar: Grammar, candidates: int, batch_size: int, optimizer: Any) -> "Learner":
        import optax

        try:
            recipe = _recipe(optimizer)
        except ValueError:  # A closure with an empty cell.
            recipe = id(optimizer)
        return cls(grammar, candidates, batch_size, recipe, optax.with_extra_args_support(optimizer))

    def log_probability(self, weights: Array, lessons: Lessons, draw: Array) -> Array:
        """That of the token that a uniform draw picks."""
        scaled = draw * len(lessons.threshold)
        index = scaled.astype(jnp.int32)
        first, size, observed = lessons.tokens[index, (scaled - index >= lessons.threshold[index]).astype(jnp.int32)]

        def window(rows: Array) -> Array:
            return lax.dynamic_slice_in_dim(rows, first, self.candidates, allow_negative_indices=False)

        position, ones = jnp.arange(self.candidates), jnp.ones_like(weights)
        rows = jax.tree.map(window, lessons.violations)
        violations: Any = Dense(rows.values.T) if isinstance(self.grammar, Noisy) else rows
        tableau = Tableaux(violations, position < size, ones, ones[0], None, ((self.candidates, 1),))
        log_p = self.grammar.log_probabilities(weights, tableau, Context(ones, weights))
        if lessons.first_parse is None:
            return jnp.sum(jnp.where(position == observed, log_p, 0))
        is_parse = (window(lessons.first_parse) == observed) & (position < size)
        return jax.nn.logsumexp(jnp.where(is_parse, log_p, -jnp.inf))

    def step(self, lessons: Lessons, limits: Limits, weights: Array, state: Any, draws: Array) -> tuple[Array, Any]:
        """One learner's update, from a batch of draws."""

        def loss(weights: Array) -> Array:
            value = -jnp.mean(jax.vmap(lambda draw: self.log_probability(weights, lessons, draw))(draws))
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
def _programs(learner: Learner, stretch: int, device: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Two compiled functions: the learners' first optimiser states, and `advance`."""

    def advance(lessons: Lessons, limits: Limits, keys: Array, carry: Any, span: Array) -> tuple[Any, Array]:
        """Take the steps from ``span[0]`` up to ``span[1]``. Returns the new carry, and the weights after each."""
        step = jax.vmap(functools.partial(learner.step, lessons, limits))

        def one(index: Array, loop: tuple[Any, Array]) -> tuple[Any, Array]:
            (weights, state), tokens = loop[0], index * learner.batch_size + jnp.arange(learner.batch_size)
            weights, state = step(weights, state, uniform(keys, tokens))
            trail = lax.dynamic_update_index_in_dim(loop[1], weights, index - span[0], 0, allow_negative_indices=False)
            return (weights, state), trail

        return lax.fori_loop(span[0], span[1], one, (carry, jnp.empty((stretch, *carry[0].shape))))

    return jax.jit(jax.vmap(learner.optimizer.init)), compile_for(device, advance, is_heavy=True)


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
    grammar, size, steps = learner.grammar, len(start), int(recorded[-1])
    floats = (
        grammar.rule.workspace(learner.candidates, size)
        if isinstance(grammar, Noisy)
        else learner.candidates * lessons.violations.values.shape[1]
    )
    floats = size + floats * learner.batch_size
    seconds = 1e-9 * floats * steps
    threads = place(Costs(seconds / 3, 0, 0, 8 * floats), len(keys)).threads
    device = local_device(seconds * len(keys) / threads)
    scale = 1 if device.platform == "cpu" else 256
    width = math.ceil(len(keys) / threads / math.ceil(len(keys) * floats / (threads * scale * STEP_FLOATS)))
    stretch = int(
        np.clip(scale * CALL_FLOATS // (floats * width), 1, MAX_CALL_STEPS // (1 + width * size // 256 // scale) + 1)
    )
    begin, advance = _programs(learner, stretch, device)
    history = np.empty((len(recorded), len(keys), size))
    with jax.enable_x64(True):
        lessons, limits, weights = jax.device_put((lessons, limits, np.tile(start, (width, 1))), device)
        first = weights, begin(weights)

    def teach(group: int) -> Iterator[int]:
        own, carry = history[:, group : group + width], first
        padded = np.resize(keys[group : group + width], width)
        for done in range(0, steps, stretch):
            span = np.array([done, min(done + stretch, steps)])
            with jax.enable_x64(True):
                carry, trail = advance(lessons, limits, padded, carry, span)
            kept = slice(*np.searchsorted(recorded, span, side="right"))
            rows = slice(span[1] - done) if len(recorded) == steps else recorded[kept] - done - 1
            own[kept] = np.asarray(trail)[rows, : own.shape[1]]
            yield int(span[1] - done) * own.shape[1]

    groups = range(0, len(keys), width)
    run_together([chain.from_iterable(map(teach, groups[thread::threads])) for thread in range(threads)], progress)
    return history
