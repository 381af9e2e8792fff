"""What the solver is given, what it returns, and what it remembers from one fit to the next."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.active_set import System
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature


class Setting(NamedTuple):
    """Everything but the prior that differs among the fits of a batch."""

    counts: Array  # (slot,)
    held_out: Array  # (slot,): scored, not fitted
    lower: Array  # (constraint,)
    upper: Array  # (constraint,)
    present: Array  # (constraint,): 0 for a constraint that is left out of the grammar
    start: Array  # (constraint,)
    seeds: Array | None = None
    """(constraint,): whole numbers from which basin hopping draws. Without them a fit only descends."""


class Effort(NamedTuple):
    """How hard to work; arrays, so that changing them compiles nothing."""

    aim: Array
    """The share of the objective's tolerance to end at. One below 1 gets only a few more iterations."""
    curvature_cost: Array
    """What the likelihood's curvature costs, in evaluations. At 0 it is computed at every point."""
    extrapolates: Array
    """Whether to guess each optimum from those before. That saves iterations, but every guess must be evaluated."""
    reuse: Array | int = 1
    """The most steps that one curvature serves under an aim below 1, since with an old one they converge slowly."""


class Solution(NamedTuple):
    """One fit. Its three values are evaluated at its weights. Failure is a value, so that it cannot sink a batch."""

    weights: Array  # (constraint,)
    loglik: Array
    held_out: Array
    objective: Array
    error: Array
    """The estimated error as a multiple of the tolerance: the fit converged if this is at most 1."""
    evaluations: Array


class Point(NamedTuple):
    """The log likelihoods of the training counts and of the held-out counts, at some weights."""

    weights: Array  # (constraint,)
    values: Array  # (2,): minus infinity until the point is evaluated
    gradients: Array  # (2, constraint)


class KeptCurvature(NamedTuple):
    """The likelihood's curvature at an earlier point, which serves until the weights have moved too far."""

    operator: Curvature
    weights: Array  # (constraint,): where it was computed; infinite until then
    age: Array  # the steps taken with it


class Memory(NamedTuple):
    """What one fit hands to the next of the same setting. None of it but `system` depends on the prior."""

    point: Point
    curvature: KeptCurvature
    system: System
    estimate: Array
    """(constraint,): where the next Newton step would lead, and so the best guess at the optimum."""
    prior_share: Array
    """Of the curvature, along the last solutions: see `mismatch`."""


def blank_memory(prior: Prior, start: Array, operator: Curvature | None = None) -> Memory:
    """The memory before any fit: it only says where to start. `operator` is from `Grammar.zero_curvature`."""
    zeros, size = jnp.zeros_like(start), len(start)
    if operator is None:
        operator = DenseCurvature(jnp.zeros((size, size), start.dtype), zeros)
    point = Point(start, jnp.full(2, -jnp.inf, start.dtype), jnp.zeros((2, size), start.dtype))
    added, is_free = zeros if prior.is_diagonal else jnp.zeros((size, size), start.dtype), jnp.ones(size, bool)
    shapes = jax.eval_shape(lambda: operator.factorise(added, is_free))
    system = System(jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), shapes), added, is_free)
    return Memory(point, KeptCurvature(operator, zeros + jnp.inf, zeros[0]), system, start, zeros[0] + 1)


def move_start(memory: Memory, start: Array, wanted: Array) -> Memory:
    """If wanted, start from other weights but keep the curvature."""
    weights, values, gradients = memory.point
    point = Point(jnp.where(wanted, start, weights), jnp.where(wanted, -jnp.inf, values), gradients)
    return memory._replace(point=point)
