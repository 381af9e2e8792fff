"""Run the examples in the README, the manual and the docstrings, and check the output that they quote.

A page quotes output in a ``text`` block straight after the ``python`` block that prints it, or as a number or
list in a comment after a ``print``.
"""

import doctest
import inspect
import re
import shlex
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

import maxent_jax as mx
from maxent_jax.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
COMMENTED_OUTPUT = re.compile(r"^print\(.*\)  # ((?:[-\d.,\[\] ]|e-|True|False)+)$", re.MULTILINE)
DECIMAL = re.compile(r"\d+\.\d+(?:e-\d+)?")


def check_output(code, quoted, printed):
    if quoted:
        assert DECIMAL.sub("#", quoted).split() == DECIMAL.sub("#", printed).split(), printed
        for ours, real in zip(*(map(float, DECIMAL.findall(text)) for text in (quoted, printed)), strict=True):
            # A score is promised to 1e-4, and both were rounded. A tiny p value must still be right to 1%.
            assert abs(ours - real) <= min(2e-4, real / 100), printed
    assert [line for line in COMMENTED_OUTPUT.findall(code) if line not in printed.splitlines()] == [], printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_is_quoted_and_links_lead_somewhere(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAXENT_JAX_NO_CACHE", "1")
    plt.switch_backend("agg")
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code, quoted in BLOCK.findall(text):
        if language == "python":
            # Otherwise pandas fits its tables to the terminal.
            with pd.option_context("display.max_columns", 20, "display.width", 120):
                exec(compile(code, str(page), "exec"), names)
        for line in re.findall(r"^maxent-jax (.*)", code, re.MULTILINE):
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line, comments=True))
            assert stop.value.code == 0, line
        check_output(code, quoted, capsys.readouterr().out)
    plt.close("all")
    assert [link for link in re.findall(r"\]\((?!http)([\w./-]+)", text) if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("example", ["print(x)\n```\n\n```text\n0.125\n", "print(x)  # 0.125\n"])
@pytest.mark.parametrize("wrong", ["0.126", "-0.125", "0.125 more"])
def test_a_wrong_quotation_is_caught(example, wrong):
    [(_, code, quoted)] = BLOCK.findall(f"```python\n{example}```\n")
    check_output(code, quoted, "0.125\n")
    with pytest.raises(AssertionError):
        check_output(code, quoted, wrong)


def test_docstring_examples():
    modules = {sys.modules[value.__module__] for name in mx.__all__ if callable(value := getattr(mx, name))}
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_public_modules_have_docstrings_for_the_reference():
    values = [getattr(module, name) for module in (mx.priors, mx.datasets, mx.core) for name in module.__all__]
    assert [value for value in values if not value.__doc__] == []


def test_the_guide_leads_to_every_analysis():
    guide = (ROOT / "docs" / "index.md").read_text(encoding="utf-8")
    functions = [value for name in mx.__all__ if inspect.isfunction(value := getattr(mx, name))]
    analyses = {function.__name__ for function in functions if ".analyses." in function.__module__}
    assert [name for name in analyses - {"to_arrays"} if f"`{name}`" not in guide] == []
