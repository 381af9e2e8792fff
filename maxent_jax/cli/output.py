"""Where a command's results go: the terminal, a file, a saved model and a picture."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from maxent_jax.cli.flags import PATH, Decorator, Flags, together
from maxent_jax.errors import InputError

_READ = ("file", "more", "test", "frequencies", "bias", "grammar_tool_bias", "saved", "model", "models")
_WRITTEN = ("output", "save", "plot")
_FORMAT_OF_SUFFIX = {".csv": "csv", ".xlsx": "excel", ".json": "json", ".tex": "latex", ".html": "html"}
_NOT_WRITTEN = (".tsv", ".xls", ".ods", ".doc", ".docx", ".rds", ".pdf", ".png", ".svg", ".jpg")


class Outcome(NamedTuple):
    """What a command found. The callables run only if their result is asked for."""

    table: Any
    """The DataFrame for CSV and JSON."""
    text: Any = None
    """A report, or tableaux, to show instead of the bare table as text, HTML or LaTeX."""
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


def _flat(table: Any) -> Any:
    """A table for a spreadsheet, where a cell that holds several values is a list with commas."""
    table = table.copy(deep=False)
    for name in table.columns[table.dtypes == "object"]:
        table[name] = [", ".join(map(str, cell)) if isinstance(cell, tuple) else cell for cell in table[name]]
    return table


def _render(outcome: Outcome, form: str, *, standalone: bool) -> bytes:
    from maxent_jax.display.grid import html_document
    from maxent_jax.files import csv_text
    from maxent_jax.files.models import json_text
    from maxent_jax.results.report import Report

    table = outcome.table if outcome.table.index.name is None else outcome.table.reset_index()
    shown = Report("", table) if outcome.text is None else outcome.text
    if form == "excel":
        from maxent_jax.files.workbook import workbook_bytes

        return workbook_bytes(_flat(table), title="Results", frozen="A2")
    if form == "csv":
        text = csv_text(_flat(table))
        return text.encode("utf-8-sig" if standalone and not text.isascii() else "utf-8")  # Excel needs the mark.
    if form == "json":
        return json_text(outcome.record() if outcome.record else rows(table)).encode()
    if form == "latex":
        return shown.to_latex(standalone=standalone).encode()
    if form == "html":
        return f"{html_document(shown.to_html()) if standalone else shown.to_html()}\n".encode()
    return f"{shown}\n".encode()


def _choose_format(flags: Flags) -> str:
    suffix = Path(flags["output"] or "").suffix.lower()
    if not flags["format"] and suffix in _NOT_WRITTEN:
        raise InputError(
            f"--output cannot write {suffix} files. End the name in .txt, {', '.join(_FORMAT_OF_SUFFIX)}; "
            "for a picture, use --plot."
        )
    if flags["format"] == "excel" and not flags["output"]:
        raise InputError("A workbook cannot be printed. Name a file with --output.")
    return flags["format"] or _FORMAT_OF_SUFFIX.get(suffix, "table")


def reports(*, saves: bool = False, plots: bool = False, formats: tuple[str, ...] = ()) -> Decorator:
    """Turn a function from flags to an `Outcome` into the body of a command, with the flags for its results."""
    choices = ["table", "csv", "excel", "json", "html", "latex", *formats]
    flags_for_results = together(
        click.option("--format", type=click.Choice(choices), help="By default a table, or as --output's name says."),
        click.option("-o", "--output", type=PATH, help="Write the result here instead of printing it."),
        *[click.option("--save", type=PATH, help="Save the fitted model, as JSON.")] * saves,
        *[click.option("--plot", type=PATH, help="Draw the result, as PNG, PDF or SVG.")] * plots,
        click.option("--no-cache", is_flag=True, envvar="MAXENT_JAX_NO_CACHE", help="Keep no compiled code on disk."),
    )

    def decorate(function: Callable[[Flags], Outcome]) -> Any:
        @functools.wraps(function)
        def run(**flags: Any) -> None:
            refuse_overwriting(_paths(flags, _READ), _paths(flags, _WRITTEN))
            flags["format"] = _choose_format(flags)
            from maxent_jax.core.run.cache import use_compilation_cache
            from maxent_jax.files.atomic import write_atomically
            from maxent_jax.files.models import check_model_path

            if flags.get("save"):
                check_model_path(flags["save"])
            if flags.get("plot"):
                from maxent_jax.display.plots import image_bytes, image_format

                image_format(flags["plot"])
            if flags["no_cache"]:
                use_compilation_cache(False)
            outcome = function(flags)
            if flags.get("save") and outcome.model:
                outcome.model().save(flags["save"])
            data = _render(outcome, flags["format"], standalone=bool(flags["output"]))
            if flags["output"]:
                write_atomically(flags["output"], data)
            else:
                click.echo(data.decode(), nl=False)
            if flags.get("plot") and outcome.plot:
                write_atomically(flags["plot"], image_bytes(outcome.plot(), flags["plot"]))

        return flags_for_results(run)

    return decorate
