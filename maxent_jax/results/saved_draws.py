"""Draws as plain dicts and packed arrays, and back."""

from typing import Any

import numpy as np

from maxent_jax.files.posteriors import pack, unpack
from maxent_jax.fitting.posterior.draws import LEAST_CHAINS, LEAST_DRAWS, Draws, Plan
from maxent_jax.fitting.posterior.offsets import OffsetDraws
from maxent_jax.results.loading import read_as
from maxent_jax.results.model import Model
from maxent_jax.results.saved_priors import prior_from_record, prior_record

_PLAN = {"chains": int, "draws": int, "warmup": int, "target_acceptance": float}


def draws_record(draws: Draws) -> dict[str, Any]:
    """The arrays' shapes follow from the plan and from the mode."""
    prior = draws.plan.deviation_prior
    return {name: getattr(draws.plan, name) for name in _PLAN} | {
        "deviation_prior": None if prior is None else prior_record(prior),
        "modes": draws.modes,
        "weights": pack(draws.weights),
        "random": [{name: pack(array) for name, array in own._asdict().items()} for own in draws.random],
        "statistics": {name: pack(array) for name, array in draws.statistics.items()},
    }


def draws_from_record(record: dict[str, Any], mode: Model) -> Draws:
    """The inverse of `draws_record`. A damaged record raises a built-in error."""
    prior = None if record["deviation_prior"] is None else prior_from_record(record["deviation_prior"], 0)
    plan = Plan(**read_as(record, _PLAN, "it"), deviation_prior=prior)
    if plan.chains < LEAST_CHAINS or plan.draws < LEAST_DRAWS or len(record["random"]) != len(mode.random):
        raise ValueError("its draws do not match its model")
    count = plan.chains * plan.draws
    weights = unpack(record["weights"], count, len(mode.lower))
    random = tuple(
        OffsetDraws(unpack(own["factors"], count, *each.factor.shape), unpack(own["offsets"], count, *each.modes.shape))
        for own, each in zip(record["random"], mode.random, strict=True)
    )
    names = dict.fromkeys([*record["statistics"], "diverging"])
    statistics = {name: unpack(record["statistics"][name], plan.chains, plan.draws) for name in names}
    arrays = [weights, statistics["diverging"], *(array for own in random for array in own)]
    if not all(np.isfinite(array).all() for array in arrays) or ((weights < mode.lower) | (weights > mode.upper)).any():
        raise ValueError("some of its draws are impossible")
    return Draws(plan, weights, random, statistics, read_as(record["modes"], int, "modes"))
