"""Some steps of one chain: BlackJAX's No-U-Turn sampler (Hoffman and Gelman 2014) and its windowed adaptation.

BlackJAX's own loop over the warm-up is one call that cannot be interrupted, so its parts are run here a span at a time.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import blackjax
import jax
import jax.numpy as jnp
from blackjax.adaptation.mass_matrix import mass_matrix_adaptation
from blackjax.adaptation.step_size import dual_averaging_adaptation
from jax import Array, lax

from maxent_jax.core.data.kernels import product, row, update_if, with_row
from maxent_jax.core.grammars.base import Grammar
from maxent_jax.core.posterior.density import Coordinates, Target, log_posterior, with_entries

MAX_DOUBLINGS = 10
STATISTICS = ("lp", "diverging", "n_steps", "step_size", "acceptance_rate", "energy")
"""What is recorded of each draw, under ArviZ's names."""


@dataclass(frozen=True)
class Sampler:
    """What a chain's program is compiled for."""

    grammar: Grammar
    room: int
    """The most draws in one span."""
    version: str = blackjax.__version__
    """It is here so that the cache on disk tells BlackJAX's releases apart."""


class Chain(NamedTuple):
    """Where a chain stands, and what it has learned of the posterior's shape."""

    position: Array
    root: Array
    """The Cholesky factor of the inverse mass matrix; only its diagonal, if that is all there is."""
    mass: Any
    step: Any
    longest_step: Array
    """Each divergence in the warm-up lowers this, until the mass matrix is next renewed.

    Where a long, thin ridge ends at a bound, most steps are accepted even if every trajectory that meets the bound
    diverges, so the rate of acceptance alone would leave the step too long.
    """


class Start(NamedTuple):
    """How one chain begins."""

    seed: Array  # (2,) uint32
    position: Array
    covariance: Array
    """A guess at the posterior's: a matrix, or its diagonal."""


def _mass_adaptation(covariance: Array) -> tuple[Any, ...]:
    # A window with fewer draws than dimensions gives a singular covariance, so the last estimate counts as some draws.
    is_diagonal = covariance.ndim == 1
    return mass_matrix_adaptation(is_diagonal, 10.0 if is_diagonal else float(len(covariance)))


def _root(covariance: Array) -> Array:
    return jnp.sqrt(covariance) if covariance.ndim == 1 else lax.linalg.cholesky(covariance)


def begin(start: Start) -> Chain:
    """A chain before its first step."""
    mass = _mass_adaptation(start.covariance)[0](len(start.position), start.covariance)
    step = dual_averaging_adaptation(0.8)[0](0.1)
    chain = Chain(start.position, _root(start.covariance), mass, step, jnp.full((), jnp.inf))
    return jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), chain)


def _log_density(grammar: Grammar, target: Target, coordinates: Coordinates, position: Array) -> Array:
    parameters, log_jacobian = coordinates.parameters(position)
    value, gradient = log_posterior(grammar, target, held := lax.stop_gradient(parameters))
    # The second term is 0, and hands the grammar's own gradient to autodiff.
    return value + jnp.sum(gradient * (parameters - held)) + log_jacobian


def advance(sampler: Sampler, shared: Any, own: tuple[Start, list[Array]], common: Any) -> tuple[Any, ...]:
    """Make a span of draws. Returns their free parameters `with_entries`, their `STATISTICS`, and the chain's leaves.

    Each row of the span's `stages` says whether to adapt the step size, to record the position for the mass matrix, and
    to renew that.
    """
    (target, coordinates, acceptance), (start, leaves), (first, count, stages) = shared, own, common
    target = target._replace(prior=target.prior.prepared(target.present))
    density = partial(_log_density, sampler.grammar, target, coordinates)
    _, record_position, renew_mass = _mass_adaptation(start.covariance)
    restart_step, adapt_step, final_step = dual_averaging_adaptation(acceptance)
    kernel, key = blackjax.nuts.build_kernel(), jax.random.wrap_key_data(start.seed, impl="threefry2x32")

    fresh, cut = begin(start), jnp.sqrt(1 - acceptance)

    def renewed(chain: Chain) -> Chain:
        mass, step = renew_mass(chain.mass), restart_step(jnp.minimum(final_step(chain.step), chain.longest_step))
        return Chain(chain.position, _root(mass.inverse_mass_matrix), mass, step, fresh.longest_step)

    def draw(number: Array, carry: tuple[Chain, Array, Array]) -> tuple[Chain, Array, Array]:
        (chain, draws, statistics), (adapts, records, renews) = carry, row(stages, number)
        step_size = jnp.where(adapts, jnp.exp(chain.step.log_step_size), final_step(chain.step))
        step_size = jnp.minimum(step_size, chain.longest_step)

        # A unit mass on these coordinates is the mass matrix on ours, and takes half as many products.
        def moved(move: Array) -> Array:
            return chain.position + (chain.root * move if chain.root.ndim == 1 else product(chain.root, move))

        def local(move: Array) -> Array:
            return density(moved(move))

        state, unit_mass = blackjax.nuts.init(jnp.zeros_like(chain.position), local), jnp.ones_like(chain.position)
        state, info = kernel(jax.random.fold_in(key, first + number), state, local, step_size, unit_mass, MAX_DOUBLINGS)
        chain = chain._replace(position=moved(state.position))
        chain = chain._replace(
            step=update_if(adapts, lambda: adapt_step(chain.step, info.acceptance_rate), chain.step),
            mass=update_if(records, lambda: record_position(chain.mass, chain.position), chain.mass),
            longest_step=jnp.where(adapts & info.is_divergent, cut * step_size, chain.longest_step),
        )
        chain = update_if(renews, partial(renewed, chain), chain)
        found = state.logdensity, info.is_divergent, info.num_integration_steps, step_size, info.acceptance_rate
        parameters = with_entries(target, coordinates.parameters(chain.position)[0])[coordinates.free]
        return (
            chain,
            with_row(draws, number, parameters),
            with_row(statistics, number, jnp.stack([*found, info.energy])),
        )

    chain = update_if(first == 0, lambda: fresh, jax.tree.unflatten(jax.tree.structure(fresh), leaves))
    blank = (jnp.zeros((sampler.room, size)) for size in (len(start.position), len(STATISTICS)))
    chain, draws, statistics = lax.fori_loop(jnp.zeros_like(count), count, draw, (chain, *blank))
    return draws, statistics, jax.tree.leaves(chain)
