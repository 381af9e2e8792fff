"""What the three grammars have in common: pairs, identical candidates and hand-written derivatives."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax
from jaxtyping import Bool, Float, Int

Weights = Float[Array, "constraint"]
Violations = Float[Array, "candidate constraint"]
Mask = Bool[Array, "candidate"]
PerCandidate = Float[Array, "candidate"]

# GPUs would otherwise round float32 products to ten bits.
matmul = partial(jnp.matmul, precision="highest")


def prepare(weights: Weights, violations: Violations, is_candidate: Mask) -> tuple[Weights, Violations]:
    """Give both arrays one floating type, and make the violations constants that start at 0 in each column."""
    dtype = jnp.result_type(weights, violations, float)
    violations = lax.stop_gradient(jnp.asarray(violations, dtype))
    is_real = jnp.asarray(is_candidate)[:, None]
    least = jnp.min(violations, axis=0, where=is_real, initial=jnp.inf)
    return jnp.asarray(weights, dtype), jnp.where(is_real, violations - least, 0)


def mask_pair(log_p: PerCandidate, is_candidate: Mask) -> PerCandidate:
    """A pair's log probabilities, allowing for one of the two being padding."""
    return jnp.where(is_candidate, jnp.where(jnp.all(is_candidate), log_p, 0), -jnp.inf)


def find_twins(violations: Violations, is_candidate: Mask) -> tuple[Int[Array, "candidate"], PerCandidate]:
    """For each candidate, the first with the same violations, and how many there are (at least 1)."""
    same = jnp.all(violations[:, None] == violations[None], axis=-1) & is_candidate[None]
    return jnp.argmax(same, axis=1), jnp.maximum(same.sum(axis=1), 1).astype(violations.dtype)


def with_jacobian(function: Callable[..., tuple[Array, Array]]) -> Callable[..., Array]:
    """Make ``function(weights, *constants) -> (value, jacobian)`` a differentiable function giving the value.

    The function may loop until it converges, which reverse mode cannot follow. So first derivatives come from its
    own Jacobian, and second derivatives from forward mode, formed as an array that either mode can then use.
    """

    @jax.custom_jvp
    def both(weights: Array, *constants: Array) -> tuple[Array, Array]:
        return function(weights, *constants)

    @both.defjvp
    def both_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[tuple[Array, Array], ...]:
        curvature, (value, jacobian) = jax.jacfwd(lambda w: ((out := function(w, *primals[1:]))[1], out), has_aux=True)(
            primals[0]
        )
        return (value, jacobian), (matmul(jacobian, tangents[0]), matmul(curvature, tangents[0]))

    @jax.custom_jvp
    def value_only(weights: Array, *constants: Array) -> Array:
        return function(weights, *constants)[0]

    @value_only.defjvp
    def value_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
        value, jacobian = both(*primals)
        return value, matmul(jacobian, tangents[0])

    return value_only
