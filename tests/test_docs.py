"""Run the examples in the README, the manual and the docstrings."""

import doctest
import re
import shlex
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import maxent_jax as mx
from maxent_jax.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MAXENT_JAX_NO_CACHE", "1")
    plt.switch_backend("agg")
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in re.findall(r"^maxent-jax (.*)", code, re.MULTILINE):
            with pytest.raises(SystemExit) as stop:
                main(shlex.split(line, comments=True))
            assert stop.value.code == 0, line
    plt.close("all")
    assert [link for link in re.findall(r"\]\((?!http)([\w./-]+)", text) if not (page.parent / link).exists()] == []


def test_docstring_examples():
    modules = {sys.modules[value.__module__] for name in mx.__all__ if callable(value := getattr(mx, name))}
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in mx.__all__ if f"`{name}" not in reference] == []
