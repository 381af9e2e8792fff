"""Compare posteriors by leave-one-out cross-validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from maxent_jax.errors import FitWarning, warn
from maxent_jax.fitting.names import listed
from maxent_jax.fitting.posterior.loo import difference_error, pareto_limit, total_error
from maxent_jax.results.frames import titled
from maxent_jax.results.posterior import LOO_HEADINGS, Posterior

HEADINGS = LOO_HEADINGS | {
    "unit": None,
    "elpd.se": "SE",
    "elpd.delta": "Difference",
    "delta.se": "SE of difference",
    "unreliable": "Unreliable tokens",
}


def compare_loo(posteriors: Sequence[Posterior], names: Sequence[str]) -> pd.DataFrame:
    """For posteriors of the same data: a row each, best first. It warns of whatever makes a score unreliable."""
    tables, rows, notes = [posterior.loo() for posterior in posteriors], [], []
    totals = [table["Freq"] @ table["elpd"] for table in tables]
    best = int(np.argmax(totals))
    for name, posterior, table, total in zip(names, posteriors, tables, totals, strict=True):
        counts, limit = table["Freq"].to_numpy(), pareto_limit(len(posterior.draws))
        unreliable = table[table["pareto_k"] > limit]
        rows.append(
            {
                "model": name,
                "unit": "token",
                "n": counts.sum(),
                "elpd": total,
                "elpd.se": total_error(table["elpd"].to_numpy(), counts),
                "elpd.delta": total - totals[best],
                "delta.se": difference_error(table, tables[best]),
                "p_loo": counts @ table["p_loo"],
                "unreliable": int(unreliable["Freq"].sum()),
            }
        )
        if len(unreliable):
            which = listed(unreliable["Input"] + " → " + unreliable["Output"], 5)
            notes.append(
                f"The score of {name} is unreliable for {which} (Pareto k above {limit:.2g}): one such token sways "
                "the posterior too much. Try a narrower prior, or use cross_validate."
            )
        if not posterior.converged:
            notes.append(f"The chains of {name} have not converged.")
    result = pd.DataFrame(rows).sort_values("elpd", ascending=False, kind="stable", ignore_index=True)
    if note := " ".join(notes):
        warn(note, FitWarning)
        result["note"] = note
    about = "ELPD is the log likelihood of each token when it alone is left out, summed over the tokens."
    return titled(result, "Leave-one-out cross-validation (PSIS)", [about], headings=HEADINGS)
