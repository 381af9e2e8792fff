"""Read a saved posterior."""

import os
from typing import Any

import pandas as pd

from maxent_jax.files.models import read_json
from maxent_jax.files.posteriors import current_posterior, is_posterior
from maxent_jax.fitting.posterior.loo import SCORES
from maxent_jax.results.loading import load_model, model_from_record, read_as, refusing_damage
from maxent_jax.results.model import Model
from maxent_jax.results.posterior import Posterior
from maxent_jax.results.saved_draws import draws_from_record


def _posterior(path: str | os.PathLike[str], record: Any) -> Posterior:
    record = current_posterior(path, record)
    with refusing_damage(path, "posterior", "Sample and save it again."):
        mode, loo = model_from_record(record["mode"]), pd.DataFrame()
        if mode.n and not mode.is_fractional:
            layout = {name: [float if name in SCORES else str] for name in ["Input", "Output", *record["loo"], *SCORES]}
            loo = pd.DataFrame(read_as(record["loo"], layout, "loo"))
            if loo["Freq"].sum() != mode.n or (loo["Freq"] <= 0).any():
                raise ValueError("its leave-one-out scores do not match its tokens")
        name = read_as(record["name"], str, "name")
        return Posterior(name, mode, draws_from_record(record, mode), _find_loo=loo.copy)


def load_posterior(path: str | os.PathLike[str]) -> Posterior:
    """Read the draws that `Posterior.save` wrote. Loading never runs code."""
    return _posterior(path, read_json(path))


def load_saved(path: str | os.PathLike[str]) -> Model | Posterior:
    """Whichever a file holds."""
    return _posterior(path, record) if is_posterior(record := read_json(path)) else load_model(path)
