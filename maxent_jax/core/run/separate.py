"""Fit settings that each have tableaux of their own."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.dispatch import map_rows
from maxent_jax.core.run.fits import choose_effort
from maxent_jax.core.run.placement import fit_work
from maxent_jax.core.solver.fit import fit
from maxent_jax.core.solver.state import Effort, Setting, Solution, blank_memory


def _fit_one(grammar: Grammar, shared: tuple[Prior, Effort], row: tuple[Tableaux, Setting]) -> Solution:
    (prior, effort), (data, setting) = shared, row
    start = jnp.clip(jnp.nan_to_num(setting.start), setting.lower, setting.upper)
    return fit(grammar, data, setting, prior, effort, blank_memory(prior, start))[0]


def solve_separately(
    grammar: Grammar, data: Tableaux, settings: Setting, prior: Prior, *, aim: float, size: int
) -> Solution:
    """As `fits.solve`, for tableaux with a leading axis of settings and a batch of one prior.

    Each field of `settings` has a row for each setting, or one for all. A start of NaN is 0.
    """
    count, first = len(data.scale), jax.tree.map(lambda leaf: leaf[0], data)
    prior = jax.tree.map(lambda leaf: leaf[0], prior.padded(len(first.scale)))

    def rows(index: np.ndarray) -> Any:
        return jax.tree.map(lambda leaf: leaf[index % len(leaf)], (data, settings))

    shared = prior, choose_effort(grammar, first, aim)
    weights, *others = map_rows(_fit_one, (grammar,), shared, rows, count, fit_work(grammar, first))
    return Solution._make(field[:, None] for field in (weights[:, :size], *others))
