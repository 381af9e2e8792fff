"""The tuned values of a prior as a point in a box, with logs for those that must be positive."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.core.priors import Custom, Prior
from maxent_jax.errors import InputError
from maxent_jax.fitting.names import listed, numbers, position
from maxent_jax.fitting.priors import bind, bind_batch
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.table import Table

SPREADS = ("sigma", "scale", "covariance")
LIMITS = {
    "mu": (-20.0, 20.0),
    "covariance": (1e-3, 1e3),
    "q": (0.1, 4.0),
    "df": (0.5, 100.0),
    "mu_factor": (0.01, 100.0),
}
OTHER_LIMITS = (0.1, 1000.0)


class Tuned(NamedTuple):
    """One parameter, whose value is ``rest + values @ patterns``."""

    name: str
    axes: slice
    """Where its values stand in a point."""
    patterns: np.ndarray
    rest: np.ndarray
    is_grouped: bool
    is_factor: bool
    """Whether its one value multiplies the parameter as it was given."""


@dataclass(frozen=True)
class Space:
    """Every array here has an entry a tuned value. The bounds and `given` are in the search's own units."""

    prior: Prior
    constraints: tuple[str, ...]
    parameters: list[Tuned]
    labels: list[str]
    limits: np.ndarray
    """(2, value), as the user counts them."""
    is_log: np.ndarray
    given: np.ndarray
    """The prior's own values, within the limits."""
    template: Prior
    """A bound batch from across the box, which knows whether all of it is convex."""

    @classmethod
    def of(cls, problem: Problem, prior: Prior, tune: Any, groups: Any, limits: Any) -> "Space":
        """From the arguments of `tune_prior`."""
        table, bound = problem.table, bind(problem.table, prior, problem.options)
        names = _names(bound, tune)
        members = _members(table, groups)
        ranges = _limits(bound, names, limits)
        given: list[float] = []
        parameters, labels, sides = [], [], []
        for name in names:
            target = _target(bound, name)
            own = np.asarray(bound.parameters[target], float)
            is_factor = target != name or (_kind(name) == "covariance" and not members)
            if target != name and (not own.any() or target in names):
                raise InputError(
                    f"{name} multiplies the prior's {target}, so that must be given, not 0, and not tuned itself. "
                    "Give the bias, as in Gaussian(mu={'Max': 2, 'Dep': 1})."
                )
            groups = {} if is_factor else members
            has_copies = table.copies is not None and problem.options.indexed_prior is None
            if has_copies and not members and _kind(name) in ("sigma", "scale") and not isinstance(bound, Custom):
                is_copy = np.arange(len(table.constraints)) >= table.slopes.stop
                groups = {"general": ~is_copy, "copies": is_copy}
            masks = groups
            if _kind(name) == "mu" and not groups and own.ndim and not isinstance(bound, Custom):
                masks = {"": np.ones(len(own), bool)}
                masks[""][table.slopes] = False  # One mu is meant for weights, and leaves slopes at 0.
            patterns, values = (own[None], [1.0]) if is_factor else _patterns(name, own, masks)
            rest = np.where(patterns.any(0), 0, own)
            axes = slice(len(given), len(given) + len(values))
            parameters.append(Tuned(target, axes, patterns, rest, bool(groups), is_factor))
            label = f"{name} factor" if _kind(name) == "covariance" else name
            labels += [f"{label} ({group})" for group in groups] or [label]
            given += values
            sides += [ranges[name]] * len(values)
        box = np.transpose(sides)
        is_log = (box[0] > 0) & np.array([p.is_factor or _kind(p.name) != "mu" for p in parameters for _ in p.patterns])
        start = np.clip(given, *box)
        corners = [bound.replace(**_arrays(parameters, values)) for values in (*box, start)]
        template = bind_batch(table, corners, problem.options)
        return cls(prior, table.constraints, parameters, labels, box, is_log, _to_point(start, is_log), template)

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, value)."""
        return _to_point(self.limits, self.is_log)

    def values(self, points: np.ndarray) -> np.ndarray:
        """Points as the user counts them; exactly the limit on an edge."""
        values = np.exp(points, out=points.copy(), where=self.is_log)
        lower, upper = self.bounds
        return np.where(points <= lower, self.limits[0], np.where(points >= upper, self.limits[1], values))

    def batch(self, points: np.ndarray) -> Prior:
        """The bound priors at points (point, value)."""
        same = {name: np.repeat(leaf[:1], len(points), 0) for name, leaf in self.template.parameters.items()}
        return self.template.noting(parameters=same | _arrays(self.parameters, self.values(points)))

    def pull_back(self, points: np.ndarray, gradients: Prior) -> np.ndarray:
        """From gradients with respect to `batch`'s parameters, those with respect to the points."""
        parts = [
            gradients.parameters[p.name].reshape(len(points), -1) @ p.patterns.reshape(len(p.patterns), -1).T
            for p in self.parameters
        ]
        return np.concatenate(parts, 1) * np.where(self.is_log, self.values(points), 1)

    def prior_at(self, point: np.ndarray) -> Prior:
        """The prior as a user would write it."""
        values, changed = self.values(point), {}
        for p, array in zip(self.parameters, _arrays(self.parameters, values).values(), strict=True):
            if p.is_grouped:
                changed[p.name] = dict(zip(self.constraints, array.tolist(), strict=True))
            elif p.is_factor:
                changed[p.name] = _scaled(self.prior.parameters[p.name], values[p.axes].item())
            else:
                changed[p.name] = array if isinstance(self.prior, Custom) and array.ndim else values[p.axes].item()
        return self.prior.replace(**changed)


def _scaled(value: Any, factor: float) -> Any:
    """A parameter in the form that the user gave it."""
    if isinstance(value, Mapping):
        return {name: float(item) * factor for name, item in value.items()}
    if hasattr(value, "map"):  # A table's first column may hold the names.
        return value.map(lambda cell: cell if isinstance(cell, str) else cell * factor)
    return np.asarray(value, float) * factor


def _target(prior: Prior, name: str) -> str:
    """The prior's parameter that a tuned name stands for."""
    return name if name in prior.parameters else name.replace("mu_factor", "mu")


def _to_point(values: np.ndarray, is_log: np.ndarray) -> np.ndarray:
    return np.log(values, out=values.copy(), where=is_log)


def _arrays(parameters: list[Tuned], values: np.ndarray) -> dict[str, Any]:
    return {p.name: p.rest + np.inner(values[..., p.axes], np.moveaxis(p.patterns, 0, -1)) for p in parameters}


def _kind(name: str) -> str:
    """A parameter's name without the number that a sum of priors gives it."""
    return re.sub(r"(_\d+)+$", "", name)


def _names(prior: Prior, tune: Any) -> list[str]:
    """The parameters to tune, spreads first."""
    known = list(prior.parameters)
    if tune is None:
        names = [name for name in known if _kind(name) in SPREADS] or (known if len(known) == 1 else [])
    else:
        names = list(dict.fromkeys(tune)) if isinstance(tune, list | tuple) else [tune]
    known += [name.replace("mu", "mu_factor") for name in known if _kind(name) == "mu"]
    if not names or not all(isinstance(name, str) and name in known for name in names):
        problem = "Say which parameters to tune, as in tune='name'" if not names else f"{tune!r} cannot be tuned"
        raise InputError(f"{problem}. The parameters of this prior are: {listed(known) or 'none'}.")
    return sorted(names, key=lambda name: (_kind(name) not in SPREADS, known.index(name)))


def _members(table: Table, groups: Any) -> dict[str, np.ndarray]:
    """Each group's constraints, as a mask."""
    size = len(table.constraints)
    if groups is None:
        return {}
    if isinstance(groups, str) and groups == "each":
        return dict(zip(table.constraints, np.eye(size, dtype=bool), strict=True))
    if not isinstance(groups, Mapping) or not groups:
        raise InputError(
            f"groups must be 'each', or named lists as in {{'faith': ['Max', 'Dep']}}, not {groups!r:.80}."
        )
    members = {}
    for group, names in groups.items():
        names = [names] if isinstance(names, str) or not np.iterable(names) else names
        places = [position(table, name, f"The group '{group}'") for name in names if str(name) not in table.left_out]
        if not places:
            raise InputError(f"The group '{group}' has no constraints. Name some, or leave it out.")
        members[str(group)] = np.isin(np.arange(size), places)
    if (is_shared := np.sum(list(members.values()), 0) > 1).any():
        raise InputError(f"{table.constraints[is_shared.argmax()]} is in more than one group. Leave it in one.")
    return members


def _patterns(name: str, own: np.ndarray, members: dict[str, np.ndarray]) -> tuple[np.ndarray, list[float]]:
    """What each tuned value multiplies, and the values that give the parameter as it is."""
    masks = np.array(list(members.values())) if members else np.ones((1, *own.shape), bool)
    if own.shape not in ((), masks.shape[1:]):
        raise InputError(f"{name} has no one value a constraint, so it cannot be tuned by groups. Leave groups out.")
    parts = [np.broadcast_to(own, mask.shape)[mask] for mask in masks]
    if any((part != part[0]).any() for part in parts):
        raise InputError(
            f"The prior's {name} differs among constraints that would share one tuned value. Give it a single number, "
            "or say with groups= which constraints to tune together; those in no group keep their own."
        )
    return masks.astype(float), [float(part[0]) for part in parts]


def _limits(prior: Prior, names: list[str], limits: Any) -> dict[str, np.ndarray]:
    """The lowest and highest value of each parameter. A bare pair is for the spreads, or for a lone parameter."""
    if not isinstance(limits, Mapping):
        meant = [name for name in names if _kind(name) in SPREADS] or names
        limits = {} if limits is None else dict.fromkeys(meant, limits)
    if unknown := [name for name in limits if name not in names]:
        raise InputError(f"limits names {unknown[0]!r}, but the tuned parameters are: {listed(names)}.")
    ranges = {}
    for name in names:
        ranges[name] = pair = numbers(limits.get(name, LIMITS.get(_kind(name), OTHER_LIMITS)), "limits")
        if pair.shape != (2,) or not np.isfinite(pair).all() or pair[0] >= pair[1]:
            raise InputError(
                f"The limits of {name} must be two finite numbers, lowest first, not {limits[name]!r:.80}."
            )
        if pair[0] <= 0 and (name in prior.positive or _kind(name) == "covariance"):
            raise InputError(f"The limits of {name} must be above 0, but begin at {pair[0]:g}.")
    return ranges
