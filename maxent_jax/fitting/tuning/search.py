"""Maximise a criterion that has kinks and several peaks: grids first, then gradients, always a batch at a time."""

import itertools
import math
from typing import Any

import numpy as np

from maxent_jax.fitting.tuning.criterion import Criterion, Trial

COARSE = 26
"""The fewest points in the first grid, and six a decade. Fewer are no faster, since each starts from the last."""
SPLIT = 6
"""The parts into which the second grid cuts each promising interval of the first."""
MAX_INTERVALS = 8
"""The most intervals to refine at once. On a rough or flat curve, all of them look promising."""
SLACK = 5
"""The gain that is worth another round, in multiples of the fits' own error."""
MAX_ROUNDS = 12
CROSSED = 128
"""The most points in a grid over several parameters."""
STEP_SIZES = 2.0 ** np.array([[1, 0, -1, -2], [-3, -4, -6, -8]])
"""The multiples of a step to try at once, and then those to try if none of them helps."""
PATIENCE = 3
MEMORY = 10
"""The earlier steps from which L-BFGS estimates the curvature."""


def best_of(trials: list[Trial]) -> Trial:
    """The first trial with the highest score."""
    return max(trials, key=lambda trial: trial.score)


def along_line(criterion: Criterion) -> list[Trial]:
    """Search the whole range of the first parameter, with its groups tied. Returns every trial, in order along it."""
    space = criterion.space
    is_moved = np.arange(len(space.given)) < space.parameters[0].axes.stop
    low, high = space.bounds[:, 0]
    trials: dict[float, Trial] = {}
    slopes: dict[float, float] = {}

    def add(places: np.ndarray, near: Trial | None = None) -> np.ndarray:
        """Score more places, and return all of them in order with their scores."""
        found = criterion(np.where(is_moved, places[:, None], space.given), near)
        trials.update(zip(places, found, strict=True))
        return np.array([(place, trials[place].score) for place in sorted(trials)]).T

    decades = (high - low) / math.log(10) if space.is_log[0] else 0
    coarse, spacing = np.linspace(low, high, max(COARSE, round(6 * decades) + 1), retstep=True)
    x, y = add(coarse)
    for _ in range(MAX_ROUNDS if np.isfinite(y.max()) else 0):
        slack, is_wide = SLACK * criterion.tolerance(y.max()), np.diff(x) > 0.99 * spacing
        ceilings = _ceilings(x, y)
        goal = y.max() + slack
        left = sorted(i for i in np.argsort(-ceilings)[:MAX_INTERVALS].tolist() if ceilings[i] > goal)
        ends = sorted({*left, *(i + 1 for i in left)})
        finer = [x[i] + spacing * part / SPLIT for i in left if is_wide[i] for part in range(1, SPLIT)]
        if finer:
            guesses = dict.fromkeys(finer, np.inf)
        else:
            if wanted := [place for place in x[ends] if place not in slopes]:
                found = criterion.gradients([trials[place] for place in wanted]) @ is_moved
                slopes.update(zip(wanted, found, strict=True))
            guesses = {}
            for i in left:
                guesses |= _peaks(x[i : i + 2], y[i : i + 2], [slopes[x[i]], slopes[x[i + 1]]], goal)
        if not len(places := np.array(sorted(guesses.keys() - set(x)))):
            break
        x, y = add(places, trials[x[np.abs(x - places[0]).argmin()]])
        if all(abs(trials[place].score - guesses[place]) < slack / 2 for place in places):
            break  # The curve is as smooth as was guessed, so its peak has been found.
    return [trials[place] for place in x]


def _ceilings(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The highest score that each interval could hold, if the changes in slope at its ends were one kink within it.

    The curvature that it shares with its neighbours is smooth, and rises only a quarter as high as a kink would.
    """
    y = np.maximum(y, y[np.isfinite(y)].min())
    widths, rises = x[1:] - x[:-1], y[1:] - y[:-1]
    slope_changes, inner = np.abs(np.diff(rises / widths)), np.arange(-2, len(x) - 3) + np.arange(4)[:, None]
    shared = (slope_changes / (widths[:-1] + widths[1:])).take(inner, mode="clip").min(0) * 2 * widths
    jump, rise = slope_changes.take(inner[1:3], mode="clip").sum(0) - 1.5 * shared + 1e-300, np.abs(rises)
    # Without a kink sharp enough to turn the chord's slope round, the higher end is the highest point.
    return np.maximum(y[:-1], y[1:]) + np.maximum(jump * widths - rise, 0) ** 2 / (4 * jump * widths)


def _peaks(x: np.ndarray, y: np.ndarray, slopes: list[float], goal: float) -> dict[float, float]:
    """Where the scores and slopes at an interval's ends suggest a score above `goal`, at a smooth peak or at a kink.

    Each place comes with the score that a smooth curve would have there.
    """
    if not np.isfinite(y).all():
        return {x.mean(): np.inf}
    width, rise = x[1] - x[0], y[1] - y[0]
    first, last = slopes[0] * width, slopes[1] * width

    def cubic(t: Any) -> Any:
        return y[0] + t * (rise + (1 - t) * ((first - rise) * (1 - t) + (rise - last) * t))

    shares = np.linspace(0, 1, 65)[1:-1]
    top = shares[cubic(shares).argmax()]
    places = [top] if cubic(top) > goal else []
    if first > 0 > last and 0 < (crossing := (rise - last) / (first - last)) < 1 and y[0] + first * crossing > goal:
        places = [top, crossing]
    return {x[0] + width * place: cubic(place) for place in places}


def across_grid(criterion: Criterion) -> Trial:
    """The best point of a grid over all the parameters, each with its groups tied."""
    space = criterion.space
    sizes = [len(parameter.patterns) for parameter in space.parameters]
    side = max(2, int(CROSSED ** (1 / len(sizes))))
    shares = np.array(list(itertools.product((np.arange(side) + 0.5) / side, repeat=len(sizes))))
    lower, upper = space.bounds
    points = lower + np.repeat(shares, sizes, 1) * (upper - lower)
    return best_of([best_of(criterion(part)) for part in np.array_split(points, math.ceil(len(points) / 32))])


def _ascent(moves: list[np.ndarray], changes: list[np.ndarray], gradient: np.ndarray) -> np.ndarray:
    """The L-BFGS direction, from earlier moves and the falls in the gradient that they brought."""
    from scipy.optimize import LbfgsInvHessProduct

    # SciPy starts from the identity, so the changes are scaled to suit it (Nocedal and Wright 2006, equation 7.20).
    scale = moves[-1] @ changes[-1] / (changes[-1] @ changes[-1])
    return LbfgsInvHessProduct(np.array(moves), scale * np.array(changes)).matvec(scale * gradient)


def climb(criterion: Criterion, trial: Trial, steps: int) -> tuple[Trial, list[float], bool]:
    """Ascend in all the values at once, by L-BFGS within the limits.

    Returns the last trial, the score before and after each step, and whether it had stopped rising.
    """
    lower, upper = criterion.space.bounds
    scores = [trial.score]
    moves: list[np.ndarray] = []
    changes: list[np.ndarray] = []
    last: Any = None
    while len(scores) <= steps:
        point, gradient = trial.point, criterion.gradients([trial])[0]
        is_free = np.where(gradient > 0, point < upper, point > lower) & (gradient != 0)
        if not is_free.any():
            return trial, scores, True
        gradient = gradient * is_free
        if last is None or not np.array_equal(is_free, last[2]):
            moves, changes = [], []
        elif (point - last[0]) @ (last[1] - gradient) > 0:  # Across a kink the curvature may have the wrong sign.
            moves, changes = [*moves[-MEMORY:], point - last[0]], [*changes[-MEMORY:], last[1] - gradient]
        is_fresh, last = not moves, (point, gradient, is_free)
        move = gradient / np.abs(gradient).max() if is_fresh else _ascent(moves, changes, gradient)
        move /= max(1, np.abs(move).max())

        tolerance = criterion.tolerance(trial.score)
        for sizes in STEP_SIZES:
            new = best_of(criterion(np.clip(point + sizes[:, None] * move, lower, upper), trial))
            if new.score > trial.score + tolerance / 10:
                trial = new
                scores.append(trial.score)
                break
        else:
            if is_fresh:
                return trial, scores, True
            last = None
        if len(scores) > PATIENCE and scores[-1] - scores[-1 - PATIENCE] < tolerance:
            return trial, scores, True
    return trial, scores, False
