"""Turn priors as users write them into arrays in column order, with a leading axis for the batch."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from maxent_jax.analyses.names import per_constraint
from maxent_jax.analyses.options import FitAndPriorOptions
from maxent_jax.core.priors import Gaussian, Prior
from maxent_jax.errors import InputError
from maxent_jax.files import read_bias
from maxent_jax.tableaux.table import Table


def bind(table: Table, prior: Prior) -> Prior:
    """The prior with each parameter as an array in column order."""
    if not isinstance(prior, Prior):
        raise InputError(f"A prior must come from maxent_jax.priors, as in priors.Gaussian(sigma=3), not be {prior!r}.")
    values = {
        name: per_constraint(table, value, name, default=0 if name == "mu" else None)
        for name, value in prior.parameters.items()
    }
    return type(prior)(**values)


def single_prior(table: Table, options: FitAndPriorOptions) -> Prior | None:
    """The one prior that the options describe, bound, or None."""
    mu, sigma = options.mu, options.sigma
    if (options.prior is not None) + (options.bias_input is not None) + (mu is not None or sigma is not None) > 1:
        raise InputError("Give the prior in one way only: as mu and sigma, as bias_input, or as prior.")
    if options.prior is not None:
        return bind(table, options.prior)
    if options.bias_input is not None:
        bias = read_bias(options.bias_input)
        mu, sigma = (per_constraint(table, bias[["Constraint", name]], "The bias table") for name in ("Mu", "Sigma"))
    if sigma is None and mu is not None:
        raise InputError("mu has no effect without sigma. Give sigma too, such as sigma=10.")
    return None if sigma is None else bind(table, Gaussian(0.0 if mu is None else mu, sigma))


def stack(priors: Sequence[Prior | None], size: int) -> Prior:
    """Bound priors of one family as one batch. None stands for no prior, which is an infinitely wide Gaussian."""
    flat = Gaussian(np.zeros(size), np.full(size, np.inf))
    return jax.tree.map(lambda *leaves: np.stack(leaves), *(flat if prior is None else prior for prior in priors))


def pick(priors: Prior, index: Any) -> Prior:
    """Index a batch of priors."""
    return jax.tree.map(lambda leaf: leaf[index], priors)


def unpenalised(priors: Prior) -> np.ndarray:
    """(prior, constraint or 1): which weights each prior of a batch leaves entirely to the data."""
    if isinstance(priors, Gaussian):
        return np.isinf(priors.sigma).reshape(len(priors.sigma), -1)
    return np.zeros((len(jax.tree.leaves(priors)[0]), 1), bool)
