"""Whether chains have converged, by the checks of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021)."""

import numpy as np
import pandas as pd

from maxent_jax.fitting.names import listed
from maxent_jax.fitting.posterior.draws import Draws

MAX_R_HAT = 1.01
LEAST_ESS = 400
APART = 1.2
"""An R-hat above this is seldom a matter of too few draws."""


def diagnose(values: pd.DataFrame, chains: int) -> pd.DataFrame:
    """For each column: the rank-normalised split R-hat, and bulk and tail effective sizes. NaN if it is constant."""
    from arviz_stats.base import array_stats

    varies = np.ptp(values.to_numpy(), axis=0) > 0
    by_chain = values.to_numpy().T[varies].reshape(-1, chains, len(values) // chains)
    found = np.full((values.shape[1], 3), np.nan)
    if varies.any():
        with np.errstate(divide="ignore", invalid="ignore"):  # A chain that never moved has no variance.
            tail = array_stats.ess(by_chain, method="tail", prob=(0.05, 0.95))
            found[varies] = np.transpose([array_stats.rhat(by_chain), array_stats.ess(by_chain), tail])
    return pd.DataFrame(found, values.columns, ["r_hat", "ess", "ess_tail"])


def find_trouble(diagnostics: pd.DataFrame, draws: Draws) -> tuple[str, str]:
    """From the diagnostics of the free parameters: what failed, and what to try. Both are empty if nothing did."""
    plan, faults, cures = draws.plan, [], []
    r_hat = diagnostics["r_hat"].fillna(np.inf).sort_values(ascending=False)
    ess = diagnostics[["ess", "ess_tail"]].fillna(0).min(axis=1).sort_values()
    if len(high := r_hat[r_hat > MAX_R_HAT]):
        faults.append(f"R-hat is above {MAX_R_HAT} for {listed(high.index, 5)} (at worst {high.iloc[0]:.3f})")
    if len(low := ess[ess < LEAST_ESS]):
        faults.append(
            f"there are under {LEAST_ESS} effective draws of {listed(low.index, 5)} (at worst {low.iloc[0]:.0f})"
        )
    if faults:
        cures.append(f"draws={4 * plan.draws} and warmup={2 * plan.warmup}")
    if divergences := int(draws.statistics["diverging"].sum()):
        faults.append(f"{divergences:,} of {len(draws.weights):,} trajectories diverged")
        cures.append(f"target_acceptance={1 - (1 - plan.target_acceptance) / 5:.10g}")
    if not faults:
        return "", ""
    cure = f"Try {', with '.join(cures)}, or a narrower prior."
    if draws.modes > 1 and r_hat.iloc[0] > APART:
        cure = (
            f"They began at {draws.modes} different modes and have not mixed, so the draws do not tell how likely each "
            "is. Describe each chain by itself, or choose among the modes with a prior or with fixed weights."
        )
    return f"The chains have not converged: {'; '.join(faults)}.", cure
