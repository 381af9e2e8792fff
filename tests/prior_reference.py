"""Independent truth for priors: penalties in NumPy, and SciPy fits that split each weight at mu to remove the kink."""

import numpy as np
from reference import Objective
from scipy.optimize import minimize


def bridge(scale, q):
    """The penalty's terms and their slopes, as functions of the distance from mu."""
    return lambda a: ((a / scale) ** q, q / scale * np.maximum(a / scale, 1e-12 * (q < 1)) ** (q - 1))


def student(scale, df):
    return lambda a: ((df + 1) / 2 * np.log1p((a / scale) ** 2 / df), (df + 1) * a / (df * scale**2 + a**2))


class Penalised:
    """Minus the log likelihood, a Gaussian penalty if `sigma` is given, and `terms` of the distances from mu."""

    def __init__(self, frame, terms, mu=0.0, *, lower=0.0, upper=np.inf, sigma=np.inf, counts=None):
        self.smooth, self.terms = Objective(frame, mu, sigma, counts), terms
        self.mu, self.lower, self.upper, _ = np.broadcast_arrays(mu, lower, upper, self.smooth.precision)

    def __call__(self, weights):
        return self.smooth(weights) + self.terms(np.abs(np.asarray(weights) - self.mu))[0].sum()

    def minimise(self, start=None, *, is_quick=False):
        """L-BFGS-B on w = mu + above - below, where both parts are at least 0."""

        def value_and_gradient(parts):
            above, below = np.split(parts, 2)
            weights, (terms, slopes) = self.mu + above - below, self.terms(above + below)
            gradient = self.smooth.gradient(weights)
            return self.smooth(weights) + terms.sum(), np.r_[slopes + gradient, slopes - gradient]

        low, high = self.lower - self.mu, self.upper - self.mu
        offset = np.clip((0 if start is None else np.asarray(start)) - self.mu, low, high)
        bounds = np.maximum(np.c_[np.r_[low, -high], np.r_[high, -low]], 0)
        options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 2000, "maxfun": 500 if is_quick else 15000, "maxcor": 30}
        found = minimize(value_and_gradient, np.r_[offset, -offset].clip(0), jac=True, bounds=bounds, options=options)
        return self.mu + np.subtract(*np.split(found.x, 2))

    def least(self, *starts):
        """The least objective that is reached from 0 and from the given starts."""
        return min(self(self.minimise(start, is_quick=True)) for start in (None, *starts))
