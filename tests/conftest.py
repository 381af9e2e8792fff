import os
from pathlib import Path

import pytest

# Tests count compilations and patch constants, so no program may come from an earlier run.
os.environ["MAXENT_JAX_NO_CACHE"] = "1"


@pytest.fixture(scope="session")
def corpus():
    """A folder of other people's published tableaux, which cannot be shipped with the project."""
    folder = os.environ.get("MAXENT_JAX_CORPUS")
    if not folder:
        pytest.skip("MAXENT_JAX_CORPUS is not set")
    return Path(folder)
