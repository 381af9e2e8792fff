"""Sums, products and branches, in the forms that XLA compiles well."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

T = TypeVar("T")

BLOCK = 2**15
"""Floats that fit in a core's cache several times over."""
LEAST_STORED_BYTES = 768
"""On a CPU, a loop that reads and writes under 1,024 bytes a turn is compiled whole, and may hold no barrier."""


def product(left: Array, right: Array) -> Array:
    """A matrix product at full precision; GPUs would otherwise round float32 to TF32."""
    return jnp.matmul(left, right, precision="highest")


def stored(arrays: T) -> T:
    """The same arrays, computed once into memory.

    XLA would otherwise work out each number afresh wherever it is read, which is slow if it is read often or reshaped.
    """
    is_small = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(arrays)) < LEAST_STORED_BYTES
    return arrays if is_small else lax.optimization_barrier(arrays)


def update_if(needed: Array, update: Callable[[], T], current: T) -> T:
    """`update()` if needed, else `current`.

    It is a loop of at most one turn. Unlike `lax.cond` that copies nothing, and under vmap it is still skipped when
    no lane needs it.
    """
    return lax.while_loop(lambda pair: pair[0], lambda _: (jnp.zeros((), bool), update()), (needed, current))[1]


def row(array: Array, index: Array) -> Array:
    """``array[index]`` for an index that is not negative, without the code to wrap one that is."""
    return lax.dynamic_index_in_dim(array, index, keepdims=False, allow_negative_indices=False)


def with_row(array: Array, index: Array, value: Array) -> Array:
    """The array with ``array[index]`` replaced, for an index that is not negative."""
    return lax.dynamic_update_index_in_dim(array, value, index, 0, allow_negative_indices=False)


def gather(values: Array, index: Array) -> Array:
    """``values[index]`` for indices that are known to be in range."""
    return values.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


def scatter_sum(size: int, index: Array, values: Array) -> Array:
    """The sum of the values at each of `size` indices."""
    return jnp.zeros(size, values.dtype).at[index].add(values, mode="promise_in_bounds", wrap_negative_indices=False)


def _fold(combine: Callable[[Array, Array], Array], block: Array) -> Array:
    """Make the candidate axis of (..., candidate, tableau) up to 8 times shorter, by combining whole rows.

    XLA vectorises that, whereas it would reduce along the axis one number at a time.
    """
    *others, candidates, tableaux = block.shape
    parts = max(n for n in range(1, 9) if candidates % n == 0)
    folded = functools.reduce(combine, jnp.unstack(block.reshape(*others, parts, -1, tableaux), axis=-3))
    return folded if parts == candidates else stored(folded)


def sum_candidates(block: Array) -> Array:
    """Sum (..., candidate, tableau) over candidates."""
    if block.ndim == 2 and len(block) > 8:
        return product(jnp.ones(len(block), block.dtype), block)
    return _fold(jnp.add, block).sum(-2)


def max_candidates(block: Array) -> Array:
    """The maximum of (candidate, tableau) over candidates."""
    return _fold(jnp.maximum, block).max(0)


def join(parts: Sequence[Array]) -> Array:
    """Concatenate, flattened. XLA would fuse a plain concatenation into its readers, as a branch for every number."""
    if len(parts) == 1:
        return stored(parts[0]).ravel()
    whole, start = stored(jnp.zeros(sum(part.size for part in parts), parts[0].dtype)), 0
    for part in parts:
        whole, start = lax.dynamic_update_slice(whole, part.ravel(), (start,)), start + part.size
    return stored(whole)


def _columns(array: Array, start: Array | int, length: int) -> Array:
    return lax.dynamic_slice_in_dim(array, start, length, array.ndim - 1, allow_negative_indices=False)


def gram(matrix: Array, mass: Array) -> Array:
    """``matrix @ diag(mass) @ matrix.T``, summed over blocks of columns that fit in the cache."""
    (size, slots), (matrix, mass) = matrix.shape, stored((matrix, mass))
    blocks = math.ceil(slots / max(256, BLOCK // size))
    if blocks <= 2:
        return product(matrix * mass[None], matrix.T)
    length = 16 * math.ceil(slots / blocks / 16)

    def add_block(block: Array, total: Array) -> Array:
        start = jnp.minimum(block * length, slots - length)  # The last block overlaps the one before.
        is_new = start + jnp.arange(length) >= block * length
        columns = _columns(matrix, start, length)
        return total + product(columns * jnp.where(is_new, _columns(mass, start, length), 0)[None], columns.T)

    return lax.fori_loop(0, math.ceil(slots / length), add_block, jnp.zeros((size, size), mass.dtype))
