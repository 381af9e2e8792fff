"""Time each command, with an empty compilation cache and a full one, beside importing JAX and pandas."""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import maxent_jax as mx
from benchmarks import data
from benchmarks.timing import timed

LINES = [
    "--help",
    "fit french.csv --sigma 3",
    "fit french.csv --save full.json",
    "fit french.csv --constraints StarComplex,Max --save basic.json",
    "fit shona.csv --sigma 3",
    "fit shona.csv",
    "predict french.csv full.json",
    "compare basic.json full.json",
    "temperature french.csv full.json",
    "cv shona.csv",
    "cv shona.csv --plot cv.png",
    "tune shona.csv",
    "drop shona.csv",
    "select shona.csv",
    "bootstrap shona.csv --sigma 3",
    "simulate shona.csv --sigma 3",
    "convert shona.csv shona.xlsx",
    "fit tall.csv --sigma 3 --save tall.json",
    "predict tall.csv tall.json --format csv",
    "predict tall.csv tall.json",
    "cv tall.csv",
    "convert tall.csv tall.txt",
]


def main():
    compileall.compile_dir(Path(mx.__file__).parent, quiet=1)  # As pip does on installing.
    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder, "cache")
        run = partial(
            subprocess.run,
            cwd=folder,
            env=os.environ | {"MAXENT_JAX_CACHE": str(cache), "MAXENT_JAX_NO_CACHE": "0"},
            check=True,
            capture_output=True,
        )
        for name, frame in {"french": mx.datasets.french_onsets(), "shona": data.shona(), "tall": data.tall()}.items():
            mx.write_tableaux(frame, Path(folder, f"{name}.csv"))
        floor, _ = timed(partial(run, [sys.executable, "-c", "import jax, pandas"]), 5)
        print(f"import jax, pandas: {floor:.2f} s")
        for line in LINES:
            shutil.rmtree(cache, ignore_errors=True)
            command = partial(run, [sys.executable, "-m", "maxent_jax", *line.split()])
            first, later = timed(command, 1)[0], timed(command, 2)[0]
            print(
                f"{line:64} first {first:5.2f} s ({first / floor:.2f}x)  later {later:5.2f} s ({later / floor:.2f}x)",
                flush=True,
            )


if __name__ == "__main__":
    main()
