"""The flags that commands share, and what they mean to the library."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from maxent_jax.cli.values import by_constraint, one_prior, split_names
from maxent_jax.errors import InputError

Decorator = Callable[[Any], Any]
Flags = dict[str, Any]
"""The values of a command's shared flags."""


class _HomePath(click.Path):
    """A shell leaves ~ alone in quotes and after =, and the guards against overwriting need the real path."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)


PATH = _HomePath(dir_okay=False)


def together(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


reading = together(
    click.argument("file", type=PATH),
    click.option("--constraints", multiple=True, metavar="NAMES", help="Use only these columns, as in Max,Dep."),
    click.option("--labels", multiple=True, metavar="NAMES", help="Columns that are not constraints, as in Speaker."),
    click.option("--sheet", help="The sheet of a workbook, by name."),
    click.option("--encoding", help="The text encoding, if it is not UTF-8 or UTF-16."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the file leaves it open."),
    click.option("--frequencies", type=PATH, help="The PairDistribution of a Praat OTGrammar."),
)
grammar = together(
    click.option(
        "--grammar", metavar="NAME", help="maxent (the default), normal_maxent, nhg, censored_nhg or stochastic_ot."
    ),
    click.option("--points", type=int, help="Quasi-Monte Carlo points, for NHG tableaux of over two candidates."),
)
fitting = together(
    reading,
    grammar,
    click.option("--fixed", multiple=True, metavar="NAME=W", help="Hold a weight constant."),
    click.option("--upper-bound", multiple=True, metavar="W", help="The largest weight allowed.  [default: none]"),
    click.option("--allow-negative-weights", is_flag=True, help="Let weights fall below 0."),
    click.option("--negative", multiple=True, metavar="NAMES", help="Let only these weights fall below 0."),
    click.option(
        "--slopes", multiple=True, metavar="COLUMN=NAMES", help="Weights that vary with a number: Age=Max,Dep."
    ),
    click.option("--indexed", multiple=True, metavar="COLUMN=NAMES", help="A copy for each value: Input=Max."),
    click.option("--indexed-prior", metavar="SPEC", help="The prior of those copies, written as for --prior."),
    click.option("--random", multiple=True, metavar="COLUMN=NAMES", help="Random effects, as in Speaker=Max,Dep."),
    click.option("--correlated", is_flag=True, help="Let one column's random effects be correlated."),
    click.option("--starts", type=int, help="Starting points to try, where there can be several optima."),
    click.option("--seed", type=int, default=0, show_default=True, help="Fixes whatever is random."),
)
prior = together(
    click.option("--sigma", multiple=True, metavar="S", help="A Gaussian prior: one sigma, a list, or NAME=S pairs."),
    click.option("--mu", multiple=True, metavar="M", help="Its mean, in the same forms.  [default: 0]"),
    click.option("--bias", type=PATH, help="A table of constraint, mu and sigma."),
    click.option("--grammar-tool-bias", type=PATH, help="A MaxEnt Grammar Tool constraint file (2 sigma^2)."),
    click.option("--prior", metavar="SPEC", help="Any prior, as in laplace:scale=2 or bridge:scale=1,q=0.5."),
)
by = click.option("--by", default="token", show_default=True, help="The unit: token, tableau, or a column's name.")
folds = together(click.option("-k", "--k", "--folds", "k", type=int, default=5, show_default=True, help="Folds."), by)
weights = together(
    reading,
    click.argument("saved", metavar="[MODEL]", type=PATH, required=False),
    click.option("--model", type=PATH, help="A model that --save wrote; the same as MODEL."),
    click.option("--weights", multiple=True, metavar="W", help="Weights instead: 2,1 or Max=1,Dep=2."),
    grammar,
)


def by_column(
    values: Sequence[str], flag: str, wanted: str = "constraints", example: str = "Max,Dep"
) -> dict[str, list[str]] | None:
    """The constraints for each column, from values such as Speaker=Max,Dep."""
    found: dict[str, list[str]] = {}
    for value in values:
        column, _, names = value.partition("=")
        if not column.strip() or not names.strip():
            raise InputError(f"{flag} needs a column and its {wanted}, as in {flag} Speaker={example}, not {value!r}.")
        found.setdefault(column.strip(), []).extend(split_names([names]))
    return found or None


def read(flags: Flags, *, constraints: list[str] | None = None, columns: Sequence[str] = ()) -> Any:
    """The tableaux that FILE and the reading flags describe."""
    import maxent_jax as mx

    labels = split_names(flags["labels"])
    named = [
        column
        for flag in ("slopes", "indexed", "random")
        for column in by_column(flags.get(flag, ()), f"--{flag}") or ()
    ]
    labels = list(dict.fromkeys([*labels, *named, *columns]))
    if flags.get("by", "token") not in ("token", "tableau", *labels):
        labels.append(flags["by"])
    if flags.get("each") not in (None, *labels):
        labels.append(flags["each"])
    return mx.read_tableaux(
        flags["file"],
        constraints=split_names(flags["constraints"]) or constraints,
        labels=labels,
        **{name: flags[name] for name in ("sheet", "encoding", "decimal", "frequencies")},
    )


def model_name(flags: Flags) -> str:
    return flags.get("name") or Path(flags.get("save") or flags["file"]).stem


def fit_options(flags: Flags) -> dict[str, Any]:
    """The library's options for the `fitting` flags."""
    options = {name: flags[name] for name in ("points", "starts", "seed", "correlated")}
    options["allow_negative_weights"] = flags["allow_negative_weights"] or split_names(flags["negative"])
    options |= {name: by_column(flags[name], f"--{name}") for name in ("slopes", "indexed", "random")}
    options["indexed_prior"] = flags["indexed_prior"] and one_prior(flags["indexed_prior"])
    fixed = by_constraint(flags["fixed"], "--fixed")
    if not isinstance(fixed, dict | None):
        raise InputError("--fixed needs a name with each weight, as in --fixed Max=0.")
    bound = by_constraint(flags["upper_bound"], "--upper-bound")
    return options | {"grammar": flags["grammar"] or "maxent", "fixed": fixed, "upper_bound": bound}


def fit_and_prior_options(flags: Flags) -> dict[str, Any]:
    """The library's options for the `fitting` and `prior` flags."""
    import maxent_jax as mx

    given = [flags["sigma"] or flags["mu"], flags["bias"], flags["grammar_tool_bias"], flags["prior"]]
    if sum(map(bool, given)) > 1:
        raise InputError("Give the prior in one way only: --sigma and --mu, --bias, --grammar-tool-bias or --prior.")
    options = fit_options(flags) | {name: by_constraint(flags[name], f"--{name}") for name in ("mu", "sigma")}
    for name, reader in (("bias", mx.read_bias), ("grammar_tool_bias", mx.read_grammar_tool_bias)):
        if flags[name]:
            options["bias_input"] = reader(flags[name], encoding=flags["encoding"])
    return options | {"prior": flags["prior"] and one_prior(flags["prior"])}


def weighted(flags: Flags, *, columns: Sequence[str] = ()) -> dict[str, Any]:
    """For the `weights` flags: the tableaux, the model or weights, and the grammar. `columns` are labels."""
    from maxent_jax.results.mixed_predictions import read_with_any
    from maxent_jax.results.saved_posterior import load_saved

    if sum(bool(flags[name]) for name in ("saved", "model", "weights")) != 1:
        raise InputError("Give either one saved model or --weights.")
    if flags["weights"]:
        source: Any = by_constraint(flags["weights"], "--weights")
        tableaux = read(flags, columns=columns)
    else:
        if flags["saved"] and flags["file"].endswith(".json") and not flags["saved"].endswith(".json"):
            raise InputError(f"Give the tableaux first and then the model: {flags['saved']} {flags['file']}.")
        source = load_saved(flags["saved"] or flags["model"])
        model = getattr(source, "mode", source)
        needed = [
            *(term.column for term in model.terms),
            *(name for name in columns if name not in model.constraints),
        ]
        tableaux = read_with_any(
            [each.column for each in model.random],
            lambda found: read(flags, constraints=model.constraints, columns=needed + found),
            model.terms,
        )
    return {"tableaux": tableaux, "source": source, "grammar": flags["grammar"], "points": flags["points"]}
