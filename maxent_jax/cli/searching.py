"""Commands that search for a prior: cv and tune."""

from typing import Any

import click

import maxent_jax as mx
from maxent_jax.cli import flags as shared
from maxent_jax.cli.flags import Flags
from maxent_jax.cli.output import Outcome, reports
from maxent_jax.cli.values import by_constraint, grid_values, number, one_prior, prior_grid, split_names
from maxent_jax.errors import InputError

_scoring = shared.together(
    shared.folds,
    click.option("--test", type=shared.PATH, help="Tableaux to score instead of folds."),
    click.option("--each", metavar="COLUMN", help="Give each of its values a grammar of its own, under one prior."),
)


def _data(flags: Flags) -> dict[str, Any]:
    """The library's arguments for FILE and the `_scoring` flags."""
    if flags["each"] and flags["save"]:
        raise InputError("With --each there are several grammars, and --save keeps one. Leave one of the two out.")
    test = shared.read(flags | {"file": flags["test"], "frequencies": None}) if flags["test"] else None
    return {"tableaux": shared.read(flags), "test": test} | {name: flags[name] for name in ("k", "by", "each")}


@click.command()
@shared.fitting
@click.option("--sigma", metavar="VALUES", help="As in 1,2,5, or FIRST:LAST:COUNT in log steps.  [default: 0.5:100:26]")
@click.option("--mu", metavar="VALUES", help="In the same forms, in even steps.  [default: 0]")
@click.option("--grid-search", is_flag=True, help="Try every mu with every sigma, not in pairs.")
@click.option("--prior", metavar="SPEC", help="Another family, as in laplace:scale=0.1:10:20.")
@_scoring
@reports(saves=True, plots=True)
def cv(flags: Flags) -> Outcome:
    """Cross-validate a grid of priors on FILE. --save keeps the best grammar."""
    grid: dict[str, Any] = {
        f"{name}_values": grid_values(flags[name], f"--{name}", in_log=name == "sigma")
        for name in ("mu", "sigma")
        if flags[name] is not None
    }
    if flags["prior"]:
        if grid:
            raise InputError("Give either --prior, or --sigma and --mu, not both.")
        grid["priors"] = prior_grid(flags["prior"])
    search = mx.cross_validate(
        model_name=shared.model_name(flags),
        grid_search=flags["grid_search"],
        **_data(flags),
        **grid,
        **shared.fit_options(flags),
    )
    return Outcome(search.scores, search.report(), model=lambda: search.model, plot=search.plot)


@click.command()
@shared.fitting
@click.option(
    "--prior", default="gaussian", show_default=True, metavar="SPEC", help="The family, and what is not tuned."
)
@click.option("--mu", multiple=True, metavar="M", help="Its mu, as a list or NAME=M pairs; see --tune mu_factor.")
@click.option("--criterion", type=click.Choice(["cv", "loo", "evidence"]), default="cv", show_default=True)
@click.option("--tune", multiple=True, metavar="NAMES", help="The parameters to tune.  [default: sigma or scale]")
@click.option("--group", multiple=True, metavar="LABEL=NAMES", help="Constraints that share a value; or 'each'.")
@click.option("--limits", metavar="LOW:HIGH", help="The range to search.  [default: 0.1:1000]")
@_scoring
@reports(saves=True, plots=True)
def tune(flags: Flags) -> Outcome:
    """Find the best prior for FILE. --save keeps its grammar."""
    groups: Any = {label: split_names([names]) for label, _, names in (text.partition("=") for text in flags["group"])}
    if flags["group"] != ("each",) and (len(groups) < len(flags["group"]) or not all(groups.values())):
        raise InputError("--group needs a new label and its constraints, as in --group faithfulness=Max,Dep.")
    prior = one_prior(flags["prior"])
    tuned = mx.tune_prior(
        prior=prior.replace(mu=by_constraint(flags["mu"], "--mu")) if flags["mu"] else prior,
        criterion=flags["criterion"],
        tune=split_names(flags["tune"]) or None,
        groups="each" if flags["group"] == ("each",) else groups or None,
        limits=flags["limits"] and tuple(number(end, "--limits") for end in flags["limits"].split(":")),
        model_name=shared.model_name(flags),
        **_data(flags),
        **shared.fit_options(flags),
    )
    table = tuned.parameters.assign(score=tuned.score, parameter=tuned.parameters.index)
    return Outcome(table, tuned.report(), model=lambda: tuned.model, plot=tuned.plot)


COMMANDS = (cv, tune)
