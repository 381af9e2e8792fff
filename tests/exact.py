"""MaxEnt optima in 60-digit decimals, for problems on which float64 cannot judge itself."""

from decimal import Decimal, localcontext

import numpy as np

decimals = np.vectorize(lambda value: Decimal(float(value)), otypes=[object])


def _solve(matrix, vector):
    system = np.column_stack([matrix, vector])
    for k in range(len(vector)):
        system[k] = system[k] / system[k, k]
        for other in range(len(vector)):
            if other != k:
                system[other] = system[other] - system[other, k] * system[k]
    return system[:, -1]


def _bounded_step(hessian, gradient, weights):
    """The minimum of the quadratic model over weights of 0 or more, by Murty's least-index rule."""
    is_free = np.array(weights > 0)
    while True:
        step = np.where(is_free, Decimal(0), -weights)
        if is_free.any():
            step[is_free] = _solve(hessian[np.ix_(is_free, is_free)], -(gradient + hessian @ step)[is_free])
        is_wrong = np.where(is_free, weights + step < 0, gradient + hessian @ step < 0)
        if not is_wrong.any():
            return step
        is_free[is_wrong.argmax()] ^= True


def exact_errors(violations, training, held_out, sigma, weights):
    """For arrays (tableau, candidate, ...): how far `weights` are above the minimum, and the optimum's two scores."""
    with localcontext(prec=60):
        violations, training, held_out, weights = map(decimals, (violations, training, held_out, weights))
        precision, totals = Decimal(sigma) ** -2, training.sum(1)[:, None]

        def evaluate(weights):
            score = -(violations @ weights)
            log_p = score - np.array([total.ln() for total in np.exp(score).sum(1)])[:, None]
            return precision * (weights @ weights) / 2 - (training * log_p).sum(), log_p

        first, log_p = value, _ = evaluate(weights)
        for _ in range(500):
            p = np.exp(log_p)
            centred = (violations - (violations * p[..., None]).sum(1)[:, None]).reshape(p.size, -1)
            gradient = training.ravel() @ centred + precision * weights
            hessian = centred.T @ (centred * (totals * p).reshape(-1, 1)) + precision * np.eye(len(weights), dtype=int)
            step = _bounded_step(hessian, gradient, weights)
            if max(abs(step)) < 1e-12:
                return float(first - value), float((training * log_p).sum()), float((held_out * log_p).sum())
            step = step / max(1, max(abs(step)) / 8)
            while (trial := evaluate(weights + step))[0] > value:
                step = step / 2
            weights, (value, log_p) = weights + step, trial
    raise AssertionError("the reference did not converge")
