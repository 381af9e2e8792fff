"""Sums, products and branches, in the forms that XLA compiles well."""

import functools
import math
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")

BLOCK = 2**15
"""Floats that fit in a core's cache several times over."""
FEW_SLOTS = 1024
"""Up to this many, a sum's overhead outweighs its arithmetic."""


def product(left: Array, right: Array) -> Array:
    """A matrix product at full precision; GPUs would otherwise round float32 to TF32."""
    return jnp.matmul(left, right, precision="highest")


def update_if(needed: Array, update: Callable[[], T], current: T) -> T:
    """`update()` if needed, else `current`. Unlike `lax.cond` it copies nothing, and under vmap it can still skip."""
    return lax.while_loop(lambda pair: pair[0], lambda _: (jnp.zeros((), bool), update()), (needed, current))[1]


def _divisor(number: int, most: int) -> int:
    return max(n for n in range(1, max(1, most) + 1) if number % n == 0)


def sum_candidates(block: Array) -> Array:
    """Sum (..., candidate, tableau) over candidates. XLA would reduce along that axis one number at a time."""
    if block.ndim == 2:
        return block.sum(0) if block.size <= FEW_SLOTS else product(jnp.ones(len(block), block.dtype), block)
    return block.sum(-2) if block.shape[-2] > 8 else functools.reduce(jnp.add, jnp.unstack(block, axis=-2))


def row(array: Array, index: Array) -> Array:
    """``array[index]`` for an index that is not negative, without the code to wrap one that is."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def _columns(array: Array, start: Array | int, length: int) -> Array:
    return lax.dynamic_slice_in_dim(array, start, length, array.ndim - 1, allow_negative_indices=False)


def _add_up(term: Callable[[Array], Array], count: int, like: Array, at_once: int = 1) -> Array:
    """The sum of `count` terms. The loop keeps the compiler from repeating their work in whatever uses the sum."""
    unroll = _divisor(count, min(at_once, count // 2))
    return lax.fori_loop(0, count, lambda i, total: total + term(i), jnp.zeros_like(like), unroll=unroll)


def _over_blocks(function: Callable[[Array, Array], Array], matrix: Array, vector: Array, like: Array) -> Array:
    """Sum a function over blocks of columns, which stay in the cache. Where `vector` is 0, it must add nothing."""
    size, slots = matrix.shape
    length = min(slots, 16 * math.ceil(slots / max(2, math.ceil(slots / max(256, BLOCK // size))) / 16))

    def term(block: Array) -> Array:
        start = jnp.minimum(block * length, slots - length)  # The last block overlaps the one before.
        part = jnp.where(start + jnp.arange(length) >= block * length, _columns(vector, start, length), 0)
        return function(_columns(matrix, start, length).astype(vector.dtype), part[None])

    return _add_up(term, math.ceil(slots / length), like)


def gram(matrix: Array, mass: Array, is_rough: Array | None = None) -> Array:
    """``matrix @ diag(mass) @ matrix.T``. If rough, a large one is in single precision, and errs on the high side."""
    if matrix.size <= 2 * BLOCK:
        return product(matrix * mass[None], matrix.T)
    square = jnp.zeros((len(matrix), len(matrix)), mass.dtype)

    def exact() -> Array:
        return _over_blocks(lambda columns, part: product(columns * part, columns.T), matrix, mass, square)

    def rough() -> Array:
        root = jnp.sqrt(mass.astype(jnp.float32))
        total = _over_blocks(lambda columns, part: product(columns * part, (columns * part).T), matrix, root, square)
        return total + 2e-6 * jnp.diag(total.diagonal())

    return exact() if is_rough is None else lax.cond(is_rough, rough, exact)


def weighted_sums(matrix: Array, p: Array, first: int, candidates: int, tableaux: int) -> Array:
    """(row, tableau): the sums of ``matrix * p`` over the candidates of the size class that begins at slot `first`."""
    parts = _divisor(candidates, 32)
    length = candidates // parts * tableaux

    def term(part: Array | int) -> Array:
        return _columns(matrix, first + part * length, length) * _columns(p, first + part * length, length)[None]

    if candidates <= 8:
        return functools.reduce(jnp.add, map(term, range(parts)))
    total = _add_up(term, parts, jnp.zeros((len(matrix), length), p.dtype), 4)
    return total.reshape(len(matrix), -1, tableaux).sum(1)


@jax.custom_vjp
def combine_bytes(weights: Array, matrix: Array) -> Array:
    """``weights @ matrix`` for a matrix of bytes, which a matrix product would first widen in full."""
    passes = max(2, math.ceil(len(matrix) / 16))
    padded = jnp.pad(weights, (0, -len(weights) % passes))  # An index past the last row reads that row, at weight 0.

    def term(k: Array) -> Array:
        return row(padded, k) * row(matrix, k)

    return _add_up(term, len(padded), jnp.zeros(matrix.shape[1], weights.dtype), len(padded) // passes)


def _pull_back(matrix: Array, vector: Array) -> tuple[Array, None]:
    like = jnp.zeros(len(matrix), vector.dtype)
    return _over_blocks(lambda columns, part: (columns * part).sum(1), matrix, vector, like), None


combine_bytes.defvjp(lambda weights, matrix: (combine_bytes(weights, matrix), matrix), _pull_back)


def gather(values: Array, index: Array) -> Array:
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def scatter_sum(size: int, index: Array, values: Array) -> Array:
    return jnp.zeros(size, values.dtype).at[index].add(values, mode="promise_in_bounds", wrap_negative_indices=False)
