"""Choose padded shapes: few enough that new data rarely compile, tight enough that padding costs little."""

from itertools import pairwise

import numpy as np

MAX_CLASSES = 6
SMALL = 2048
"""Below this many slots, compiling costs far more than padding."""


def round_up(size: int, *, least: int = 1, steps: int = 4) -> int:
    """The next of `steps` sizes in each doubling."""
    size = max(int(size), least)
    unit = max(1, (1 << (size - 1).bit_length()) // (2 * steps))
    return -(-size // unit) * unit


def padded_constraints(count: int, slots: int) -> int:
    """The length of the constraint axis."""
    width = round_up(count, least=8) if slots <= SMALL else round_up(count, least=2, steps=16)
    # XLA unrolls square matrices whose side is a large power of two, and can take many minutes to compile them.
    return width + 8 if width >= 128 and width.bit_count() == 1 else width


def size_classes(sizes: np.ndarray, *, pairs_apart: bool, is_coarse: bool = False) -> list[tuple[int, int]]:
    """(candidates, tableaux) of each class, smallest first.

    `pairs_apart` is for noisy grammars: two-candidate tableaux, which are exact, stay by themselves, and others merge
    less readily, since each candidate is dear. A layout that `is_coarse` has more padding, so that data sets of like
    size share it.
    """
    total = int(sizes.sum())
    tally: dict[int, int] = {}
    for size, count in zip(*(part.tolist() for part in np.unique(sizes, return_counts=True)), strict=True):
        padded = round_up(size, least=2, steps=2 if is_coarse else 4 if total <= SMALL else 16)
        tally[padded] = tally.get(padded, 0) + count
    classes, share = list(tally.items()), 1 if is_coarse else 1 / 12
    while len(classes) > 1:
        costs: list[float] = [(larger - size) * count for (size, count), (larger, _) in pairwise(classes)]
        if pairs_apart and classes[0][0] == 2:
            costs[0] = np.inf
        cheapest = int(np.argmin(costs))
        if len(classes) <= MAX_CLASSES and costs[cheapest] > (64 if pairs_apart else 400) + total * share:
            break
        (_, count), (larger, more) = classes[cheapest : cheapest + 2]
        classes[cheapest : cheapest + 2] = [(larger, count + more)]
    if is_coarse:
        return [(size, round_up(count, least=8, steps=1)) for size, count in classes]
    if total > SMALL:
        return [(size, round_up(count, steps=16)) for size, count in classes]
    if pairs_apart:  # Sampling skips padded tableaux, though not padded candidates.
        return [(size, round_up(count, least=8, steps=2 if size == 2 else 1)) for size, count in classes]
    return [(size, round_up(count, least=max(1, 16 // size), steps=2)) for size, count in classes]
