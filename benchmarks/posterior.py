"""Time `sample_posterior` beside NumPyro's default NUTS, if that is installed, and check that the two agree.
Then see how often the defaults converge, and check the draws by simulation-based calibration (Talts et al. 2018).

Name any of speed, defaults and calibration to run only those. `reference` prints tests/data/posteriors/numpyro.csv.
"""

import importlib.util
import sys
import time
import warnings

import jax
import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import softmax
from scipy.stats import chisquare

import maxent_jax as mx
from benchmarks import data

SIGMA, CHAINS, DRAWS, WARMUP = 5, 4, 1000, 500
RUNS = 3
SIMULATIONS, KEPT, BINS = 200, 99, 10


def numpyro_sampler(frame, draws=DRAWS):
    """A function from a seed to (chain, draw, weight), for tableaux of one size, with NumPyro's defaults."""
    import numpyro
    from numpyro.distributions import HalfNormal
    from numpyro.infer import MCMC, NUTS

    counts = frame.iloc[:, 2].to_numpy(float).reshape(frame.iloc[:, 0].nunique(), -1)
    violations = frame.iloc[:, 3:].to_numpy(float).reshape(*counts.shape, -1)

    def model():
        weights = numpyro.sample("weights", HalfNormal(SIGMA).expand(violations.shape[2:]))
        numpyro.factor("loglik", (counts * jax.nn.log_softmax(-violations @ weights)).sum())

    sizes = {"num_warmup": WARMUP, "num_samples": draws, "num_chains": CHAINS}
    chains = MCMC(NUTS(model), **sizes, chain_method="sequential", progress_bar=False)

    def run(seed):
        chains.run(jax.random.key(seed))
        return np.asarray(chains.get_samples(group_by_chain=True)["weights"], float)

    return run


def moments(draws):
    """Each weight's mean and standard deviation, with their Monte Carlo errors."""
    errors = {f"{name}_error": array_stats.mcse(draws, 0, 1, method=name) for name in ("mean", "sd")}
    return pd.DataFrame({"mean": draws.mean((0, 1)), "sd": draws.std((0, 1))} | errors)


def speed():
    frame = data.shona()

    def ours(seed):
        posterior = mx.sample_posterior(frame, CHAINS, DRAWS, warmup=WARMUP, sigma=SIGMA, seed=seed)
        return posterior.draws.to_numpy().reshape(CHAINS, DRAWS, -1)

    samplers = {"maxent_jax": ours}
    if importlib.util.find_spec("numpyro"):
        samplers["NumPyro"] = numpyro_sampler(frame)
    importlib.import_module("blackjax")  # Importing is not timed, for either.
    runs = {name: [] for name in samplers}
    for seed in range(1 + RUNS):
        for name, sampler in samplers.items():
            began = time.perf_counter(), time.process_time()
            draws = sampler(seed)
            seconds = time.perf_counter() - began[0], time.process_time() - began[1]
            runs[name].append((*seconds, array_stats.ess(draws, 0, 1).min(), draws))
    print(f"Shona at sigma {SIGMA}: the least effective draws a second, warm-up included")
    for label, part in (("first call", slice(1)), (f"mean of {RUNS} more", slice(1, None))):
        for name, own in runs.items():
            wall, cpu, ess = np.mean([run[:3] for run in own[part]], axis=0)
            rates = f"{ess / wall:5.0f} a second, {ess / cpu:5.0f} a CPU second"
            print(f"{label:16}{name:12}{ess:6.0f} in {wall:5.1f} s ({cpu:5.1f} CPU s): {rates}")
    if len(runs) > 1:
        own, other = (moments(np.concatenate([run[3] for run in each])) for each in runs.values())
        for name in ("mean", "sd"):
            z = (own[name] - other[name]) / np.hypot(own[f"{name}_error"], other[f"{name}_error"])
            print(f"{name}s differ by at most {z.abs().max():.1f} Monte Carlo errors, over {len(z)} weights")


def defaults():
    cases = {"Shona": data.shona(), "Fleischhacker": data.published("fleischhacker_global.csv")}
    for name, frame in cases.items():
        for sigma in () if frame is None else (3, 5):
            found = [mx.sample_posterior(frame, sigma=sigma, seed=seed) for seed in range(10)]
            print(
                f"{name:14} sigma {sigma}: {sum(each.converged for each in found)} of {len(found)} seeds converge; "
                f"worst R-hat {max(each.r_hat.max() for each in found):.4f}, "
                f"least ESS {min(each.ess.min() for each in found):.0f}, "
                f"{sum(each.divergences for each in found)} divergences",
                flush=True,
            )


def _with_tokens(frame, harmony, tokens, rng):
    """For tableaux of two candidates."""
    return frame.assign(Frequency=rng.multinomial(tokens, softmax(-harmony.reshape(-1, 2), axis=1)).ravel())


def _redundant(rng):
    """The French tableaux, whose ridge ends at a bound."""
    frame, weights = mx.datasets.french_onsets(), np.abs(rng.normal(0, 2, 4))
    return _with_tokens(frame, frame.iloc[:, 3:].to_numpy() @ weights, 20, rng), weights, {"sigma": 2}


def _speakers(rng):
    """Six speakers, with correlated offsets on two of three weights, under a Laplace prior."""
    french = mx.datasets.french_onsets().drop(columns="Max")
    frame = pd.concat([french.assign(Speaker=speaker) for speaker in range(6)], ignore_index=True)
    weights, sigmas, r = rng.exponential(1, 3), np.abs(rng.normal(0, 1, 2)), 2 * rng.beta(2, 2) - 1
    offsets = rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 6) * sigmas
    harmony = np.sum(frame.iloc[:, 3:6].to_numpy() * (weights + np.pad(offsets, [(0, 0), (0, 1)])[frame["Speaker"]]), 1)
    options = {"prior": mx.priors.Laplace(), "random": {"Speaker": ["StarComplex", "MaxStressed"]}, "correlated": True}
    options["deviation_prior"] = mx.priors.Gaussian()
    return _with_tokens(frame, harmony, 10, rng), np.r_[weights, sigmas, r, offsets[0]], options


def calibration():
    """If the truth is drawn from the prior, its rank among exact draws from the posterior is uniform."""
    for simulate in (_redundant, _speakers):
        rng, ranks, divergences = np.random.default_rng(0), [], 0
        for seed in range(SIMULATIONS):
            frame, truth, options = simulate(rng)
            posterior = mx.sample_posterior(frame, 2, 5 * KEPT, seed=seed, **options)
            draws = posterior.parameters(offsets=True).iloc[::10, : len(truth)]  # Thinned until nearly independent.
            ranks.append((draws < truth).sum())
            divergences += posterior.divergences
        print(f"{simulate.__doc__} {SIMULATIONS} simulations, {divergences} divergences.")
        for name, own in pd.DataFrame(ranks).items():
            counts = np.bincount(own * BINS // (KEPT + 1), minlength=BINS)
            print(f"  {name:44} ranks {counts}  p = {chisquare(counts).pvalue:.2f}", flush=True)


def reference():
    frame = mx.datasets.shona()
    with jax.enable_x64(True):
        found = moments(numpyro_sampler(frame, 10 * DRAWS)(0))
    print(found.set_axis(frame.columns[3:]).round(4).to_csv(index_label="constraint", lineterminator="\n"), end="")


if __name__ == "__main__":
    warnings.simplefilter("ignore", mx.ConvergenceWarning)
    parts = {part.__name__: part for part in (speed, defaults, calibration, reference)}
    for name in sys.argv[1:] or ["speed", "defaults", "calibration"]:
        parts[name]()
