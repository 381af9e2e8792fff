"""The baselines: warm-started NumPy Newton and SciPy L-BFGS-B loops, as an expert would write them by hand."""

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse


class Loss:
    """Minus the MaxEnt log likelihood, plus a Gaussian penalty, for tableaux of equal size on adjacent rows."""

    def __init__(self, violations, counts, sigma=np.inf):
        self.violations, self.counts, self.precision = violations, counts, sigma**-2
        self.flat = violations.reshape(counts.size, -1)
        self.totals, self.observed = counts.sum(0), counts.ravel() @ self.flat

    def __call__(self, weights):
        score = -(self.flat @ weights).reshape(self.counts.shape)
        top = score.max(0)
        mass = np.exp(score - top)
        total = mass.sum(0)
        self.p = mass / total
        self.expected = (self.p * self.totals).ravel()
        value = self.observed @ weights + self.totals @ (top + np.log(total)) + self.precision * weights @ weights / 2
        return value, self.observed - self.expected @ self.flat + self.precision * weights

    def hessian(self):
        means = np.einsum("ct,ctk->tk", self.p, self.violations)
        matrix = (self.flat.T * self.expected) @ self.flat - (means.T * self.totals) @ means
        return matrix + (self.precision + 1e-8) * np.eye(len(matrix))


class RaggedLoss:
    """The same for tableaux of any sizes, with sparse products where they pay. Call `train_on` and set `precision`."""

    def __init__(self, frame):
        violations = frame.iloc[:, 3:].to_numpy(float)
        is_sparse = np.count_nonzero(violations) < 0.03 * violations.size
        self.flat = scipy.sparse.csr_array(violations) if is_sparse else np.ascontiguousarray(violations)
        copy = frame.groupby(["Input", "Output"]).cumcount()
        self.tableau = frame.groupby(["Input", copy], sort=False).ngroup().to_numpy()
        self.starts = np.flatnonzero(np.diff(self.tableau, prepend=-1))

    def train_on(self, counts):
        self.totals, self.observed = np.add.reduceat(counts, self.starts), counts @ self.flat

    def __call__(self, weights):
        self.score = -(self.flat @ weights)
        top = np.maximum.reduceat(self.score, self.starts)
        mass = np.exp(self.score - top[self.tableau])
        total = np.add.reduceat(mass, self.starts)
        self.log_total, self.expected = top + np.log(total), mass * (self.totals / total)[self.tableau]
        value = self.observed @ weights + self.totals @ self.log_total + self.precision * weights @ weights / 2
        return value, self.observed - self.expected @ self.flat + self.precision * weights

    def loglik(self, counts):
        """At the weights last evaluated."""
        return counts @ (self.score - self.log_total[self.tableau])

    def hessian(self):
        rows = len(self.tableau)
        sums = scipy.sparse.csr_array((self.expected, np.arange(rows), np.append(self.starts, rows))) @ self.flat
        matrix = self.flat.T @ (self.flat * self.expected[:, None]) - sums.T @ (
            sums / self.totals.clip(1e-300)[:, None]
        )
        return matrix + self.precision * np.eye(matrix.shape[0])


def newton(loss, weights, upper=np.inf):
    value, gradient = loss(weights)
    for _ in range(200):
        free = np.where(gradient < 0, weights < upper - 1e-9, weights > 1e-9)
        if not free.any():
            break
        step = np.zeros_like(weights)
        factor = scipy.linalg.cho_factor(loss.hessian()[np.ix_(free, free)], check_finite=False)
        step[free] = -scipy.linalg.cho_solve(factor, gradient[free], check_finite=False)
        is_last = -gradient @ step < 1e-8 * max(1, value)
        for size in 0.5 ** np.arange(40):
            trial = (weights + size * step).clip(0, upper)
            trial_value, trial_gradient = loss(trial)
            if trial_value <= value * (1 + 1e-14):
                break
        weights, value, gradient = trial, trial_value, trial_gradient
        if is_last:
            break
    return weights, value


def quasi_newton(loss, weights, upper=np.inf):
    if not len(weights):
        return weights, loss(weights)[0]
    found = scipy.optimize.minimize(loss, weights, jac=True, method="L-BFGS-B", bounds=scipy.optimize.Bounds(0, upper))
    return found.x, found.fun
