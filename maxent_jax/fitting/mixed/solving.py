"""Fit a batch with random effects: lengthen each setting by the factor's entries, and then score held-out data."""

from typing import Any

import numpy as np

from maxent_jax.core.mixed.grammar import Marginal
from maxent_jax.core.priors import Prior
from maxent_jax.core.priors.leading import Leading
from maxent_jax.core.run.fits import solve
from maxent_jax.core.run.modes import survey_fits
from maxent_jax.core.run.threads import one_blas_thread
from maxent_jax.core.solver.state import Setting
from maxent_jax.fitting.mixed.averaging import average_log_probabilities, pool_outputs
from maxent_jax.fitting.mixed.effects import RandomEffects, output_slots

AIM = 1e-5
"""The share of the tolerance that every fit aims at. The stopping rule needs the room, since its curvature is not
exact, and it does not see the held-out score."""
REUSE = 4
"""The curvature costs more than an evaluation and gains little from being renewed, so it serves this many steps."""


def solve_mixed(
    random: RandomEffects, setting: Any, priors: Prior, entries: np.ndarray | None, **options: Any
) -> tuple[Any, np.ndarray]:
    """As `solve`, for padded settings. Returns the factors' entries too, or holds them at `entries` (setting, entry).

    A fit that `is_cold` has failed once, so it gets the exact Hessian.
    """
    compiled, size = random.compiled, options["size"]
    design: Any = random.design
    width, total = compiled.width, len(design.scale)

    def lengthen(field: np.ndarray, more: Any) -> np.ndarray:
        rows = max(len(field), len(np.atleast_2d(more)))
        return np.hstack([np.broadcast_to(field, (rows, width)), np.broadcast_to(more, (rows, total - width))])

    # The likelihood is level wherever a deviation is 0, so no fit may start from another's factor.
    lower, upper, start = (-np.inf, np.inf, random.start) if entries is None else [entries] * 3
    longer: Any = (
        setting.counts,
        np.zeros_like(setting.held_out),
        lengthen(setting.lower, lower),
        lengthen(setting.upper, upper),
        lengthen(setting.present, 1.0),
        lengthen(np.nan_to_num(setting.start), start),
        None if setting.seeds is None else lengthen(setting.seeds, 0.0),
    )
    is_scored = setting.held_out.any()
    options |= {"size": total, "reuse": REUSE, "aim": AIM}
    with one_blas_thread:  # Waking its threads for each of many small inverses would cost more than they do.
        found: Any = solve(
            Marginal(is_exact=options["is_cold"]), design, Setting(*longer), Leading(priors, width, total), **options
        )
    if is_scored:
        found = found._replace(held_out=_score(random, design, setting, found.weights))
    return found._replace(weights=found.weights[..., :size]), found.weights[..., width:]


def _score(random: RandomEffects, design: Any, setting: Any, parameters: np.ndarray) -> np.ndarray:
    """(setting, prior): the log likelihood of the held-out counts, as a prediction from each fit would give it."""
    compiled, (settings, priors, total) = random.compiled, parameters.shape
    table, parameters = compiled.table, parameters.reshape(-1, total)
    trained, tested = (np.arange(settings * priors) // (settings * priors // len(counts)) for counts in setting[:2])

    def score(fit: int, offsets: np.ndarray) -> float:
        held_out, (weights, entries) = setting.held_out[tested[fit]], np.split(parameters[fit], [compiled.width])
        slots = np.flatnonzero(compiled.totals(held_out))
        tableau, violations = compiled.tableau[slots], design.violations[:, slots]
        harmony = (compiled.matrix @ weights[: len(table.constraints)])[slots] + sum(violations * offsets[:, tableau])
        if not np.isfinite(harmony).all():
            return np.nan
        is_new = random.tokens(setting.counts[trained[fit]])[design.effect[:, tableau]] == 0
        log_p = average_log_probabilities(harmony, (violations * is_new).T @ random.factor(entries), tableau)
        return pool_outputs(log_p, output_slots(compiled)[slots], len(held_out))[held_out > 0] @ held_out[held_out > 0]

    def reduce(fits: np.ndarray, _: np.ndarray, offsets: np.ndarray, *__: np.ndarray) -> list[np.ndarray]:
        return [np.array(list(map(score, fits, offsets)))]

    return survey_fits(design, setting.counts, trained, parameters, reduce=reduce)[0].reshape(settings, priors)
