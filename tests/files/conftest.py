from pathlib import Path

import pytest

from maxent_jax.files import read_tableaux


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parents[1] / "data" / "inputs"


@pytest.fixture
def saved(tmp_path):
    """Put text in a file and return its path."""

    def save(text, name="tableaux.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


@pytest.fixture
def read(saved):
    return lambda text, **options: read_tableaux(saved(text), **options)
