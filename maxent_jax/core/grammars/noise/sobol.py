"""Scrambled Sobol points, made inside the compiled program so that a new seed needs no new compilation."""

from functools import cache
from numbers import Integral

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike
from jaxtyping import Float, UInt32

from maxent_jax.errors import InputError

BITS = 30
FEWEST_POINTS, MOST_POINTS = 16, 2**24


def check_points(points: int) -> None:
    """Refuse a number of points that no Sobol net has."""
    if not isinstance(points, Integral) or not FEWEST_POINTS <= points <= MOST_POINTS or points & (points - 1):
        raise InputError(
            f"points is {points!r}. Use a power of two from {FEWEST_POINTS} to {MOST_POINTS}, such as 4096 or 65536."
        )


@cache
def _generators(dimensions: int, depth: int) -> np.ndarray:
    """Integers [dimension, depth] whose subsets, combined by exclusive or, are the first ``2**depth`` points."""
    from scipy.stats import qmc

    engine = qmc.Sobol(dimensions, scramble=False, bits=BITS)
    points = [engine.reset().fast_forward(2**level).random(1)[0] for level in range(depth)]
    return (np.stack(points, axis=1) * 2**BITS).astype(np.uint32)


def _hash(x: Array) -> Array:
    """The finaliser of Appleby's MurmurHash3. Unlike `jax.random`, it costs nothing to compile."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def _combine(selectors: np.ndarray, parts: Array) -> Array:
    """For each selector [dimension, n], the exclusive or of the parts [dimension, bit] that its bits pick."""
    picked = (selectors[..., None] >> np.arange(parts.shape[1], dtype=np.uint32)) & 1
    return lax.reduce_xor(picked * parts[:, None, :], axes=(2,))


def _integers(dimensions: int, points: int, seed: int | Array) -> UInt32[Array, "dimension point"]:
    """Sobol points under Matoušek's (1998) linear scrambling and a digital shift.

    A dimension's values do not depend on how many others there are, so padding changes nothing.
    """
    depth = int(points).bit_length() - 1
    key = jnp.asarray(np.uint32(int(seed) % 2**32) if isinstance(seed, Integral) else seed).astype(jnp.uint32)
    # The barrier stops the compiler from working out every point itself, very slowly, when the seed is a constant.
    key = _hash(lax.optimization_barrier(key) + np.uint32(0x9E3779B9))
    random = _hash(key + _hash(np.uint32(1) + jnp.arange(dimensions * 32, dtype=jnp.uint32))).reshape(dimensions, 32)
    bit = np.uint32(1) << np.arange(BITS, dtype=np.uint32)
    generators = _combine(_generators(dimensions, depth), bit[None] | (random[:, :BITS] & (bit[None] - 1)))
    low, high = (
        _combine(np.arange(2 ** half.shape[1], dtype=np.uint32)[None], half)
        for half in (generators[:, : depth // 2], generators[:, depth // 2 :])
    )
    low, high = lax.optimization_barrier((low ^ (random[:, -1:] >> (32 - BITS)), high))
    return (high[:, :, None] ^ low[:, None, :]).reshape(dimensions, points)


def uniforms(dimensions: int, points: int, seed: int | Array, dtype: DTypeLike) -> Float[Array, "dimension point"]:
    """Points strictly inside the unit cube."""
    eps = jnp.finfo(dtype).eps
    return jnp.clip((_integers(dimensions, points, seed).astype(dtype) + 0.5) / 2**BITS, eps, 1 - eps)


@cache
def _midpoint_quantiles(points: int) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri((np.arange(points) + 0.5) / points)


def normals(dimensions: int, points: int, seed: int | Array, dtype: DTypeLike) -> Float[Array, "dimension point"]:
    """Standard normal points. Each dimension visits every one of ``points`` equal strata once, so a table serves."""
    integers = _integers(dimensions, points, seed)
    stratum = integers >> (BITS + 1 - int(points).bit_length())
    # Dimensions share the table, so without a nudge two of them would sometimes tie exactly.
    nudge = (integers[:, :1].astype(dtype) / 2**BITS - 0.5) / points
    return jnp.asarray(_midpoint_quantiles(points), dtype).at[stratum].get(mode="promise_in_bounds") + nudge
