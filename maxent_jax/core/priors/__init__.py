"""Priors: penalties on the weights. Each is a JAX pytree whose leaves are its parameters."""

from maxent_jax.core.priors.base import Prior, Sum
from maxent_jax.core.priors.custom import Custom
from maxent_jax.core.priors.families import Bridge, Gaussian, Laplace, MultivariateGaussian, StudentT

__all__ = ["Bridge", "Custom", "Gaussian", "Laplace", "MultivariateGaussian", "Prior", "StudentT", "Sum"]
