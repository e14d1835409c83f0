"""A result as the object that --json prints."""

import math
from dataclasses import asdict
from typing import Any

from pacblend._result.result import Result
from pacblend._statements import Certificate


def certificate_summary(certificate: Certificate | None) -> dict[str, Any] | None:
    if certificate is None:
        return None
    return asdict(certificate) | {"vacuous": certificate.vacuous, "statement": str(certificate)}


def summary(result: Result) -> dict[str, Any]:
    names, loss, gain = result.schema.models, result.loss, result.gain
    weights = dict(zip(names, result.weights.tolist(), strict=True))
    found = {
        "method": result.method,
        "loss": loss.name,
        "rows": result.facts.units,
        "weights": weights if result.weighted else None,
        "intercept": result.intercept,
        "used_models": result.names[result.needed],
        "estimate": result.estimate,
        "estimate_basis": result.estimate_basis,
        "certificate": certificate_summary(result.certificate),
        "gain": None if gain is None else asdict(gain) | {"statement": str(gain)},
        "spent": result.spent,
        "theorem": result.theorem,
        "details": result.details,
        "risks": dict(zip(names, result.facts.risks, strict=True)),
        "left_out": result.noticed.left_out,
        "warnings": result.warnings,
        "notes": [*result.noticed.remarks, *result.notes],
    }
    if not result.weighted:
        found["mean_coefficients"] = weights
    if loss.root:
        found[loss.root.lower()] = math.sqrt(result.estimate or 0)
    if loss.classifies:
        found |= {
            "classes": result.schema.classes,
            "accuracy": result.accuracy,
            "error_certificate": certificate_summary(result.error_certificate),
        }
    return found
