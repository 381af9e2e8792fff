"""Where a command's results go: the terminal, a file, a saved model and a picture."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from maxent_jax.cli.flags import Decorator, Flags, together
from maxent_jax.errors import InputError

_READ = ("file", "frequencies", "bias", "grammar_tool_bias", "saved", "model", "models")
_WRITTEN = ("output", "save", "plot")
_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "json", ".tex": "latex", ".html": "html"}


class Outcome(NamedTuple):
    """What a command found. The callables run only if their result is asked for."""

    table: Any
    """The DataFrame for CSV and JSON."""
    text: Any = None
    """What to print instead of the bare table."""
    record: Callable[[], Any] | None = None
    """What to write as JSON instead of the table's rows."""
    model: Callable[[], Any] | None = None
    plot: Callable[[], Any] | None = None


def refuse_overwriting(read: list[str], written: list[str]) -> None:
    """Stop before any work if a file to be written cannot be, or is also read or written for something else."""
    for number, path in enumerate(written):
        if not Path(path).parent.is_dir():
            raise InputError(f"Cannot write {path}: its folder does not exist. Create the folder first.")
        if any(os.path.realpath(path) == os.path.realpath(other) for other in read + written[:number]):
            raise InputError(f"{path} is given twice, so writing it would lose something. Choose another name.")


def _paths(flags: Flags, names: tuple[str, ...]) -> list[str]:
    values = [flags[name] for name in names if flags.get(name)]
    return [path for value in values for path in (value if isinstance(value, tuple) else [value])]


def rows(table: Any) -> list[dict[str, Any]]:
    """A table's rows for JSON, with null for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def _render(outcome: Outcome, form: str) -> str:
    from maxent_jax.display.tables import text_table
    from maxent_jax.files import csv_text
    from maxent_jax.files.models import json_text

    table = outcome.table if outcome.table.index.name is None else outcome.table.reset_index()
    if form == "csv":
        return csv_text(table)
    if form == "json":
        return json_text(outcome.record() if outcome.record else rows(table))
    return f"{text_table(table, max_rows=None, max_columns=None) if outcome.text is None else outcome.text}\n"


def reports(*, saves: bool = False, plots: bool = False, formats: tuple[str, ...] = ()) -> Decorator:
    """Turn a function from flags to an `Outcome` into the body of a command, with the flags for its results."""
    choices = ["table", "csv", "json", *formats]
    path = click.Path(dir_okay=False)
    flags_for_results = together(
        click.option("--format", type=click.Choice(choices), help="By default a table, or as --output's name says."),
        click.option("-o", "--output", type=path, help="Write the result here instead of printing it."),
        *[click.option("--save", type=path, help="Save the fitted model, as JSON.")] * saves,
        *[click.option("--plot", type=path, help="Draw the result, as PNG, PDF or SVG.")] * plots,
        click.option("--no-cache", is_flag=True, envvar="MAXENT_JAX_NO_CACHE", help="Keep no compiled code on disk."),
    )

    def decorate(function: Callable[[Flags], Outcome]) -> Any:
        @functools.wraps(function)
        def run(**flags: Any) -> None:
            refuse_overwriting(_paths(flags, _READ), _paths(flags, _WRITTEN))
            from maxent_jax.core.cache import use_compilation_cache
            from maxent_jax.files.atomic import write_atomically

            if flags.get("plot"):
                from maxent_jax.display.plots import image_bytes, image_format

                image_format(flags["plot"])
            if not flags["no_cache"]:
                use_compilation_cache()
            implied = _FORMAT_OF_SUFFIX.get(Path(flags["output"] or "").suffix.lower())
            flags["format"] = flags["format"] or (implied if implied in choices else "table")
            outcome = function(flags)
            if flags.get("save") and outcome.model:
                outcome.model().save(flags["save"])
            text = _render(outcome, flags["format"])
            if flags["output"]:
                write_atomically(flags["output"], text.encode())
            else:
                click.echo(text, nl=False)
            if flags.get("plot") and outcome.plot:
                write_atomically(flags["plot"], image_bytes(outcome.plot(), flags["plot"]))

        return flags_for_results(run)

    return decorate
