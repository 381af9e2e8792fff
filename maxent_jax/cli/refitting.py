"""Commands that refit a grammar many times: drop, select, bootstrap and simulate."""

from dataclasses import replace
from functools import partial
from typing import Any

import click

import maxent_jax as mx
from maxent_jax.cli import flags as shared
from maxent_jax.cli.flags import Flags
from maxent_jax.cli.output import Outcome, reports
from maxent_jax.cli.values import split_names

_number = click.option("-n", "--number", type=int, default=1000, show_default=True, help="How many refits.")


@click.command()
@shared.fitting
@shared.prior
@reports()
def drop(flags: Flags) -> Outcome:
    """Test each constraint by fitting FILE without it."""
    return Outcome(mx.drop_constraints(shared.read(flags), **shared.fit_and_prior_options(flags)))


@click.command()
@shared.fitting
@shared.prior
@click.option(
    "--method", type=click.Choice(["forward", "backward", "exhaustive"]), default="forward", show_default=True
)
@click.option("--criterion", type=click.Choice(["bic", "aic", "aic_c", "cv"]), default="bic", show_default=True)
@click.option("--keep", multiple=True, metavar="NAMES", help="Constraints that every subset has.")
@shared.folds
@reports(saves=True, plots=True)
def select(flags: Flags) -> Outcome:
    """Find the subset of the constraints that scores best on FILE."""
    found = mx.select_constraints(
        shared.read(flags),
        keep=split_names(flags["keep"]),
        model_name=shared.model_name(flags),
        **{name: flags[name] for name in ("method", "criterion", "k", "by")},
        **shared.fit_and_prior_options(flags),
    )
    report = found.report()
    if flags["format"] == "table" and flags["digits"] is None and flags["caption"] is None:
        report = replace(report, notes=[*report.notes, "", *str(found.model.report()).split("\n")])
    return Outcome(found.scores, report, None, lambda: found.model, found.model.plot)


def _refits(weights: Any) -> Outcome:
    return Outcome(weights, weights.summary(), plot=partial(mx.plot_resamples, weights))


@click.command()
@shared.fitting
@shared.prior
@_number
@shared.by
@reports(plots=True)
def bootstrap(flags: Flags) -> Outcome:
    """Refit resamples of FILE. The table summarises them; CSV and JSON list them."""
    options = shared.fit_and_prior_options(flags)
    return _refits(mx.bootstrap_weights(shared.read(flags), flags["number"], by=flags["by"], **options))


@click.command()
@shared.fitting
@click.argument("saved", metavar="[MODEL]", type=shared.PATH, required=False)
@click.option("--model", type=shared.PATH, help="A model that --save wrote; the same as MODEL.")
@shared.prior
@_number
@reports(plots=True)
def simulate(flags: Flags) -> Outcome:
    """Refit data that are simulated from a saved MODEL, or else from the grammar fitted to FILE.

    The refits use MODEL's grammar and constraints, unless --grammar or --constraints says otherwise. Give any prior and
    bounds again.
    """
    options = shared.fit_and_prior_options(flags)
    if flags["saved"] or flags["model"]:
        given = shared.weighted(flags | {"weights": (), "constraints": ()})
        predictions = mx.predict_probabilities(given["tableaux"], given["source"], points=flags["points"])
        options["grammar"] = flags["grammar"]
        if flags["constraints"]:
            options["tableaux"] = shared.read(flags, columns=[term.column for term in given["source"].terms])
    else:
        tableaux = shared.read(flags)
        predictions = mx.predict_probabilities(tableaux, mx.optimize_weights(tableaux, **options))
    return _refits(mx.monte_carlo_weights(predictions, flags["number"], **options))


COMMANDS = (drop, select, bootstrap, simulate)
