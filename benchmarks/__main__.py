"""Run every benchmark but the GPU's, or those named: python -m benchmarks [NAME ...]"""

import os
import platform
import sys
from importlib.metadata import version

from benchmarks.timing import in_new_process

SUITES = (
    "searches",
    "cold",
    "first_call",
    "scaling",
    "survey",
    "shell",
    "reading",
    "noisy",
    "stochastic_ot",
    "priors",
    "tuning",
    "refits",
    "hidden",
    "mixed",
    "posterior",
    "experiments",
    "sparse",
    "maxent_ot",
)

print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, JAX {version('jax')}")
for name in sys.argv[1:] or SUITES:
    if name not in (*SUITES, "gpu"):
        sys.exit(f"There is no benchmark {name}. Choose from {', '.join(SUITES)} and gpu.")
    print(f"\n== {name}", flush=True)
    in_new_process(name)
