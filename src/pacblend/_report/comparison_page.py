"""The report on a comparison of methods."""

from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes

from pacblend._report.blend_page import blend_page
from pacblend._report.comparison import plot_comparison
from pacblend._result.comparison import Comparison, cells, heading, remarks
from pacblend._result.result import result_of
from pacblend._statements import shown, shown_measure
from pacblend._text import counted, nearest
from pacblend._views.drawing import LINE, letters, restyle
from pacblend._views.verdict import Listing, Page, Picture, Tile


def comparison_page(result: Comparison) -> Page:
    """The chosen blend's page, with the other methods in front of its pictures."""
    page, loss = blend_page(result_of(result.blend)), result.loss
    score = next(score for score in result.scores if score.method == result.chosen)
    least = "least" if score is result.scores[0] else "least with a certificate"
    crossed = Tile(
        f"Cross-validated {shown_measure(loss)}",
        nearest(shown(loss, score.cv_loss)),
        f"the {least} of {counted(len(result.scores), 'method')}, so a little optimistic",
    )
    *said, price = remarks(result)
    verdict = replace(
        page.verdict,
        headline=f"{page.verdict.headline}, by the method {result.chosen!r}",
        tiles=[*page.verdict.tiles, crossed],
        statements=list(dict.fromkeys([*page.verdict.statements, price])),
    )
    caption = f"{heading(result)} Further left is better."
    if not result.paid and any(score.certificate for score in result.scores):
        caption += " A certificate here holds only for a method that was fixed in advance."
    height = 1.5 + LINE * len(result.scores)
    picture = Picture("The methods side by side", caption, partial(_draw, result), height)
    methods = Listing("Every method", cells(result), said)
    return Page(verdict, [picture, *page.pictures], [methods, *page.listings])


def _draw(result: Comparison, ax: Axes) -> None:
    restyle(plot_comparison(result, ax))
    for costs in ax.child_axes:  # the table has them too, so a phone can spare the room
        costs.set_visible(letters(ax) > 60)
        costs.spines[:].set_visible(False)
