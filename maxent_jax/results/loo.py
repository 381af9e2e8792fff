"""Compare posteriors by leave-one-out cross-validation."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from maxent_jax.fitting.names import listed
from maxent_jax.fitting.posterior.loo import difference_error, pareto_limit, total_error
from maxent_jax.results.posterior import Posterior


def compare_loo(posteriors: Sequence[Posterior], names: Sequence[str]) -> tuple[pd.DataFrame, str]:
    """For posteriors of the same data: a row each, best first, and a note of whatever makes the scores unreliable."""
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
    return pd.DataFrame(rows).sort_values("elpd", ascending=False, kind="stable", ignore_index=True), " ".join(notes)
