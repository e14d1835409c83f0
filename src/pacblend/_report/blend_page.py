"""The report on a fitted blend."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from pacblend._report import blend_plots
from pacblend._report.outlook import projections, why_no_projection
from pacblend._result.recipe import every_model
from pacblend._result.result import Result
from pacblend._result.verdict import blend_verdict
from pacblend._statements import shown
from pacblend._text import listed, nearest
from pacblend._views.drawing import LINE
from pacblend._views.verdict import Page, Picture, left_out_listing

_NEAR = 0.01
_LONGEST_NAME = 12


def blend_page(result: Result) -> Page:
    verdict = blend_verdict(result)
    notes = [*verdict.notes]
    if result.certificate is not None and (reason := why_no_projection(result)):
        notes.append(f"There is no projection, because {reason}.")
    shortened = max(map(len, result.names)) > _LONGEST_NAME  # a picture may then use positions
    models = [every_model(result)] if shortened else verdict.appendix
    listings = [*models, *left_out_listing(result.noticed.left_out)]
    return Page(replace(verdict, notes=notes), list(_pictures(result)), listings)


def _pictures(result: Result) -> Iterator[Picture]:
    models = min(len(result.names), blend_plots.MOST_MODELS)
    carrying = min(len(result.heaviest), models)
    if models > 1 and carrying:
        draw = partial(blend_plots.plot_weights, result)
        yield Picture("The weights", _on_weights(result), draw, 1.2 + LINE * carrying)
    draw = partial(blend_plots.plot_errors, result)
    yield Picture("The blend against each model", _on_errors(result), draw, 1.7 + LINE * models)
    if result.worth is not None and len(result.worth.frontier) > 1:
        title = "How many models are needed" if result.worth.costs is None else "Loss against cost"
        yield Picture(title, _on_frontier(result), partial(blend_plots.plot_frontier, result), 3.4)
    if models > 1:
        draw = partial(blend_plots.plot_correlation, result)
        yield Picture("Which models err alike", _on_likeness(result), draw, 1.2 + LINE * models)
    if not why_no_projection(result):
        draw = partial(blend_plots.plot_projection, result)
        yield Picture("Projection: the bound with more rows", _on_outlook(result), draw, 3.8)


def _on_weights(result: Result) -> str:
    if not result.facts.stage_spread:
        return (
            "How much each model counts. This method has no stages, so there is no spread to show."
        )
    return (
        "The blend is an average of stages, each fitted on part of the table. A long line means "
        "that the stages disagree about that model, often because another can stand in for it."
    )


def _on_errors(result: Result) -> str:
    side = "right" if result.higher_is_better else "left"
    text, certificate = f"Further {side} is better.", result.certificate
    if result.parameters["holdout"] is not None:
        return f"{text} The blend and the models are all measured on the held-out rows."
    if len(result.names) > 1:
        text += " The best model's figure is a little flattering, as it was picked after the fact."
    if certificate is not None and not blend_plots.comparable(result, certificate):
        text += f" The certificate is not drawn, since it limits the {certificate.measure}."
    return text


def _on_frontier(result: Result) -> str:
    assert result.worth is not None
    near = min(result.worth.frontier, key=lambda option: (option.rise > _NEAR, option.cost))
    text = "Estimates on the table's own rows, without any correction."
    if near.rise > _NEAR:
        return text
    names = listed(result.names[list(near.models)])
    return f"{text} The cheapest blend within 1% of the least {result.loss.measure} has {names}."


def _on_likeness(result: Result) -> str:
    models, correlation = blend_plots.likeness(result)
    text = "Models that make the same mistakes add little to each other."
    if len(models) < len(result.names):
        text += f" These are the {len(models)} that matter most, by weight and then by error."
    if len(models) == 2:
        return text
    first, second = np.triu_indices(len(models), 1)
    values, names = correlation[first, second], result.names[models]
    most, least = (
        f"{names[first[k]]!r} and {names[second[k]]!r} ({values[k]:.2f})"
        for k in (values.argmax(), values.argmin())
    )
    return f"{text} Most alike are {most}; least alike are {least}."


def _on_outlook(result: Result) -> str:
    certificate = result.certificate
    assert certificate is not None
    (bound,) = projections(result, [10 * certificate.rows])[certificate.coverage]
    roughly = float(f"{shown(certificate.loss, bound):.2g}")
    return (
        f"Only the dot is a certificate. The dashed lines suppose that further {certificate.unit}s "
        f"would look like these, and promise nothing. With ten times the {certificate.unit}s and "
        f"the same coverage, the bound might be about {nearest(roughly)}."
    )
