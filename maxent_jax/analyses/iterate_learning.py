"""Simulate change: each generation learns its grammar from what the one before it says."""

from typing import Any

import numpy as np

from maxent_jax.core.run.memory import require_memory
from maxent_jax.fitting.candidates import Candidates
from maxent_jax.fitting.draws import BLOCK_FLOATS, draw_tokens, tokens_per_tableau
from maxent_jax.fitting.fits import Fits, warn_unconverged
from maxent_jax.fitting.grammars import log_probabilities
from maxent_jax.fitting.names import whole_number
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.priors import single_prior, stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.refits import warn_divergent
from maxent_jax.results.generations import Generations


@takes(FitAndPriorOptions)
def iterate_learning(tableaux: Any, generations: int, chains: int, tokens: Any = None, **options: Any) -> Generations:
    """Simulate language change, as each generation learns from the one before.

    The first is fitted to a sample of the data, and each later one to a sample from its parent's grammar.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    generations
        How many learners follow one another in a chain.
    chains
        How many independent histories to simulate.
    tokens
        How many tokens of each tableau a learner hears: one number, a dict by input, or by default as many as the
        data have. A tableau without observations is never heard, although its probabilities are followed.

    Returns
    -------
    Generations
        Each chain's `weights` and `probabilities` in each generation.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> mx.iterate_learning(mx.datasets.french_onsets(), 10, 20, sigma=3).probabilities.shape
    (20, 10, 8)
    """
    generations, chains = whole_number(generations, "generations"), whole_number(chains, "chains")
    chosen = FitAndPriorOptions(**options)
    problem = Problem.read(tableaux, chosen)
    compiled, table, size = problem.compiled, problem.table, len(problem.lower)
    require_memory(
        8 * chains * generations * (size + 2), f"{chains:,} chains of {generations:,} generations", "Use fewer."
    )
    priors = stack([single_prior(table, chosen)], size)
    heard = tokens_per_tableau(table, tokens) * (np.bincount(table.tableau, table.counts) > 0)
    # Equal tableaux share their slots and their probabilities, so after the first generation they are drawn together.
    slots, first_rows = np.flatnonzero(compiled.row >= 0), np.unique(table.tableau, return_index=True)[1]
    pooled = np.bincount(compiled.tableau[compiled.slot[first_rows]], heard, compiled.tableau.max() + 1)

    rng, is_divergent, diverged = np.random.default_rng(chosen.seed), np.zeros(size, bool), 0
    weights, error = np.empty((chains, generations, size)), np.empty((chains, generations))
    block = max(64, 4 * BLOCK_FLOATS // max(len(table.tableau), len(compiled.row)))
    with Progress(chains * generations) as progress:
        for first in range(0, chains, block):
            own = slice(first, min(first + block, chains))
            observed = np.broadcast_to(table.counts, (own.stop - first, len(table.counts)))
            counts = compiled.to_slots(draw_tokens(observed, table.tableau, heard, rng))
            start = np.zeros((len(counts), size))
            for generation in range(generations):
                if generation:
                    log_p = log_probabilities(compiled, problem.grammar, weights[own, generation - 1])[1]
                    # Unrounded, a share a hair above one half would get other draws than one a hair below.
                    shares = np.exp(log_p[:, slots]).astype(np.float32).astype(float)
                    counts[:, slots] = draw_tokens(shares, compiled.tableau[slots], pooled, rng)
                fits = _fit_distinct(problem, priors, counts, start, progress)
                weights[own, generation], error[own, generation] = fits.weights, fits.error
                diverged += int(fits.divergent.any(1).sum())
                is_divergent |= fits.divergent.any(0)
                # Among several optima, starting from the parent would hand on more than the data.
                if priors.convex and problem.grammar.is_convex(compiled.data):
                    start = np.where(fits.divergent.any(1, keepdims=True), 0, fits.weights)
    warn_unconverged(error, lambda chain, generation: f"generation {generation + 1} of chain {chain}")
    warn_divergent(problem.names[is_divergent], diverged, error.size)
    return Generations(weights, list(problem.names), error <= 1, _candidates=Candidates.of(problem))


def _fit_distinct(problem: Problem, priors: Any, counts: np.ndarray, start: np.ndarray, progress: Progress) -> Fits:
    """A fit for each row of counts. Small samples often coincide, and are fitted once."""
    seen: dict[bytes, int] = {}
    twins = [seen.setdefault(sample.tobytes(), row) for row, sample in enumerate(counts)]
    rows, copy = np.unique(twins, return_inverse=True)
    progress(len(counts) - len(rows))
    return problem.fit(priors, counts=counts[rows], start=start[rows], progress=progress).take((copy, 0))
