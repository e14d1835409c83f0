"""The report's pictures. Each draws on the matplotlib axis that it is given, or on a new one."""

from pacblend._report.blend_plots import (
    plot_correlation,
    plot_errors,
    plot_frontier,
    plot_projection,
    plot_weights,
)
from pacblend._report.bound_curves import plot_bounds
from pacblend._report.comparison import plot_comparison
from pacblend._report.influence import plot_influence
from pacblend._report.online_plots import (
    plot_cumulative_loss,
    plot_gain_by_series,
    plot_gain_over_time,
    plot_weights_over_time,
)

__all__ = [
    "plot_bounds",
    "plot_comparison",
    "plot_correlation",
    "plot_cumulative_loss",
    "plot_errors",
    "plot_frontier",
    "plot_gain_by_series",
    "plot_gain_over_time",
    "plot_influence",
    "plot_projection",
    "plot_weights",
    "plot_weights_over_time",
]
