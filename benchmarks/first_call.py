"""What a script waits for: the first call in a new process, with an empty cache and with a full one.

Times are in multiples of `python -c "import jax, pandas"`. Each is the median of several rounds that take turns.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

from benchmarks.timing import timed

ROUNDS = 3
SCRIPT = "import maxent_jax as mx; mx.cross_validate(mx.datasets.shona())"
CALL = """
import sys, time, jax, maxent_jax as mx
from benchmarks.searches import WORKLOADS
make, k, _, upper = WORKLOADS[sys.argv[1]]
frame, began = make(), time.perf_counter()
mx.cross_validate(frame, k, upper_bound=upper)
print(time.perf_counter() - began)
"""


def seconds(folder, code, *arguments):
    """What the code prints, or else the time of the whole process."""
    environment = os.environ | {"MAXENT_JAX_CACHE": folder, "MAXENT_JAX_NO_CACHE": "0"}
    whole, printed = timed(
        partial(subprocess.check_output, [sys.executable, "-c", code, *arguments], env=environment), 1
    )
    return float(printed or whole)


def main():
    cases = {"whole script": [SCRIPT]} | {name: [CALL, name] for name in ("corpus", "uneven", "tall", "wide")}
    for name, case in cases.items():
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                rounds.append([seconds(folder, *each) for each in (["import jax, pandas"], case, case)])
        imports, first, later = np.median(rounds, axis=0)
        print(
            f"{name:13} imports {imports:.2f} s  first ever {first / imports:.2f}  later {later / imports:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
