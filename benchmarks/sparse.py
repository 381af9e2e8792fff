"""Time ten-sigma searches with thousands of sparse constraints, beside warm-started L-BFGS-B on a CSR matrix.

*Indexed*: three tableaux of three candidates for each word, ten general constraints, one of them indexed to every word,
and Zipfian counts. *N-grams*: 10,000 tableaux of four, with six violations a candidate, Zipfian over the constraints.
The error is how far L-BFGS-B's held-out score is from ours at worst.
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


def ngrams(constraints):
    rng, rows = np.random.default_rng(0), np.arange(40_000)
    violations, shares = np.zeros((len(rows), constraints), np.int8), 1 / np.arange(1, constraints + 1)
    np.add.at(violations, (rows[:, None], rng.choice(constraints, (len(rows), 6), p=shares / shares.sum())), 1)
    mass = np.exp(-scipy.sparse.csr_array(violations) @ rng.exponential(0.5, constraints)).reshape(-1, 4)
    counts = rng.multinomial(10, mass / mass.sum(1, keepdims=True)).ravel()
    labels = pd.DataFrame({"Input": (rows // 4).astype(str), "Output": rows % 4, "Frequency": counts})
    return pd.concat([labels, pd.DataFrame(violations).add_prefix("C")], axis=1)


def quasi_newton(frame, test):
    matrix, size = scipy.sparse.csr_array(frame.filter(regex="^C").to_numpy()).astype(float), frame["Output"].max() + 1
    if "Word" in frame:
        matrix = scipy.sparse.hstack(
            [matrix, scipy.sparse.csr_array((frame["C0"], (frame.index, frame["Word"])))], "csr"
        )
    transposed, counts = matrix.T.tocsr(), frame["Frequency"].to_numpy() - test
    totals = np.repeat(counts.reshape(-1, size).sum(1), size)

    def log_p(weights):
        score = -(matrix @ weights).reshape(-1, size).T.copy()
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


def measure(kind, size):
    frame, options = (indexed(size), {"indexed": {"Word": ["C0"]}}) if kind == "words" else (ngrams(size), {})
    test = np.random.default_rng(1).binomial(frame["Frequency"], 0.2)

    def ours():
        return mx.cross_validate(frame, folds=test[None], sigma_values=SIGMAS, **options)

    (first, _), (warm, search) = timed(ours, 1), timed(ours, 2)
    summary, _ = timed(lambda: search.model.summary(), 1)
    megabytes = peak_megabytes()
    seconds, scores = timed(on_one_thread(lambda: quasi_newton(frame, test)), 1)
    error = np.abs(search.fold_scores[0] - scores).max() if search.converged.all() else np.nan
    print(
        f"{size:6,} {kind:7}  first {first:5.2f} s  warm {warm:5.2f} s  L-BFGS-B {seconds:6.2f} s"
        f" {seconds / warm:5.1f}x  its error {error:.2g}  model and summary {summary:.2f} s  {megabytes:.0f} MB"
    )


def main():
    if len(sys.argv) > 1:
        return measure(sys.argv[1], int(sys.argv[2]))
    for case in (("words", 4000), ("words", 20_000), ("n-grams", 4000)):
        in_new_process("sparse", *case)


if __name__ == "__main__":
    main()
