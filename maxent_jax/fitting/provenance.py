"""What a model keeps of its data, so that it can be compared with others once the data are gone."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.fitting.identification.redundancy import dense
from maxent_jax.fitting.priors import stack
from maxent_jax.fitting.problem import Problem
from maxent_jax.tableaux.cells import label_codes
from maxent_jax.tableaux.identity import column_probe, observations_digest, parse_keys, probe

SPARE_PROBES = 4
"""With this many more probes than dimensions, a sketch all but surely loses none of them."""


@dataclass(frozen=True)
class Provenance:
    """What is needed to compare a model with others once its data are gone."""

    observations: str
    columns: list[float]
    """A checksum of each constraint's violations."""
    prior_cost: float
    """How much log likelihood the prior costs."""


def prior_cost(
    problem: Problem,
    prior: Prior | None,
    loglik: float,
    present: np.ndarray | None = None,
    *,
    start: np.ndarray | None = None,
) -> float:
    """How much log likelihood a fit would gain without its prior."""
    if (prior is None and problem.indexed_prior is None) or np.isinf(loglik):
        return 0.0
    present, start = (None if row is None else row[None] for row in (present, start))
    problem = replace(problem, options=replace(problem.options, indexed_prior=None))
    fits = problem.fit(stack([None], len(problem.lower)), present=present, start=start, likelihood_only=True)
    return max(0.0, fits.loglik.item() - loglik)


def find_provenance(problem: Problem, prior: Prior | None, loglik: float) -> Provenance:
    """Fingerprint the data, and refit without the prior to see whether it matters."""
    compiled, table = problem.compiled, problem.table
    columns = compiled.to_slots(column_probe(table)[None])[0] @ compiled.matrix
    return Provenance(observations_digest(table), columns.tolist(), prior_cost(problem, prior, loglik))


def find_sketch(problem: Problem, length: int) -> np.ndarray | None:
    """(probe, constraint): the violations, compressed so as to keep every linear relation among the columns.

    Each probe is a random sum of the observed tableaux' rows, less their tableau's mean. The random numbers come from
    the rows' labels, so two models of the same data get the same probes. There are `length`, or fewer if that is
    enough. It is None if the grammar does not follow harmony, or if rows with the same labels differ in violations.
    """
    compiled, table = problem.compiled, problem.table
    if not problem.grammar.follows_harmony:
        return None
    rows = np.flatnonzero(np.bincount(table.tableau, table.counts)[table.tableau])
    violations = pd.DataFrame(dense(compiled.matrix[compiled.slot[rows]]))
    centred = (violations - violations.groupby(table.tableau[rows]).transform("mean")).to_numpy()
    labels = [table.inputs, table.outputs, *([] if table.first_parse is None else [table.extras["Hidden"]])]
    _, first, copy = np.unique(
        np.stack([label_codes(column)[rows] for column in labels]), axis=1, return_index=True, return_inverse=True
    )
    if (np.abs(centred - centred[first][copy.ravel()]) > 1e-9 * np.abs(centred).max(0, initial=0)).any():
        return None
    keys, centred = parse_keys(table, rows[first]), centred[first]
    return np.array([probe(keys, number) @ centred for number in range(min(length, len(keys) + SPARE_PROBES))])
