"""Plots in matplotlib. Each takes ``ax=None``, returns its axes and leaves matplotlib's settings alone."""

from maxent_jax.display.plots.curves import plot_learning, plot_path
from maxent_jax.display.plots.images import image_bytes, image_format
from maxent_jax.display.plots.predictions import plot_predictions
from maxent_jax.display.plots.scores import plot_scores, plot_tuning
from maxent_jax.display.plots.weights import plot_resamples, plot_weights

__all__ = [
    "image_bytes",
    "image_format",
    "plot_learning",
    "plot_path",
    "plot_predictions",
    "plot_resamples",
    "plot_scores",
    "plot_tuning",
    "plot_weights",
]
