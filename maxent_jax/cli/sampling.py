"""The command sample."""

from dataclasses import replace
from functools import partial

import click

import maxent_jax as mx
from maxent_jax.cli import flags as shared
from maxent_jax.cli.flags import Flags
from maxent_jax.cli.output import Outcome, reports
from maxent_jax.cli.values import one_prior, split_names
from maxent_jax.errors import InputError


@click.command(short_help="Draw weights from the posterior.")
@shared.fitting
@shared.prior
@click.option("--deviation-prior", metavar="SPEC", help="That of --random's deviations.  [default: gaussian:sigma=2.5]")
@click.option("--chains", type=int, default=4, show_default=True, help="Independent chains.")
@click.option("--draws", type=int, default=1000, show_default=True, help="Draws to keep from each.")
@click.option("--warmup", type=int, default=500, show_default=True, help="Draws that each spends on tuning.")
@click.option("--target-acceptance", type=float, default=0.95, show_default=True, help="Nearer 1, fewer divergences.")
@click.option("--outweighs", multiple=True, metavar="A,B", help="Give the probability that A outweighs B.")
@click.option("--densities", is_flag=True, help="Plot densities, not only intervals.")
@click.option("--name", help="The posterior's name in comparisons. By default, that of --save or of FILE.")
@reports(saves=True, plots=True)
def sample(flags: Flags) -> Outcome:
    """Draw weights from their posterior, given the tableaux in FILE and a prior.

    It prints a summary. The formats csv, excel and json give the draws, a row each. --save keeps the posterior for
    predict and compare.
    """
    pairs = [split_names([pair]) for pair in flags["outweighs"]]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError("--outweighs needs two constraints, as in --outweighs Max,Dep.")
    tableaux = shared.read(flags)
    # A misspelt name is better found before the sampling than after. Slopes and copies have names of their own.
    for name in () if flags["slopes"] or flags["indexed"] else (name for pair in pairs for name in pair):
        if name not in tableaux.columns[3:]:
            raise InputError(f"--outweighs names '{name}', which is not a constraint in {flags['file']}.")
    posterior = mx.sample_posterior(
        tableaux,
        **{name: flags[name] for name in ("chains", "draws", "warmup", "target_acceptance")},
        deviation_prior=flags["deviation_prior"] and one_prior(flags["deviation_prior"]),
        model_name=shared.model_name(flags),
        **shared.fit_and_prior_options(flags),
    )
    summary = posterior.summary()
    notes = [note for note in summary.notes if note not in summary.screen_only]  # The warning has given the cure.
    notes += [f"The probability that {a} outweighs {b} is {posterior.outweighs(a, b):.3f}." for a, b in pairs]
    draws = posterior.parameters().reset_index(allow_duplicates=True)
    plot = partial(posterior.plot, kind="densities" if flags["densities"] else "intervals")
    return Outcome(draws, replace(summary, notes=notes), None, lambda: posterior, plot)


COMMANDS = (sample,)
