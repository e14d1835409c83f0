"""The report's pictures. Each function draws on the matplotlib axis it is given, or on a new one."""

from pacblend._report.blend_plots import (
    plot_correlation,
    plot_errors,
    plot_projection,
    plot_weights,
)
from pacblend._report.bound_curves import plot_bounds
from pacblend._report.comparison import plot_comparison

__all__ = [
    "plot_bounds",
    "plot_comparison",
    "plot_correlation",
    "plot_errors",
    "plot_projection",
    "plot_weights",
]
