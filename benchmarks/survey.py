"""Time every public function, each in a new process with no cache: the first call, a warm call, and peak memory.

python -m benchmarks.survey [SIZE,...] [CASE ...] runs some of them. A call that takes long is not repeated, and a case
that passes the limit is stopped, and not tried on a larger size.
"""

import importlib
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial

import numpy as np

import maxent_jax as mx
from benchmarks import data
from benchmarks.timing import peak_megabytes, timed

SIZES = {"small": (12, 5, 7, 0.7), "large": (8000, 12, 28, 0.2), "tenfold": (80_000, 12, 28, 0.2)}
"""Tableaux, a bound on their candidates, constraints, and the mean number of violations."""
REPEATED_SECONDS, LIMIT_SECONDS = 10, 75


def tableaux(size, is_binary=False):
    """Of binary ones, only those in which neither candidate bounds the other, so that any grammar can fit them."""
    count, candidates, constraints, density = SIZES[size]
    sizes = np.full(count, 2) if is_binary else np.random.default_rng(7).integers(2, candidates, count)
    frame = data.poisson(sizes, constraints, density)
    if not is_binary:
        return frame
    differences = np.diff(frame.iloc[:, 3:].to_numpy(), axis=0)[::2]
    return frame[np.repeat((differences > 0).any(1) & (differences < 0).any(1), 2)]


def labelled(frame):
    """With up to 40 speakers, a covariate of theirs, and a word for every four tableaux."""
    tableau = frame["Input"].astype(int)
    speaker = tableau % min(40, 1 + tableau.max() // 4)
    return frame.assign(Speaker="s" + speaker.astype(str), Age=speaker / 40, Word="w" + (tableau // 4).astype(str))


def with_parses(frame):
    """Each pair of neighbouring candidates becomes two parses of one output."""
    output = frame.groupby("Input").cumcount() // 2
    counts = frame.groupby(["Input", output])["Frequency"].transform("sum")
    return frame.assign(Output=output, Frequency=counts, Hidden=frame["Output"])


def fitted(frame, **options):
    return mx.optimize_weights(frame, sigma=3, **options)


def saved(frame, suffix):
    mx.write_tableaux(frame, path := f"tableaux.{suffix}")
    return path


def responses(frame):
    rows = frame.index.repeat(frame["Frequency"])
    return frame.drop(columns="Frequency"), {"*1": "1"}, frame.loc[rows, ["Input", "Output"]]


def learners(frame):
    import optax

    return partial(mx.learn, frame, optax.sgd(0.05), steps=1000, learners=100)


def with_labels(function, frame, **options):
    return partial(function, labelled(frame), labels=["Speaker", "Age", "Word"], **options)


CASES = {
    # Each prepares a call from the tableaux. A name that ends in "pairs" gets tableaux of two candidates.
    "write CSV": lambda f: partial(saved, f, "csv"),
    "read CSV": lambda f: partial(mx.read_tableaux, saved(f, "csv")),
    "write Excel": lambda f: partial(saved, f, "xlsx"),
    "read Excel": lambda f: partial(mx.read_tableaux, saved(f, "xlsx")),
    "build_tableaux": lambda f: partial(mx.build_tableaux, *responses(f)),
    "fit": lambda f: partial(fitted, f),
    "fit, no prior": lambda f: partial(mx.optimize_weights, f),
    "fit and summary": lambda f: lambda: str(fitted(f).summary()),
    "fit, save and load": lambda f: lambda: (fitted(f).save("model.json"), mx.load_model("model.json")),
    "fit and compare": lambda f: (
        lambda: mx.compare_models(*(mx.optimize_weights(f, fixed=x) for x in ({"C0": 0}, None)))
    ),
    "fit, Laplace": lambda f: partial(mx.optimize_weights, f, prior=mx.priors.Laplace()),
    "fit, StudentT": lambda f: partial(mx.optimize_weights, f, prior=mx.priors.StudentT()),
    "fit, hidden": lambda f: partial(fitted, with_parses(f)),
    "fit, slopes": lambda f: with_labels(fitted, f, slopes={"Age": ["C0", "C1"]}),
    "fit, indexed": lambda f: with_labels(fitted, f, indexed={"Word": ["C0"]}),
    "fit, random": lambda f: with_labels(fitted, f, random={"Speaker": ["C0"], "Word": ["C1"]}),
    "normal MaxEnt": lambda f: partial(fitted, f, grammar="normal_maxent"),
    "NHG, pairs": lambda f: partial(fitted, f, grammar="nhg"),
    "censored NHG, pairs": lambda f: partial(fitted, f, grammar="censored_nhg"),
    "Stochastic OT, pairs": lambda f: partial(fitted, f, grammar="stochastic_ot"),
    "predict": lambda f: partial(mx.predict_probabilities, f, fitted(f)),
    "plot predictions": lambda f: partial(
        lambda p: p.plot().figure.savefig("a.png"), mx.predict_probabilities(f, fitted(f))
    ),
    "fit_temperature": lambda f: partial(mx.fit_temperature, f, fitted(f)),
    "simulate_tableaux": lambda f: partial(mx.simulate_tableaux, f, fitted(f)),
    "cross_validate": lambda f: partial(mx.cross_validate, f),
    "tune_prior": lambda f: partial(mx.tune_prior, f),
    "tune by evidence": lambda f: partial(mx.tune_prior, f, criterion="evidence"),
    "the same, indexed": lambda f: with_labels(mx.tune_prior, f, criterion="evidence", indexed={"Word": ["C0"]}),
    "drop_constraints": lambda f: partial(mx.drop_constraints, f),
    "select_constraints": lambda f: partial(mx.select_constraints, f),
    "bootstrap, 100": lambda f: partial(mx.bootstrap_weights, f, 100, sigma=3),
    "monte_carlo, 100": lambda f: partial(mx.monte_carlo_weights, mx.predict_probabilities(f, fitted(f)), 100, sigma=3),
    "fit_each speaker": lambda f: with_labels(mx.fit_each, f, by="Speaker", sigma=3),
    "iterate, 10 x 10": lambda f: partial(mx.iterate_learning, f, 10, 10, sigma=3),
    "learn, 100 x 1,000": learners,
    "sample_posterior": lambda f: partial(mx.sample_posterior, f, sigma=3),
}


def measure(size, name):
    warnings.simplefilter("ignore", mx.FitWarning)
    warnings.simplefilter("error", mx.ConvergenceWarning)
    importlib.import_module("maxent_jax.analyses.optimize_weights")  # So that no first call includes importing JAX.
    call = CASES[name](tableaux(size, name.endswith("pairs")))
    began = time.process_time()
    first = timed(call, 1)[0]
    busy, warm = time.process_time() - began, timed(call, 1)[0] if first < REPEATED_SECONDS else np.nan
    print(f"{first:7.2f}{warm:8.3f}{busy:8.2f}{peak_megabytes():7.0f}")


def main(sizes="small,large,tenfold", *names):
    if sizes == "one":
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            return measure(*names)
    print(f"{'':30}first s  warm s   CPU s     MB")
    for name in names or CASES:
        for size in sizes.split(","):
            print(f"{name:22}{size:8}", end="", flush=True)
            command = [sys.executable, "-m", "benchmarks.survey", "one", size, name]
            try:
                subprocess.run(command, env=os.environ | {"MAXENT_JAX_NO_CACHE": "1"}, timeout=LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                print(f"  over {LIMIT_SECONDS}")
                break


if __name__ == "__main__":
    main(*sys.argv[1:])
