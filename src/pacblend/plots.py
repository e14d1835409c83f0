"""The report's pictures. Each draws on the matplotlib axis that it is given, or on a new one."""

from pacblend._report.blend_plots import (
    plot_correlation,
    plot_errors,
    plot_projection,
    plot_weights,
)
from pacblend._report.bound_curves import plot_bounds
from pacblend._report.comparison import plot_comparison
from pacblend._report.influence import plot_influence

__all__ = [
    "plot_bounds",
    "plot_comparison",
    "plot_correlation",
    "plot_errors",
    "plot_influence",
    "plot_projection",
    "plot_weights",
]
