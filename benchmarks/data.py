"""Tableaux of several kinds. With MAXENT_JAX_CORPUS set, published files replace their stand-ins."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import maxent_jax as mx


def simulated(rng, sizes, violations, tokens):
    """A frame for tableaux of the given sizes, with tokens from a MaxEnt grammar in which some weights are 0."""
    tableau, size = np.repeat(np.arange(len(sizes)), sizes), violations.shape[1]
    mass = np.exp(-violations @ (rng.uniform(0.3, 1.5, size) * (rng.random(size) < 0.8)))
    counts = [rng.multinomial(tokens, part / part.sum()) for part in np.split(mass, np.cumsum(sizes)[:-1])]
    labels = {"Input": tableau.astype(str), "Output": np.arange(len(tableau)).astype(str)}
    return pd.DataFrame(labels | {"Frequency": np.concatenate(counts)}).join(pd.DataFrame(violations).add_prefix("C"))


def poisson(sizes, constraints, density, tokens=20):
    rng = np.random.default_rng(1)
    violations = np.stack([rng.poisson(density, sizes.sum()).astype(np.int8) for _ in range(constraints)], axis=1)
    return simulated(rng, sizes, violations, tokens)


def published(name, **options):
    folder = os.environ.get("MAXENT_JAX_CORPUS")
    if not folder:
        return None
    paths = {key: Path(folder, value) for key, value in options.items()}
    return mx.read_tableaux(Path(folder, name), **paths).drop(columns="Tableau", errors="ignore")


def shona():
    frame = published("Shona_tableaux.csv")
    return mx.datasets.shona() if frame is None else frame


def hungarian():
    """1,703 forced choices between two suffixes, for stems of 100 kinds."""
    if (frame := published("sample_hu_wug.txt")) is None:
        rng = np.random.default_rng(0)
        kinds = (rng.random((100, 1, 10)) < 0.35) * (np.arange(10) % 2 == np.arange(2)[:, None])
        frame = simulated(rng, np.full(1703, 2), kinds[rng.integers(100, size=1703)].reshape(-1, 10).astype(int), 1)
    return frame


def uyghur():
    """Thousands of four-candidate tableaux with few constraints and many tokens."""
    frame = published("uyghur_training.csv")
    return poisson(np.full(3700, 4), 5, 0.8, 190) if frame is None else frame


def uneven():
    return poisson(np.minimum(2 ** np.random.default_rng(0).geometric(0.7, 10_000), 512), 12, 0.3)


def tall():
    return poisson(np.random.default_rng(0).integers(60, 120, 1000), 20, 0.4)


def wide(constraints=400):
    return poisson(np.random.default_rng(0).integers(2, 6, 4000), constraints, 2.4 / constraints)


def huge():
    return poisson(np.array([20_000]), 20, 0.4, 5000)


def binary():
    return poisson(np.full(20_000, 2), 16, 0.3)


def categorical():
    return poisson(np.full(60, 6), 30, 0.5, 1)


def enlarged(frame, times):
    """As many more tableaux, each with its columns in another order so that none merge."""
    rng, columns = np.random.default_rng(0), frame.columns[3:]
    copies = (
        frame[[*frame.columns[:3], *rng.permutation(columns)]].set_axis(frame.columns, axis=1) for _ in range(times)
    )
    return pd.concat([copy.assign(Input=copy["Input"] + f"#{n}") for n, copy in enumerate(copies)], ignore_index=True)
