"""From a problem and its best fit to draws from the posterior. Importing this imports BlackJAX."""

from functools import partial
from typing import Any

import numpy as np

from maxent_jax.core.posterior.density import Coordinates, Target
from maxent_jax.core.posterior.nuts import Start
from maxent_jax.core.priors import Prior
from maxent_jax.core.run.chains import log_posteriors, run_chains
from maxent_jax.core.run.memory import require_memory
from maxent_jax.errors import InputError
from maxent_jax.fitting.fits import Fits
from maxent_jax.fitting.mixed.fitted import Offsets
from maxent_jax.fitting.posterior.draws import Draws, Plan
from maxent_jax.fitting.posterior.offsets import first_parameters, offset_draws
from maxent_jax.fitting.posterior.starts import find_modes, find_spreads, guess_covariance
from maxent_jax.fitting.priors import pick
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress

BEND = 0.6
"""In spreads: how near its bound a coordinate levels off. A wider bend curves ridges, and makes trajectories diverge;
a narrower one is a wall that needs short steps."""


def _along(problem: Problem, target: Target, whole: np.ndarray, free: np.ndarray, *move: Any) -> np.ndarray:
    """An `Along` for the `free` parameters, with the others as in `whole`."""
    centre, steps, wants_gradients = move

    def points(index: np.ndarray) -> np.ndarray:  # The last is the centre itself.
        points = np.tile(whole, (*index.shape, 1))
        points[..., free] = centre + steps * (index[..., None] == np.arange(len(free)))
        return points

    def keep(_: np.ndarray, values: np.ndarray, gradients: np.ndarray) -> list[np.ndarray]:
        return [gradients[:, free] if wants_gradients else values]

    [found] = log_posteriors(problem.grammar, target, points, len(free) + 1, reduce=keep)
    with np.errstate(invalid="ignore"):
        return found[:-1] - found[-1]


def sample(problem: Problem, priors: Prior, best: Fits, offsets: tuple[Offsets, ...], plan: Plan) -> Draws:
    """Under a batch of one prior, whose `best` fit has these offsets."""
    compiled, random, size = problem.compiled, problem.random, len(problem.lower)
    prior = pick(problem.whole_priors(priors).padded(compiled.width), 0)
    design = None if random is None else random.design
    fields: Any = compiled.observing(compiled.counts[None]), compiled.counts, compiled.present, prior, design
    target = Target._make([*fields, plan.deviation_prior])

    natural = 1 / np.asarray(problem.grammar.scale(compiled.data), float)
    layout = np.vstack([compiled.pad([best.weights[0, 0], problem.lower, problem.upper]), natural])
    layout = layout if random is None else np.hstack([layout, first_parameters(random, offsets)])
    whole, free = layout[0], np.flatnonzero(layout[1] < layout[2])
    if not len(free):
        raise InputError("Every weight is fixed, so there is nothing to sample. Leave some out of `fixed`.")
    what = f"{plan.chains * plan.draws:,} draws of {len(free):,} parameters"
    require_memory(48.0 * plan.chains * plan.draws * (len(whole) + 6), what, "Ask for fewer chains or draws.")

    (mode, lower, upper, units), along = layout[:, free], partial(_along, problem, target, whole, free)
    spreads = np.ones(len(whole))
    spreads[free] = find_spreads(along, mode, lower, upper, units)
    covariance = guess_covariance(along, mode, lower, upper, units, spreads[free]) / BEND**2
    modes, unit = find_modes(problem, priors, best, spreads[:size], plan.chains), BEND * spreads[free]
    bounds = lower / unit, upper / unit if np.isfinite(upper).any() else None
    coordinates = Coordinates._make([whole, free.astype(np.int32), unit, *bounds])

    points = np.tile(whole, (plan.chains, 1))
    points[:, :size] = modes[np.arange(plan.chains) % len(modes)]
    seeds, moves = (np.random.default_rng([problem.options.seed, stream]) for stream in range(2))
    starts = Start._make(
        [
            seeds.integers(2**32, size=(plan.chains, 2), dtype=np.uint32),
            points[:, free] / unit + moves.uniform(-1, 1, (plan.chains, len(free))),
            np.broadcast_to(covariance, (plan.chains, *covariance.shape)),
        ]
    )
    with Progress(plan.chains * (plan.warmup + plan.draws), "draw") as progress:
        lengths = plan.warmup, plan.draws, plan.target_acceptance
        found, statistics = run_chains(problem.grammar, target, coordinates, starts, *lengths, progress)
    parameters = np.tile(whole, (plan.chains * plan.draws, 1))
    parameters[:, free] = found.reshape(-1, len(free))
    weights = parameters[:, :size].clip(problem.lower, problem.upper)  # Scaling by the unit can round past a bound.
    by_column = () if random is None else offset_draws(random, parameters[:, compiled.width :])
    return Draws(plan, weights, by_column, statistics, len(modes))
