"""What MkDocs needs to build the manual: the notebooks, and the reference, which is filled in from the package."""

import inspect
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import maxent_jax as mx
from maxent_jax.fitting.options import FitAndPriorOptions, FitOptions

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def on_files(files: Files, config: Any) -> Files:
    """Copy the notebooks into the site, so that links to them lead somewhere."""
    for path in sorted(NOTEBOOKS.glob("*.ipynb")):
        files.append(File.generated(config, f"notebooks/{path.name}", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    """Fill in the reference, where a comment such as ``<!-- functions -->`` stands for each section."""
    if page.file.src_uri == "reference.md":
        for section, text in sections().items():
            if f"<!-- {section} -->" not in markdown:
                raise ValueError(f"reference.md has no place for the {section}.")
            markdown = markdown.replace(f"<!-- {section} -->", text)
    return markdown.replace("](../notebooks/", "](notebooks/")


def sections() -> dict[str, str]:
    """Every public name, by kind, as instructions to mkdocstrings."""
    entries: dict[str, list[str]] = {"options": [options(FitOptions)], "prior options": [options(FitAndPriorOptions)]}
    for name in mx.__all__:
        value = getattr(mx, name)
        if inspect.ismodule(value):
            entries[name] = [entry(getattr(value, member), show_members=name != "priors") for member in value.__all__]
        elif inspect.isclass(value):
            entries.setdefault("errors" if issubclass(value, Exception) else "results", []).append(entry(value))
        else:
            entries.setdefault("functions", []).append(entry(value))
    return {section: "\n".join(texts) for section, texts in entries.items()}


def entry(value: Any, show_members: bool = True) -> str:
    text = f"::: {value.__module__}.{value.__name__}\n"
    if not show_members:  # A prior's methods are the solver's business, and its arguments the user's.
        text += "    options: {members: [__init__], merge_init_into_class: true}\n"
    if value is mx.Report:
        text += '    options: {filters: ["^(table|to_.*)$"]}\n'
    if inspect.isfunction(value) and "Other Parameters" in (value.__doc__ or ""):  # Added by `takes`.
        prior = " and [a prior](#giving-a-prior)" if "bias_input" in inspect.signature(value).parameters else ""
        text += f"\n`{value.__name__}` also takes the [shared options](#shared-options){prior}.\n"
    return text


def options(kind: type) -> str:
    """The options that a class's docstring describes, as a table. Each has a line of names, then indented lines."""
    rows = ["| Option | Default | Meaning |\n|---|---|---|"]
    for line in inspect.cleandoc(kind.__doc__ or "").splitlines():
        if line.startswith(" "):
            rows[-1] += " " + line.strip()
        else:
            names = line.split(", ")
            rows.append(f"| `{'`, `'.join(names)}` | `{getattr(kind, names[0])!r}` |")
    return "\n".join(rows) + "\n"
