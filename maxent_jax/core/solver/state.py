"""What the solver is given, what it returns, and what it remembers from one fit to the next."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.active_set import Factor
from maxent_jax.core.solver.curvature import Curvature


class Setting(NamedTuple):
    """Everything but the prior that differs among the fits of a batch."""

    counts: Array  # (slot,)
    held_out: Array  # (slot,): scored, not fitted
    lower: Array  # (constraint,)
    upper: Array  # (constraint,)
    present: Array  # (constraint,)
    start: Array  # (constraint,)


class Effort(NamedTuple):
    """How hard to work; arrays, so that changing them compiles nothing."""

    aim: Array
    """The multiple of the promised tolerance to end at. One below 1 gets only a few more iterations."""
    renewal_cost: Array
    """The cost of the likelihood's curvature, in evaluations. At 0 it is renewed at every point."""
    secants: Array | None
    """How many long steps may pass between measurements of the curvature, or None to measure it after each."""
    extrapolates: Array
    """Whether to guess each solution from those before. That saves iterations but never skips an evaluation."""


class Solution(NamedTuple):
    """One fit. Failure is a value, so that it cannot sink a batch."""

    weights: Array  # (constraint,)
    loglik: Array
    held_out: Array
    objective: Array
    shortfall: Array
    """The estimated error as a multiple of what is promised: the fit converged if this is at most 1."""
    evaluations: Array


class Point(NamedTuple):
    """The likelihood at some weights."""

    weights: Array  # (constraint,)
    values: Array  # (2,): the log likelihood of the counts, and of the held-out counts
    slopes: Array  # (2, constraint)


class Memory(NamedTuple):
    """What one fit hands to the next of the same setting."""

    point: Point
    curvature: Curvature
    added: Array  # the prior's curvature and the damping, as they are in the factor
    factor: Factor
    record: Array | None = None
    """The least objective that other starts have reached, if this fit may stop once it has all but matched it."""


def blank_memory(prior: Prior, start: Array) -> Memory:
    """The memory before any fit: it only says where to start."""
    square = jnp.zeros((len(start), len(start)), start.dtype)
    point = Point(start, jnp.full(2, -jnp.inf, start.dtype), jnp.zeros((2, len(start)), start.dtype))
    nothing = jnp.zeros_like(start)
    factor = Factor(square, jnp.ones(len(start), bool), nothing[0] + 1)
    return Memory(point, Curvature.unknown(start), nothing if prior.is_diagonal else square, factor)


def restart(memory: Memory, start: Array, wanted: Array) -> Memory:
    """If wanted, move to another start but keep the curvature."""
    weights, values, slopes = memory.point
    return memory._replace(point=Point(jnp.where(wanted, start, weights), jnp.where(wanted, -jnp.inf, values), slopes))
