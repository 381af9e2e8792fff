import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """A folder of other people's published tableaux, which cannot be shipped with the project."""
    folder = os.environ.get("MAXENT_JAX_CORPUS")
    if not folder:
        pytest.skip("MAXENT_JAX_CORPUS is not set")
    return Path(folder)
