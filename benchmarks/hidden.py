"""Time a hidden-structure fit from 50 starts beside SciPy's L-BFGS-B from as many."""

from functools import partial

import numpy as np
import pandas as pd

import maxent_jax as mx
from benchmarks import data
from benchmarks.loops import RaggedLoss, quasi_newton
from benchmarks.timing import on_one_thread, taking_turns

STARTS, SIGMA = 50, 10


def stand_in(tableaux, parses):
    frame = data.poisson(np.full(tableaux, parses), 12, 1.0, 5)
    output = (frame.index // 4).astype(str)
    return frame.assign(
        Hidden=frame["Output"], Output=output, Frequency=frame.groupby(output)["Frequency"].transform("sum")
    )


def scipy_starts(frame):
    """The likelihood is each tableau's log total less each observed output's, so it is two plain losses."""
    output = frame.groupby(["Input", "Output"], sort=False).ngroup()
    plain = frame.assign(Output=frame.index, Frequency=frame["Frequency"].where(~output.duplicated(), 0)).drop(
        columns="Hidden"
    )
    seen = plain.assign(Input=output)[frame["Frequency"] > 0].sort_values("Input", kind="stable")
    whole, parses = RaggedLoss(plain), RaggedLoss(seen)
    for part, rows, precision in ((whole, plain, SIGMA**-2), (parses, seen, 0)):
        part.train_on(rows["Frequency"].to_numpy(float))
        part.precision = precision

    def loss(weights):
        return tuple(a - b for a, b in zip(whole(weights), parses(weights), strict=True))

    starts = np.random.default_rng(0).uniform(0, 5, (STARTS, plain.shape[1] - 3))
    return pd.Series([quasi_newton(loss, start)[1] for start in starts]).min()


def main():
    cases = {
        "small": (data.published("manual-hidden.txt"), (4, 8)),
        "large": (data.published("TS2000Grammar_secondary.txt", frequencies="TS1_Dist.txt"), (60, 256)),
    }
    for name, (frame, shape) in cases.items():
        frame = stand_in(*shape) if frame is None else frame
        ours = partial(mx.optimize_weights, frame, sigma=SIGMA, starts=STARTS)
        (first, _), (warm, seconds), (model, best) = taking_turns(
            [ours, on_one_thread(partial(scipy_starts, frame))], 9
        )
        objective = (model.weights**2).sum() / (2 * SIGMA**2) - model.loglik
        print(
            f"{name:6}{len(frame):6} parses  first {first:5.2f} s  warm {warm:6.3f} s  SciPy {seconds:6.3f} s"
            f"  {seconds / warm:4.1f}x  objective {objective:.8f} against {best:.8f}"
        )


if __name__ == "__main__":
    main()
