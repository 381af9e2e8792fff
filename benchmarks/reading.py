"""Time reading and checking 90,000 candidates beside a bare pandas.read_csv of the same file."""

import csv
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import taking_turns
from maxent_jax.files import load_table, read_tableaux, write_tableaux
from maxent_jax.tableaux.compile import compile_tableaux

TABLEAUX, CANDIDATES, CONSTRAINTS = 1000, 90, 20
REPEATS = 7


def tableaux():
    rng = np.random.default_rng(0)
    rows = np.arange(TABLEAUX * CANDIDATES)
    leading = {
        "Input": [f"/pata{row // CANDIDATES}/" for row in rows],
        "Output": [f"pətə{row}" for row in rows],
        "Frequency": rng.poisson(0.3, len(rows)),
    }
    return pd.DataFrame(leading | {f"C{n}": rng.poisson(0.4, len(rows)) for n in range(CONSTRAINTS)})


def main():
    frame = tableaux()
    forms = {
        "CSV": (lambda path: frame.to_csv(path, index=False), {}),
        "CSV, all quoted": (lambda path: frame.to_csv(path, index=False, quoting=csv.QUOTE_ALL), {}),
        "OTSoft": (lambda path: write_tableaux(frame, path, format="otsoft"), {"sep": "\t", "skiprows": [1]}),
    }
    print(f"{len(frame):,} candidates, {CONSTRAINTS} constraints")
    print(f"{'':16}{'read_csv':>10}{'read_tableaux':>22}{'read and compiled':>22}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tableaux")
        for name, (write, options) in forms.items():
            write(path)
            calls = [
                partial(pd.read_csv, path, **options),
                partial(read_tableaux, path),
                lambda: compile_tableaux(load_table(path)),
            ]
            bare, *ours = taking_turns(calls, REPEATS)[1]
            print(f"{name:16}{bare * 1e3:7.0f} ms", *(f"{each * 1e3:11.0f} ms ({each / bare:.1f}x)" for each in ours))


if __name__ == "__main__":
    main()
