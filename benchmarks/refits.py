"""Time simulation, exhaustive selection and drop-one tests beside warm-started NumPy Newton and SciPy loops.

With MAXENT_JAX_CORPUS set, the published Hungarian and Shona files replace their stand-ins. The faster loop counts.
The loops use one BLAS thread and do not merge equal tableaux; a slow one runs an even sample of its fits and is scaled
up. The error is the most that one of our fits falls short of the better loop, as a multiple of the promised tolerance.
"""

import tracemalloc
import warnings
from functools import partial

import numpy as np

import maxent_jax as mx
from benchmarks.data import hungarian, shona, simulated
from benchmarks.loops import Loss, newton, quasi_newton
from benchmarks.timing import on_one_thread, taking_turns

SIMULATIONS, SAMPLE = 10_000, 256


def arrays(frame, candidates):
    """Violations (candidate, tableau, constraint) and counts (candidate, tableau)."""
    numbers = frame.iloc[:, 2:].to_numpy(float).reshape(-1, candidates, frame.shape[1] - 2).swapaxes(0, 1)
    return numbers[..., 1:].copy(), numbers[..., 0].copy()


def race(name, ours, loop, share, error):
    """`loop(solver)` makes `share` of the fits and returns their objectives, which `error` compares with ours."""
    loops = [on_one_thread(partial(loop, solver)) for solver in (newton, quasi_newton)]
    (first, *_), (warm, *seconds), (result, *values) = taking_turns([ours, *loops], 7)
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
    frame = simulated(rng, np.full(40, 4), rng.poisson(0.5, (160, 12)), 30)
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
    frame = shona()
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
