"""Gradual learning: optimiser steps, each on a few tokens drawn at random."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from maxent_jax.core.data.kernels import row, with_row
from maxent_jax.core.fingerprint import fingerprint
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tokens import TokenSource


class Limits(NamedTuple):
    """What restrains every learner."""

    lower: Array
    upper: Array
    prior: Prior | None
    share: Array
    """The part of the penalty that one token bears."""


@dataclass(frozen=True)
class Learner:
    """The part of learning that is compiled. Learners whose optimisers compute the same share a program."""

    grammar: Grammar
    batch_size: int
    fingerprint: str
    optimizer: Any = field(compare=False, repr=False)

    @classmethod
    def of(cls, grammar: Grammar, batch_size: int, optimizer: Any, size: int) -> "Learner":
        """For any optax optimiser, on `size` weights."""
        import optax

        optimizer = optax.with_extra_args_support(optimizer)

        def behaviour(weights: Array, state: Any) -> Any:
            return optimizer.init(weights), _update(optimizer, lambda w: jnp.sum(w**4), weights, state, True)

        with jax.enable_x64(True):
            weights = jax.ShapeDtypeStruct((size,), float)
            key = fingerprint(behaviour, weights, jax.eval_shape(lambda w: optimizer.init(w), weights))
        return cls(grammar, batch_size, key, optimizer)

    def step(self, tokens: TokenSource, limits: Limits, weights: Array, state: Any, draws: Array) -> tuple[Array, Any]:
        """One update, from a batch of uniform numbers."""

        def loss(weights: Array) -> Array:
            value = -tokens.loglik(self.grammar, weights, draws) / self.batch_size
            return value if limits.prior is None else value + limits.share * limits.prior.penalty(weights)

        change, state = _update(self.optimizer, loss, weights, state, limits.lower < limits.upper)
        return jnp.clip(weights + change, limits.lower, limits.upper), state


def _update(optimizer: Any, loss: Callable[[Array], Array], weights: Array, state: Any, is_free: Any) -> Any:
    value, gradient = jax.value_and_grad(loss)(weights)
    gradient = jnp.where(is_free, gradient, 0)
    return optimizer.update(gradient, state, weights, value=value, grad=gradient, value_fn=loss)


def advance(
    learner: Learner, room: int, shared: tuple[TokenSource, Limits, Array], own: tuple[Array, list[Array]], span: Array
) -> tuple[Array, list[Array]]:
    """Take one learner's steps from ``span[0]`` up to ``span[1]``, which are at most `room`.

    `own` is its seed, and the leaves of its weights and optimiser state, which are ignored at step 0. Returns the
    weights after each step, and the new leaves.
    """
    (tokens, limits, start), (seed, leaves) = shared, own
    first = start, learner.optimizer.init(start)
    carry = jax.tree.unflatten(jax.tree.structure(first), leaves)
    carry = jax.tree.map(lambda a, b: jnp.where(span[0] == 0, a, b), first, carry)
    # Each step has a key of its own, so the draws do not depend on how the work is cut up.
    keys = jax.vmap(partial(jax.random.fold_in, jax.random.key(seed)))(span[0] + jnp.arange(room))
    draws = jax.vmap(lambda key: jax.random.uniform(key, (learner.batch_size,)))(keys)

    def one(index: Array, loop: tuple[Array, Any]) -> tuple[Array, Any]:
        history, (weights, state) = loop
        # Recording the new weights instead would make the compiler work them out twice.
        return with_row(history, index, weights), learner.step(tokens, limits, weights, state, row(draws, index))

    history, carry = lax.fori_loop(0, span[1] - span[0], one, (jnp.zeros((room + 1, len(start))), carry))
    return with_row(history, span[1] - span[0], carry[0])[1:], jax.tree.leaves(carry)
