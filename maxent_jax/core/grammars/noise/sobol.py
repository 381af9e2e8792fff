"""Scrambled Sobol points. A seed shifts them inside the compiled program, so a new one compiles nothing."""

from dataclasses import dataclass
from functools import cache, lru_cache
from numbers import Integral

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike
from jaxtyping import Float, UInt32

from maxent_jax.core.data.kernels import stored
from maxent_jax.core.grammars.base import SEEDS
from maxent_jax.core.grammars.noise.grammar import NoisyGrammar
from maxent_jax.errors import InputError

BITS = 30
FEWEST_POINTS, MOST_POINTS = 16, 2**24


@dataclass(frozen=True, kw_only=True)
class SampledGrammar(NoisyGrammar):
    """A grammar that estimates its probabilities from a Sobol net."""

    points: int

    def __post_init__(self) -> None:
        points = self.points
        if not isinstance(points, Integral) or not FEWEST_POINTS <= points <= MOST_POINTS or points & (points - 1):
            raise InputError(
                f"points is {points!r}. Use a power of two from {FEWEST_POINTS} to {MOST_POINTS}, "
                "such as 4096 or 65536."
            )


@lru_cache(maxsize=8)
def _net(dimensions: int, points: int) -> np.ndarray:
    """Integers (point, dimension). A dimension's values do not depend on how many others there are.

    SciPy's scrambling does depend on that, so the dimensions come in fixed blocks, each as large as all before it.
    """
    from scipy.stats import qmc

    blocks, done = [], 0
    while done < dimensions:
        total = max(2 * done, 4)
        sample = qmc.Sobol(total, bits=BITS, rng=total).random(points)
        blocks.append((sample[:, done:dimensions] * 2**BITS).astype(np.uint32))
        done = total
    return np.concatenate(blocks, axis=1)


def _integers(
    dimensions: int, points: int, seed: int | Array, block: int | Array, length: int
) -> UInt32[Array, "point dimension"]:
    """One block of the net under a random digital shift, which keeps it a net and makes its estimates unbiased."""
    shifts = np.random.default_rng(0).integers(2**BITS, size=(dimensions, SEEDS), dtype=np.uint32)
    # The barrier stops the compiler from working out every point itself, very slowly, when the seed is a constant.
    net, shift = stored((_net(dimensions, points), jnp.asarray(shifts)[:, seed]))
    return lax.dynamic_slice_in_dim(net, block * length, length) ^ shift[None]


def uniforms(
    dimensions: int, points: int, seed: int | Array, dtype: DTypeLike, block: int | Array = 0, length: int = 0
) -> Float[Array, "dimension point"]:
    """Points strictly inside the unit cube: all of them, or one block of some length."""
    eps = jnp.finfo(dtype).eps
    return jnp.clip(
        (_integers(dimensions, points, seed, block, length or points).T.astype(dtype) + 0.5) / 2**BITS, eps, 1 - eps
    )


@cache
def _midpoint_quantiles(points: int) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri((np.arange(points) + 0.5) / points)


def normals(
    dimensions: int, points: int, seed: int | Array, dtype: DTypeLike, block: int | Array, length: int
) -> Float[Array, "point dimension"]:
    """A block of normal points. Each dimension visits every one of ``points`` equal strata once, so a table serves."""
    integers = _integers(dimensions, points, seed, block, length)
    stratum = integers >> (BITS + 1 - int(points).bit_length())
    # Dimensions share the table, so without a nudge two of them would sometimes tie exactly.
    nudge = (_integers(dimensions, points, seed, 0, 1).astype(dtype) / 2**BITS - 0.5) / points
    return jnp.asarray(_midpoint_quantiles(points), dtype).at[stratum].get(mode="promise_in_bounds") + nudge
