"""Priors on the weights. Pass one as ``prior=``, or a list of one family to ``cross_validate(priors=...)``."""

from maxent_jax.core.priors import *  # noqa: F403
from maxent_jax.core.priors import __all__ as __all__
