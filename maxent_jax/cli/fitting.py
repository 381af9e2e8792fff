"""Commands on single grammars: fit, predict, compare, tabulate, outranking, offsets and temperature."""

from functools import partial

import click

import maxent_jax as mx
from maxent_jax.cli import flags as shared
from maxent_jax.cli.flags import Flags
from maxent_jax.cli.output import PAPER_FORMATS, Outcome, reports, rows
from maxent_jax.cli.values import split_names
from maxent_jax.errors import InputError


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
@click.option("--inputs", multiple=True, metavar="NAMES", help="Print only the tableaux of these inputs.")
@click.option("--where", multiple=True, metavar="COLUMN=VALUES", help="Or only these, as in Speaker=ann,bo.")
@click.option("--counts", is_flag=True, help="Print the tableaux with their counts.")
@click.option("--short-names", is_flag=True, help="Print them with an OTSoft file's short names.")
@click.option("--pool", multiple=True, metavar="COLUMNS", help="Pool the plot by these.  [default: by violations]")
@click.option("--no-pool", is_flag=True, help="Give every tableau its own points.")
@click.option("--colour", "--color", metavar="COLUMN", help="Colour the points by this.")
@click.option("--point-labels", metavar="COLUMN", help="Name the points by this.")
@reports(plots=True, formats=("tableaux",))
def predict(flags: Flags) -> Outcome:
    """Predict each candidate's probability from a saved MODEL or --weights.

    The formats tableaux, html, latex, markdown and word lay the result out as linguists print it.
    """
    if flags["pool"] and flags["no_pool"]:
        raise InputError("Give either --pool or --no-pool, not both.")
    layout: Flags = {
        "inputs": split_names(flags["inputs"]) or None,
        "where": shared.by_column(flags["where"], "--where", "values", "ann,bo"),
    }
    layout |= {name: flags[name] for name in ("counts", "short_names")}
    if any(layout.values()) and flags["format"] not in ("table", "tableaux", *PAPER_FORMATS):
        raise InputError("--inputs, --where, --counts and --short-names are for printed tableaux. Leave them out.")
    named = [*split_names(flags["pool"]), *(layout["where"] or ()), flags["colour"], flags["point_labels"]]
    given = shared.weighted(flags, columns=[name for name in named if name not in (None, "Input", "Output")])
    result = mx.predict_probabilities(given.pop("tableaux"), given.pop("source"), flags["temperature"], **given)
    as_tableaux = any(layout.values()) or flags["format"] in ("tableaux", *PAPER_FORMATS)
    text, table = result.tableaux(**layout) if as_tableaux else result.report(), result.predictions
    pool = split_names(flags["pool"]) or not flags["no_pool"]
    plot = partial(result.plot, pool=pool, colour=flags["colour"], label=flags["point_labels"])
    return Outcome(table, text, lambda: {"loglik": result.loglik, "predictions": rows(table)}, plot=plot)


@click.command()
@click.argument("models", nargs=-1, required=True, type=shared.PATH)
@click.option("--method", type=click.Choice(["lrt", "aic", "aic_c", "bic", "loo"]), help="[default: lrt, or loo]")
@reports()
def compare(flags: Flags) -> Outcome:
    """Compare saved MODELS of the same data, or saved posteriors."""
    from maxent_jax.results.saved_posterior import load_saved

    return Outcome(mx.compare_models(*map(load_saved, flags["models"]), method=flags["method"]))


@click.command(short_help="Put saved MODELS side by side in one table.")
@click.argument("models", nargs=-1, required=True, type=shared.PATH)
@reports()
def tabulate(flags: Flags) -> Outcome:
    """Put saved MODELS side by side: weights, standard errors, and the fit beneath. Or summarise one posterior."""
    from maxent_jax.results.saved_posterior import load_saved

    report = mx.tabulate(*map(load_saved, flags["models"]))
    return Outcome(report.table, report)


@click.command(short_help="Give the probability that one constraint outranks another.")
@click.argument("saved", metavar="MODEL", type=shared.PATH)
@reports()
def outranking(flags: Flags) -> Outcome:
    """Under a saved Stochastic OT MODEL, the probability that each row's constraint outranks each column's."""
    return Outcome(mx.load_model(flags["saved"]).outranking())


@click.command(short_help="List a mixed model's offsets.")
@click.argument("saved", metavar="MODEL", type=shared.PATH)
@click.option("--by", metavar="COLUMN", help="Whose offsets.  [default: the first column of --random]")
@reports(plots=True)
def offsets(flags: Flags) -> Outcome:
    """List what each speaker or word adds to the weights of a saved MODEL or posterior, with 95% intervals."""
    from maxent_jax.results.saved_posterior import load_saved

    model = load_saved(flags["saved"])
    return Outcome(model.offset_intervals(flags["by"]).reset_index(), plot=partial(model.plot_offsets, flags["by"]))


@click.command()
@shared.weights
@reports()
def temperature(flags: Flags) -> Outcome:
    """Find the temperature at which a saved MODEL best fits FILE."""
    given = shared.weighted(flags)
    report = mx.fit_temperature(given.pop("tableaux"), given.pop("source"), **given).report()
    return Outcome(report.table[:1], report)


COMMANDS = (fit, predict, compare, tabulate, outranking, offsets, temperature)
