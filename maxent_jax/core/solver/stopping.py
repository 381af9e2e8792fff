"""The stopping rule: how far a point that has been evaluated may be from the optimum.

Let M be the curvature of the quadratic model, s the Newton step from the point, and |x| the norm sqrt(x' M x).

**The objective.** A MaxEnt likelihood is generalised self-concordant (Bach 2010): a move that changes differences in
harmony by at most r changes the curvature, in every direction, by a factor of at most exp(r). Take r to cover both the
step and the drift since M was computed. Over the step the objective then lies above the model with curvature
M / exp(r), whose minimum is at most exp(r) times as deep as the decrease that the model predicts. That is the bound,
doubled since the optimum may lie past the step. On an exponential tail, as with categorical data, r stays near 1
however little is left to gain, and what is left is exactly twice the predicted decrease, so the bound holds there too.

**The scores.** A score with gradient t moves by t's over the step. The optimum is within (exp(r) - 1) |s| of the
step's end, which by the Cauchy-Schwarz inequality moves the score by at most that times sqrt(t' inv(M) t). The score's
own curvature adds a term in |s|^2. All this needs r to be small, so held-out data are not scored on a tail.

**Rounding.** The optimum is only known as well as the gradient is. An error e in the gradient moves a score by
t' inv(M) e, which is large if the score depends on a direction that only a very wide prior determines. Where the prior
is weaker still than the floor that keeps M positive definite, or than the error in the gradient of a weight on its
bound, the step does not show how far the optimum lies. So whatever part of t the true curvature does not account for
is multiplied by the furthest that it could be. No iteration can reduce these terms.

The other grammars have no such theorem, but their curvature changes at a like rate. Tests compare the rule with the
true errors on random problems.
"""

import jax.numpy as jnp
from jax import Array

from maxent_jax.core.solver.active_set import Step
from maxent_jax.core.solver.curvature import Curvature
from maxent_jax.core.solver.state import Point

MAX_LOG_RATIO = 3.0
"""A longer step is along a tail or a ridge, where r overstates how fast the curvature changes."""
LONGEST_TAIL = 50.0
"""In units of harmony: past this, a candidate's probability is below rounding error."""


def objective_error(decrease: Array, log_ratio: Array) -> Array:
    """From the decrease that the model predicts, and r."""
    return 2 * decrease * jnp.exp(jnp.minimum(log_ratio, MAX_LOG_RATIO))


def remaining_score_errors(
    point: Point, step: Step, solutions: Array, length: Array, log_ratio: Array, harmony_change: Array
) -> Array:
    """(2,), from inv(M) t for each score, |s|, r, and the step's change in harmony (0 if nothing is held out)."""
    squares = jnp.abs(jnp.sum(point.gradients * solutions, axis=1))
    first_order = jnp.abs(jnp.sum(point.gradients * step.move[None], axis=1))
    beyond = jnp.expm1(jnp.minimum(log_ratio, MAX_LOG_RATIO)) * length * jnp.sqrt(squares)
    # The outer product of a score's gradient estimates its curvature, so `squares` estimates its ratio to M.
    return first_order + beyond + length**2 * jnp.maximum(squares, 1) / 2 + 1e-2 * harmony_change**2


def rounding_score_errors(
    point: Point, step: Step, solutions: Array, curvature: Curvature, prior_curvature: Array, floor: Array, scale: Array
) -> tuple[Array, Array]:
    """What rounding errors in the gradient leave in each score (2,), and what may lie where the step is blind.

    `floor` is what M has on its diagonal beyond the true curvature. A fixed weight has infinite `prior_curvature`.
    """
    # The gradient sums terms of the size of expected violations, which their squares exceed unless they are below 1.
    gradient_error = jnp.finfo(scale.dtype).eps * curvature.magnitude / jnp.minimum(scale, 1)
    noise = jnp.sqrt(jnp.sum((solutions * gradient_error[None]) ** 2, axis=1))

    is_free = step.side == 0
    held_gradients = point.gradients - curvature.multiply(solutions)
    unexplained = jnp.where(is_free[None], floor[None] * solutions, held_gradients)
    force = gradient_error + jnp.where(is_free, floor * jnp.abs(step.move), step.side * step.gradient)
    distance = jnp.minimum(force / prior_curvature, jnp.abs(point.weights) + LONGEST_TAIL / scale)
    return noise, jnp.sum(jnp.abs(unexplained) * jnp.where(force > 0, distance, 0)[None], axis=1)
