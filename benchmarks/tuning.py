"""Time `tune_prior` beside a 100-point search, and `learn` beside a NumPy loop vectorised over learners.

With MAXENT_JAX_CORPUS set, the published Shona file replaces the bundled tableaux. The loops use one BLAS thread.
"""

import sys
from functools import partial

import numpy as np
import optax
import pandas as pd

import maxent_jax as mx
from benchmarks.data import shona
from benchmarks.timing import on_one_thread, taking_turns

RATE = 0.1
RANGES = (0.5, 100), (0.1, 1000)
"""The sigmas that `cross_validate` and `tune_prior` cover by default."""


def wide(tableaux, candidates=8, constraints=300):
    """Random tableaux in which each candidate violates three of many constraints."""
    rng, rows = np.random.default_rng(0), np.arange(tableaux * candidates)
    violations = np.zeros((len(rows), constraints))
    violations[rows[:, None], rng.integers(constraints, size=(len(rows), 3))] = 1
    labels = {"Input": (rows // candidates).astype(str), "Output": rows.astype(str)}
    frame = pd.DataFrame(
        labels | {"Frequency": rng.poisson(50 * np.exp(-violations @ rng.exponential(1, constraints)))}
    )
    return frame.join(pd.DataFrame(violations).add_prefix("C"))


def tune(seeds):
    """The rounds that tuning needs depend on the folds, so several are tried."""
    frame, seconds, leads = shona(), [], []
    for seed in range(seeds):
        folds = mx.cross_validate(frame, sigma_values=[1], seed=seed).held_out
        search = partial(mx.cross_validate, frame, folds=folds)
        calls = [partial(search, sigma_values=np.geomspace(*limits, 100)) for limits in RANGES]
        _, warm, (tuned, *_) = taking_turns([partial(mx.tune_prior, frame, folds=folds), *calls], 10)
        seconds.append(warm)
        leads.append(tuned.score - search(sigma_values=np.geomspace(*RANGES[0], 1000)).best["mean_ll_test"])
    ours, *others = np.transpose(seconds)
    print(
        f"Tune sigma on Shona, {seeds} sets of folds: {ours.mean():.4f} s; score {min(leads):+.1e} against 1,000 points"
    )
    for (low, high), other in zip(RANGES, others, strict=True):
        each = f"{min(other / ours):.2f} to {max(other / ours):.2f} by folds"
        print(
            f"  100 points from {low} to {high}: {other.mean():.4f} s  {other.sum() / ours.sum():.2f}x, {each}",
            flush=True,
        )


def numpy_learners(arrays, steps, learners, batch_size):
    """Stochastic gradient descent on tableaux of equal size, with every token drawn in advance."""
    violations, counts = arrays.violations, arrays.counts
    _, candidates, size = violations.shape
    urn = np.repeat(np.arange(counts.size), counts.ravel().astype(int))
    tokens = urn[np.random.default_rng(1).integers(len(urn), size=(steps, learners, batch_size))]
    # Measured from the observed candidate, expected violations are the whole gradient.
    relative = (violations[:, None] - violations[:, :, None]).reshape(-1, candidates, size)
    weights, history = np.zeros((learners, size)), np.empty((steps, learners, size))
    for step, drawn in enumerate(tokens):
        seen = relative.take(drawn, axis=0).reshape(learners, -1, size)
        mass = np.exp(-(seen @ weights[..., None])).reshape(learners, batch_size, candidates)
        mass *= RATE / batch_size / np.einsum("lbc->lb", mass)[..., None]
        weights = np.maximum(weights + (mass.reshape(learners, 1, -1) @ seen)[:, 0], 0, out=history[step])
    return history


def counting_learners(arrays, steps, learners, batch_size):
    """The same from each batch's counts, by matrix products over all the tableaux: quicker for a large batch."""
    tableaux, candidates, size = arrays.violations.shape
    flat, counts = arrays.violations.swapaxes(0, 1).reshape(-1, size), arrays.counts.T.ravel()
    urn = np.repeat(np.arange(counts.size) * learners, counts.astype(int))
    tokens = urn[np.random.default_rng(1).integers(len(urn), size=(steps, batch_size, learners))] + np.arange(learners)
    weights, history = np.zeros((learners, size)), np.empty((steps, learners, size))
    for step, drawn in enumerate(tokens):
        seen = np.bincount(drawn.ravel(), minlength=counts.size * learners).reshape(candidates, tableaux, learners)
        mass = np.exp(-flat @ weights.T).reshape(seen.shape)
        excess = (mass * (seen.sum(0) / mass.sum(0)) - seen).reshape(-1, learners)
        weights = np.maximum(weights + RATE / batch_size * (excess.T @ flat), 0, out=history[step])
    return history


def learn(name, frame, steps, learners, batch_size=1):
    loops = (numpy_learners, counting_learners)[: 1 + (batch_size > 1)]
    calls = [on_one_thread(partial(loop, mx.to_arrays(frame), steps, learners, batch_size)) for loop in loops]
    own = partial(mx.learn, frame, optax.sgd(RATE), steps=steps, learners=learners, batch_size=batch_size)
    (first, *_), (warm, *others), (ours, *_, theirs) = taking_turns([own, *calls], 7)
    times = f"first {first:5.2f} s  warm {warm:7.4f} s"
    for label, seconds in zip(("by token", "by count"), others, strict=False):
        times += f"  NumPy {label} {seconds:7.4f} s {seconds / warm:4.1f}x"
    ours, theirs = ours.weights[:, -1], theirs[-1]
    error = np.sqrt((ours.var(0) + theirs.var(0)) / learners) + 1e-12
    gap = np.max(np.abs(ours.mean(0) - theirs.mean(0)) / error)
    case = f"{name}: {learners:,} x {steps:,} steps x {batch_size}"
    print(f"{case:52} {times}  final means within {gap:.1f} standard errors", flush=True)


def main(parts=("tune", "learn")):
    if "tune" in parts:
        tune(20)
    if "learn" in parts:
        learn("Learn French", mx.datasets.french_onsets(), 10_000, 10)
        learn("Learn French", mx.datasets.french_onsets(), 5000, 100)
        learn("Learn French", mx.datasets.french_onsets(), 2000, 1000)
        learn("Learn Shona", shona(), 2000, 100)
        learn("Learn Shona", shona(), 500, 100, 16)
        learn("Learn Shona", shona(), 300, 1000)
        for tableaux in (20, 500):
            learn(f"Learn {tableaux} wide tableaux", wide(tableaux), 500, 50, 16)


if __name__ == "__main__":
    main(sys.argv[1:] or ("tune", "learn"))
