"""A batch of finished fits, and the warning for those that did not converge."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from maxent_jax.errors import ConvergenceWarning, warn
from maxent_jax.fitting.names import listed


class Fits(NamedTuple):
    """A batch of fits. Each array has the leading axes (setting, prior)."""

    weights: np.ndarray
    loglik: np.ndarray
    held_out: np.ndarray
    objective: np.ndarray
    error: np.ndarray
    """The estimated error, as a multiple of the promised tolerance."""
    divergent: np.ndarray
    """Which weights have no finite optimum."""
    starts: np.ndarray
    starts_at_best: np.ndarray
    entries: np.ndarray
    """Those of the factor of the offsets' covariance; none without random effects."""

    @property
    def converged(self) -> np.ndarray:
        return self.error <= 1

    def take(self, index: Any) -> "Fits":
        return Fits(*(field[index] for field in self))

    def put(self, index: Any, other: "Fits") -> None:
        for field, values in zip(self, other, strict=True):
            field[index] = values


def warn_unconverged(error: np.ndarray, describe: Callable[..., str]) -> None:
    """One warning for all the fits that fell short. `describe` names a fit from its index in `error`."""
    failed = np.argwhere(~(error <= 1))
    if not len(failed):
        return
    worst = error[~(error <= 1)].max()
    why = (
        f"the error left may be {worst:.3g} times the tolerance"
        if np.isfinite(worst)
        else "the solver found no step that it could trust"
    )
    which = listed(describe(*index) for index in failed[:5]) + (", ..." if len(failed) > 5 else "")
    count = "The fit" if error.size == 1 else f"{len(failed)} of {error.size} fits"
    warn(f"{count} did not converge ({which}): {why}. A narrower prior usually cures this.", ConvergenceWarning)
