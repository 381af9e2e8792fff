"""Independent truth for tests: random tableaux, and a plain SciPy fit that shares no code with the package."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp


def tableaux(*rows, names=None):
    """A frame from (input, output, frequency, violations...) rows, with constraints A, B, ... by default."""
    names = names or [chr(ord("A") + k) for k in range(len(rows[0]) - 3)]
    return pd.DataFrame(rows, columns=["Input", "Output", "Frequency", *names])


def simulate(seed, sizes=(4,) * 8, constraints=6, density=0.6, tokens=40, weights=None):
    """Random tableaux of the given sizes, with tokens drawn from a MaxEnt grammar."""
    rng = np.random.default_rng(seed)
    tableau = np.repeat(np.arange(len(sizes)), sizes)
    violations = pd.DataFrame(rng.poisson(density, (len(tableau), constraints))).add_prefix("C")
    labels = {"Input": [f"i{t}" for t in tableau], "Output": [f"o{r}" for r in range(len(tableau))], "Frequency": 0}
    frame = pd.DataFrame(labels).join(violations)
    if weights is None:
        weights = rng.exponential(1, constraints) * (rng.random(constraints) < 0.7)
    p = np.exp(log_probabilities(frame, weights))
    frame["Frequency"] = np.concatenate([rng.multinomial(tokens, q) for q in np.split(p, np.cumsum(sizes)[:-1])])
    return frame


def categorical(frame, weights):
    """The same tableaux with one token each, on the best candidate."""
    harmony = frame.iloc[:, 3:] @ weights
    return frame.assign(Frequency=1 * frame.index.isin(harmony.groupby(frame["Input"]).idxmin()))


class Objective:
    """Minus the log likelihood plus a Gaussian penalty, for a frame whose inputs are all distinct."""

    def __init__(self, frame, mu=0.0, sigma=np.inf, counts=None):
        self.violations = frame.iloc[:, 3:].to_numpy(float)
        self.counts = frame.iloc[:, 2].to_numpy(float) if counts is None else counts
        self.tableau = pd.factorize(frame.iloc[:, 0])[0]
        self.position = frame.groupby(self.tableau).cumcount().to_numpy()
        self.mu, self.precision = mu, np.broadcast_to(np.asarray(sigma, float) ** -2, self.violations.shape[1])

    def log_probabilities(self, weights):
        score = np.full((self.tableau.max() + 1, self.position.max() + 1), -np.inf)
        score[self.tableau, self.position] = -self.violations @ weights
        return (score - logsumexp(score, axis=1, keepdims=True))[self.tableau, self.position]

    def __call__(self, weights):
        weights = np.asarray(weights, float)
        return -self.counts @ self.log_probabilities(weights) + self.precision @ (weights - self.mu) ** 2 / 2

    def expected(self, weights):
        return np.bincount(self.tableau, self.counts)[self.tableau] * np.exp(self.log_probabilities(weights))

    def gradient(self, weights):
        return self.violations.T @ (self.counts - self.expected(weights)) + self.precision * (weights - self.mu)

    def hessian(self, weights):
        means = np.zeros((self.tableau.max() + 1, len(weights)))
        np.add.at(means, self.tableau, self.violations * np.exp(self.log_probabilities(weights))[:, None])
        centred = self.violations - means[self.tableau]
        return centred.T @ (centred * self.expected(weights)[:, None]) + np.diag(self.precision)

    def minimise(self, lower=0.0, upper=np.inf):
        """L-BFGS-B run to a standstill, then Newton steps on the weights that it left free."""
        size = len(self.precision)
        bounds = np.broadcast_to(np.transpose(np.broadcast_arrays(lower, upper)), (size, 2))
        options = {"ftol": 0, "gtol": 1e-10, "maxiter": 5000, "maxcor": 30}
        weights = minimize(self, np.zeros(size), jac=self.gradient, bounds=bounds, options=options).x
        for _ in range(3 if self.precision.all() else 0):
            free = (weights > lower) & (weights < upper)
            weights[free] -= np.linalg.solve(self.hessian(weights)[np.ix_(free, free)], self.gradient(weights)[free])
            weights = weights.clip(lower, upper)
        return weights


def log_probabilities(frame, weights):
    return Objective(frame).log_probabilities(np.asarray(weights, float))


def allowed_gap(objective):
    """The tolerance that every convex fit promises."""
    return 1e-6 + 1e-10 * abs(objective)
