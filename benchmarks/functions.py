"""Time each public function, first call and warm, on a small and a large input."""

import tempfile
import warnings
from pathlib import Path

import numpy as np
import optax

import maxent_jax as mx
from benchmarks import data
from benchmarks.timing import peak_megabytes, timed


def calls(frame, folder):
    """Names and calls, made one at a time so that a call's first use is its own."""
    path = Path(folder, "tableaux.csv")
    yield "write_tableaux", lambda: mx.write_tableaux(frame, path)
    yield "read_tableaux", lambda: mx.read_tableaux(path)
    yield "optimize_weights, sigma 3", lambda: mx.optimize_weights(frame, sigma=3)
    yield "optimize_weights, no prior", lambda: mx.optimize_weights(frame)
    yield "  and summary", lambda: str(mx.optimize_weights(frame).summary())
    yield "  and save", lambda: mx.optimize_weights(frame).save(Path(folder, "model.json"))
    model, smaller = mx.optimize_weights(frame), mx.optimize_weights(frame, fixed={"C0": 0})
    yield "load_model", lambda: mx.load_model(Path(folder, "model.json"))
    yield "compare_models", lambda: mx.compare_models(model, smaller)
    yield "predict_probabilities", lambda: mx.predict_probabilities(frame, model)
    predictions = mx.predict_probabilities(frame, model)
    yield "fit_temperature", lambda: mx.fit_temperature(frame, model)
    yield "cross_validate", lambda: mx.cross_validate(frame)
    yield "tune_prior", lambda: mx.tune_prior(frame)
    yield "drop_constraints", lambda: mx.drop_constraints(frame)
    yield "select_constraints", lambda: mx.select_constraints(frame)
    yield "bootstrap_weights, 100", lambda: mx.bootstrap_weights(frame, 100)
    yield "monte_carlo_weights, 100", lambda: mx.monte_carlo_weights(predictions, 100)
    optimizer = optax.sgd(0.05)
    yield "learn, 1,000 steps of 100", lambda: mx.learn(frame, optimizer, steps=1000, learners=100)


def main():
    warnings.simplefilter("ignore", mx.FitWarning)
    warnings.simplefilter("error", mx.ConvergenceWarning)
    rng = np.random.default_rng(7)
    inputs = {
        "small": data.poisson(rng.integers(2, 5, 12), 7, 0.7),
        "large": data.poisson(rng.integers(2, 12, 8000), 28, 0.2),
    }
    for size, frame in inputs.items():
        print(f"{size}: {len(frame):,} candidates, {frame.shape[1] - 3} constraints")
        with tempfile.TemporaryDirectory() as folder:
            for name, call in calls(frame, folder):
                print(f"  {name:30} first {timed(call, 1)[0]:7.3f} s  warm {timed(call)[0]:8.4f} s", flush=True)
        print(f"  peak memory {peak_megabytes():.0f} MB")


if __name__ == "__main__":
    main()
