"""Stochastic OT: its accuracy on rare outcomes, the time of some fits, and the time to refuse a large tableau."""

import contextlib
import itertools
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import maxent_jax as mx
from benchmarks import data
from benchmarks.timing import timed

OT = {"grammar": "stochastic_ot"}


def frame_of(violations):
    tableaux, candidates, constraints = violations.shape
    inputs, outputs = np.indices((tableaux, candidates)).reshape(2, -1).astype(str)
    columns = pd.DataFrame(violations.reshape(-1, constraints)).add_prefix("C")
    return pd.DataFrame({"Input": inputs, "Output": outputs, "Frequency": 0}).join(columns)


def accuracy():
    """Three independent choices, whose probabilities multiply."""
    picks, rng = np.array(list(itertools.product([0, 1], repeat=3))), np.random.default_rng(0)
    frame = frame_of(np.eye(2)[picks].reshape(1, 8, 6))
    for span in (5, 20, 50, 100):
        worst, rarest = 0, 0
        for values in rng.uniform(0, span, (20, 6)):
            expected = special.log_ndtr((1 - 2 * picks) * (values[1::2] - values[::2]) / np.sqrt(2)).sum(1)
            found = [mx.predict_probabilities(frame.assign(Frequency=row), values, **OT).loglik for row in np.eye(8)]
            worst, rarest = max(worst, np.abs(found - expected).max()), min(rarest, expected.min())
        print(f"values within {span}: log probabilities down to {rarest:.0f}, largest error {worst:.0e}", flush=True)


def fits():
    rng = np.random.default_rng(0)
    cases = {"schwa": mx.datasets.schwa(), "Shona": data.shona()}
    for shape in ((20, 4, 8), (7, 8, 18)):
        frame = frame_of(rng.poisson(0.3, shape))
        p = mx.predict_probabilities(frame, rng.normal(0, 2, shape[2]), **OT).predictions["Predicted"]
        cases["{} tableaux of {}, {} constraints".format(*shape)] = frame.assign(Frequency=np.round(200 * p))
    for name, frame in cases.items():
        fit = partial(mx.optimize_weights, frame, sigma=10, starts=1, **OT)
        (first, _), (warm, model) = timed(fit, 1), timed(fit, 1)
        print(f"{name}, one start: first {first:.1f} s, warm {warm:.2f} s, converged {model.converged}", flush=True)


def refusal():
    for candidates in (100, 1000):
        frame = frame_of(np.random.default_rng(0).poisson(0.5, (1, candidates, 20)))

        def attempt(frame=frame):
            with contextlib.suppress(mx.InputError):
                return mx.predict_probabilities(frame, np.zeros(20), **OT)

        seconds, result = timed(attempt, 1)
        print(f"{candidates} candidates, 20 constraints: refused {result is None} in {seconds:.2f} s")


def main():
    accuracy()
    fits()
    refusal()


if __name__ == "__main__":
    main()
