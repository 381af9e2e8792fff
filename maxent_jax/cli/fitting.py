"""Commands on single grammars: fit, predict, compare and temperature."""

import click

import maxent_jax as mx
from maxent_jax.cli import flags as shared
from maxent_jax.cli.flags import Flags
from maxent_jax.cli.output import Outcome, reports, rows


@click.command()
@shared.fitting
@shared.prior
@click.option("--name", help="The model's name in comparisons. By default, that of --save or of FILE.")
@reports(saves=True, plots=True)
def fit(flags: Flags) -> Outcome:
    """Fit constraint weights to the tableaux in FILE."""
    model = mx.optimize_weights(shared.read(flags), shared.model_name(flags), **shared.fit_and_prior_options(flags))
    summary = model.summary()
    return Outcome(summary.table, summary, lambda: {"k": model.k} | model.to_record(), lambda: model, model.plot)


@click.command(short_help="Predict each candidate's probability.")
@shared.weights
@click.option("--temperature", type=float, default=1.0, show_default=True, help="Divides the weights.")
@reports(plots=True, formats=("tableaux",))
def predict(flags: Flags) -> Outcome:
    """Predict each candidate's probability from a saved MODEL or --weights.

    The formats tableaux, html and latex lay the result out as linguists print it.
    """
    given = shared.weighted(flags)
    result = mx.predict_probabilities(given.pop("tableaux"), given.pop("source"), flags["temperature"], **given)
    text = result.tableaux() if flags["format"] in ("tableaux", "html", "latex") else result.report()
    table = result.predictions
    return Outcome(table, text, lambda: {"loglik": result.loglik, "predictions": rows(table)}, plot=result.plot)


@click.command()
@click.argument("models", nargs=-1, required=True, type=shared.PATH)
@click.option("--method", type=click.Choice(["lrt", "aic", "aic_c", "bic"]), default="lrt", show_default=True)
@reports()
def compare(flags: Flags) -> Outcome:
    """Compare saved MODELS of the same data."""
    return Outcome(mx.compare_models(*map(mx.load_model, flags["models"]), method=flags["method"]))


@click.command()
@shared.weights
@reports()
def temperature(flags: Flags) -> Outcome:
    """Find the temperature at which a saved MODEL best fits FILE."""
    given = shared.weighted(flags)
    report = mx.fit_temperature(given.pop("tableaux"), given.pop("source"), **given).report()
    return Outcome(report.table[:1], report)


COMMANDS = (fit, predict, compare, temperature)
