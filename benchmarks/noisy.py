"""Time the noisy grammars beside SciPy, and measure their memory on 10,000 tableaux.

The SciPy fits minimise the closed form for pairs with L-BFGS-B and check nothing. Their BLAS has one thread.
"""

import os
import signal
import subprocess
import sys
import time
import warnings
from functools import partial

import jax
import numpy as np
import pandas as pd
import threadpoolctl
from scipy import optimize, special, stats

import maxent_jax as mx
from benchmarks import data
from benchmarks.timing import in_new_process, peak_megabytes, timed

SIX = ["NoSchwa", "*CCC", "*Clash", "Max", "Dep", "*Cluster"]
BEST_CENSORED = {False: 11.8445714, True: 7.6696926}
"""The least deviance known, by whether weights may be negative."""
REFITS = 1000


def both(call, repeats):
    """The first call's time, the least warm time, and the result."""
    return timed(call, 1)[0], *timed(call, repeats)


def cpu_timed(call):
    """CPU seconds, with those of child processes, which a busy machine changes less than the clock; and the result."""
    began, result = sum(os.times()[:4]), call()
    return sum(os.times()[:4]) - began, result


def show(name, first, warm, baseline, accuracy):
    print(
        f"{name}: first {first:.2f} s, warm {warm * 1e3:.2f} ms; "
        f"SciPy {baseline * 1e3:.2f} ms, ratio {baseline / warm:.2f}; {accuracy}",
        flush=True,
    )


def censored_schwa():
    for negative, best in BEST_CENSORED.items():
        options = {"grammar": "censored_nhg", "constraints": SIX, "allow_negative_weights": negative}
        first, warm, model = both(partial(mx.optimize_weights, mx.datasets.schwa(), **options), 5)
        print(
            f"Censored schwa fit, {model.starts} starts, {'any' if negative else 'non-negative'} weights: "
            f"first {first:.2f} s, warm {warm:.3f} s; deviance {model.deviance - best:+.0e} from the best known"
        )


def scipy_fit(violations, counts, *, has_gradient=True):
    """The log likelihood of the best non-negative NHG weights, for pairs on adjacent rows."""
    leads = violations[np.arange(len(violations)) ^ 1] - violations
    leads /= np.linalg.norm(leads, axis=1, keepdims=True)

    def loss(weights):
        x = leads @ weights
        log_p = special.log_ndtr(x)
        if not has_gradient:
            return -counts @ log_p
        return -counts @ log_p, -(counts * np.exp(-x * x / 2 - log_p)) @ leads / np.sqrt(2 * np.pi)

    size = leads.shape[1]
    return -optimize.minimize(loss, np.zeros(size), jac=has_gradient, method="L-BFGS-B", bounds=[(0, None)] * size).fun


def nhg_schwa():
    frame = mx.datasets.schwa().drop(columns="*CCC/iP")

    def arrays():
        return frame.iloc[:, 3:].to_numpy(float), frame["Frequency"].to_numpy(float)

    first, warm, model = both(partial(mx.optimize_weights, frame, grammar="nhg"), 200)
    for has_gradient, label in ((True, "its gradient written out"), (False, "finite differences")):
        baseline, loglik = timed(lambda given=has_gradient: scipy_fit(*arrays(), has_gradient=given), 200)
        accuracy = f"loglik {model.loglik - loglik:+.0e} from SciPy's, with {label}"
        show("NHG schwa fit, from the DataFrame", first, warm, baseline, accuracy)

    violations, counts = arrays()
    baseline, loglik = timed(partial(scipy_fit, violations, counts), 200)
    with jax.enable_x64(True):
        fit = jax.jit(partial(mx.core.fit, grammar="nhg"))
        first, warm, ours = both(lambda: float(fit(violations.reshape(8, 2, 6), counts.reshape(8, 2)).loglik), 200)
    show("NHG schwa fit, from arrays", first, warm, baseline, f"loglik {ours - loglik:+.0e} from SciPy's")

    first, warm, refits = both(partial(mx.bootstrap_weights, frame, REFITS, grammar="nhg"), 5)
    resamples = np.random.default_rng(0).multinomial(counts.sum(), counts / counts.sum(), REFITS)
    baseline, _ = timed(lambda: [scipy_fit(violations, resample) for resample in resamples], 2)
    accuracy = f"mean weights within {(refits.mean() - model.weights).abs().max():.2f} of the fit"
    show(f"NHG schwa, {REFITS} bootstrap refits", first, warm, baseline, accuracy)


def random_tableaux(count, candidates, constraints):
    """Distinct tableaux, each with one token for its best candidate under noisy weights."""
    rng = np.random.default_rng(0)
    violations, weights = rng.poisson(1.0, (count, candidates, constraints)), rng.uniform(0, 2, constraints)
    winners = np.einsum("tck,tk->tc", violations, weights + rng.normal(size=(count, constraints))).argmin(1)
    labels = {
        "Input": np.repeat(np.arange(count), candidates).astype(str),
        "Output": np.tile(np.arange(candidates), count).astype(str),
        "Frequency": (winners[:, None] == np.arange(candidates)).ravel() * 1,
    }
    return pd.DataFrame(labels).join(pd.DataFrame(violations.reshape(-1, constraints)).add_prefix("C")), weights


def scipy_probabilities(violations, weights, tolerance):
    p, rng = [], np.random.default_rng(0)
    for tableau in violations:
        for own in tableau:
            is_rival = (tableau != own).any(1)
            leads = tableau[is_rival] - own
            share = stats.multivariate_normal.cdf(
                leads @ weights, cov=leads @ leads.T, allow_singular=True, abseps=tolerance, releps=0, rng=rng
            )
            p.append(share / np.sum(~is_rival))
    return np.array(p)


def nhg_predictions():
    """Errors are root mean squares against 65,536 points. Ours double from the default until they are as small."""
    for constraints in (6, 12):
        frame, weights = random_tableaux(8, 10, constraints)
        violations = frame.iloc[:, 3:].to_numpy(float).reshape(8, 10, -1)

        def predict(points, frame=frame, weights=weights):
            return mx.predict_probabilities(frame, weights, grammar="nhg", points=points).predictions["Predicted"]

        truth = predict(2**16)
        for tolerance in (1e-3, 1e-4):
            baseline, p = timed(partial(scipy_probabilities, violations, weights, tolerance), 2)
            error = np.sqrt(np.mean((p - truth) ** 2))
            for points in (2048, 4096, 8192, 16384):
                first, warm, p = both(partial(predict, points), 3)
                if (own := np.sqrt(np.mean((p - truth) ** 2))) <= error:
                    break
            accuracy = f"error {own:.1e} with {points} points, SciPy's {error:.1e} with abseps {tolerance:g}"
            show(f"NHG predictions, 8 tableaux of 10, {constraints} constraints", first, warm, baseline, accuracy)


def memory(grammar, points, count):
    frame, weights = random_tableaux(count, 10, 6)
    options, line = {"grammar": grammar, "points": points}, f"{grammar}, {count} tableaux of 10, {points} points"
    seconds, _ = cpu_timed(partial(mx.predict_probabilities, frame, weights, **options))
    line += f": predicted in {seconds:.1f} CPU s, peak {peak_megabytes():.0f} MB"
    seconds, model = cpu_timed(partial(mx.optimize_weights, frame, sigma=10, starts=1, **options))
    print(f"{line}; fitted in {seconds:.1f} CPU s, peak {peak_megabytes():.0f} MB, converged {model.converged}")


def shona_script():
    """Run as a whole process by `whole_scripts`."""
    model = mx.optimize_weights(data.shona(), sigma=10, grammar="censored_nhg")
    print(f"Censored Shona: loglik {model.loglik:.2f}, converged {model.converged}", flush=True)


def large_tableau():
    frame, weights = random_tableaux(1, 1000, 6)
    seconds, _ = cpu_timed(partial(mx.predict_probabilities, frame, weights, grammar="censored_nhg"))
    print(f"censored_nhg, one tableau of 1,000: predicted in {seconds:.1f} CPU s, peak {peak_megabytes():.0f} MB")


def first_call(grammar):
    seconds, _ = cpu_timed(partial(mx.optimize_weights, random_tableaux(4, 4, 5)[0], sigma=10, grammar=grammar))
    print(f"{grammar}, 4 tableaux of 4: first call {seconds:.1f} CPU s")


def endless_fits():
    frame, _ = random_tableaux(10_000, 10, 6)
    print("started", flush=True)
    mx.optimize_weights(frame, sigma=10, starts=1000, grammar="censored_nhg", points=256)


def whole_scripts():
    imports, _ = min(
        cpu_timed(partial(subprocess.check_call, [sys.executable, "-c", "import jax, pandas"])) for _ in range(3)
    )
    seconds, _ = cpu_timed(partial(in_new_process, "noisy", "shona_script"))
    print(f"  the script took {seconds:.1f} CPU s, or {seconds / imports:.0f} times the imports, with no cache")
    command = [sys.executable, "-m", "benchmarks.noisy", "endless_fits"]
    environment = os.environ | {"MAXENT_JAX_NO_CACHE": "1"}
    for wait in (3, 15):  # While compiling, and while fitting.
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            child.stdout.readline()
            time.sleep(wait)
            child.send_signal(signal.SIGINT)
            seconds, status = timed(child.wait, 1)
        print(f"Ctrl-C {wait} s into a fit: the process ended after {seconds:.1f} s, with status {status}", flush=True)


def main():
    warnings.simplefilter("ignore", mx.DivergenceWarning)  # The best unrestricted grammar always clips Dep.
    if len(sys.argv) > 1:
        return globals()[sys.argv[1]](*(int(word) if word.isdigit() else word for word in sys.argv[2:]))
    # These go first, since on Linux a child's peak memory starts at its parent's.
    for grammar, points in (("nhg", 64), ("censored_nhg", 256)):
        in_new_process("noisy", "memory", grammar, points, 10_000)
        in_new_process("noisy", "first_call", grammar)
    in_new_process("noisy", "large_tableau")
    whole_scripts()
    with threadpoolctl.threadpool_limits(1):
        censored_schwa()
        nhg_schwa()
        nhg_predictions()


if __name__ == "__main__":
    main()
