"""Random effects as parameters of a posterior: their prior, where they begin, and their draws."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.priors import Bridge, Gaussian, Laplace, Prior, StudentT
from maxent_jax.errors import InputError
from maxent_jax.fitting.mixed.effects import RandomEffects
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.names import described

FAMILIES = (Gaussian, Laplace, StudentT, Bridge)
"""Those that a deviation's prior may be of, or a sum of."""
DEFAULT_SIGMA = 2.5
"""Of the half-normal prior on a deviation. Offsets that large would take speakers from one variant to the other."""
LEAST_START = 0.2
"""In natural units. At a deviation of 0 the effects would have no bearing on the data."""


class OffsetDraws(NamedTuple):
    """The draws for one column of `random`, in the order of its `Offsets`."""

    factors: np.ndarray
    """(draw, constraint, constraint)."""
    offsets: np.ndarray
    """(draw, value, constraint)."""

    @property
    def sigmas(self) -> np.ndarray:
        """(draw, constraint)."""
        return np.linalg.norm(self.factors, axis=2)

    @property
    def correlations(self) -> np.ndarray:
        """(draw, constraint, constraint)."""
        rows = self.factors / self.sigmas[..., None]
        return rows @ rows.mT


def check_deviation_prior(prior: Any, has_random: bool) -> Prior | None:
    """The prior of the deviations, or None if there are none."""
    if not has_random:
        if prior is not None:
            raise InputError("deviation_prior has no effect without random. Say which constraints have offsets.")
        return None
    prior = Gaussian(sigma=DEFAULT_SIGMA) if prior is None else prior
    is_plain = isinstance(prior, Prior) and all(type(part) in FAMILIES for part in prior.parts)
    if not is_plain or not all(isinstance(v, Real) and np.isfinite(float(v)) for v in prior.parameters.values()):
        raise InputError(
            "deviation_prior must be a Gaussian, Laplace, StudentT or Bridge, as in priors.StudentT(scale=1), with "
            f"one finite number for each of its parameters, not {described(prior)}."
        )
    return prior.replace(**{name: np.asarray(value, float) for name, value in prior.parameters.items()})


def _effects(random: RandomEffects) -> list[np.ndarray]:
    """For each column, (value, constraint): the place among the effects of each observed value's."""
    compiled, observed = random.compiled, np.flatnonzero(random.compiled.table.counts)
    places = []
    for column, _, level in random.groupings:
        rows = observed[np.unique(level[observed], return_index=True)[1]]
        places.append(np.asarray(random.design.effect)[random.terms[column], compiled.tableau[compiled.slot[rows]]].T)
    return places


def first_parameters(random: RandomEffects, fitted: tuple[Offsets, ...]) -> np.ndarray:
    """(4, parameter), for those after the weights: a start at the fitted offsets, the bounds, and the natural units."""
    rows, columns = np.transpose(random.design.layout.entries)
    is_deviation = rows == columns
    deviations = LEAST_START * random.units[is_deviation]
    effects, reach = np.zeros((2, random.design.layout.effects))
    for each, places in zip(fitted, _effects(random), strict=True):
        terms = random.terms[each.column]
        deviations[terms] = np.maximum(deviations[terms], each.sigmas)
        effects[places], reach[places] = each.modes / deviations[terms], np.inf
    start = np.r_[is_deviation * deviations[rows], effects]
    lower, upper = np.r_[np.where(is_deviation, 0, -np.inf), -reach], np.r_[np.full(len(rows), np.inf), reach]
    return np.array([start, lower, upper, np.r_[np.where(is_deviation, random.units, 1), np.ones(len(effects))]])


def offset_draws(random: RandomEffects, parameters: np.ndarray) -> tuple[OffsetDraws, ...]:
    """From (draw, parameter): the factor's entries, and then the effects."""
    entries, effects = np.split(parameters, [len(random.design.layout.entries)], axis=1)
    factors, found = np.array([random.factor(own) for own in entries]), []
    for grouping, places in zip(random.groupings, _effects(random), strict=True):
        own = factors[:, random.terms[grouping.column], random.terms[grouping.column]]
        found.append(OffsetDraws(own, effects[:, places] @ own.mT))
    return tuple(found)
