"""Where a command's results go: the terminal, a file, a saved model and a picture."""

import functools
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from maxent_jax.cli.flags import PATH, Decorator, Flags, together
from maxent_jax.errors import InputError

_READ = ("file", "more", "test", "frequencies", "bias", "grammar_tool_bias", "saved", "model", "models")
_WRITTEN = ("output", "save", "plot")
_FORMAT_OF_SUFFIX = {".csv": "csv", ".xlsx": "excel", ".json": "json"}
_FORMAT_OF_SUFFIX |= {".tex": "latex", ".html": "html", ".md": "markdown", ".docx": "word"}
_DATA_FORMATS = ("csv", "excel", "json")
PAPER_FORMATS = ("html", "latex", "markdown", "word")
_NOT_WRITTEN = (".tsv", ".xls", ".ods", ".doc", ".odt", ".rtf", ".rds", ".pdf", ".png", ".svg", ".jpg")


class Outcome(NamedTuple):
    """What a command found. The callables run only if their result is asked for."""

    table: Any
    """The DataFrame for CSV and JSON."""
    text: Any = None
    """A report, or tableaux, to show instead of the bare table as text, or in a paper's formats."""
    record: Callable[[], Any] | None = None
    """What to write as JSON instead of the table's rows."""
    model: Callable[[], Any] | None = None
    plot: Callable[..., Any] | None = None
    """It takes `width`."""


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


def _data_bytes(outcome: Outcome, form: str, *, is_file: bool) -> bytes:
    from maxent_jax.files import csv_text
    from maxent_jax.files.models import json_text

    table = outcome.table
    table = table if table.index.name is None else table.reset_index(allow_duplicates=True)
    if form == "excel":
        from maxent_jax.files.workbook import workbook_bytes

        return workbook_bytes(_flat(table), title="Results", frozen="A2")
    if form == "json":
        return json_text(outcome.record() if outcome.record else rows(table)).encode()
    text = csv_text(_flat(table))
    return text.encode("utf-8-sig" if is_file and not text.isascii() else "utf-8")  # Excel needs the mark.


def _paper_options(flags: Flags) -> dict[str, Any]:
    return {name: flags[name] for name in ("digits", "caption", "label") if flags[name] is not None}


def _write(outcome: Outcome, flags: Flags) -> None:
    import maxent_jax as mx
    from maxent_jax.files.atomic import write_atomically

    form, path, options = flags["format"], flags["output"], _paper_options(flags)
    shown = mx.tabulate(outcome.table) if outcome.text is None else outcome.text
    if form == "word":
        shown.to_word(path, **options)
        return
    if form in _DATA_FORMATS:
        data = _data_bytes(outcome, form, is_file=bool(path))
    else:
        if form in ("html", "latex"):
            options["standalone"] = bool(path) and not flags["fragment"]
        export = getattr(shown, f"to_{form}" if form in PAPER_FORMATS else "to_text")
        text = export(**options) if options or form in PAPER_FORMATS else str(shown)
        data = (text.rstrip("\n") + "\n").encode()
    if path:
        write_atomically(path, data)
    else:
        click.echo(data.decode(), nl=False)


def _choose_format(flags: Flags) -> str:
    suffix = Path(flags["output"] or "").suffix.lower()
    if not flags["format"] and suffix in _NOT_WRITTEN:
        raise InputError(
            f"--output cannot write {suffix} files. End the name in .txt, {', '.join(_FORMAT_OF_SUFFIX)}; "
            "for a picture, use --plot."
        )
    form = flags["format"] or _FORMAT_OF_SUFFIX.get(suffix, "table")
    if form in ("excel", "word") and not flags["output"]:
        raise InputError("A workbook or a Word file cannot be printed. Name a file with --output.")
    if form == "word" and suffix != ".docx":
        raise InputError(f"A Word file's name must end in .docx, not be {flags['output']}.")
    if flags["label"] is not None and form != "latex":
        raise InputError(
            "--label is for LaTeX. Add --format latex; or, for columns that are not constraints, use --labels."
        )
    if form in _DATA_FORMATS and (given := _paper_options(flags)):
        raise InputError(f"--{min(given)} is for a printed table, and {form} holds the full data. Leave it out.")
    return form


def reports(*, saves: bool = False, plots: bool = False, formats: tuple[str, ...] = ()) -> Decorator:
    """Turn a function from flags to an `Outcome` into the body of a command, with the flags for its results."""
    choices = ["table", *_DATA_FORMATS, *PAPER_FORMATS, *formats]
    flags_for_results = together(
        click.option("--format", type=click.Choice(choices), help="By default a table, or as --output's name says."),
        click.option("-o", "--output", type=PATH, help="Write the result here instead of printing it."),
        click.option("--digits", type=click.IntRange(0, 15), help="Decimals in a paper's table.  [default: 3]"),
        click.option("--caption", help="Its caption."),
        click.option("--label", help="Its label in LaTeX, as in tab:weights."),
        click.option("--fragment", is_flag=True, help="Write LaTeX or HTML to include, not a whole document."),
        *[click.option("--save", type=PATH, help="Save the fitted model, as JSON.")] * saves,
        *[click.option("--plot", type=PATH, help="Draw the result, as PNG, PDF or SVG.")] * plots,
        *[click.option("--width", type=click.FloatRange(2, 50), metavar="INCHES", help="The plot's width.")] * plots,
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

            if flags["format"] == "word":  # Refuse now, and not after a long fit, if the library is missing.
                importlib.import_module("maxent_jax.display.formats.word")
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
            _write(outcome, flags)
            if flags.get("plot") and outcome.plot:
                write_atomically(flags["plot"], image_bytes(outcome.plot(width=flags["width"]), flags["plot"]))

        return flags_for_results(run)

    return decorate
