"""Time ten-sigma searches with thousands of sparse constraints, beside warm-started L-BFGS-B on a CSR matrix.

There are three tableaux of three candidates for each word, ten general constraints, one of them indexed to every word,
and Zipfian counts. The error is how far L-BFGS-B's held-out score is from ours at worst.
"""

import sys

import numpy as np
import pandas as pd
import scipy.optimize
import scipy.sparse

import maxent_jax as mx
from benchmarks.timing import in_new_process, on_one_thread, peak_megabytes, timed

SIGMAS = np.geomspace(0.3, 10, 10)


def indexed(words):
    rng, rows = np.random.default_rng(0), np.arange(9 * words)
    violations, word = rng.poisson(0.5, (len(rows), 10)), rows // 9
    mass = np.exp(-violations @ rng.uniform(0.3, 1.5, 10) - violations[:, 0] * rng.exponential(0.5, words)[word])
    shares = mass.reshape(-1, 3) / mass.reshape(-1, 3).sum(1, keepdims=True)
    counts = rng.multinomial(2 + 2000 // (1 + word[::3]), shares).ravel()
    labels = {"Input": (rows // 3).astype(str), "Output": rows % 3, "Frequency": counts, "Word": word}
    return pd.DataFrame(labels).join(pd.DataFrame(violations).add_prefix("C"))


def quasi_newton(frame, test):
    violations = frame.filter(regex="^C").to_numpy(float)
    copies = scipy.sparse.csr_array((violations[:, 0], (frame.index, frame["Word"])))
    matrix = scipy.sparse.hstack([scipy.sparse.csr_array(violations), copies], "csr")
    transposed, counts = matrix.T.tocsr(), frame["Frequency"].to_numpy() - test
    totals = np.repeat(counts.reshape(-1, 3).sum(1), 3)

    def log_p(weights):
        score = -(matrix @ weights).reshape(-1, 3).T.copy()
        score -= score.max(0)
        return (score - np.log(np.exp(score).sum(0))).T.ravel()

    def loss(weights, precision):
        values = log_p(weights)
        gradient = transposed @ (counts - totals * np.exp(values)) + precision * weights
        return precision * weights @ weights / 2 - counts @ values, gradient

    weights, scores = np.zeros(matrix.shape[1]), []
    for sigma in SIGMAS:
        options = {"args": sigma**-2, "jac": True, "bounds": scipy.optimize.Bounds(0, np.inf)}
        weights = scipy.optimize.minimize(loss, weights, method="L-BFGS-B", **options).x
        scores.append(test @ log_p(weights))
    return scores


def measure(words):
    frame, options = indexed(words), {"indexed": {"Word": ["C0"]}}
    test = np.random.default_rng(1).binomial(frame["Frequency"], 0.2)

    def ours():
        return mx.cross_validate(frame, folds=test[None], sigma_values=SIGMAS, **options)

    (first, _), (warm, search) = timed(ours, 1), timed(ours, 2)
    summary, _ = timed(lambda: search.model.summary(), 1)
    megabytes = peak_megabytes()
    seconds, scores = timed(on_one_thread(lambda: quasi_newton(frame, test)), 1)
    error = np.abs(search.fold_scores[0] - scores).max() if search.converged.all() else np.nan
    print(
        f"{words:6,} words  first {first:5.2f} s  warm {warm:5.2f} s  L-BFGS-B {seconds:6.2f} s {seconds / warm:5.1f}x"
        f"  its error {error:.2g}  model and summary {summary:.2f} s  {megabytes:.0f} MB"
    )


def main():
    if len(sys.argv) > 1:
        return measure(int(sys.argv[1]))
    for words in (4000, 20_000):
        in_new_process("indexed", words)


if __name__ == "__main__":
    main()
