"""Learn what the solver needs to know about a custom penalty, by trying it on sample weights."""

import jax
import numpy as np

from maxent_jax.core.priors import Custom
from maxent_jax.core.run.evaluate import penalties
from maxent_jax.errors import InputError

SAMPLES = 48
HESSIANS = 8
ROUNDING = 1e-9
"""The relative difference that is put down to rounding errors."""


def _evaluate(order: int, batch: Custom, rows: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    # Only what changes the function is kept, so that one compilation serves before and after it is examined.
    return penalties(order, batch.noting(convex=False, is_diagonal=False, kinked_at=(), size=None), rows, weights)


def _try(batch: Custom, rows: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values (row, sample) and slopes (row, sample, constraint) of some priors of a batch.

    `weights` has the axes of the slopes, or lacks the first.
    """
    shape = len(rows), *weights.shape[-2:]
    values, slopes = _evaluate(
        1, batch, np.repeat(rows, shape[1]), np.broadcast_to(weights, shape).reshape(-1, shape[2])
    )
    return values.reshape(shape[:2]), slopes.reshape(shape)


def _refuse_nan(batch: Custom, rows: np.ndarray, weights: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> None:
    is_nan = np.isnan(values) | (np.isfinite(values) & np.isnan(slopes).any(2))
    is_wrong = is_nan | np.isneginf(values) | np.isinf(values).all(1, keepdims=True)
    if is_wrong.any():
        row, sample = np.argwhere(is_wrong)[0]
        scalars = "".join(f", {key}={value[rows[row]]:g}" for key, value in batch.parameters.items() if value.ndim == 1)
        value = values[row, sample]
        what = "a slope of NaN" if np.isfinite(value) else "NaN" if np.isnan(value) else f"{value}"
        raise InputError(
            f"The custom penalty {batch.formula.name} gives {what} at the weights "
            f"{np.array2string(weights[sample], precision=3, threshold=8)}{scalars}. It must be a finite number at "
            "any weights within the bounds: look for a log or root of a negative number, or a division by 0."
        )


def _representative_rows(batch: Custom) -> np.ndarray:
    """The priors of a batch at which a parameter is least, middling or greatest."""
    orders = [np.argsort(leaf.reshape(len(leaf), -1).mean(1)) for leaf in jax.tree.leaves(batch)]
    return np.unique([order[[0, len(order) // 2, -1]] for order in orders])


def _kinks(batch: Custom, rows: np.ndarray, size: int) -> tuple[str, ...]:
    """Where, of 0 and the parameters' values, the slope changes faster than a smooth function's could."""
    places = {"": np.zeros((len(rows), 1))}
    places |= {k: v[rows].reshape(len(rows), -1) for k, v in batch.parameters.items() if v.shape[1:] in ((), (size,))}
    centres = np.concatenate([np.broadcast_to(place, (len(rows), size)) for place in places.values()])
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (8, size))
    offsets = np.r_[np.outer([0, 1e-9, -1e-9, 1e-3, -1e-3], np.ones(size)), 1e-9 * signs] * rng.uniform(0.5, 1, size)
    slopes = _try(batch, np.tile(rows, len(places)), centres[:, None] + offsets)[1].swapaxes(0, 1)
    on, up, down, far_up, far_down = slopes[:5]
    near, far, noise = np.abs(up - down), np.abs(far_up - far_down), ROUNDING * np.abs(up)
    is_sharp = ((near > 1e-5 * far + noise) | ~np.isfinite(on + near)) & (np.isfinite(up) | np.isfinite(down))
    # The solver takes each weight's side of a kink separately, which is sound only if the others' sides do not matter.
    mismatch = np.abs(slopes[5:] - np.where(signs[:, None] > 0, up, down))
    if (is_sharp & (mismatch > 1e-2 * near + 1e-5 * far.max(1, keepdims=True) + noise)).any():
        raise InputError(
            f"The custom penalty {batch.formula.name} has a kink that ties several weights together, as "
            "abs(w[0] - w[1]) does. Round it off, by writing jnp.sqrt(x**2 + 1e-6) for abs(x)."
        )
    by_place = is_sharp.reshape(len(places), -1).any(1)
    # A parameter that is 0 here stands for 0 as well, and still marks the kink when tuning moves it.
    return tuple(name for name, is_kinked in zip(places, by_place, strict=True) if is_kinked)


def _is_diagonal(batch: Custom, rows: np.ndarray, weights: np.ndarray, slopes: np.ndarray, is_kept: np.ndarray) -> bool:
    """Whether the slope of each weight that `is_kept` stays the same when the others change."""
    others = np.roll(weights, 2, axis=0)
    changed = _try(batch, rows, np.where(is_kept, weights, others))[1]
    return not (is_kept & (np.abs(changed - slopes) > ROUNDING * np.abs(slopes))).any()


def _slopes_rise(weights: np.ndarray, slopes: np.ndarray) -> bool:
    """Whether each weight's slope never falls as that weight rises."""
    ordered = np.take_along_axis(slopes, np.argsort(weights, axis=0)[None], 1)
    noise = ROUNDING * np.abs(ordered[:, 1:])
    return not (ordered[:, 1:] < np.fmax.accumulate(ordered, 1)[:, :-1] - noise).any()


def _is_convex(batch: Custom, rows: np.ndarray, weights: np.ndarray, values: np.ndarray, slopes: np.ndarray) -> bool:
    """Whether every sample lies above the tangent at every other, and some Hessians have no negative eigenvalue."""
    magnitude, own = np.abs(slopes) @ np.abs(weights).T, np.sum(slopes * weights, 2, keepdims=True)
    tangents = values[..., None] + slopes @ weights.T - own
    noise = ROUNDING * (np.abs(values[..., None]) + np.abs(values[:, None]) + np.abs(own) + magnitude)
    if (tangents > values[:, None] + noise).any():
        return False
    some = weights[np.linspace(0, len(weights) - 1, HESSIANS).astype(int)]
    for row in rows:
        [hessians] = _evaluate(2, batch, np.full(HESSIANS, row), some)
        hessians = hessians[np.isfinite(hessians).all((1, 2))]
        room = ROUNDING * np.abs(hessians).max((1, 2), keepdims=True) + 1e-12
        try:
            np.linalg.cholesky(hessians + room * np.eye(weights.shape[1]))
        except np.linalg.LinAlgError:
            return False
    return True


def examine(batch: Custom, size: int, bounds: tuple[np.ndarray, np.ndarray] | None) -> Custom:
    """A batch of frozen custom priors, checked, and marked with its kinks and whether it seems convex and separable.

    Without `bounds`, NaN is an error only at small positive weights, which almost any bounds allow.
    """
    rng = np.random.default_rng(0)
    # The samples grow from tiny to large, and every other one has weights of both signs.
    weights = np.geomspace(1e-3, 100, SAMPLES)[:, None] * rng.uniform(0.1, 1, (SAMPLES, size))
    weights[1::2] *= rng.choice([-1, 1], weights[1::2].shape)
    every, rows = np.arange(len(jax.tree.leaves(batch)[0])), _representative_rows(batch)
    if bounds is None:
        allowed = weights[[0, SAMPLES // 4]]
    else:  # The edge itself may be a pole.
        margin = np.minimum(1e-6, (bounds[1] - bounds[0]) / 2)
        allowed = np.clip(weights, bounds[0] + margin, bounds[1] - margin)
    with np.errstate(invalid="ignore", over="ignore"):
        _refuse_nan(batch, every, allowed, *_try(batch, every, allowed))
        weights = weights if bounds is None else allowed
        values, slopes = _try(batch, rows, weights)
        is_diagonal = _is_diagonal(batch, rows, weights, slopes, rng.random(weights.shape) < 0.5)
        convex = _slopes_rise(weights, slopes) if is_diagonal else _is_convex(batch, rows, weights, values, slopes)
        return batch.noting(size=size, convex=convex, is_diagonal=is_diagonal, kinked_at=_kinks(batch, rows, size))


def ignored_weights(batch: Custom) -> np.ndarray:
    """(prior, constraint): where an examined penalty has no slope, near or far, as when its strength is 0."""
    rows = np.arange(len(jax.tree.leaves(batch)[0]))
    weights = np.random.default_rng(0).uniform(0.1, 1, (8, batch.size or 0))
    weights *= np.array([1, 1e-2, 10, 1e6, -1, -1e-2, -10, -1e6])[:, None]
    is_ignored = _try(batch, rows, weights[:1])[1][:, 0] == 0
    if len(rows := rows[is_ignored.any(1)]):
        is_ignored[rows] = ~np.nan_to_num(_try(batch, rows, weights)[1]).any(1)
    return is_ignored
