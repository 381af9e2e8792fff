"""Time simulation, exhaustive selection and drop-one tests beside warm-started NumPy Newton and SciPy loops.

    python benchmarks/refits.py

With MAXENT_JAX_CORPUS set, the published Hungarian and Shona files replace their stand-ins. The faster loop counts.
The loops use one BLAS thread and do not merge equal tableaux; a slow one runs an even sample of its fits and is scaled
up. The error is the most that one of our fits falls short of the better loop, as a multiple of the promised tolerance.
"""

import os
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.optimize
import threadpoolctl

import maxent_jax as mx

SIMULATIONS, SAMPLE, REPEATS = 10_000, 256, 3


class Loss:
    """Minus the MaxEnt log likelihood, plus a Gaussian penalty, for tableaux of equal size on adjacent rows."""

    def __init__(self, violations, counts, sigma=np.inf):
        self.violations, self.counts, self.precision = violations, counts, sigma**-2
        self.flat = violations.reshape(counts.size, -1)
        self.totals, self.observed = counts.sum(0), counts.ravel() @ self.flat

    def __call__(self, weights):
        score = -(self.flat @ weights).reshape(self.counts.shape)
        top = score.max(0)
        mass = np.exp(score - top)
        total = mass.sum(0)
        self.p = mass / total
        self.expected = (self.p * self.totals).ravel()
        value = self.observed @ weights + self.totals @ (top + np.log(total)) + self.precision * weights @ weights / 2
        return value, self.observed - self.expected @ self.flat + self.precision * weights

    def hessian(self):
        means = np.einsum("ct,ctk->tk", self.p, self.violations)
        matrix = (self.flat.T * self.expected) @ self.flat - (means.T * self.totals) @ means
        return matrix + (self.precision + 1e-8) * np.eye(len(matrix))


def newton(loss, weights):
    value, gradient = loss(weights)
    for _ in range(200):
        free = (weights > 1e-9) | (gradient < 0)
        if not free.any():
            break
        step = np.zeros_like(weights)
        factor = scipy.linalg.cho_factor(loss.hessian()[np.ix_(free, free)], check_finite=False)
        step[free] = -scipy.linalg.cho_solve(factor, gradient[free], check_finite=False)
        is_last = -gradient @ step < 1e-8 * max(1, value)
        for size in 0.5 ** np.arange(40):
            trial = np.maximum(weights + size * step, 0)
            trial_value, trial_gradient = loss(trial)
            if trial_value <= value * (1 + 1e-14):
                break
        weights, value, gradient = trial, trial_value, trial_gradient
        if is_last:
            break
    return weights, value


def quasi_newton(loss, weights):
    if not len(weights):
        return weights, loss(weights)[0]
    found = scipy.optimize.minimize(loss, weights, jac=True, method="L-BFGS-B", bounds=scipy.optimize.Bounds(0))
    return found.x, found.fun


def arrays(frame, candidates):
    """Violations (candidate, tableau, constraint) and counts (candidate, tableau)."""
    numbers = frame.iloc[:, 2:].to_numpy(float).reshape(-1, candidates, frame.shape[1] - 2).swapaxes(0, 1)
    return numbers[..., 1:].copy(), numbers[..., 0].copy()


def simulated(rng, violations, tokens):
    """A frame for violations (tableau, candidate, constraint), with tokens from a MaxEnt grammar."""
    tableaux, candidates, size = violations.shape
    p = np.exp(-violations @ rng.uniform(0.3, 1.5, size))
    counts = rng.multinomial(tokens, p / p.sum(1, keepdims=True)).ravel()
    rows = np.arange(tableaux * candidates)
    labels = pd.DataFrame({"Input": (rows // candidates).astype(str), "Output": rows.astype(str), "Frequency": counts})
    return labels.join(pd.DataFrame(violations.reshape(-1, size)).add_prefix("C"))


def published(name):
    folder = os.environ.get("MAXENT_JAX_CORPUS")
    return mx.read_tableaux(Path(folder, name)).drop(columns="Tableau", errors="ignore") if folder else None


def hungarian():
    """1,703 forced choices between two suffixes, for stems of 100 kinds."""
    if (frame := published("sample_hu_wug.txt")) is None:
        rng = np.random.default_rng(0)
        kinds = (rng.random((100, 1, 10)) < 0.35) * (np.arange(10) % 2 == np.arange(2)[:, None])
        frame = simulated(rng, kinds[rng.integers(100, size=1703)].astype(int), 1)
    return frame


def timed(call, repeats=REPEATS):
    seconds = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - began)
    return min(seconds), result


def race(name, ours, loop, share, error):
    """`loop(solver)` makes `share` of the fits and returns their objectives, which `error` compares with ours."""
    first, _ = timed(ours, 1)
    warm, result = timed(ours)
    with threadpoolctl.threadpool_limits(1):
        seconds, values = zip(*(timed(partial(loop, solver)) for solver in (newton, quasi_newton)), strict=True)
    seconds = np.array(seconds) / share
    print(
        f"{name:34} first {first:5.2f} s  warm {warm:6.3f} s  Newton {seconds[0]:7.3f} s  L-BFGS-B {seconds[1]:7.3f} s"
        f"  {seconds.min() / warm:5.1f}x  {error(result, np.array(values))}",
        flush=True,
    )


def shortfall(loglik, objectives):
    objective = objectives.min(0)
    return f"error {max(0, np.max((-loglik - objective) / (1e-6 + 1e-10 * objective))):.2f}"


def simulation():
    frame = hungarian()
    violations, counts = arrays(frame, 2)
    loss = Loss(violations, counts)
    weights, _ = newton(loss, np.zeros(violations.shape[2]))
    predictions = mx.predict_probabilities(frame, weights)
    errors = np.sqrt(np.linalg.inv(loss.hessian()).diagonal())

    def loop(solver):
        rng, totals = np.random.default_rng(0), loss.totals.astype(int)
        draws = (rng.binomial(totals, loss.p[0]) for _ in range(SAMPLE))
        return [solver(Loss(violations, np.array([n, totals - n], float)), weights)[1] for n in draws]

    def error(result, _):
        ratio = result.std().to_numpy() / errors
        return f"spread {ratio.min():.2f} to {ratio.max():.2f} standard errors"

    ours = partial(mx.monte_carlo_weights, predictions)
    race(f"{SIMULATIONS:,} Hungarian simulations", partial(ours, SIMULATIONS), loop, SAMPLE / SIMULATIONS, error)
    for total in (SIMULATIONS, 5 * SIMULATIONS):
        tracemalloc.start()
        result = ours(total)
        beyond = tracemalloc.get_traced_memory()[1] - result.to_numpy().nbytes
        tracemalloc.stop()
        print(f"  {total:,} simulations: {beyond / 2**20:.0f} MiB of arrays beyond the result")


def subsets():
    rng = np.random.default_rng(0)
    frame = simulated(rng, rng.poisson(0.5, (40, 4, 12)), 30)
    violations, counts = arrays(frame, 4)
    index = np.arange(2**12).reshape(-1, 32)[::8].ravel()  # Runs of neighbours, for their warm starts.
    masks = ((index ^ (index >> 1))[:, None] >> np.arange(12) & 1).astype(bool)

    def loop(solver):
        weights, values = np.zeros(12), []
        for mask in masks:
            weights[mask], value = solver(Loss(violations[..., mask], counts), weights[mask])
            values.append(value)
        return values

    def error(result, objective):
        loglik = dict(zip(result.scores["constraints"], result.scores["loglik"], strict=True))
        return shortfall(np.array([loglik[tuple(frame.columns[3:][mask])] for mask in masks]), objective)

    ours = partial(mx.select_constraints, frame, "exhaustive")
    race("All subsets of 12 constraints", ours, loop, len(masks) / 2**12, error)


def drop_one(sigma):
    frame = published("Shona_tableaux.csv")
    frame = mx.datasets.shona() if frame is None else frame
    violations, counts = arrays(frame, 5)
    size = violations.shape[2]

    def loop(solver):
        weights, _ = solver(Loss(violations, counts, sigma), np.zeros(size))
        masks = ~np.eye(size, dtype=bool)
        fits = [solver(Loss(violations[..., mask], counts, sigma), weights[mask]) for mask in masks]
        return [value - fitted @ fitted / (2 * sigma**2) for fitted, value in fits]

    def error(result, objective):
        if np.isinf(sigma):
            return shortfall(result["loglik"].to_numpy(), objective)
        return f"loglik within {np.abs(result['loglik'] + objective[0]).max():.0e} of Newton's"

    ours = partial(mx.drop_constraints, frame, sigma=sigma)
    race(f"Drop-one on Shona, sigma {sigma:g}", ours, loop, 1, error)


def main():
    warnings.simplefilter("ignore", mx.FitWarning)  # Shona's weights diverge without a prior, and a prior matters.
    warnings.simplefilter("error", mx.ConvergenceWarning)
    simulation()
    subsets()
    drop_one(np.inf)
    drop_one(10)


if __name__ == "__main__":
    main()
