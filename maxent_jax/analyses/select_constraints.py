"""Search for the best subset of the constraints."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from maxent_jax.core.priors import Prior
from maxent_jax.errors import FitWarning, InputError, warn
from maxent_jax.fitting.criteria import CRITERIA, caution
from maxent_jax.fitting.fits import warn_unconverged
from maxent_jax.fitting.folds import label_columns
from maxent_jax.fitting.held_out import choose_folds
from maxent_jax.fitting.names import position
from maxent_jax.fitting.options import FitAndPriorOptions, takes
from maxent_jax.fitting.priors import single_prior
from maxent_jax.fitting.problem import Problem
from maxent_jax.fitting.progress import Progress
from maxent_jax.fitting.provenance import prior_cost
from maxent_jax.fitting.subsets import Scored, SubsetScorer
from maxent_jax.results.fitted import fit_model, name_of
from maxent_jax.results.model import Model
from maxent_jax.results.selection import Selection
from maxent_jax.tableaux.columns import as_names

METHODS = ("forward", "backward", "exhaustive")
MAX_FITS = 2**20
BLOCK_SUBSETS = 2**14
"""An exhaustive search fits this many subsets in one batch."""


@takes(FitAndPriorOptions)
def select_constraints(
    tableaux: Any,
    method: str = "forward",
    criterion: str = "bic",
    *,
    keep: Iterable[str] | str | None = None,
    k: int = 5,
    by: str = "token",
    folds: Any = None,
    model_name: str | None = None,
    **options: Any,
) -> Selection:
    """Find the subset of the constraints that scores best. An excluded constraint is absent, noise and all.

    Ties go to the smaller subset, then to the first by name. The empty grammar competes too.

    Parameters
    ----------
    tableaux
        A DataFrame, or the path of a file that `read_tableaux` reads.
    method
        "forward" adds the best constraint until none helps, and "backward" removes the worst until each is needed.
        "exhaustive" tries every subset, if that takes no more than 2**20 fits.
    criterion
        "bic", "aic", "aic_c", or "cv" for the held-out log likelihood, on the same folds for every subset.
    keep
        Constraints that every subset has. Those in `fixed` are kept too.
    k, by, folds
        For "cv", as in `cross_validate`.
    model_name
        The name of the chosen model. By default, that of the file.

    Returns
    -------
    Selection
        The chosen `model`, and the `scores` of every subset that was tried.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> list(mx.select_constraints(mx.datasets.french_onsets(), "exhaustive").model.weights.index)
    ['StarComplex', 'MaxStressed', 'SSP']
    """
    for what, value, known in (("method", method, METHODS), ("criterion", criterion, (*CRITERIA, "cv"))):
        if value not in known:
            raise InputError(f"There is no {what} {value!r}. Choose from {', '.join(known)}.")
    if criterion != "cv" and (folds is not None or by != "token" or k != 5):
        raise InputError(f"k, by and folds have no effect on {criterion}. Leave them out, or use criterion='cv'.")
    chosen = FitAndPriorOptions(**options)
    if chosen.slopes or chosen.indexed:
        raise InputError("select_constraints takes neither slopes nor indexed. Test them with drop_constraints.")
    problem = Problem.read(tableaux, chosen, labels=label_columns(by))
    prior = single_prior(problem.table, chosen)
    needs_all = prior is not None and prior.subset(np.ones(len(problem.lower), bool)) is None
    if needs_all and problem.grammar.has_noisy_weights:
        raise InputError(
            "Under NHG an excluded constraint leaves the grammar, but a custom prior needs every weight. "
            "Use a built-in prior, or test the constraints with drop_constraints."
        )
    is_kept = problem.lower == problem.upper
    is_kept[[position(problem.table, name, "keep") for name in as_names(() if keep is None else keep)]] = True
    held_out = choose_folds(problem, k, by, folds) if criterion == "cv" else None
    scorer = SubsetScorer(problem, prior, criterion, held_out)

    rounds = _exhaustive(scorer, is_kept) if method == "exhaustive" else _stepwise(scorer, is_kept, method == "forward")
    tried = Scored.join(rounds)
    warn_unconverged(tried.error, lambda row: scorer.describe(tried.present[row]))
    order = scorer.rank(tried)
    if np.isinf(tried.loss[order[0]]):
        raise InputError(
            f"No subset that was tried has a finite {criterion}: each makes an observed candidate impossible"
            f"{', or has too many weights for the tokens' * (criterion == 'aic_c')}. Try another method, or keep fewer."
        )
    scores = _table(scorer, tried, order)
    if method != "exhaustive":
        scores["step"] = np.repeat(np.arange(len(rounds)), [len(each.loss) for each in rounds])[order]
    model = _fit_subset(problem, prior, tried.present[order[0]], name_of(tableaux, model_name))

    note = ""
    if criterion != "cv":
        # A prior may spare the winner, yet hold back a rival that would otherwise have won.
        rows = {"the best-fitting subset": tried.loglik.argmax(), "the largest subset": tried.present.sum(1).argmax()}
        rows = {"the chosen subset": order[0]} | {name: row for name, row in rows.items() if row != order[0]}
        costs = {name: prior_cost(problem, prior, tried.loglik[at], tried.present[at]) for name, at in rows.items()}
        if note := caution(model.is_fractional, costs):
            warn(note, FitWarning)
            scores["note"] = note
    return Selection(model, scores, held_out, method, criterion, note)


def _exhaustive(scorer: SubsetScorer, is_kept: np.ndarray) -> list[Scored]:
    open_ = np.flatnonzero(~is_kept)
    count = 2 ** len(open_)
    if count * scorer.fits_each > MAX_FITS:
        size = f"2**{len(open_)}" + (f" = {count:,}" if len(open_) < 80 else "")
        each = f" of {scorer.fits_each} fits each" * (scorer.fits_each > 1)
        raise InputError(
            f"An exhaustive search over {len(open_)} constraints has {size} subsets{each}, and the limit is "
            f"{MAX_FITS:,} fits. Use method='forward' or 'backward', or narrow the choice with keep or constraints."
        )
    blocks = []
    with Progress(count * scorer.fits_each) as progress:
        for first in range(0, count, BLOCK_SUBSETS):
            # In Gray code neighbours differ in one constraint, so each fit is a good start for the next.
            number = np.arange(first, min(first + BLOCK_SUBSETS, count))[:, None]
            present = np.tile(is_kept, (len(number), 1))
            present[:, open_] = (number ^ number >> 1) >> np.arange(len(open_)) & 1
            blocks.append(scorer.score(present, None, progress)[0])
    return blocks


def _stepwise(scorer: SubsetScorer, is_kept: np.ndarray, is_forward: bool) -> list[Scored]:
    choices = int(np.sum(~is_kept))
    with Progress((1 + choices * (choices + 1) // 2) * scorer.fits_each) as progress:
        current, weights = scorer.score((is_kept | (not is_forward))[None], None, progress)
        rounds = [current]
        while len(moves := np.flatnonzero(~is_kept & (current.present[0] != is_forward))):
            present = current.present ^ (moves[:, None] == np.arange(len(is_kept)))
            neighbours, fitted = scorer.score(present, weights, progress)
            rounds.append(neighbours)
            best = scorer.rank(neighbours)[:1]
            # A subset without a finite score is no place to stop.
            if np.isfinite(current.loss[0]) and scorer.rank(Scored.join([current, neighbours.take(best)]))[0] == 0:
                break
            current, weights = neighbours.take(best), fitted[best]
    return rounds


def _table(scorer: SubsetScorer, tried: Scored, order: np.ndarray) -> pd.DataFrame:
    names, (present, loglik, loss, _) = scorer.problem.table.constraints, tried.take(order)
    column, sign = ("mean_ll_test", -1) if scorer.criterion == "cv" else (CRITERIA[scorer.criterion], 1)
    columns = {"constraints": [tuple(compress(names, row)) for row in present.tolist()], "k": scorer.free(present)}
    delta = np.maximum(loss - loss[0], 0)
    return pd.DataFrame(columns | {"loglik": loglik, column: sign * loss, f"{column}.delta": delta})


def _fit_subset(problem: Problem, prior: Prior | None, present: np.ndarray, name: str) -> Model:
    kept = None if prior is None else prior.subset(present)
    if prior is not None and kept is None:  # Such a prior needs all its weights, so the excluded stay, at 0.
        lower, upper = (np.where(present, bound, 0) for bound in (problem.lower, problem.upper))
        return fit_model(replace(problem, lower=lower, upper=upper), prior, name)
    names = tuple(problem.names[present])
    table = replace(problem.table, compact=problem.table.compact[:, present], constraints=names)
    subset = Problem.of(table, replace(problem.options, fixed=None, upper_bound=None, allow_negative_weights=False))
    subset = replace(subset, lower=problem.lower[present], upper=problem.upper[present])
    return fit_model(subset, kept, name)
