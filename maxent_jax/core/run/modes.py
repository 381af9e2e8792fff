"""Find the offsets of finished fits with random effects."""

from typing import Any

import numpy as np
from jax import Array

from maxent_jax.core.mixed.design import Design
from maxent_jax.core.mixed.grammar import Marginal
from maxent_jax.core.mixed.laplace import Survey, survey
from maxent_jax.core.run.dispatch import map_rows
from maxent_jax.core.run.placement import fit_work, iteration_seconds
from maxent_jax.core.run.threads import one_blas_thread


def _survey(design: Design, row: tuple[Array, Array, Array]) -> Survey:
    return survey(design, *row)


def survey_fits(
    design: Design,
    counts: np.ndarray,
    which: np.ndarray,
    parameters: np.ndarray,
    *,
    hessian: bool = False,
    **options: Any,
) -> list[np.ndarray]:
    """The fields of `Survey`, for parameters (fit, parameter) that were fitted to the rows `which` of `counts`."""
    data: Any = design
    work = fit_work(Marginal(), data)._replace(seconds=iteration_seconds(Marginal(), data)[0])

    def rows(index: np.ndarray) -> Any:
        return counts[which[index]], parameters[index], np.full(index.shape, hessian)

    floats = 2 * design.effect.size + len(design.scale) ** 2
    with one_blas_thread:
        return map_rows(_survey, (), design, rows, len(which), work, floats=floats, **options)
