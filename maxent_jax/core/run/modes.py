"""Find the offsets of finished fits with random effects."""

from typing import Any

import numpy as np
from jax import Array

from maxent_jax.core.mixed.design import Design
from maxent_jax.core.mixed.grammar import Marginal
from maxent_jax.core.mixed.laplace import describe_mode
from maxent_jax.core.run.dispatch import map_rows
from maxent_jax.core.run.placement import fit_work, iteration_seconds
from maxent_jax.core.run.threads import one_blas_thread


def _describe(design: Design, row: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    return describe_mode(design, *row)


def describe_modes(
    design: Design, counts: np.ndarray, which: np.ndarray, parameters: np.ndarray, **options: Any
) -> list[np.ndarray]:
    """As `describe_mode`, for parameters (fit, parameter) that were fitted to the rows `which` of `counts`."""
    data: Any = design
    work = fit_work(Marginal(), data)._replace(seconds=iteration_seconds(Marginal(), data)[0])

    def rows(index: np.ndarray) -> Any:
        return counts[which[index]], parameters[index]

    with one_blas_thread:
        return map_rows(_describe, (), design, rows, len(which), work, floats=2 * design.effect.size, **options)
