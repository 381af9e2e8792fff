"""Two models of the same data, as a likelihood ratio test sees them."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from maxent_jax.core.grammars import grammar_named
from maxent_jax.fitting import criteria
from maxent_jax.fitting.identification.nesting import Family, contains, rank, widened_dimensions
from maxent_jax.fitting.provenance import SPARE_PROBES
from maxent_jax.results.mixed_pair import deviation_p_value, why_offsets_not_nested
from maxent_jax.results.model import Model

MAX_SKETCHED = 1000
"""With more constraints than this, relating the models' columns would take minutes, so their names decide."""


class Pair:
    """A model and one in which it may be nested.

    Where both have a sketch of their violations, columns are compared by what they span. Otherwise they go by name.
    """

    def __init__(self, small: Model, large: Model) -> None:
        self.small, self.large = small, large
        self._by_name = grammar_named(large.grammar).has_noisy_weights

    @cached_property
    def _sketches(self) -> tuple[np.ndarray, np.ndarray] | None:
        if (size := max(len(self.small.lower), len(self.large.lower))) > MAX_SKETCHED:
            return None
        small, large = (model.sketch(size + SPARE_PROBES) for model in (self.small, self.large))
        return None if small is None or large is None or len(small) != len(large) else (small, large)

    @cached_property
    def _match(self) -> np.ndarray:
        """For each of the small model's constraints: one of the large with the same violations and no narrower bounds.

        It is -1 where there is none. A namesake is preferred.
        """
        small, large = self.small, self.large
        match = large.fitted_weights.index.get_indexer(small.fitted_weights.index)
        for j, i in enumerate(match):
            if i >= 0 and not (self._has_same_violations(j, i) and self._is_within(j, i)):
                match[j] = -1
        if not self._by_name and self._sketches is not None:
            own, other = self._sketches
            for j in np.flatnonzero(match < 0).tolist():
                is_same = np.abs(other - own[:, [j]]).max(0) <= 1e-9 * np.abs(own[:, j]).max()
                match[j] = next((i for i in np.flatnonzero(is_same) if i not in match and self._is_within(j, i)), -1)
        return match

    def _has_same_violations(self, j: Any, i: Any) -> bool:
        own, other = self.small.provenance.columns[j], self.large.provenance.columns[i]
        return math.isclose(own, other, rel_tol=1e-9, abs_tol=1e-12 * self.small.n)

    def _is_within(self, j: Any, i: Any) -> bool:
        return self.large.lower[i] <= self.small.lower[j] and self.small.upper[j] <= self.large.upper[i]

    def _in_large(self, values: np.ndarray) -> np.ndarray:
        """Values of the small model's constraints, on those that match them; 0 on the others."""
        placed = np.zeros(len(self.large.lower), values.dtype)
        placed[self._match[self._match >= 0]] = values[self._match >= 0]
        return placed

    def why_not_nested(self) -> str | None:
        """None if the large model can give every distribution that the small one can."""
        small, large = self.small, self.large
        if small.grammar != large.grammar:
            return f"one is {small.grammar} and the other {large.grammar}"
        if self._by_name and {*small.weights.index} != {*large.weights.index}:
            return "a dropped constraint takes its noise with it, so keep the column and hold it at 0 with fixed="
        if reason := why_offsets_not_nested(small, large):
            return reason
        reason = self._first_difference()
        if reason is None or self._by_name or self._sketches is None:
            return reason
        # The matched constraints stand for themselves, and what is left of their ranges must serve the others.
        rest = self._match < 0
        left = [
            np.subtract(bound, self._in_large(own), out=bound.copy(), where=np.isfinite(bound))
            for bound, own in ((large.lower, small.lower), (large.upper, small.upper))
        ]
        unmatched = Family(self._sketches[0][:, rest], small.lower[rest], small.upper[rest])
        return None if contains(Family(self._sketches[1], *left), unmatched) else reason

    def _first_difference(self) -> str | None:
        small, large = self.small, self.large
        names = large.fitted_weights.index
        for j in np.flatnonzero(self._match < 0):
            if (name := small.fitted_weights.index[j]) not in names:
                if small.lower[j] or small.upper[j]:
                    return f"the second lacks {name}"
            elif not self._is_within(j, names.get_loc(name)):
                return f"the second allows {name} fewer weights"
            else:
                return f"they have different violations of {name}"
        is_forced = (large.lower > self._in_large(small.lower)) | (large.upper < self._in_large(small.upper))
        return f"the second allows {names[is_forced.argmax()]} fewer weights" if is_forced.any() else None

    def _new_directions(self) -> tuple[np.ndarray, np.ndarray]:
        """Which of the large model's weights can rise, and which can fall, where the small model's cannot."""
        small, large = self.small, self.large
        lower, upper, weights = map(self._in_large, (small.lower, small.upper, small.fitted_weights.to_numpy()))
        is_free = large.lower < large.upper
        return is_free & (large.upper > upper) & (weights >= upper), is_free & (large.lower < lower)

    def degrees_of_freedom(self) -> int:
        """Those of the weights, and any deviations and correlations that the large model adds."""
        return self._weight_degrees() + self.large.random_k - self.small.random_k

    @property
    def adds_deviations(self) -> bool:
        return len(self.large.random_sigmas) > len(self.small.random_sigmas)

    def _weight_degrees(self) -> int:
        """The dimensions that the large model adds, and those in which it takes the small one past a bound."""
        small, large = self.small, self.large
        rises, falls = self._new_directions()
        if self._sketches is None:
            is_unbounded = all(np.isinf([m.lower, m.upper])[:, m.lower < m.upper].all() for m in (small, large))
            return large.uncertainty.rank - small.uncertainty.rank if is_unbounded else int(np.sum(rises | falls))
        own, other = self._sketches
        is_free = small.lower < small.upper
        may_rise = is_free & (small.fitted_weights.to_numpy() < small.upper)
        # A weight on its upper bound may fall, whatever its lower one.
        cone = np.hstack([own[:, may_rise], -own[:, np.isinf(small.lower) | (is_free & ~may_rise)]])
        added = rank(other[:, large.lower < large.upper]) - rank(own[:, is_free])
        return added + widened_dimensions(cone, np.hstack([other[:, rises], -other[:, falls]]))

    def boundary_p_value(self, chi_sq: float) -> float:
        """As in `criteria`. The masks run over the small model's constraints, and then the large one's."""
        small, large = self.small, self.large
        if self.adds_deviations:
            return deviation_p_value(chi_sq, self.degrees_of_freedom())
        if large.random_k > small.random_k:  # A correlation of 0 is no boundary.
            return criteria.p_value(chi_sq, self.degrees_of_freedom())
        rises, falls = self._new_directions()
        is_held = self._in_large(small.lower) == self._in_large(small.upper)
        is_one_sided = (self._match >= 0).all() and rises.sum() + falls.sum() == 1 and is_held[rises | falls].all()
        inside = [((m.lower < m.fitted_weights) & (m.fitted_weights < m.upper)).to_numpy() for m in (small, large)]
        none = [np.zeros_like(mask) for mask in inside]

        def dimensions(mask: np.ndarray) -> int:
            if self._sketches is not None:
                return rank(np.hstack(self._sketches)[:, mask])
            return int(np.sum(self._in_large(mask[: len(small.lower)]) | mask[len(small.lower) :]))

        return criteria.boundary_p_value(
            chi_sq,
            dimensions,
            shared=np.r_[small.lower < small.upper, none[1]],
            inside_small=np.r_[inside[0], none[1]],
            inside_large=np.r_[none[0], inside[1]],
            is_one_sided=bool(is_one_sided),
        )
