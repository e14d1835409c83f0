"""The report on a robust regression."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from pacblend._report.influence import plot_influence
from pacblend._text import nearest, round_down
from pacblend._types import Floats
from pacblend._views.drawing import TICK, restyle
from pacblend._views.verdict import Listing, Page, Picture, Tile, left_out_listing
from pacblend.linear import RobustLinearRegression
from pacblend.linear._verdict import MOST_TERMS, coefficients, regression_verdict

_MOST_ROWS = 200
_ON_INFLUENCE = (
    "Each dot is a row, and its height is how hard it pulls on the fit. A row is weighed down "
    "only if it alone would move the fit about as much as chance does. Such rows are worth "
    "checking for mistakes."
)


def regression_page(
    model: RobustLinearRegression,
    target: str,
    y: Floats,
    fitted: Floats,
    place: Callable[[int], str],
    left_out: Mapping[str, str],
) -> Page:
    """``place`` says where a row is in the user's file."""
    verdict = regression_verdict(model, target)
    typical = nearest(float(np.median(np.abs(y - fitted))))
    tile = Tile("Typical error", typical, "the median on the rows fitted, so optimistic")

    def draw(ax: Axes) -> None:
        restyle(plot_influence(model, ax, label=place))
        ax.set(title="", ylabel="influence")
        floor = getattr(ax.yaxis.get_transform(), "linthresh", 0)  # below it, ticks would collide
        top = ax.get_ylim()[1]
        ax.set_yticks([0, *(tick for tick in ax.get_yticks() if floor <= tick <= top and tick)])
        ax.yaxis.set_major_formatter(TICK)

    listings, terms = [], coefficients(model)
    if len(low := model.downweighted_):
        rows = [
            [place(i), nearest(y[i], 6), nearest(fitted[i]), round_down(model.row_weights_[i], 2)]
            for i in low[:_MOST_ROWS].tolist()
        ]
        more = [f"And {len(low) - len(rows):,} more, which --json lists."] * (len(low) > len(rows))
        header = ["place", "target", "fitted", "weight"]
        listings.append(Listing("Rows weighed down", [header, *rows], more))
    if len(terms) > 1 + MOST_TERMS:
        listings.append(Listing("Every coefficient", terms))
    return Page(
        replace(verdict, tiles=[*verdict.tiles, tile]),
        [Picture("Which rows pull on the fit", _ON_INFLUENCE, draw, 3.8)],
        [*listings, *left_out_listing(left_out)],
    )
