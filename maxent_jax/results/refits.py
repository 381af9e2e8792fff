"""The result of refitting a grammar many times."""

import pandas as pd

from maxent_jax.display.headings import interval_heading
from maxent_jax.errors import InputError
from maxent_jax.results.frames import ResultFrame, weight_frame
from maxent_jax.results.report import Report


class Refits(ResultFrame):
    """The result of `bootstrap_weights` and `monte_carlo_weights`: a DataFrame, a row a refit."""

    def summary(self, level: float = 0.95) -> Report:
        """Each weight's mean, standard deviation and median, and the interval that holds this share of the refits."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, as in 0.95, not be {level}.")
        lower, median, upper = (self.quantile(share) for share in ((1 - level) / 2, 0.5, (1 + level) / 2))
        table = pd.DataFrame({"mean": self.mean(), "sd": self.std(), "median": median, "lower": lower, "upper": upper})
        return Report(
            f"{self._about.title or 'Weights'}: {len(self):,} refits, with {level * 100:g}% percentile intervals",
            table.rename_axis("constraint"),
            headings=interval_heading(level),
        )


def as_refits(weights: pd.DataFrame, data: str) -> Refits:
    return weight_frame(weights, f"Weights fitted to {data}", Refits)
