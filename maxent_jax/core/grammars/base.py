"""Grammars: weights and violations to log probabilities, and the curvature of their likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from maxent_jax.core.data.cost import Cost
from maxent_jax.core.data.kernels import product
from maxent_jax.core.data.tableaux import Tableaux
from maxent_jax.core.solver.curvature import Curvature, DenseCurvature

SEEDS = 8
"""How many samples a grammar offers: enough for a standard error that is good to about a quarter of itself."""


Likelihoods = Callable[[Array], list[tuple[Array, Array]]]


class Context(NamedTuple):
    """What a grammar may need beside the weights."""

    present: Array
    """(constraint,): an absent constraint adds no noise, while one at weight 0 does."""
    anchor: Array
    """(constraint,): the weights at which a sampled grammar freezes its discrete choices."""
    seed: Array | int = 0
    """Picks a sampled grammar's points, and is below `SEEDS`. Only the estimate of their error uses any but 0."""
    inner: Any = None
    """What `Grammar.solve_inner` found at these weights."""


class Sampling(NamedTuple):
    """What the solver needs to know of probabilities that are estimated from a sample."""

    precision: float
    """Roughly the error of the log of a probability that is not small."""
    rarest: float
    """The error grows as the root of 1 / p, as that of a count does, until p is down to this."""
    trust_radius: float
    """How far a weight may move from `Context.anchor` before the estimates degrade."""


def weigh(counts: Array, log_p: Array) -> Array:
    """The log likelihood `sum(counts * log_p)`, in which an unobserved impossible candidate adds 0, not NaN."""
    return jnp.sum(counts * jnp.where(jnp.isneginf(log_p) & (counts == 0), 0, log_p))


@dataclass(frozen=True)
class Grammar(ABC):
    """What the rest of the package may ask of a grammar.

    A subclass gives its probabilities and declares every trait. No trait has a default, since a wrong one would give
    wrong results silently. The other methods are right for any grammar, and may be overridden with closed forms.
    """

    name: ClassVar[str]
    is_log_concave: ClassVar[bool]
    """Whether each candidate's log probability is concave in the weights."""
    follows_harmony: ClassVar[bool]
    """Whether weights that give the same differences in harmony give the same probabilities."""
    has_noisy_weights: ClassVar[bool]
    """Whether each constraint brings noise of its own, so that one at weight 0 is not the same as none."""
    ranks_constraints: ClassVar[bool]
    """Whether the weights are ranking values: of either sign, and with only their differences mattering."""
    reads_tableaux: ClassVar[bool]
    """Whether it reads each tableau's violations, and so needs them dense. If not, it sees only harmonies."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "name") and (missing := [name for name in Grammar.__annotations__ if not hasattr(cls, name)]):
            raise TypeError(f"The grammar {cls.name} must declare {', '.join(missing)}.")

    @abstractmethod
    def log_probabilities(self, weights: Array, data: Tableaux, context: Context) -> Array:
        """(slot,): minus infinity on padding and on candidates that cannot win."""

    @abstractmethod
    def sampling(self, data: Tableaux) -> Sampling | None:
        """How the probabilities of these tableaux are estimated, or None if they are exact."""

    @abstractmethod
    def can_win(self, violations: np.ndarray) -> np.ndarray | None:
        """Which candidates of a tableau (candidate, constraint) some weights let win; None if that is always all."""

    @abstractmethod
    def safe_margin(self, log_p: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """How far a candidate must trail a rival in harmony for its log probability to be at most `log_p`.

        `distance` is the Euclidean distance between their violations.
        """

    @abstractmethod
    def cost(self, data: Tableaux) -> Cost:
        """What the likelihood of these tableaux takes."""

    def planned(self, data: Tableaux, names: Sequence[str], describe: Callable[[int], str]) -> Tableaux:
        """NumPy tableaux with any `plans` that the grammar needs.

        `names` are the constraints', and `describe` names a tableau, should it be refused.
        """
        return data

    def prepared(self, data: Tableaux, present: Array) -> Tableaux:
        """Within a program: the tableaux with whatever the rounds of one sampled fit can share added to their plans."""
        return data

    def thinned(self, data: Tableaux, is_rough: Array) -> Tableaux | None:
        """Tableaux that get an eighth of the points if `is_rough`; None if the grammar cannot do that."""
        return None

    def count_parameters(self, is_free: np.ndarray, present: np.ndarray | bool = True) -> np.ndarray:
        """The k of information criteria, from masks (..., constraint). Ranking values spend one on their origin."""
        free = np.sum(is_free & present, axis=-1)
        return free - (self.ranks_constraints & (free > 0) & ~np.any(~is_free & present, axis=-1))

    def pool_parses(self, log_p: Array, data: Tableaux) -> Array:
        """Each output's log probability, on the slot of its first parse; minus infinity on its other slots."""
        if data.parses is None:
            return log_p
        return jnp.full_like(log_p, -jnp.inf).at[data.parses.output_slot].set(data.parses.pool(log_p)[0], mode="drop")

    def log_outputs(self, weights: Array, data: Tableaux, context: Context) -> Array:
        """As `log_probabilities`, summed over the parses of each output."""
        return self.pool_parses(self.log_probabilities(weights, data, context), data)

    def likelihoods(self, counts: Sequence[Array], data: Tableaux, context: Context) -> Likelihoods:
        """A function from weights to the log likelihood of each of some counts (slot,), and to its gradient."""

        def evaluate(weights: Array) -> list[tuple[Array, Array]]:
            log_p, pull_back = jax.vjp(lambda w: self.log_outputs(w, data, context), weights)
            return [(weigh(each, log_p), pull_back(each)[0]) for each in counts]

        return evaluate

    def longest_step(self, weights: Array, data: Tableaux) -> Array | None:
        """(constraint,): how far one step may move each weight, if a quadratic model can lead far astray."""
        return None

    def first_inner(self, data: Tableaux) -> Any:
        """Where `solve_inner` starts."""
        return None

    def solve_inner(self, weights: Array, counts: Array, data: Tableaux, previous: Any) -> Any:
        """The solution of any inner problem that the likelihood and its curvature share, from that at other weights."""
        return None

    def is_convex(self, data: Tableaux) -> bool:
        """Whether every local maximum of the likelihood is global."""
        return self.is_log_concave and data.parses is None

    def is_sampled(self, data: Tableaux) -> bool:
        """Whether the probabilities are estimates, smooth only near `Context.anchor`."""
        return self.sampling(data) is not None

    def has_hessian(self, data: Tableaux) -> bool:
        """If not, the Fisher information stands in. A sampled estimate has kinks, so its Hessian is a poor guide."""
        return not self.is_sampled(data)

    def scale(self, data: Tableaux) -> Array:
        """(constraint,): the inverse of a change in weight that changes probabilities noticeably."""
        # Noise on the weights sets their scale, whatever the violations are; and a slope's is its largest covariate.
        if not self.has_noisy_weights:
            return data.scale
        if data.slopes is None:
            return data.scale**0
        largest = abs(data.slopes.covariates).max(1)
        return 1 + (np.arange(len(data.scale))[:, None] == data.slopes.places[None]) @ (largest - (largest > 0))

    def information(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Array:
        """The expected (Fisher) information of as many tokens in each tableau as `counts` has."""

        def log_p(weights: Array) -> tuple[Array, Array]:
            values = self.log_outputs(weights, data, context)
            return jnp.where(jnp.isneginf(values), 0, values), values

        slopes, values = jax.jacfwd(log_p, has_aux=True)(weights)
        return product(slopes.T * (jnp.exp(values) * data.to_slots(data.to_tableaux(counts)))[None], slopes)

    def zero_curvature(self, data: Tableaux) -> Curvature | None:
        """Zeros in the form that `curvature` gives, or None if that is dense."""
        return None

    def curvature(self, weights: Array, counts: Array, data: Tableaux, context: Context) -> Curvature:
        """The Hessian of minus the log likelihood."""
        if not self.has_hessian(data):
            matrix = self.information(weights, counts, data, context)
        else:
            matrix = -jax.hessian(lambda w: weigh(counts, self.log_outputs(w, data, context)))(weights)
        return DenseCurvature(matrix, jnp.abs(jnp.diagonal(matrix)))
