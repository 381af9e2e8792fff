"""What the three grammars have in common: pairs, identical candidates and hand-written derivatives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int

Weights = Float[Array, "constraint"]
Violations = Float[Array, "candidate constraint"]
Mask = Bool[Array, "candidate"]
PerCandidate = Float[Array, "candidate"]
# What a loop carries from step to step.
State = Any

CANDIDATES_AT_ONCE = 32

# GPUs would otherwise round float32 products to ten bits.
matmul = partial(jnp.matmul, precision="highest")


def prepare(weights: Weights, violations: Violations, is_candidate: Mask) -> tuple[Weights, Violations]:
    """Give both arrays one floating type, and make the violations constants that start at 0 in each column."""
    dtype = jnp.result_type(weights, violations, float)
    violations = lax.stop_gradient(jnp.asarray(violations, dtype))
    is_real = jnp.asarray(is_candidate)[:, None]
    least = jnp.min(violations, axis=0, keepdims=True, where=is_real, initial=jnp.inf)
    return jnp.asarray(weights, dtype), jnp.where(is_real, violations - least, 0)


def mask_pair(log_p: PerCandidate, is_candidate: Mask) -> PerCandidate:
    """A pair's log probabilities, allowing for one of the two being padding."""
    return jnp.where(is_candidate, jnp.where(jnp.all(is_candidate), log_p, 0), -jnp.inf)


def find_twins(violations: Violations, is_candidate: Mask) -> tuple[Int[Array, "candidate"], PerCandidate]:
    """For each candidate, the first with the same violations, and how many there are (at least 1)."""
    same = jnp.all(violations[:, None] == violations[None], axis=-1) & is_candidate[None]
    return jnp.argmax(same, axis=1), jnp.maximum(same.sum(axis=1), 1).astype(violations.dtype)


def largest_divisor(count: int, most: int) -> int:
    """A size of batch that leaves no remainder, which would be compiled apart."""
    return max(size for size in range(1, max(1, min(most, count)) + 1) if count % size == 0)


def map_candidates(function: Callable[[Any], Any], rows: Any) -> Any:
    """Apply a function to each row of some arrays. Each call handles every rival, so batches bound the memory."""
    if (count := len(jax.tree.leaves(rows)[0])) <= CANDIDATES_AT_ONCE:
        return jax.vmap(function)(rows)
    return lax.map(function, rows, batch_size=largest_divisor(count, CANDIDATES_AT_ONCE))


def with_derivatives(function: Callable[..., tuple[Array, ...]]) -> Callable[..., Array]:
    """Make ``function(weights, *constants) -> (value, jacobian, hessian)`` a differentiable function giving the value.

    The function may then loop until it converges, which reverse mode cannot follow. The compiler drops whichever
    derivatives go unused. If the function returns no Hessian, forward mode finds it from the Jacobian.
    """
    function = jax.jit(function)  # So that it is traced once, although each rule below calls it.

    @jax.custom_jvp
    def first_two(weights: Array, *constants: Array) -> tuple[Array, ...]:
        return function(weights, *constants)[:2]

    @first_two.defjvp
    def first_two_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Any, Any]:
        value, jacobian, *given = function(*primals)
        hessian = given[0] if given else jax.jacfwd(lambda w: function(w, *primals[1:])[1])(primals[0])
        return (value, jacobian), (matmul(jacobian, tangents[0]), matmul(hessian, tangents[0]))

    @jax.custom_jvp
    def value_only(weights: Array, *constants: Array) -> Array:
        return function(weights, *constants)[0]

    @value_only.defjvp
    def value_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
        value, jacobian = first_two(*primals)
        return value, matmul(jacobian, tangents[0])

    return value_only
