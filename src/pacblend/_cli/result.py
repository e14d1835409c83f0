"""A fitted blend as text for a terminal, and as JSON."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from pacblend._cli.loading import Loaded
from pacblend._cli.output import say, say_json, say_note, say_table
from pacblend._cli.recognise import dependence_hints
from pacblend._estimators.blend_base import Blend
from pacblend._statements import Certificate, shown, shown_measure
from pacblend._text import counted, listed, nearest, percent_down

_MOST_LINES = 20
_BASES = {
    "progressive": "",
    "same-rows": ", on the rows that chose the weights, so optimistic",
    "fresh": ", on rows that did not choose the weights",
}


def announce(loaded: Loaded) -> None:
    """Say how a table was recognised, before anything can be refused for it."""
    if loaded.recognised:
        kind = "labels to vote on" if loaded.loss == "vote" else "class probabilities"
        say_note(
            f"The table looks like {kind}, so the loss is {loaded.loss}; --loss overrides that."
        )


def _method(blend: Blend) -> str:
    method = blend._params["method"]
    return "given" if blend.details_.get("given") else getattr(method, "name", method)


def _certificate(certificate: Certificate | None) -> dict[str, Any] | None:
    if certificate is None:
        return None
    return asdict(certificate) | {"vacuous": certificate.vacuous, "statement": str(certificate)}


def _as_json(blend: Blend, loaded: Loaded) -> dict[str, Any]:
    outcome, names = blend._outcome, blend._schema.models
    assert outcome.diagnostics is not None
    summary = dict(zip(names, outcome.predictor.summary_weights(len(names)).tolist(), strict=True))
    gain = None if blend.gain_ is None else asdict(blend.gain_) | {"statement": str(blend.gain_)}
    result = {
        "method": _method(blend),
        "loss": blend._loss.name,
        "rows": outcome.diagnostics.units,
        "weights": None if blend.weights_ is None else summary,
        "intercept": blend.intercept_,
        "used_models": blend.used_models_,
        "estimate": blend.estimate_,
        "estimate_basis": outcome.estimate_basis,
        "certificate": _certificate(blend.certificate_),
        "gain": gain,
        "theorem": blend.theorem_,
        "details": blend.details_,
        "risks": dict(zip(names, outcome.diagnostics.risks, strict=True)),
        "left_out": loaded.choice.left_out,
        "warnings": blend.warnings_,
        "notes": blend.notes_,
    }
    if blend.weights_ is None:
        result["mean_coefficients"] = summary
    if blend._loss.name == "squared":
        result["rmse"] = math.sqrt(blend.estimate_ or 0)
    if blend._loss.classifies:
        errors = _certificate(blend.error_certificate_)
        result |= {
            "classes": blend.classes_,
            "accuracy": blend.accuracy_,
            "error_certificate": errors,
        }
    return result


def deliver(blend: Blend, loaded: Loaded, out: str | None, json: bool) -> None:
    """Save the blend if asked, and print it."""
    if blend.certificate_ is not None:
        blend.notes_ += dependence_hints(
            loaded.table, loaded.choice.left_out, loaded.group is not None
        )
    if out is not None:
        blend.save(out)
    if json:
        say_json(_as_json(blend, loaded))
        return
    _say_result(blend, loaded)
    if out is not None:
        say()
        say(f"Saved to {out}.")


def _say_result(blend: Blend, loaded: Loaded) -> None:
    _say_weights(blend, loaded)
    say()
    _say_estimates(blend)
    if blend.certificate_ is not None:
        say(f"Certificate: {blend.certificate_}")
    errors = blend._outcome.error_certificate
    if errors is not None:
        say(f"With the same confidence, its accuracy is at least {percent_down(1 - errors.upper)}.")
    if blend.gain_ is not None:
        say(f"Baseline: {blend.gain_}")
    if blend.certificate_ is not None:
        say(f"Assumes: {' '.join(blend.certificate_.assumptions)}")
    if blend.theorem_ is not None:
        say()
        apart = ", which holds apart from the certificate" if blend.certificate_ else ""
        stated = [str(blend.theorem_), *blend.theorem_.assumptions]
        say(f"The method's theorem{apart}. {' '.join(stated)}")
    for note in blend.notes_:
        say()
        say(f"Note: {note}")


def _say_weights(blend: Blend, loaded: Loaded) -> None:
    facts, names, loss = blend._outcome.diagnostics, blend._schema.models, blend._loss.name
    assert facts is not None
    weights = blend._outcome.predictor.summary_weights(len(names))
    carrying = [j for j in np.argsort(-np.abs(weights), kind="stable") if weights[j]]
    unit = "row" if loaded.group is None else "group"
    say(
        f"Blend of {len(blend.used_models_):,} of {counted(len(names), 'model')}, from "
        f"{counted(facts.units, unit)} (method: {_method(blend)}, loss: {loss})."
    )
    by_reason: dict[str, list[str]] = {}
    for name, reason in loaded.choice.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        reasons = (f"{listed(own, 12)} ({why})" for why, own in by_reason.items())
        say(f"Left out: {'; '.join(reasons)}.")
    if loss in ("brier", "log") and blend._schema.per_model == 1:
        first, second = map(str, blend.classes_)
        say(
            f"Each column is read as the probability of {second!r} rather than {first!r}; "
            "--classes swaps them."
        )
    say()
    heading = "mean coefficient" if blend.weights_ is None else "weight"
    lines = [
        [
            names[j],
            f"{weights[j]:.4f}" if abs(weights[j]) >= 5e-5 else f"{weights[j]:.0e}",
            nearest(shown(loss, facts.risks[j])),
        ]
        for j in carrying[:_MOST_LINES]
    ]
    if blend.intercept_:
        lines.append(["(intercept)", nearest(blend.intercept_), ""])
    say_table([["model", heading, f"{shown_measure(loss)} alone"], *lines], "<>>")
    if rest := carrying[_MOST_LINES:]:
        say(f"and {len(rest):,} more, with {weights[rest].sum():.4f} in all; --json lists them.", 2)
    if blend.weights_ is None:
        say(
            "These are a summary, not the predictor: save it with --out, and use pacblend predict.",
            2,
        )


def _say_estimates(blend: Blend) -> None:
    outcome, loss = blend._outcome, blend._loss.name
    assert outcome.diagnostics is not None
    assert outcome.estimate is not None
    assert outcome.estimate_basis is not None
    best, risks = int(np.argmin(outcome.diagnostics.risks)), outcome.diagnostics.risks
    basis = _BASES[outcome.estimate_basis]
    if loss != "vote":
        say(
            f"Estimated {shown_measure(loss)}: {nearest(shown(loss, outcome.estimate))}{basis}. "
            f"The best single model, {blend._schema.models[best]!r}, has "
            f"{nearest(shown(loss, risks[best]))}."
        )
    if outcome.error_rate is not None:
        basis = _BASES["fresh" if outcome.estimate_basis == "fresh" else "same-rows"]
        say(f"Estimated accuracy: {nearest(100 * (1 - outcome.error_rate))}%{basis}.")
