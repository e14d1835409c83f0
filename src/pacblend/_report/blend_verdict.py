"""The verdict on a fitted blend: what to ship, how bad it can be, and what that assumes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pacblend._estimators.blend_base import Blend
from pacblend._predictors import Weighted
from pacblend._report import fitted
from pacblend._statements import Certificate, Gain, measure, shown, shown_measure
from pacblend._text import confidence, counted, listed, nearest, percent_down, round_down
from pacblend._views.verdict import Listing, Tile, Verdict

_MOST_LINES = 10
_LAPSES = (
    "In short, the future must look like this table. The certificate lapses if the data drift, or "
    "if this run was picked from several tries on the same table."
)
_BASES = {
    "progressive": "over all {unit}s, each scored by weights that had not seen it",
    "same-rows": "over the {unit}s that chose the weights, so optimistic",
    "fresh": "over {unit}s that did not choose the weights",
}


def blend_verdict(blend: Blend, unit: str | None = None) -> Verdict:
    """``unit`` is what the table's size counts. Only a certificate records that in the blend."""
    certificate, reason = blend.certificate_, blend._outcome.uncertified
    unit = unit if certificate is None else certificate.unit
    return Verdict(
        headline=_headline(blend),
        context=_context(blend, unit),
        tiles=list(_tiles(blend, unit or "row")),
        statements=list(_statements(blend)),
        recipe=_recipe(blend),
        assumptions=() if certificate is None else (*certificate.assumptions, _LAPSES),
        warnings=blend.warnings_,
        notes=[note for note in blend.notes_ if note != reason],
    )


def _headline(blend: Blend) -> str:
    used, models = len(blend.used_models_), len(blend.model_names_)
    kind = "weighted vote" if blend._loss.name == "vote" else "blend"
    if blend.warnings_:
        return f"Check the table before you ship this {kind}"
    if used == 0:
        return "The fit uses no model, and predicts a constant"
    if models == 1:
        return "There is one model to ship"
    if used == 1:
        return f"Ship one of the {models:,} models"
    share = (
        f"{used:,} of the {models:,}" if used < models else "both" if used == 2 else f"all {used:,}"
    )
    return f"Ship a {kind} of {share} models"


def _context(blend: Blend, unit: str | None) -> str:
    method, facts = blend._params["method"], blend._outcome.diagnostics
    source = f"Fitted by the method {getattr(method, 'name', method)!r}"
    if blend.details_.get("given"):
        source = "Given weights, checked"
    if facts is not None and unit is not None:
        source += f" on {counted(facts.units, unit)}"
    if blend._params["holdout"] is not None and blend.certificate_ is not None:
        source += f", and certified on {blend.certificate_.rows:,} more"
    target = blend._schema.target  # in Python it has no name but the argument's
    return f"{source}." if target == "y" else f"{source}, to predict {target!r}."


def _tiles(blend: Blend, unit: str) -> Iterator[Tile]:
    outcome, loss, estimate = blend._outcome, blend._loss.name, fitted.estimate(blend)
    tile = _certificate_tile(blend.certificate_, loss)
    yield replace(tile, tone="unproven") if blend.warnings_ else tile
    if estimate is None:
        return
    basis = _BASES[str(outcome.estimate_basis)]
    yield Tile(f"Estimated {shown_measure(loss)}", nearest(estimate), basis.format(unit=unit))
    if len(blend.model_names_) > 1:
        errors = fitted.errors(blend)
        where = f"the fitting {unit}s" if blend._params["holdout"] else f"these {unit}s"
        scope = f"{shown_measure(loss)} of {blend.model_names_[np.argmin(errors)]!r} on {where}"
        yield Tile("Best single model", nearest(errors.min()), scope)
    if outcome.error_rate is not None and loss != "vote":
        # Mistakes are counted for the shipped blend itself, even where stages give the estimate.
        counted_on = _BASES["fresh" if outcome.estimate_basis == "fresh" else "same-rows"]
        accuracy = f"{nearest(100 * (1 - outcome.error_rate))}%"
        yield Tile("Estimated accuracy", accuracy, counted_on.format(unit=unit))
    if blend.gain_ is not None:
        yield _gain_tile(blend.gain_)


def _certificate_tile(certificate: Certificate | None, loss: str) -> Tile:
    label = f"Certified {shown_measure(loss)}"
    if certificate is None:
        return Tile(label, "none", "nothing here is a guarantee", "unproven")
    if certificate.vacuous:
        return Tile(label, "vacuous", "the bound says nothing useful", "unproven")
    return Tile(label, fitted.upper(certificate), _scope(certificate), "certified", "at most")


def _scope(claim: Certificate) -> str:
    where = fitted.covered(claim.coverage, claim.unit)
    return f"on {where}, with {confidence(claim.delta)} confidence"


def _gain_tile(gain: Gain) -> Tile:
    label, over = "Certified gain", f"over {gain.baseline!r}"
    if not gain.shown:
        return Tile(label, "not shown", over, "unproven")
    share = "all" if gain.coverage == 1 else f"{percent_down(gain.coverage)} of"
    scope = f"in {measure(gain.loss)} {over}, on {share} new {gain.unit}s"
    return Tile(label, round_down(gain.lower), scope, "certified", "at least")


def _statements(blend: Blend) -> Iterator[str]:
    certificate, outcome = blend.certificate_, blend._outcome
    if certificate is None:
        yield str(outcome.uncertified)
        return
    yield str(certificate)
    if not certificate.vacuous:
        yield _in_plain_words(certificate, fitted.estimate(blend))
    if outcome.error_certificate is not None and certificate.loss != "vote":
        everywhere = fitted.covered(1, certificate.unit)
        accuracy = percent_down(1 - outcome.error_certificate.upper)
        yield f"With the same confidence, its accuracy on {everywhere} is at least {accuracy}."
    if blend.gain_ is not None:
        yield str(blend.gain_)


def _in_plain_words(certificate: Certificate, estimate: float | None) -> str:
    unit = certificate.unit
    text = f"That limits the average over many {unit}s, not the error on any one."
    if certificate.coverage < 1:
        text += f" It says nothing about the remaining {unit}s, where the blend errs most."
        if estimate is not None and shown(certificate.loss, certificate.upper) < estimate:
            text += " The estimate includes them, which is why it lies above the bound."
    return text


def _recipe(blend: Blend) -> Listing:
    weights, carrying = fitted.weights(blend), fitted.heaviest(blend)
    rows = [["model", fitted.weight_name(blend)]]
    rows += [
        [blend.model_names_[j], fitted.weight_text(weights[j])] for j in carrying[:_MOST_LINES]
    ]
    if len(rest := carrying[_MOST_LINES:]):
        rows.append([f"({len(rest):,} more, in all)", fitted.weight_text(weights[rest].sum())])
    if blend.intercept_:
        rows.append(["(intercept)", nearest(blend.intercept_)])
    return Listing("What to ship", rows, list(_how_to_apply(blend)))


def _how_to_apply(blend: Blend) -> Iterator[str]:
    predictor, loss = blend._outcome.predictor, blend._loss
    if not isinstance(predictor, Weighted):
        yield "These numbers only summarise the predictor, which is not a weighted sum."
    elif loss.name == "vote":
        yield "The class with the most weight behind it wins."
    elif predictor.limits is not None:
        low, high = map(nearest, predictor.limits)
        yield f"The weighted sum is clipped to [{low}, {high}]."
    if loss.probabilities and blend._schema.per_model == 1:
        first, second = (listed([label]) for label in blend.classes_)
        yield f"Each model gives the probability of {second} rather than {first}."
    yield "Predict with the saved blend: the numbers here are rounded."
