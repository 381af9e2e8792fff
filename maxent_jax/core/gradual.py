"""Gradual learning: many learners at once, each taking optimiser steps on tokens of its own."""

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from maxent_jax.core.arrays import Dense, Tableaux
from maxent_jax.core.grammars import Context, Grammar
from maxent_jax.core.priors import Prior


class Lessons(NamedTuple):
    """Tableaux end to end, and an urn of observed outputs from which a draw costs the same however full it is."""

    violations: Array  # (row, constraint), with room for a window to overrun the last tableau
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
    """Walker's alias method: pick an index uniformly, keep it with probability `threshold`, or else take its `alias`."""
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
    """What optax built an optimiser from, so that equal ones compare equal. Anyone else's function stands for itself."""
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
    recipe: Hashable
    optimizer: Any = field(compare=False)

    @classmethod
    def of(cls, grammar: Grammar, candidates: int, optimizer: Any) -> "Learner":
        try:
            recipe = _recipe(optimizer)
        except ValueError:  # A closure with an empty cell.
            recipe = id(optimizer)
        return cls(grammar, candidates, recipe, optax.with_extra_args_support(optimizer))

    def log_probability(self, weights: Array, lessons: Lessons, draw: Array) -> Array:
        """That of the token that a uniform draw picks."""
        scaled = draw * len(lessons.threshold)
        index = scaled.astype(jnp.int32)
        first, size, observed = lessons.tokens[index, (scaled - index >= lessons.threshold[index]).astype(jnp.int32)]

        def window(rows: Array) -> Array:
            return lax.dynamic_slice_in_dim(rows, first, self.candidates, allow_negative_indices=False)

        position, ones = jnp.arange(self.candidates), jnp.ones_like(weights)
        tableau = Tableaux(
            _Window(window(lessons.violations).T), position < size, ones, ones[0], None, ((self.candidates, 1),)
        )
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


class _Window(Dense):
    """One token's tableau. A batch of such small products is slower than the same sums written out."""

    def harmony(self, weights: Array, data: Tableaux) -> Array:
        return jnp.sum(self.matrix.T * weights[None], axis=1)


@functools.lru_cache(maxsize=32)
def programs(learner: Learner) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Two compiled functions: the learners' first optimiser states, and `advance`."""

    def advance(lessons: Lessons, limits: Limits, carry: Any, draws: Array, count: Array) -> tuple[Any, Array]:
        """Take `count` steps on draws (step, learner, token). Returns the new carry, and the weights after each step."""
        step = jax.vmap(functools.partial(learner.step, lessons, limits))

        def one(index: Array, loop: tuple[Any, Array]) -> tuple[Any, Array]:
            weights, state = step(*loop[0], draws[index])
            return (weights, state), lax.dynamic_update_index_in_dim(loop[1], weights, index, 0)

        return lax.fori_loop(0, count, one, (carry, jnp.empty((len(draws), *carry[0].shape))))

    return jax.jit(jax.vmap(learner.optimizer.init)), jax.jit(advance)
