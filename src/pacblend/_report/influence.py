"""How hard each row pulls on a robust regression, and how much of that pull is left."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pacblend._errors import InputError
from pacblend._text import counted, printable
from pacblend._views.figure import axis
from pacblend.linear import RobustLinearRegression

_LABELLED = 5
_MOST_POINTS = 20_000


def plot_influence(
    result: RobustLinearRegression,
    ax: Axes | None = None,
    *,
    label: Callable[[int], str] = "row {}".format,
) -> Axes:
    """Draw each row's influence, and for the rows weighed down, what is left of it.

    Parameters
    ----------
    result : RobustLinearRegression
        Fitted in this process; a saved one does not keep its rows' influence.
    ax : matplotlib.axes.Axes, optional
    label : callable
        Names a row, given its position. The five most influential rows weighed down are named.

    Returns
    -------
    matplotlib.axes.Axes
        The scale is logarithmic above the typical row if some row is 50 times that. Of more than
        20,000 ordinary rows, the most influential and an even sample of the rest are drawn.
    """
    if not hasattr(result, "influence_"):
        raise InputError("The plot needs each row's influence, which is not saved. Call fit first.")
    ax, influence, weights = axis(ax), result.influence_, result.row_weights_
    rows = np.flatnonzero(weights == 1)
    if len(rows) > _MOST_POINTS:
        top = np.argpartition(influence[rows], -_MOST_POINTS // 2)[-_MOST_POINTS // 2 :]
        rows = np.union1d(rows[top], rows[:: 2 * len(rows) // _MOST_POINTS + 1])
    ax.plot(rows, influence[rows], ".", color="0.6", ms=3, rasterized=True, label="full weight")
    low = result.downweighted_
    if len(low):
        before, after = influence[low], influence[low] * weights[low]
        ax.vlines(low, after, before, color="C3", linewidth=0.8)
        ax.plot(low, before, "o", color="C3", ms=5, label="weighed down")
        ax.plot(low, after, "_", color="C0", ms=9, label="after weighting")
        for row in low[np.argsort(-before)[:_LABELLED]].tolist():
            side = -1 if row > len(weights) / 2 else 1
            ax.annotate(
                printable(label(row)),
                (row, influence[row]),
                (6 * side, 0),
                textcoords="offset points",
                ha="left" if side > 0 else "right",
                va="center",
                fontsize="small",
                parse_math=False,
            )
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False)
    typical = max(float(np.quantile(influence, 0.75)), 1e-6 * influence.max())
    if influence.max() > 50 * typical:
        ax.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(typical)))
    ax.set_ylim(bottom=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(
        xlabel="position in the table",
        ylabel="influence: |residual| · √(n · leverage / d)",
        title=f"{len(low):,} of {counted(len(weights), 'row')} weighed down",
    )
    ax.grid(alpha=0.25)
    return ax
