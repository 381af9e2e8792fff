"""The command ``maxent-jax``. Nothing here imports pandas or JAX until a command runs, so that help is instant."""

import gc
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from maxent_jax.cli import experiments, files, fitting, refitting, sampling, searching
from maxent_jax.cli.values import as_flags
from maxent_jax.errors import InputError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="maxent-jax")
def commands() -> None:
    """Fit, compare and cross-validate weighted constraint grammars.

    \b
    To try it:
      maxent-jax example shona shona.csv
      maxent-jax cv shona.csv --sigma 0.5:100:26
      maxent-jax fit shona.csv --sigma 3
    """


for _module in (fitting, searching, refitting, sampling, experiments, files):
    for _command in _module.COMMANDS:
        commands.add_command(_command)


def _say(kind: str, message: object) -> None:
    click.echo(f"{kind}: {' '.join(str(message).splitlines())}", err=True)


def _show_warning(message: object, *_: Any, **__: Any) -> None:
    _say("Warning", as_flags(str(message)))


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command. Bad input gives one line on standard error and exit status 2."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Labels are IPA, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    status = 2
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            status = commands.main(arguments, "maxent-jax", standalone_mode=False) or 0
        except click.exceptions.NoArgsIsHelpError as error:
            click.echo(error.format_message())
        except click.ClickException as error:
            _say("Error", error.format_message())
        except InputError as error:
            _say("Error", as_flags(str(error)))
        except OSError as error:  # Such as a full disk behind standard output.
            _say("Error", error)
        except click.Abort:
            status = 130
    sys.exit(status)


def run() -> NoReturn:
    """`main` as a process of its own. Imports make many objects and little garbage, so it seldom looks for any."""
    gc.set_threshold(200_000)
    try:
        main()
    finally:
        gc.freeze()
