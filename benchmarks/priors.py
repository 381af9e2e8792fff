"""Time a grid of each family of priors beside a Gaussian grid of the same size, all through `cross_validate`.

The baseline is `sigma_values=`, the quickest route. The others go through `priors=`, and their time includes making
the list. The target for Laplace and Custom is a ratio of at most 3. The error is the most that L-BFGS-B, started from
one of a sample of our fits, can still gain, as a multiple of the promised tolerance.
"""

import jax.numpy as jnp
import numpy as np
import scipy.optimize
import threadpoolctl

import maxent_jax as mx
from benchmarks import data
from benchmarks.loops import RaggedLoss
from benchmarks.timing import taking_turns
from maxent_jax.priors import Bridge, Custom, Gaussian, Laplace

REPEATS = 7


def soft_lasso(weights, scale):
    return jnp.sum(jnp.sqrt(1 + (weights / scale) ** 2))


def pooled(weights, scale):
    return jnp.sum((weights - weights.mean()) ** 2 + 0.1 * weights**2) / scale**2


# Each family's prior, and its penalty and gradient in NumPy for weights of 0 or more.
FAMILIES = {
    "Gaussian": (lambda s: Gaussian(0, s), lambda w, s: (w @ w / 2 / s**2, w / s**2)),
    "Laplace": (lambda s: Laplace(0, s), lambda w, s: (w.sum() / s, 1 / s)),
    "Bridge, q=1.5": (lambda s: Bridge(0, s, 1.5), lambda w, s: (np.sum((w / s) ** 1.5), 1.5 * w**0.5 / s**1.5)),
    "Custom, separable": (
        lambda s: Custom(soft_lasso, scale=s),
        lambda w, s: (np.hypot(1, w / s).sum(), w / s**2 / np.hypot(1, w / s)),
    ),
    "Custom, coupled": (
        lambda s: Custom(pooled, scale=s),
        lambda w, s: ((len(w) * w.var() + 0.1 * w @ w) / s**2, (2.2 * w - 2 * w.mean()) / s**2),
    ),
}


def error(frame, result, scales, penalty):
    loss = RaggedLoss(frame)
    loss.train_on(frame["Frequency"].to_numpy() - result.held_out[0])
    loss.precision = 0

    def objective(weights, scale):
        return tuple(a + b for a, b in zip(loss(weights), penalty(weights, scale), strict=True))

    worst = 0.0
    for point in np.linspace(0, len(scales) - 1, 8).astype(int):
        ours, scale = result.weights[point, 0], scales[point]
        bounds, options = [(0, None)] * len(ours), {"ftol": 0, "gtol": 1e-9, "maxiter": 300}
        best = scipy.optimize.minimize(objective, ours, (scale,), jac=True, bounds=bounds, options=options).fun
        worst = max(worst, (objective(ours, scale)[0] - best) / (1e-6 + 1e-10 * abs(best)))
    return worst if result.converged.all() else np.inf


def compare(name, frame, points):
    scales = np.geomspace(0.1, 100, points).tolist()
    searches = {"sigma_values": lambda: mx.cross_validate(frame, 5, sigma_values=scales)}
    for family, (make, _) in FAMILIES.items():
        searches[family] = lambda make=make: mx.cross_validate(frame, 5, priors=list(map(make, scales)))
    firsts, warm, results = taking_turns(searches.values(), REPEATS)
    print(f"{name}, {points} points x 5 folds")
    for family, first, seconds, result in zip(searches, firsts, warm, results, strict=True):
        with threadpoolctl.threadpool_limits(1):
            worst = error(frame, result, scales, FAMILIES.get(family, FAMILIES["Gaussian"])[1])
        times = f"first {first:5.2f} s  warm {seconds * 1e3:6.1f} ms"
        print(f"  {family:18} {times}  {seconds / warm[0]:4.1f}x  error {worst:.2g}")


if __name__ == "__main__":
    compare("Shona", mx.datasets.shona(), 26)
    compare("Shona", mx.datasets.shona(), 1000)
    compare("400 tableaux, 40 constraints", data.poisson(np.full(400, 8), 40, 0.4), 100)
