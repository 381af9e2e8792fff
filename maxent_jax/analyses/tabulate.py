"""Make a table for a paper from models, or from any DataFrame or Series."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from maxent_jax.errors import InputError
from maxent_jax.fitting.names import described
from maxent_jax.results.frames import ResultFrame
from maxent_jax.results.given_weights import opened
from maxent_jax.results.model import Model
from maxent_jax.results.posterior import Posterior
from maxent_jax.results.report import Report
from maxent_jax.results.saved_posterior import load_saved
from maxent_jax.results.side_by_side import side_by_side


def tabulate(*results: Any) -> Report:
    """Put models side by side in one table, or make a table of any DataFrame or Series.

    Parameters
    ----------
    *results
        Models or their .json files, a list of them, or a dict that gives each its heading. Or one posterior, or
        one DataFrame or Series, such as ``model.weights``.

    Returns
    -------
    Report
        With `to_latex`, `to_word`, `to_html`, `to_markdown` and `to_text`, and the numbers in `table`. Models have
        their weights with standard errors, then any random effects, then the log likelihood, k, n, AIC and BIC.

    Examples
    --------
    >>> import maxent_jax as mx
    >>> tableaux = mx.datasets.french_onsets()
    >>> basic = mx.optimize_weights(tableaux, constraints=["StarComplex"])
    >>> table = mx.tabulate({"Basic": basic, "Full": mx.optimize_weights(tableaux)})
    >>> table.table.loc["loglik", ["Basic", "Full"]].round(1).tolist()
    [-259.0, -228.8]
    """
    given = opened(results[0], load_saved) if len(results) == 1 else results
    if isinstance(given, Posterior):
        return given.summary()
    if isinstance(given, ResultFrame):
        title, notes, headings, as_typed = given._about
        return Report(title, given, paper_notes=notes, headings=headings, as_typed=as_typed)
    if isinstance(given, pd.Series):
        given = given.to_frame("" if given.name is None else given.name)
        if given.index.names == [None] and not given.index.equals(pd.RangeIndex(len(given))):
            given = given.rename_axis("")  # Numbers such as a speaker's are labels, and must be printed.
    if isinstance(given, pd.DataFrame):
        names = {*given.columns, *given.index.names} - {"constraint", "weight", "std_error"}
        return Report("", given, as_typed=names)
    items = given.values() if isinstance(given, Mapping) else given if isinstance(given, list | tuple) else [given]
    models = list(map(opened, items))
    if not models or not all(isinstance(model, Model) for model in models):
        found = next((described(model) for model in models if not isinstance(model, Model)), "nothing")
        raise InputError(
            f"tabulate takes models, as in tabulate(basic, full), or one DataFrame or Series, not {found}."
        )
    own = list(map(str, given)) if isinstance(given, Mapping) else [model.name for model in models]
    uses = Counter(own)
    return side_by_side({f"{name} ({at + 1})" if uses[name] > 1 else name: models[at] for at, name in enumerate(own)})
