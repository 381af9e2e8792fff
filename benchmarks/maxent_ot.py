"""Time the R package maxent.ot on the Shona data, if it is installed, beside our own calls."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import maxent_jax as mx
from benchmarks import data
from benchmarks.timing import timed

SCRIPT = """
library(maxent.ot)
shona <- read.csv(commandArgs(TRUE)[1])
one <- system.time(model <- optimize_weights(shona, mu = 0, sigma = 3, upper_bound = 10))
sigmas <- exp(seq(log(0.5), log(100), length.out = 26))
grid <- system.time(cross_validate(shona, 5, 0, sigmas, grid_search = TRUE, upper_bound = 10))
cat("\\n", one[["elapsed"]], grid[["elapsed"]], format(sum(model$weights^2) / 18 - model$loglik, digits = 12))
"""


def main():
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(maxent.ot)"], capture_output=True).returncode
    ):
        return print("maxent.ot is not installed in R.")
    frame = data.shona()
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "time.R"), Path(folder, "shona.csv")
        script.write_text(SCRIPT)
        frame.to_csv(table, index=False)
        printed = subprocess.run(["Rscript", script, table], capture_output=True, text=True, check=True).stdout
    one, grid, objective = map(float, printed.split()[-3:])
    fit, model = timed(lambda: mx.optimize_weights(frame, sigma=3, upper_bound=10), 5)
    search, _ = timed(lambda: mx.cross_validate(frame, upper_bound=10), 5)
    ours = (model.weights**2).sum() / 18 - model.loglik
    print(
        f"One fit:      maxent.ot {one:7.3f} s, reaching {objective:.6f}; ours, warm, {fit:.4f} s, reaching {ours:.6f}"
    )
    print(f"5 x 26 fits:  maxent.ot {grid:7.3f} s; ours, warm, {search:.4f} s")


if __name__ == "__main__":
    main()
