"""Time crossed random intercepts with standard errors, beside the R package glmmTMB if it is installed.
Then measure the bias of the Laplace approximation.

VerbAgg comes with R's lme4, and the Russian responses are looked for in MAXENT_JAX_CORPUS.
"""

import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import in_new_process, peak_megabytes
from maxent_jax import optimize_weights  # Importing is not timed, as loading glmmTMB is not.

SCRIPT = """
library(glmmTMB)
responses <- read.csv(commandArgs(TRUE)[1])
fixed <- setdiff(names(responses), c("y", "Speaker", "Input", "Intercept"))
formula <- reformulate(c(fixed, "(1 | Speaker)", "(1 | Input)"), "y")
times <- sapply(seq_len(as.integer(commandArgs(TRUE)[2])), function(turn) {
    used <- system.time({model <<- glmmTMB(formula, responses, binomial); vcov(model)})
    c(used[["elapsed"]], used[["user.self"]] + used[["sys.self"]])
})
cat("\\n", min(times[1, ]), min(times[2, ]), format(c(logLik(model)), digits = 12))
"""
VERB_AGG = """
verbs <- lme4::VerbAgg
design <- model.matrix(~ I(Anger / 10 - 2) + Gender + btype + situ, verbs)
colnames(design) <- c("Intercept", paste0("C", 2:ncol(design)))
write.csv(data.frame(y = 1 * (verbs$r2 == "Y"), Speaker = verbs$id, Input = verbs$item, design), row.names = FALSE)
"""


def r(script, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "script.R").write_text(script)
        command = ["Rscript", Path(folder, "script.R"), *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def has(package):
    return shutil.which("Rscript") and "TRUE" in r(f"cat(requireNamespace('{package}', quietly = TRUE))")


def verb_agg():
    return pd.read_csv(io.StringIO(r(VERB_AGG))) if has("lme4") else None


def russian():
    if not (path := Path(os.environ.get("MAXENT_JAX_CORPUS", ""), "russian_responses.csv")).exists():
        return None
    rows = pd.read_csv(path).query("Output == 'no'")
    return rows.assign(y=1 - rows["Frequency"]).drop(columns=["Output", "Frequency", "Tableau"])


def large(responses=100_000, words=5000, speakers=100):
    rng = np.random.default_rng(0)
    speaker, word = rng.integers(speakers, size=responses), rng.integers(words, size=responses)
    design = np.c_[np.ones(responses), rng.integers(2, size=(words, 8))[word]]
    odds = design @ rng.normal(0, 0.7, 9) + rng.normal(0, 1, speakers)[speaker] + rng.normal(0, 0.8, words)[word]
    frame = pd.DataFrame(design, columns=["Intercept", *(f"C{k}" for k in range(8))])
    return frame.assign(y=1 * (rng.logistic(size=responses) < odds), Speaker=speaker, Input=word)


def as_tableaux(responses):
    """Two candidates a response, of which "no" has the predictors for violations."""
    labels = responses[["Input", "Speaker"]].assign(Tableau=np.arange(len(responses)))
    violations = responses.drop(columns=["y", "Input", "Speaker"])
    yes = labels.assign(Output="yes", Frequency=responses["y"]).join(0 * violations)
    no = labels.assign(Output="no", Frequency=1 - responses["y"]).join(violations)
    frame = pd.concat([yes, no]).sort_values("Tableau", kind="stable", ignore_index=True)
    return frame[["Input", "Output", "Frequency", "Tableau", "Speaker", *violations]]


def race(name):
    make, turns = CASES[name]
    if (responses := make()) is None:
        return print(f"{name}: the data are not installed.")
    frame, times = as_tableaux(responses), []
    random = {"Speaker": ["Intercept"], "Input": ["Intercept"]}
    for _ in range(turns + 1):
        began = time.perf_counter(), time.process_time()
        model = optimize_weights(frame, random=random, allow_negative_weights=True)
        assert model.converged and model.std_errors.notna().all()
        times.append((time.perf_counter() - began[0], time.process_time() - began[1]))
    first, warm = (f"{wall:6.3f} s ({cpu:.3f} CPU)" for wall, cpu in (times[0], np.min(times[1:], 0)))
    print(f"{name:8} ours     first {first}  warm {warm}  {peak_megabytes():.0f} MB  loglik {model.loglik:.4f}")
    if has("glmmTMB"):
        with tempfile.TemporaryDirectory() as folder:
            responses.to_csv(Path(folder, "responses.csv"), index=False)
            wall, cpu, loglik = map(float, r(SCRIPT, Path(folder, "responses.csv"), turns).split()[-3:])
        print(f"{name:8} glmmTMB  least {wall:6.3f} s ({cpu:.3f} CPU)  loglik {loglik:.4f}")


def bias(words=300, repeats=40):
    """The mean fitted deviation where each word has few binary responses."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"Input": np.repeat(range(words), 2), "Output": ["yes", "no"] * words, "Frequency": 0})
    frame["C"] = [0, 1] * words

    def fitted(sigma, tokens):
        yes = rng.binomial(tokens, 1 / (1 + np.exp(-rng.normal(1, sigma, words))))
        sample = frame.assign(Frequency=np.c_[yes, tokens - yes].ravel())
        return optimize_weights(sample, random={"Input": ["C"]}).random_sigmas.item()

    for sigma in (1, 3):
        means = (f"{n} tokens {np.mean([fitted(sigma, n) for _ in range(repeats)]):.2f}" for n in (2, 5, 10, 30))
        print(f"A planted deviation of {sigma} is fitted as:", ", ".join(means))


CASES = {"russian": (russian, 4), "VerbAgg": (verb_agg, 4), "large": (large, 1)}

if __name__ == "__main__":
    if sys.argv[1:]:
        race(sys.argv[1])
    else:
        for case in CASES:
            in_new_process("mixed", case)
        bias()
