"""Priors on the weights. Pass one as ``prior=``, or a list of one family to ``cross_validate(priors=...)``."""

from maxent_jax.core.priors import Bridge, Custom, Gaussian, Laplace, MultivariateGaussian, Prior, StudentT, Sum

__all__ = ["Bridge", "Custom", "Gaussian", "Laplace", "MultivariateGaussian", "Prior", "StudentT", "Sum"]
