"""Leave-one-out cross-validation from one set of draws, by Pareto-smoothed importance sampling (PSIS).

The method is that of Vehtari, Gelman and Gabry (2017). The unit that is left out is one token. All the tokens of one
candidate have the same score, so each candidate is scored once.
"""

import numpy as np
import pandas as pd

from maxent_jax.core.grammars.base import Grammar
from maxent_jax.fitting.posterior.predictive import Random, summarise_draws
from maxent_jax.tableaux.table import Table
from maxent_jax.tableaux.terms import label_text

SCORES = ("Freq", "elpd", "p_loo", "pareto_k")
LEVEL = 0.01
"""If a log probability varies less than this over the draws, any weighting of them gives the same score to within
that. No tail can then be fitted, and none is needed."""


def pareto_limit(draws: int) -> float:
    """The largest Pareto k at which a score can be trusted."""
    return min(0.7, 1 - 1 / np.log10(draws))


def _score(log_p: np.ndarray, chains: int) -> tuple[float, float, float]:
    """From one token's log probability under each draw: elpd, p_loo and the Pareto k."""
    from arviz_stats.base import array_stats
    from scipy.special import logsumexp

    log_weights, k = -log_p - logsumexp(-log_p), 0.0
    if np.ptp(log_p) > LEVEL:
        with np.errstate(all="ignore"):
            efficiency = array_stats.ess(np.exp(log_p - log_p.max()).reshape(chains, -1), method="mean", relative=True)
            try:
                log_weights, k = array_stats.psislw(log_p, r_eff=float(np.clip(efficiency, 0.1, 1)))
            except ValueError:  # The largest ratios are all equal, as when a chain is stuck.
                k = np.inf
    elpd = logsumexp(log_weights + log_p)
    return elpd, logsumexp(log_p) - np.log(len(log_p)) - elpd, np.inf if np.isnan(k) else float(k)


def leave_one_out(table: Table, grammar: Grammar, weights: np.ndarray, random: Random, chains: int) -> pd.DataFrame:
    """A row an observed output: its labels as text, and `SCORES`, of which all but Freq are for each of its tokens."""

    def scores(_: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        return np.transpose([_score(log_p, chains) for log_p in np.ascontiguousarray(outputs.T)])

    rows = np.flatnonzero(table.counts)
    labels = {name: column for name, column in table.extras.items() if name not in ("Hidden", *SCORES)}
    labels = {"Input": table.inputs, "Output": table.outputs} | labels
    found = table.counts[rows], *summarise_draws(table, grammar, weights, random, rows, scores)
    texts = {name: list(map(label_text, column.iloc[rows].tolist())) for name, column in labels.items()}
    return pd.DataFrame(texts | dict(zip(SCORES, found, strict=True)))


def total_error(values: np.ndarray, counts: np.ndarray) -> float:
    """The standard error of a sum in which each value occurs `counts` times."""
    n = counts.sum()
    return float(np.sqrt(counts @ (values - counts @ values / n) ** 2 * n / max(n - 1, 1)))


def difference_error(first: pd.DataFrame, second: pd.DataFrame) -> float:
    """The standard error of the difference in elpd between two results of `leave_one_out` on the same tokens.

    The tables may divide the tokens into rows differently. They are paired by the labels that both have.
    """
    shared = [name for name in first if name in second and name not in SCORES]
    first, second = (table.sort_values(shared, kind="stable") for table in (first, second))
    ends = [table["Freq"].to_numpy().cumsum() for table in (first, second)]
    edges = np.union1d(*ends)
    own, other = (
        table["elpd"].to_numpy()[np.searchsorted(end, edges).clip(max=len(end) - 1)]
        for table, end in zip((first, second), ends, strict=True)
    )
    return total_error(own - other, np.diff(edges, prepend=0))
