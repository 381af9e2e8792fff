"""Which offsets each tableau has.

A *term* is a column and a constraint, and has an offset for each of the column's values, its *levels*. The offsets are
a lower triangular *factor* times independent standard normal variables, the *effects*, as in lme4 (Bates et al. 2015).
So the factor times its transpose is their covariance, and a deviation of 0 is an ordinary point.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.data.parses import Parses
from maxent_jax.core.data.tableaux import Tableaux


class Layout(NamedTuple):
    """The effects lie term by term. The terms of the column that has most effects lead, and all others are the rest."""

    leading: int
    """How many terms that column has."""
    levels: int
    rest: int
    """How many effects the other columns have."""
    entries: tuple[tuple[int, int], ...]
    """The places in the factor that are parameters."""

    @property
    def effects(self) -> int:
        return self.leading * self.levels + self.rest


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Design:
    """Tableaux with random effects. Their parameters are the padded weights, and then the entries of the factor."""

    tableaux: Tableaux
    violations: Array
    """(term, slot)."""
    effect: Array
    """(term, tableau): the place of each among the effects."""
    output: Array | None
    """(slot,): with hidden structure, the place of each one's first parse within its size class."""
    scale: Array
    """(parameter,): as in `Tableaux`."""
    layout: Layout = field(metadata={"static": True})

    # The solver reads these of any data.
    @property
    def is_candidate(self) -> Array:
        return self.tableaux.is_candidate

    @property
    def gain(self) -> Array:
        return self.tableaux.gain

    @property
    def parses(self) -> Parses | None:
        return self.tableaux.parses

    def split(self, parameters: Array) -> tuple[Array, Array]:
        """The weights, and the factor's entries."""
        return parameters[: len(self.tableaux.scale)], parameters[len(self.tableaux.scale) :]

    def times_factor(self, entries: Array, values: Array, *, transposed: bool = False) -> Array:
        """The factor times (term, ...)."""
        places = [place[::-1] if transposed else place for place in self.layout.entries]
        terms = [[entries[k] * values[j] for k, (i, j) in enumerate(places) if i == row] for row in range(len(values))]
        return jnp.stack([sum(rest, first) for first, *rest in terms])
