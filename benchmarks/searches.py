"""Time `cross_validate`, from DataFrame to result, beside the faster of two hand-written loops.

The loops warm-start along the grid, use one BLAS thread (more slows them down) and do not merge equal tableaux; a
slow one runs some folds and is scaled up. "Unmerged" is our time when a column of tiny differences prevents merging.
The error is the worst among a sample of fits, in objective or held-out score, as a multiple of the promised tolerance.
"""

import sys
import time

import numpy as np
import threadpoolctl

import maxent_jax as mx
from benchmarks import data
from benchmarks.loops import RaggedLoss, newton, quasi_newton
from benchmarks.timing import in_new_process, peak_megabytes, timed

WORKLOADS = {
    # The tableaux, folds, sigmas and upper bound.
    "paper": (data.shona, 5, 26, 10),
    "dense-grid": (data.shona, 10, 1000, 10),
    "trials": (data.hungarian, 10, 100, 100),
    "corpus": (data.uyghur, 10, 26, 100),
    "uneven": (data.uneven, 10, 26, 100),
    "tall": (data.tall, 10, 26, 100),
    "wide": (data.wide, 5, 26, 100),
    "categorical": (data.categorical, 5, 26, 100),
    "huge": (data.huge, 10, 26, 100),
    "binary": (data.binary, 10, 26, 100),
}


def loop_seconds(solver, frame, held_out, sigmas, upper):
    setup, loss = timed(lambda: RaggedLoss(frame), 1)
    began = time.perf_counter()
    for done, test in enumerate(held_out, 1):  # noqa: B007
        weights = np.zeros(frame.shape[1] - 3)
        loss.train_on(frame["Frequency"].to_numpy() - test)
        for sigma in sigmas:
            loss.precision = sigma**-2
            weights, _ = solver(loss, weights, upper)
            loss.loglik(test)
        if time.perf_counter() - began > 2:
            break
    return setup + (time.perf_counter() - began) * len(held_out) / done


def worst_error(search, frame, upper):
    rng, loss, errors = np.random.default_rng(0), RaggedLoss(frame), [0 if search.converged.all() else np.inf]
    for point, fold in rng.integers(search.converged.shape, size=(12, 2)):
        test, weights = search.held_out[fold], search.weights[point, fold]
        loss.train_on(frame["Frequency"].to_numpy() - test)
        loss.precision, reached = search.scores["sigma"][point] ** -2, weights
        for _ in range(4):
            weights, best = newton(loss, weights, upper)
        score = loss.loglik(test)
        errors.append(abs(score - search.fold_scores.iloc[point, fold]) / (1e-4 + 1e-8 * abs(score)))
        errors.append((loss(reached)[0] - best) / (1e-6 + 1e-10 * best))
    return max(errors)


def race(name):
    make, k, points, upper = WORKLOADS[name]
    frame, sigmas = make(), np.geomspace(0.5, 100, points)
    first, search = timed(lambda: mx.cross_validate(frame, k, 0, sigmas * 1.1, upper_bound=upper), 1)
    options = {"sigma_values": sigmas, "folds": search.held_out, "upper_bound": upper}
    warm, search = timed(lambda: mx.cross_validate(frame, **options), 5)
    megabytes = peak_megabytes()
    distinct = frame.assign(Distinct=np.random.default_rng(0).random(len(frame)) * 1e-6)
    unmerged, _ = timed(lambda: mx.cross_validate(distinct, fixed={"Distinct": 0}, **options), 5)
    with threadpoolctl.threadpool_limits(1):
        repeats = 5 if name in ("paper", "categorical") else 1
        loops = [
            min(loop_seconds(s, frame, search.held_out, sigmas, upper) for _ in range(repeats))
            for s in (newton, quasi_newton)
        ]
        error = worst_error(search, frame, upper)
    print(
        f"{name:12}{len(frame):7}{frame.shape[1] - 3:5}{k * points:7}{loops[0]:9.3f}{loops[1]:11.3f}"
        f"{first:8.2f}{warm:8.3f}{min(loops) / warm:7.1f}{min(loops) / unmerged:10.1f}{error:7.2f}{megabytes:6.0f}"
    )


def main():
    if len(sys.argv) > 1:
        return race(sys.argv[1])
    print(
        "               rows    K   fits Newton s L-BFGS-B s first s  warm s  ratio  unmerged  error    MB", flush=True
    )
    for name in WORKLOADS:
        in_new_process("searches", name)


if __name__ == "__main__":
    main()
