"""The report on a fitted blend."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from pacblend._estimators.blend_base import Blend
from pacblend._report import blend_plots, fitted
from pacblend._report.blend_verdict import blend_verdict
from pacblend._report.outlook import projections, why_no_projection
from pacblend._statements import shown, shown_measure
from pacblend._text import nearest
from pacblend._views.drawing import LINE
from pacblend._views.verdict import Listing, Page, Picture, left_out_listing

_ON_NUMBERS = "# is a model's position. A picture uses it if shortened names would look alike."


def blend_page(blend: Blend, left_out: Mapping[str, str], grouped: bool) -> Page:
    """``left_out`` gives the reason for each column that was not taken as a model."""
    verdict = blend_verdict(blend, "group" if grouped else "row")
    notes = [*verdict.notes]
    if blend.theorem_ is not None:
        apart = ", which holds apart from the certificate" if blend.certificate_ else ""
        theorem = [f"The method's theorem{apart}.", str(blend.theorem_)]
        notes.append(" ".join([*theorem, *blend.theorem_.assumptions]))
    if blend.certificate_ is not None and (reason := why_no_projection(blend)):
        notes.append(f"There is no projection, because {reason}.")
    listings = [_every_model(blend), *left_out_listing(left_out)]
    return Page(replace(verdict, notes=notes), list(_pictures(blend)), listings)


def _every_model(blend: Blend) -> Listing:
    names, weights, errors = blend.model_names_, fitted.weights(blend), fitted.errors(blend)
    header = ["model", fitted.weight_name(blend), f"{shown_measure(blend._loss.name)} alone", "#"]
    rows = [
        [names[j], fitted.weight_text(weights[j]), nearest(errors[j]), str(j + 1)]
        for j in np.lexsort((errors, -np.abs(weights)))
    ]
    return Listing("Every model", [header, *rows], [_ON_NUMBERS])


def _pictures(blend: Blend) -> Iterator[Picture]:
    models = min(len(blend.model_names_), blend_plots.MOST_MODELS)
    carrying = min(len(fitted.heaviest(blend)), models)
    if models > 1 and carrying:
        draw = partial(blend_plots.plot_weights, blend)
        yield Picture("The weights", _on_weights(blend), draw, 1.2 + LINE * carrying)
    draw = partial(blend_plots.plot_errors, blend)
    yield Picture("The blend against each model", _on_errors(blend), draw, 1.7 + LINE * models)
    if models > 1:
        draw = partial(blend_plots.plot_correlation, blend)
        yield Picture("Which models err alike", _on_likeness(blend), draw, 1.2 + LINE * models)
    if not why_no_projection(blend):
        draw = partial(blend_plots.plot_projection, blend)
        yield Picture("Projection: what would tighten the bound", _on_outlook(blend), draw, 3.8)


def _on_weights(blend: Blend) -> str:
    if not fitted.facts(blend).stage_spread:
        return (
            "How much each model counts. This method has no stages, so there is no spread to show."
        )
    return (
        "The blend is an average of stages, each fitted on part of the table. A long line means "
        "that the stages disagree about that model, often because another can stand in for it."
    )


def _on_errors(blend: Blend) -> str:
    text, certificate = "Further left is better.", blend.certificate_
    if blend._params["holdout"] is not None:
        return (
            f"{text} The models are measured on the fitting rows, the blend on the held-out ones."
        )
    if len(blend.model_names_) > 1:
        text += " The best model's figure is a little flattering, as it was picked after the fact."
    if certificate is not None and not certificate.vacuous and certificate.coverage < 1:
        text += (
            f" The dots and the estimate count all {certificate.unit}s and the certificate does "
            "not, so it cannot be compared with them directly."
        )
    return text


def _on_likeness(blend: Blend) -> str:
    models, correlation = blend_plots.likeness(blend)
    text = "Models that make the same mistakes add little to each other."
    if len(models) < len(blend.model_names_):
        text += f" These are the {len(models)} that matter most, by weight and then by error."
    if len(models) == 2:
        return text
    first, second = np.triu_indices(len(models), 1)
    values, names = correlation[first, second], blend.model_names_[models]
    most, least = (
        f"{names[first[k]]!r} and {names[second[k]]!r} ({values[k]:.2f})"
        for k in (values.argmax(), values.argmin())
    )
    return f"{text} Most alike are {most}; least alike are {least}."


def _on_outlook(blend: Blend) -> str:
    certificate = blend.certificate_
    assert certificate is not None
    (bound,) = projections(blend, [10 * certificate.rows])[certificate.coverage]
    roughly = float(f"{shown(certificate.loss, bound):.2g}")
    return (
        f"Only the dot is a certificate. The dashed lines suppose that further {certificate.unit}s "
        f"would look like these, and promise nothing. With ten times the {certificate.unit}s and "
        f"the same coverage, the bound might be about {nearest(roughly)}."
    )
