"""The verdict on a fitted blend: what to ship, how bad it can be, and what that assumes."""

from collections.abc import Iterator
from dataclasses import replace

from pacblend._predictors import Weighted
from pacblend._result import answer, phrases
from pacblend._result.result import Result
from pacblend._statements import Certificate, Gain, measure, shown, shown_measure
from pacblend._text import confidence, counted, listed, nearest, percent_down, round_down
from pacblend._views.verdict import Listing, Tile, Verdict

_MOST_LINES = 12
_LAPSES = (
    "In short, the future must look like this table. The certificate lapses if the data drift, or "
    "if this run was picked from several tries on the same table."
)
_DOUBTS = {
    "no better": "The {kind} is no better than {rival!r}",
    "too close": "Too close to call between the {kind} and {rival!r}",
    "unknown": "This table cannot show whether the {kind} beats {rival!r}",
}


def blend_verdict(result: Result) -> Verdict:
    certificate = result.certificate
    notes = (note for note in result.notes if note != result.uncertified)
    return Verdict(
        headline=_headline(result),
        context=_context(result),
        tiles=list(_tiles(result)),
        statements=list(_statements(result)),
        recipe=_recipe(result),
        assumptions=() if certificate is None else (*certificate.assumptions, _LAPSES),
        warnings=result.warnings,
        notes=[*_theorem(result), *notes, *answer.notes(result)],
        lead=list(answer.lead(result)),
        tables=list(answer.tables(result)),
        reading=list(_reading(result)),
    )


def _reading(result: Result) -> Iterator[str]:
    yield from result.noticed.remarks
    by_reason: dict[str, list[str]] = {}
    for name, reason in result.noticed.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        reasons = (f"{listed(own, 12)} ({why})" for why, own in by_reason.items())
        yield f"Left out: {'; '.join(reasons)}."
    classes = result.schema.classes
    if classes is not None and result.loss.probabilities and result.schema.per_model == 1:
        first, second = (listed([label]) for label in classes)
        yield (
            f"Each column is read as the probability of {second} rather than {first}; --classes "
            "(classes=) swaps them."
        )


def _theorem(result: Result) -> Iterator[str]:
    if (theorem := result.theorem) is not None:
        apart = ", which holds apart from the certificate" if result.certificate else ""
        yield " ".join([f"The method's theorem{apart}.", str(theorem), *theorem.assumptions])


def _headline(result: Result) -> str:
    used, models, improvement = len(result.heaviest), len(result.names), answer.compared(result)
    kind = "weighted vote" if result.loss.votes else "blend"
    if result.warnings:
        return f"Check the table before you ship this {kind}"
    if used == 0:
        return "The fit uses no model, and predicts a constant"
    if improvement is not None and improvement.conclusion != "better":
        return _DOUBTS[improvement.conclusion].format(kind=kind, rival=improvement.rival)
    if models == 1:
        return "There is one model to ship"
    if used == 1:
        return f"Ship one of the {models:,} models"
    share = (
        f"{used:,} of the {models:,}" if used < models else "both" if used == 2 else f"all {used:,}"
    )
    return f"{'Ship a' if improvement else 'A'} {kind} of {share} models"


def _context(result: Result) -> str:
    source = f"Fitted by the method {result.method!r} under the {result.loss.name} loss"
    if result.method == "given":
        source = "Given weights, checked"
    if result.diagnostics is not None:
        source += f" on {counted(result.facts.units, result.sampling.unit)}"
    if result.parameters["holdout"] is not None and result.certificate is not None:
        source += f", and certified on {result.certificate.rows:,} more"
    target = result.schema.target  # in Python it has no name but the argument's
    return f"{source}." if target == "y" else f"{source}, to predict {target!r}."


def _tiles(result: Result) -> Iterator[Tile]:
    yield from answer.tiles(result)
    tile = _certificate_tile(result.certificate, result.loss.name)
    yield replace(tile, tone="unproven") if result.warnings else tile
    if result.gain is not None:
        tile = _gain_tile(result.gain)
        yield replace(tile, tone="unproven") if _unconfirmed(result) else tile


def _unconfirmed(result: Result) -> bool:
    """Whether a gain is certified on part of the rows, but not seen over all of them."""
    gain, improvement = result.gain, result.improvement
    partial = gain is not None and gain.shown and gain.coverage < 1
    return partial and improvement is not None and improvement.conclusion != "better"


def _certificate_tile(certificate: Certificate | None, loss: str) -> Tile:
    label = f"Certified {shown_measure(loss)}"
    if certificate is None:
        return Tile(label, "none", "nothing here is a guarantee", "unproven")
    if certificate.vacuous:
        return Tile(label, "vacuous", "the bound says nothing useful", "unproven")
    return Tile(label, phrases.upper(certificate), _scope(certificate), "certified", "at most")


def _scope(claim: Certificate) -> str:
    where = phrases.covered(claim.coverage, claim.unit, claim.weighted)
    return f"on {where}, with {confidence(claim.delta)} confidence"


def _gain_tile(gain: Gain) -> Tile:
    label, over = "Certified gain", f"over {gain.baseline!r}"
    if not gain.shown:
        return Tile(label, "not shown", over, "unproven")
    share = "all" if gain.coverage == 1 else f"{percent_down(gain.coverage)} of"
    scope = f"in {measure(gain.loss)} {over}, on {share} new {gain.unit}s"
    return Tile(label, round_down(gain.lower), scope, "certified", "at least")


def _statements(result: Result) -> Iterator[str]:
    certificate = result.certificate
    if certificate is None:
        yield str(result.uncertified)
        return
    yield f"Certificate: {certificate}"
    if not certificate.vacuous:
        yield _in_plain_words(certificate, result.shown_estimate)
    if result.error_certificate is not None and not result.loss.votes:
        everywhere = phrases.covered(1, certificate.unit)
        accuracy = percent_down(1 - result.error_certificate.upper)
        yield f"With the same confidence, its accuracy on {everywhere} is at least {accuracy}."
    if result.gain is not None:
        yield f"Certified gain: {result.gain}"
    if _unconfirmed(result):
        yield (
            f"Over all the {certificate.unit}s the estimate does not confirm that gain, so do not "
            "conclude that the blend is better."
        )


def _in_plain_words(certificate: Certificate, estimate: float | None) -> str:
    unit = certificate.unit
    text = f"That limits the average over many {unit}s, not the error on any one."
    if certificate.coverage < 1:
        where = "" if certificate.weighted else ", where the blend errs most"
        text += f" It says nothing about the remaining {unit}s{where}."
        if estimate is not None and shown(certificate.loss, certificate.upper) < estimate:
            text += " The estimate includes them, which is why it lies above the bound."
    return text


def _recipe(result: Result) -> Listing:
    names, weights, carrying = result.names, result.weights, result.heaviest
    errors = None if result.diagnostics is None else result.shown_errors
    rows = [["model", phrases.weight_name(result), f"{shown_measure(result.loss.name)} alone"]]
    rows += [
        [names[j], phrases.weight_text(weights[j]), "" if errors is None else nearest(errors[j])]
        for j in carrying[:_MOST_LINES]
    ]
    if len(rest := carrying[_MOST_LINES:]):
        rows.append([f"({len(rest):,} more, in all)", phrases.weight_text(weights[rest].sum()), ""])
    if result.intercept:
        rows.append(["(intercept)", nearest(result.intercept), ""])
    improvement = answer.compared(result)
    shipping = improvement is None or improvement.conclusion == "better"
    return Listing("What to ship" if shipping else "The blend", rows, list(_how_to_apply(result)))


def _how_to_apply(result: Result) -> Iterator[str]:
    predictor, loss = result.predictor, result.loss
    if not isinstance(predictor, Weighted):
        yield "These numbers only summarise the predictor, which is not a weighted sum."
    elif loss.votes:
        yield "The class with the most weight behind it wins."
    elif predictor.limits is not None:
        low, high = map(nearest, predictor.limits)
        yield f"The weighted sum is clipped to [{low}, {high}]."
    yield from answer.threshold_remarks(result)
    yield "Predict with the saved blend: the numbers here are rounded."
