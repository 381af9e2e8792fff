"""Commands for experiments: build, fit-each, simulate-tableaux and iterate."""

from pathlib import Path
from typing import Any

import click

import maxent_jax as mx
from maxent_jax.cli import flags as shared
from maxent_jax.cli.flags import Flags
from maxent_jax.cli.output import Outcome, refuse_overwriting, reports
from maxent_jax.cli.values import by_constraint, split_names
from maxent_jax.errors import InputError

_tokens = click.option(
    "--tokens", multiple=True, metavar="N", help="For each tableau, or as INPUT=N.  [default: as many as it has]"
)


@click.command(short_help="Make tableaux from candidates and responses.")
@click.argument("candidates", type=shared.PATH)
@click.argument("target", type=shared.PATH)
@click.option("-c", "--constraint", multiple=True, metavar="NAME=EXPRESSION", help="As in '*VoicedCoda=[bdg]$'.")
@click.option("--expressions", type=shared.PATH, help="A table of more: the columns Constraint and Expression.")
@click.option("--responses", type=shared.PATH, help="A row a response: Input, Output and any labels.")
@click.option("--labels", multiple=True, metavar="NAMES", help="The candidates' numbers that are not violations.")
@click.option("--by", multiple=True, metavar="NAMES", help="The responses' labels to keep, or ''.  [default: all]")
@click.option("--candidates-sheet", metavar="NAME", help="Of a workbook.  [default: the only one, or Candidates]")
@click.option("--responses-sheet", metavar="NAME", help="The same, or Responses.")
@click.option("--expressions-sheet", metavar="NAME", help="The same, or Expressions.")
@click.option("--encoding", help="The text encoding, if it is not UTF-8 or UTF-16.")
def build(**flags: Any) -> None:
    """Write tableaux for the Input and Output columns of CANDIDATES to TARGET.

    Each constraint is a regular expression, whose matches in the output are counted.
    """
    read = [flags[name] for name in ("candidates", "expressions", "responses") if flags[name]]
    refuse_overwriting(read, [flags["target"]])
    tableaux = mx.build_tableaux(
        flags["candidates"],
        _expressions(flags),
        flags["responses"],
        labels=split_names(flags["labels"]),
        by=split_names(flags["by"]) if flags["by"] else None,
        **{name: flags[name] for name in ("candidates_sheet", "responses_sheet", "encoding")},
    )
    mx.write_tableaux(tableaux, flags["target"])


def _expressions(flags: Flags) -> dict[str, str]:
    from maxent_jax.files.plain import load_plain

    pairs = [text.partition("=")[::2] for text in flags["constraint"]]
    if flags["expressions"]:
        sheet, encoding = flags["expressions_sheet"], flags["encoding"]
        table, origin = load_plain(flags["expressions"], "expressions", sheet=sheet, encoding=encoding)
        if [name.lower() for name in table.columns[:2]] != ["constraint", "expression"]:
            raise origin.general_error("The first row must name the columns Constraint and Expression.")
        pairs = [*zip(table.iloc[:, 0], table.iloc[:, 1], strict=True), *pairs]
    expressions: dict[str, str] = {}
    for name, expression in pairs:
        if not name.strip() or not expression or name.strip() in expressions:
            raise InputError(f"Give the constraint '{name}' a name of its own and an expression, as in NoCoda=[ptk]$.")
        expressions[name.strip()] = expression
    return expressions


@click.command("fit-each", short_help="Fit each speaker, or each of several files.")
@shared.fitting
@click.argument("more", nargs=-1, type=shared.PATH)
@click.option("--by", "each", metavar="COLUMN", help="The column that splits one FILE, such as Speaker.")
@shared.prior
@reports(plots=True)
def fit_each(flags: Flags) -> Outcome:
    """Fit a grammar to each value of a column of FILE, or to FILE and each of MORE."""
    if bool(flags["each"]) == bool(flags["more"]):
        raise InputError("Give one file and --by with the name of a column, or several files.")
    if flags["each"]:
        data = shared.read(flags)
    else:
        paths = list(dict.fromkeys([flags["file"], *flags["more"]]))
        has_own_names = len({Path(path).stem for path in paths}) == len(paths)
        data = {Path(path).stem if has_own_names else path: _read_or_keep(flags, path) for path in paths}
    fits = mx.fit_each(data, flags["each"], **shared.fit_and_prior_options(flags))
    report = fits.report()
    return Outcome(report.table, report, plot=fits.plot)


def _read_or_keep(flags: Flags, path: str) -> Any:
    """A file's tableaux, or the error that `fit_each` is to report for it."""
    try:
        return shared.read(flags | {"file": path})
    except InputError as error:
        return error


@click.command("simulate-tableaux", short_help="Write tableaux with simulated frequencies.")
@shared.weights
@_tokens
@click.option("--temperature", type=float, default=1.0, show_default=True, help="Divides the weights.")
@click.option("--seed", type=int, default=0, show_default=True, help="Fixes the draws.")
@click.option("-o", "--output", type=shared.PATH, help="Write them here, as for convert, instead of printing CSV.")
def simulate_tableaux(**flags: Any) -> None:
    """Copy the tableaux in FILE, with frequencies drawn from a saved MODEL or --weights."""
    from maxent_jax.files import csv_text

    read = [flags[name] for name in ("file", "frequencies", "saved", "model") if flags[name]]
    refuse_overwriting(read, [flags["output"]] if flags["output"] else [])
    given = shared.weighted(flags)
    del given["tableaux"]  # They hold only the model's constraints.
    source = given.pop("source")
    tableaux = shared.read(flags, columns=[term.column for term in getattr(source, "terms", ())])
    given |= {name: flags[name] for name in ("temperature", "seed")}
    tokens = by_constraint(flags["tokens"], "--tokens")
    simulated = mx.simulate_tableaux(tableaux, source, tokens, **given)
    if flags["output"]:
        mx.write_tableaux(simulated, flags["output"])
    else:
        click.echo(csv_text(simulated), nl=False)


@click.command(short_help="Simulate learning across generations.")
@shared.fitting
@shared.prior
@click.option("--generations", type=int, default=20, show_default=True, help="Learners in a chain.")
@click.option("--chains", type=int, default=100, show_default=True, help="Independent histories.")
@_tokens
@reports(plots=True)
def iterate(flags: Flags) -> Outcome:
    """Fit a sample of FILE, then a sample from that grammar, and so on.

    The table summarises the weights; CSV and JSON list them, a row for each chain and generation.
    """
    import pandas as pd

    chains, generations, tokens = flags["chains"], flags["generations"], by_constraint(flags["tokens"], "--tokens")
    run = mx.iterate_learning(shared.read(flags), generations, chains, tokens, **shared.fit_and_prior_options(flags))
    index = pd.MultiIndex.from_product([range(chains), range(1, generations + 1)], names=["chain", "generation"])
    weights = pd.DataFrame(run.weights.reshape(len(index), -1), index, run.constraints)
    return Outcome(weights.reset_index(allow_duplicates=True), run.report(), plot=run.plot)


COMMANDS = (build, fit_each, simulate_tableaux, iterate)
