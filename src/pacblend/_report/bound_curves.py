"""Bounds side by side, as the number of examples or the empirical risk varies."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pacblend._errors import InputError
from pacblend._text import confidence
from pacblend._types import Floats
from pacblend._views.figure import axis
from pacblend.bounds import Survey, side_by_side


def plot_bounds(result: Survey, ax: Axes | None = None, *, against: str = "n") -> Axes:
    """Draw how far each bound lies above the empirical risk, with all else held fixed.

    Parameters
    ----------
    result : Survey
        From `pacblend.bounds.side_by_side`, called with single numbers.
    ax : matplotlib.axes.Axes, optional
    against : {"n", "risk"}, default="n"
        What varies along the horizontal axis.

    Returns
    -------
    matplotlib.axes.Axes
        Relaxations are dashed, and a dotted line marks the given value.
    """
    if against not in ("n", "risk"):
        raise InputError(f"against must be 'n' or 'risk', not {against!r}.")
    if np.ndim(result.least.upper):
        raise InputError("Plot a survey of single numbers: the plot makes its own arrays.")
    given = result.arguments
    xs = _sizes(given["n"]) if against == "n" else _risks(given["risk"], *given["loss_range"])
    varied: dict[str, Any] = given | {against: xs}
    curves, risk = side_by_side(**varied), varied["risk"]
    if curves.least.vacuous.all():
        raise InputError(f"There is nothing to plot: the bounds are vacuous at every {against}.")

    ax = axis(ax)
    for index, (name, bound) in enumerate(curves.bounds.items()):
        style = "-" if name in curves.rivals else "--"
        color = f"C{index}" if index < 10 else ("navy", "goldenrod")[index - 10]
        ax.plot(xs, bound.upper - risk, style, color=color, linewidth=1.3, label=name)
    ax.plot(xs, curves.least.upper - risk, "k-.", linewidth=1.6, label="least, choice paid for")
    ax.axvline(given[against], color="0.4", linestyle=":", linewidth=1)
    fixed = f"risk {given['risk']:g}" if against == "n" else f"n = {given['n']:,.0f}"
    ax.set_title(f"{fixed}, KL {given['kl']:g}, {confidence(given['delta'])} confidence")
    ax.set_ylabel("upper bound − empirical risk")
    if against == "n":
        ax.set(xlabel="examples, n", xscale="log", yscale="log")
    else:
        ax.set(xlabel="empirical risk", ylim=(0, None))
    ax.grid(alpha=0.25)
    ax.legend(fontsize="small")
    return ax


def _sizes(n: float) -> Floats:
    """Two decades on each side of n."""
    return np.unique(
        np.geomspace(max(2, min(n, max(10, n / 100))), min(1e18, 100.0 * n), 200).round()
    )


def _risks(risk: float, low: float, high: float) -> Floats:
    return np.linspace(low, (2 * risk or 1.0) if math.isinf(high) else high, 201)
