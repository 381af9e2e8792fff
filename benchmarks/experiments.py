"""Time building tableaux, fitting many data sets beside a plain loop, and iterated learning beside a grid search.

MAXENT_JAX_STRESS_LANGUAGES may name a copy of the folder Input_Files/TesarSmolensky-TSOG of the repository
blprickett/Hidden-Structure-MaxEnt, which holds Tesar and Smolensky's 124 stress languages.
"""

import os
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import maxent_jax as mx
from benchmarks import data
from benchmarks.timing import taking_turns, timed

COUNT = 1000


def loop(data_sets, **options):
    return [mx.optimize_weights(tableaux, **options) for tableaux in data_sets]


def building():
    rng, size = np.random.default_rng(0), 1_000_000
    candidates = {f"pã{n}d": [f"pã{n}{end}" for end in ("d", "t", "di", "")] for n in range(200)}
    inputs = np.array(list(candidates))[picks := rng.integers(200, size=size)]
    outputs = np.array(list(candidates.values()))[picks, rng.integers(4, size=size)]
    constraints = {"*Voiced": "[bdg]$", "NoCoda": "[ptkbdg]$", "Max": lambda row: len(row.Output) < len(row.Input)}
    for speakers in (50, 5000):
        responses = pd.DataFrame({"Input": inputs, "Output": outputs, "Speaker": rng.integers(speakers, size=size)})
        seconds, built = timed(partial(mx.build_tableaux, candidates, constraints, responses), 2)
        print(f"build_tableaux  {size:,} responses of {speakers:5,} speakers  {len(built):9,} rows  {seconds:5.2f} s")


def small_data_sets():
    rng, french = np.random.default_rng(0), mx.datasets.french_onsets()
    sizes = (rng.integers(2, 5, rng.integers(3, 9)) for _ in range(COUNT))
    kinds = {
        "one design": [french.assign(Frequency=rng.integers(1, 30, len(french))) for _ in range(COUNT)],
        "all different": [data.simulated(rng, size, rng.poisson(0.7, (size.sum(), 4)), 50) for size in sizes],
    }
    for kind, frames in kinds.items():
        stacked = pd.concat([frame.assign(Speaker=n) for n, frame in enumerate(frames)], ignore_index=True)
        for options in ({"sigma": 3}, {}):
            calls = partial(mx.fit_each, stacked, "Speaker"), partial(mx.fit_each, frames), partial(loop, frames)
            first, (by, listed, plain), (fits, _, models) = taking_turns([partial(c, **options) for c in calls], 2)
            error = np.abs(fits.scores["loglik"] - [model.loglik for model in models]).max()
            print(
                f"fit_each  {kind:14}{'sigma 3' if options else 'no prior':9} first {first[0]:5.2f} s"
                f"  loop {plain:5.2f} s  by column {by:5.3f} s {plain / by:4.1f}x"
                f"  as a list {listed:5.3f} s {plain / listed:4.1f}x"
                f"  loglik within {error:.0e}",
                flush=True,
            )


def generations():
    shona, chains, length = data.shona(), 1000, 50
    iterate = partial(mx.iterate_learning, shona, length, chains, sigma=3)
    search = partial(mx.cross_validate, shona, 10, sigma_values=np.geomspace(0.5, 100, chains * length // 10))
    short = partial(mx.cross_validate, shona, 10)
    _, (seconds, grid, usual), _ = taking_turns([iterate, search, short], 1)
    print(
        f"iterate_learning  {chains:,} chains of {length}  {seconds:5.2f} s  {chains * length / seconds:7,.0f} fits/s;"
        f"  grid search of 26 sigmas {260 / usual:7,.0f} fits/s, of 5,000 {chains * length / grid:7,.0f} fits/s"
    )


def stress_languages():
    if not (folder := os.environ.get("MAXENT_JAX_STRESS_LANGUAGES")):
        return
    paths = sorted(Path(folder).glob("*.csv"))
    for name, call in {"fit_each": lambda: mx.fit_each(paths).models.values(), "loop": partial(loop, paths)}.items():
        seconds, models = timed(call, 1)
        outputs = (mx.predict_probabilities(path, model).outputs for path, model in zip(paths, models, strict=True))
        learned = sum((table["Predicted"][table["Freq"] > 0] > 0.9).all() for table in outputs)
        print(f"{name:9} learns {learned} of {len(paths)} stress languages in {seconds:5.1f} s", flush=True)


def main():
    warnings.simplefilter("ignore", mx.DivergenceWarning)
    for part in (building, small_data_sets, generations, stress_languages):
        part()


if __name__ == "__main__":
    main()
