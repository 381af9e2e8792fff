"""Simulated speakers and words, and their Laplace approximation with dense matrices in NumPy."""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

NAMES = ["A", "B", "C"]
WEIGHTS = np.array([1.0, 0.5, 0.8])
CROSSED = {"Speaker": ["A", "B"], "Input": ["C"]}


def simulate(seed=0, sizes=(3,), speakers=12, words=10, tokens=8, sigmas=(0.8, 0.6, 0.5), hidden=False):
    """Every speaker says every word. With `hidden`, a word's last two candidates are parses of one output."""
    rng, rows = np.random.default_rng(seed), []
    by_speaker = rng.normal(size=(speakers, 3)) * [*sigmas[:2], 0]
    for word in range(words):
        size = sizes[word % len(sizes)]
        violations, offset = rng.integers(3, size=(size, 3)), rng.normal() * np.array([0, 0, sigmas[2]])
        violations[:2, word % 3] = 0, 1
        output = np.minimum(np.arange(size), size - 1 - hidden)
        for speaker in range(speakers):
            mass = np.exp(-violations @ (WEIGHTS + by_speaker[speaker] + offset))
            counts = rng.multinomial(tokens, np.bincount(output, mass) / mass.sum())[output]
            for k in range(size):
                rows.append([f"w{word}", f"o{output[k]}", counts[k], f"s{speaker}", f"p{k}", *violations[k]])
    frame = pd.DataFrame(rows, columns=["Input", "Output", "Frequency", "Speaker", "Hidden", *NAMES])
    return frame if hidden else frame.drop(columns="Hidden")


class Laplace:
    """Its parameters are the weights, and then the lower triangle or the diagonal of each column's factor."""

    def __init__(self, frame, random, correlated=False, names=NAMES):
        self.frame, self.random, self.correlated, self.names = frame, random, correlated, names
        tableau, output = (frame.groupby(["Input", "Speaker", *more]).ngroup().to_numpy() for more in ([], ["Output"]))
        self.tableaux, self.outputs = (1.0 * np.equal.outer(np.unique(code), code) for code in (tableau, output))
        self.counts = self.outputs @ frame["Frequency"].to_numpy() / self.outputs.sum(1)
        self.totals = self.tableaux @ (self.counts / self.outputs.sum(1) @ self.outputs)

    def places(self, column):
        size = len(self.random[column])
        return np.tril_indices(size) if self.correlated else np.diag_indices(size)

    def parameters(self, model):
        return np.concatenate([model.weights, *(each.factor[self.places(each.column)] for each in model.random)])

    def loglik(self, parameters):
        weights, rest = np.split(parameters, [len(self.names)])
        blocks, self.factors = [], {}
        for column, names in self.random.items():
            factor, places = np.zeros((len(names), len(names))), self.places(column)
            factor[places], rest = np.split(rest, [len(places[0])])
            member = pd.get_dummies(self.frame[column]).to_numpy(float)
            blocks.append(
                np.einsum("rv,rk->rvk", member, self.frame[names].to_numpy() @ factor).reshape(len(member), -1)
            )
            self.factors[column] = factor
        design, harmony = np.hstack(blocks), self.frame[self.names].to_numpy() @ weights

        def at(effects):
            mass = np.exp(-harmony - design @ effects)
            value, gradient, hessian = -effects @ effects / 2, -effects, np.eye(len(effects))
            for groups, counts in ((self.outputs, self.counts), (self.tableaux, -self.totals)):
                sums = groups @ mass
                mean, share = groups @ (design * mass[:, None]) / sums[:, None], mass * (counts / sums @ groups)
                value, gradient = value + counts @ np.log(sums), gradient - counts @ mean
                hessian = hessian - (design.T * share) @ design + (mean.T * counts) @ mean
            return value, gradient, hessian

        effects = minimize(lambda u: [-part for part in at(u)[:2]], 0 * design[0], jac=True, method="L-BFGS-B").x
        for _ in range(3):
            value, gradient, hessian = at(effects)
            effects = effects + np.linalg.solve(hessian, gradient)
        self.mode, self.covariance = effects, np.linalg.inv(hessian)
        return value - np.linalg.slogdet(hessian)[1] / 2

    def gradient(self, parameters, step=1e-4):
        moves = step * np.eye(len(parameters))
        return np.array([self.loglik(parameters + move) - self.loglik(parameters - move) for move in moves]) / (
            2 * step
        )

    def hessian(self, parameters, step=1e-3):
        moves = step * np.eye(len(parameters))
        return np.array([self.gradient(parameters + m) - self.gradient(parameters - m) for m in moves]) / (2 * step)
