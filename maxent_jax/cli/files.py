"""Commands that write tableaux: convert and example."""

from pathlib import Path
from typing import Any

import click

import maxent_jax as mx
from maxent_jax.cli import flags as shared
from maxent_jax.cli.output import refuse_overwriting
from maxent_jax.errors import InputError

_target = click.argument("target", type=shared.PATH)


@click.command()
@shared.reading
@_target
@click.option("--to", "--format", "to", type=click.Choice(["csv", "otsoft", "excel", "praat"]), help="TARGET's format.")
def convert(**flags: Any) -> None:
    """Write the tableaux in FILE to TARGET, in another format.

    The format follows TARGET's name: .csv, .txt (OTSoft), .xlsx or .OTGrammar (Praat, which also gets a
    .PairDistribution beside it).
    """
    target = flags["target"]
    refuse_overwriting([path for path in (flags["file"], flags["frequencies"]) if path], [target])
    mx.write_tableaux(shared.read(flags), target, format=flags["to"])


@click.command(short_help="Write a published data set to TARGET.")
@click.argument("name", type=click.Choice(["french_onsets", "shona", "schwa"]))
@_target
def example(name: str, target: str) -> None:
    """Write a published data set to TARGET, to try the other commands on."""
    if Path(target).is_file():
        raise InputError(f"{target} exists already. Remove it, or choose another name.")
    mx.write_tableaux(getattr(mx.datasets, name)(), target)


COMMANDS = (convert, example)
