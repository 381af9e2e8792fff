"""Draw from the posterior of a grammar's weights."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxent_jax.core.priors import Prior
from maxent_jax.core.solver.tolerance import PRECISE
from maxent_jax.errors import ConvergenceWarning, FitWarning, InputError, warn
from maxent_jax.fitting.names import whole_number
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.posterior.draws import LEAST_CHAINS, LEAST_DRAWS, Plan
from maxent_jax.fitting.posterior.loo import leave_one_out
from maxent_jax.fitting.posterior.offsets import check_deviation_prior
from maxent_jax.fitting.posterior.refusals import refuse_improper, refuse_sampled
from maxent_jax.fitting.priors import single_prior, stack
from maxent_jax.fitting.problem import Problem, read_table
from maxent_jax.results.fitted import model_of, name_of
from maxent_jax.results.posterior import Posterior
from maxent_jax.results.posterior_predictions import matched_offsets


@takes(FitAndPriorOptions)
def sample_posterior(
    tableaux: Any,
    chains: int = 4,
    draws: int = 1000,
    *,
    warmup: int = 500,
    target_acceptance: float = 0.95,
    deviation_prior: Prior | None = None,
    model_name: str | None = None,
    **options: Any,
) -> Posterior:
    """Draw weights from the posterior, whose density is proportional to ``exp(loglik - penalty)`` within the bounds.

    It uses BlackJAX's No-U-Turn sampler, and warns if the chains have not converged. With `random`, the offsets and
    their deviations are sampled too, instead of being integrated out.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    chains
        How many independent chains to run: 2 or more.
    draws
        How many draws to keep from each.
    warmup
        How many draws each chain first spends on tuning the sampler.
    target_acceptance
        Nearer to 1, the sampler takes shorter steps, which are slower and diverge less.
    deviation_prior
        With `random`, the prior of each standard deviation, cut off at 0. By default ``priors.Gaussian(sigma=2.5)``.
    model_name
        The posterior's name in comparisons. By default, that of the file.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> posterior = mx.sample_posterior(mx.datasets.french_onsets(), sigma=3)
    >>> posterior.outweighs("MaxStressed", "SSP") > 0.5
    True
    """
    chosen = FitAndPriorOptions(**options)
    if not isinstance(target_acceptance, float | np.floating) or not 0 < target_acceptance < 1:
        raise InputError(f"target_acceptance must lie between 0 and 1, as in 0.99, not be {target_acceptance!r:.80}.")
    plan = Plan(
        whole_number(chains, "chains", LEAST_CHAINS),
        whole_number(draws, "draws", LEAST_DRAWS),
        whole_number(warmup, "warmup", LEAST_DRAWS),
        float(target_acceptance),
        check_deviation_prior(deviation_prior, bool(chosen.random)),
    )
    problem = Problem.of(read_table(tableaux, chosen), chosen, may_be_empty=chosen.has_prior)
    table, prior = problem.table, single_prior(problem.table, chosen)
    priors = stack([prior], len(problem.lower))
    refuse_sampled(problem)
    refuse_improper(problem, priors)
    if not table.frequencies.any():
        warn("There are no observations: every frequency is 0. The draws are from the prior alone.", FitWarning)

    from maxent_jax.fitting.posterior.sampling import sample  # Nothing else needs BlackJAX, which is slow to import.

    best = problem.fit(priors, aim=PRECISE)
    mode = model_of(problem, prior, best, name_of(tableaux, model_name))
    found = sample(problem, priors, best, mode.random, plan)
    # Scores are found when they are asked for, by when the caller may have changed the frame that the table views.
    kept = replace(table, compact=table.compact.copy(), extras={k: v.copy() for k, v in table.extras.items()})
    loo = partial(leave_one_out, kept, problem.grammar, found.weights, matched_offsets(table, mode, found), plan.chains)
    posterior = Posterior(mode.name, mode, found, _find_loo=loo)
    if posterior.trouble:
        warn(posterior.trouble, ConvergenceWarning)
    return posterior
