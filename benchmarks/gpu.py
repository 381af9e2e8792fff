"""The whole check of a GPU: time large searches on it, and compare every grammar and analysis with the CPU.

It exits with an error if there is no GPU, or if any result differs by more than it may. With `--on-cpu` the CPU stands
in for the GPU, with the GPU's layout and at a small size, which is how the tests run it.
"""

import contextlib
import sys
import warnings
from functools import partial
from unittest import mock

import jax
import numpy as np
import optax

import maxent_jax as mx
from benchmarks import data, sparse
from benchmarks.searches import WORKLOADS
from benchmarks.timing import timed
from maxent_jax.core.run import placement
from maxent_jax.core.solver.tolerance import score_tolerance

SAMPLE = 20


def on_cpu(call):
    with jax.default_device(jax.devices("cpu")[0]):
        return call()


def difference(found, expected, tolerance):
    """As a multiple of what is allowed. Each of the two may be a whole tolerance off."""
    found, expected = np.asarray(found, float), np.asarray(expected, float)
    allowed = 2 * (score_tolerance(expected) if tolerance is None else tolerance)
    return np.max(np.nan_to_num(np.abs(found - expected) / allowed, nan=np.inf))


def search(on_gpu, name, frame, k, points, upper):
    """Time one search on the GPU, and check a sample of its scores."""
    sigmas = np.geomspace(0.5, 100, points)
    call = partial(mx.cross_validate, frame, k, upper_bound=upper)
    with on_gpu():
        first, _ = timed(partial(call, sigma_values=sigmas * 1.1), 1)
        warm, found = timed(partial(call, sigma_values=sigmas), 3)
    sample = np.s_[:: max(1, points // SAMPLE)]
    expected = on_cpu(partial(call, sigma_values=sigmas[sample])).fold_scores
    error = difference(found.fold_scores.to_numpy()[sample], expected, None) if found.converged.all() else np.inf
    rate = f"{k * points:10,} fits  first {first:5.2f} s  warm {warm:6.3f} s {k * points / warm:10,.0f} fits/s"
    print(f"{name:12}{rate}  difference {error:.2f}", flush=True)
    return error


def comparisons(is_small):
    """Each grammar and analysis: a call that gives some numbers, and their tolerance if it is not that of a score."""
    french, schwa = mx.datasets.french_onsets(), mx.datasets.schwa()
    triples = data.poisson(np.full(8, 3), 4, 0.5, 50)
    triples.iloc[:, 3:] = triples.iloc[:, 3:].clip(upper=1)  # So that NHG can produce every candidate.
    hidden = data.poisson(np.full(8, 4), 5, 1.0, 50)
    hidden = hidden.assign(Hidden=hidden["Output"], Output=hidden.index // 2, Frequency=5 + hidden.index // 2 % 7)
    model = on_cpu(partial(mx.optimize_weights, french, constraints=["StarComplex", "MaxStressed", "SSP"]))
    basic = {"constraints": list(model.weights.index)}

    def scores(frame, **options):
        grid = {} if "priors" in options else {"sigma_values": [1, 3]}
        return lambda: mx.cross_validate(frame, 2, **grid, **options).fold_scores

    def fitted(frame, **options):
        return lambda: mx.optimize_weights(frame, **options).loglik

    def pooled(weights, strength):
        return strength * jax.numpy.sum((weights - weights.mean()) ** 2) + jax.numpy.sum(weights**2) / 20

    cases = {
        "no prior": (lambda: mx.optimize_weights(french).weights, 1e-6),
        "standard errors": (lambda: mx.optimize_weights(french, sigma=3).std_errors.dropna(), 1e-6),
        "hidden structure": (scores(hidden), None),
        "Laplace": (scores(french, priors=[mx.priors.Laplace(scale=s) for s in (0.1, 1)]), None),
        "nhg, pairs": (scores(schwa, grammar="nhg"), None),
        "bootstrap": (lambda: mx.bootstrap_weights(french, 50, **basic), 1e-3),
        "temperature": (lambda: mx.fit_temperature(french, 2 * model.weights, **basic).temperature, 1e-6),
        "learn": (lambda: mx.learn(french, optax.adam(0.05), steps=100, learners=64).weights, 1e-6),
    }
    if is_small:
        return cases
    predictions = on_cpu(partial(mx.predict_probabilities, french, model))
    aged = french.assign(Age=french["Input"].factorize()[0] % 3)
    words = sparse.indexed(100)
    return cases | {
        "random": (
            scores(triples.assign(Speaker=triples.index // 6), by="Speaker", random={"Speaker": [triples.columns[3]]}),
            None,
        ),
        "StudentT": (fitted(french, prior=mx.priors.StudentT()), None),
        "Custom": (scores(french, priors=[mx.priors.Custom(pooled, strength=s) for s in (0.1, 1)]), None),
        "normal_maxent": (scores(triples, grammar="normal_maxent"), None),
        "censored_nhg, pairs": (fitted(schwa, grammar="censored_nhg", sigma=3), None),
        "stochastic_ot, pairs": (scores(schwa, grammar="stochastic_ot", starts=2), None),
        "stochastic_ot": (
            lambda: mx.predict_probabilities(
                triples.assign(Frequency=0), [1, 0, 2, -1], grammar="stochastic_ot"
            ).predictions["Predicted"],
            1e-10,
        ),
        # A sampled fit stops within a part of its sampling error.
        "nhg, sampled": (fitted(triples, grammar="nhg", sigma=3, points=256), 0.01),
        "censored_nhg, sampled": (fitted(triples, grammar="censored_nhg", sigma=3, points=4096), 0.05),
        "slopes": (scores(aged, slopes={"Age": [french.columns[3]]}), None),
        "indexed": (scores(french, indexed={"Input": [french.columns[3]]}), None),
        "indexed, eliminated": (scores(words, indexed={"Word": ["C0"]}), None),
        "indexed, evidence": (lambda: mx.tune_prior(words, criterion="evidence", indexed={"Word": ["C0"]}).score, 1e-3),
        "conjugate gradients": (scores(data.wide(1600)), None),
        "predict": (lambda: mx.predict_probabilities(french, model).predictions["Predicted"], 1e-12),
        "simulate": (lambda: mx.monte_carlo_weights(predictions, 50), 1e-3),
        "drop": (lambda: mx.drop_constraints(french)["chi_sq"], None),
        "select": (lambda: mx.select_constraints(french, "exhaustive").scores["bic"], None),
        "tune": (lambda: mx.tune_prior(french, criterion="evidence").score, 1e-3),
        "fit_each": (lambda: mx.fit_each(triples, "Input", sigma=3).weights, 1e-5),
        "test data": (lambda: mx.cross_validate(french, test=french, each="Input").fold_scores, None),
        "simulate_tableaux": (lambda: mx.simulate_tableaux(french, model)["Frequency"], 1e-9),
        # Later generations would differ by chance, once a rounding error had changed one draw.
        "iterate": (lambda: mx.iterate_learning(french, 1, 64, sigma=3).probabilities, 1e-3),
        # Rounding errors soon part two chains, so the means differ by their Monte Carlo error, of under 0.005.
        "posterior": (lambda: mx.sample_posterior(french, 16, 500, sigma=3, **basic).weights, 0.02),
        "core.fit": (lambda: mx.core.fit([[[0.0], [1.0]]], [[40.0, 10.0]]).weights, 1e-4),
    }


@contextlib.contextmanager
def cpu_as_gpu():
    with mock.patch.object(placement, "usable_devices", lambda: ([], jax.devices("cpu")[:1])):
        yield


def check(is_small):
    """The differences from the CPU, by name, as multiples of what is allowed."""
    on_gpu = cpu_as_gpu if is_small else partial(jax.default_device, jax.devices()[0])
    errors = {"million": search(on_gpu, "million", data.shona(), 10, 30 if is_small else 100_000, 10)}
    for name, (make, k, _, upper) in {} if is_small else WORKLOADS.items():
        if make is not data.shona:
            errors[name] = search(on_gpu, name, make(), k, 1000, upper)
    for name, (call, tolerance) in comparisons(is_small).items():
        with on_gpu():
            seconds, found = timed(call, 1)
        errors[name] = difference(found, on_cpu(call), tolerance)
        print(f"{name:24} first {seconds:5.2f} s  difference {errors[name]:.2f}", flush=True)
    return errors


def main():
    is_small = "--on-cpu" in sys.argv
    if not is_small and jax.default_backend() != "gpu":
        sys.exit("JAX sees no GPU. Install it with one of the extras in docs/devices.md.")
    print(jax.devices()[0].device_kind)
    mx.use_compilation_cache(False)
    warnings.simplefilter("error", mx.ConvergenceWarning)
    if wrong := [name for name, error in check(is_small).items() if not error <= 1]:
        sys.exit(f"These differ from the CPU: {', '.join(wrong)}.")
    print("Everything agrees with the CPU.")


if __name__ == "__main__":
    main()
