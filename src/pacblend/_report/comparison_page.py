"""The report on a comparison of methods."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from pacblend._estimators.comparison import Comparison, cells, heading, remarks
from pacblend._report.blend_page import blend_page
from pacblend._report.comparison import plot_comparison
from pacblend._report.content import Listing, Page, Picture, Tile
from pacblend._results import shown, shown_measure
from pacblend._text import nearest


def comparison_page(result: Comparison, left_out: Mapping[str, str]) -> Page:
    """The chosen blend's page, with the other methods in front of its pictures."""
    page, loss = blend_page(result.blend, left_out, result.unit == "group"), result.loss
    score = next(score for score in result.scores if score.method == result.chosen)
    rivals = "methods" if score is result.scores[0] else "certified methods"
    crossed = Tile(
        f"Cross-validated {shown_measure(loss)}",
        nearest(shown(loss, score.cv_loss)),
        f"the least of the {rivals} compared, so a little optimistic",
    )
    certified, _, *others = page.verdict.tiles
    verdict = replace(
        page.verdict,
        headline=f"{page.verdict.headline}: the method {result.chosen!r}",
        tiles=[certified, crossed, *others],
        notes=[note for note in page.verdict.notes],
    )
    picture = Picture(
        "The methods side by side",
        heading(result),
        partial(plot_comparison, result),
        1.5 + 0.25 * len(result.scores),
    )
    methods = Listing("Every method", cells(result), remarks(result))
    return Page(verdict, [picture, *page.pictures], [methods, *page.listings])
