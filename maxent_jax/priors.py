"""Priors on the weights. Pass one as ``prior=``, or a list of one family to ``cross_validate(priors=...)``."""

from maxent_jax.core.priors import Gaussian, Prior

__all__ = ["Gaussian", "Prior"]
