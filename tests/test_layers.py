import ast
from pathlib import Path

import pytest

import maxent_jax

PACKAGE = Path(maxent_jax.__file__).parent
LAYERS = ["cli", "analyses", "results", "fitting", "display", "files", "tableaux", "core"]
FORBIDDEN = {"core": {"pandas", "matplotlib"}, "tableaux": {"jax"}, "files": {"jax"}, "display": {"jax"}}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    banned = {f"maxent_jax.{above}" for above in LAYERS[: LAYERS.index(layer)]} | FORBIDDEN.get(layer, set())
    found = [(path.name, name) for path in (PACKAGE / layer).rglob("*.py") for name in imports(path)]
    assert found
    assert [pair for pair in found if any(f"{pair[1]}.".startswith(f"{prefix}.") for prefix in banned)] == []


def test_every_public_name_loads_and_is_documented():
    assert all(getattr(maxent_jax, name).__doc__ for name in maxent_jax.__all__)
