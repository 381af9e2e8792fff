"""How wrong a factor is after the prior has changed, and so whether it can serve on.

Let the likelihood's curvature be H and the prior's be A, which has changed by at most the share m of itself since
M = H + A was factorised. A solution x of the old system then leaves a residual of at most m A x in the new one. If H is
positive semidefinite, M exceeds A, so the relative error of x in the norm of M is at most m sqrt(q), where
q = x'Ax / x'Mx is the *prior's share* of the curvature along x. It is typically m q. With plenty of data q is small,
and one factor serves for many priors.
"""

import jax.numpy as jnp
from jax import Array

MAX_TYPICAL, MAX_BOUND = 0.02, 0.1
"""Past either of these errors, a new factor is cheaper than the iterations that the old one would add."""


def mismatch(added: Array, factored: Array) -> Array:
    """m, from A and the A of the factor. Where these are matrices, any change counts as complete."""
    if added.ndim == 2:
        return jnp.any(added != factored).astype(added.dtype)
    return jnp.max(jnp.where(added == factored, 0, jnp.abs(added - factored) / jnp.abs(added)))


def prior_share(added: Array, solutions: Array, images: Array) -> Array:
    """The largest q of some x (..., parameter), from a diagonal A and their products with M."""
    whole = jnp.abs(jnp.sum(solutions * images, -1))
    own = jnp.sum(jnp.broadcast_to(added, solutions.shape) * solutions**2, -1)
    return jnp.max(jnp.where(own > 0, jnp.minimum(own / whole, 1), 0))


def is_tolerable(mismatch: Array, share: Array) -> Array:
    return (mismatch * share < MAX_TYPICAL) & (mismatch * jnp.sqrt(share) < MAX_BOUND)
