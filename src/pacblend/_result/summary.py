"""A result as the object that --json prints."""

import math
from dataclasses import asdict
from typing import Any

from pacblend._estimate.estimate import Estimate
from pacblend._improvement import Improvement
from pacblend._result.result import Result
from pacblend._statements import Certificate

_PREDICTING = ("y_range", "quantile", "smoothing", "absent")  # certify --weights reads these


def certificate_summary(certificate: Certificate | None) -> dict[str, Any] | None:
    if certificate is None:
        return None
    return asdict(certificate) | {
        "vacuous": certificate.vacuous,
        "trimmed": certificate.trimmed,
        "statement": str(certificate),
    }


def improvement_summary(improvement: Improvement | None) -> dict[str, Any] | None:
    if improvement is None:
        return None
    return asdict(improvement) | {
        "conclusion": improvement.conclusion,
        "ships": improvement.ships,
        "rows_needed": improvement.rows_needed,
        "statement": f"{improvement} {improvement.advice}",
    }


def _estimate_summary(fair: Estimate) -> dict[str, Any]:
    found: dict[str, Any] = {"rival_risk": fair.rival_risk, "plain_mean_risk": fair.mean_risk}
    if fair.base_rate is not None:
        found["base_rate"] = fair.base_rate
    if fair.metrics:
        found["metrics"] = {metric.name: metric for metric in fair.metrics}
        found["metrics_sampled_rows"] = fair.sampled
    if fair.segments:
        found["segments"] = [asdict(part) | {"worse": part.worse} for part in fair.segments]
    return found


def _defined(score: float) -> float | None:
    return None if math.isnan(score) else score


def summary(result: Result) -> dict[str, Any]:
    names, loss, gain = result.schema.models, result.loss, result.gain
    weights = dict(zip(names, result.weights.tolist(), strict=True))
    found = {
        "method": result.method,
        "loss": loss.name,
        "rows": result.facts.units,
        "weights": weights if result.weighted else None,
        "intercept": result.intercept,
        "corrected": result.corrected,
        "correction": result.correction,
        "used_models": result.names[result.needed],
        "estimate": result.estimate,
        "estimate_basis": result.estimate_basis,
        "improvement": improvement_summary(result.improvement),
        "certificate": certificate_summary(result.certificate),
        "gain": None if gain is None else asdict(gain) | {"statement": str(gain)},
        "parameters": {n: result.parameters[n] for n in _PREDICTING if n in result.parameters},
        "sampling": result.sampling,
        "spent": result.spent,
        "theorem": result.theorem,
        "details": result.details,
        "risks": dict(zip(names, result.risks, strict=True)),
        "measure": result.measure,
        "scores": dict(zip(names, map(_defined, result.scores.tolist()), strict=True)),
        "left_out": result.noticed.left_out,
        "warnings": result.warnings,
        "notes": [*result.noticed.remarks, *result.notes],
    }
    if (worth := result.worth) is not None:
        found["contributions"] = dict(zip(names, worth.contributions, strict=True))
        found["frontier"] = [
            asdict(option) | {"models": [names[j] for j in option.models]}
            for option in worth.frontier
        ]
        if worth.costs is not None:
            found |= {"cost": sum(worth.costs[j] for j in result.needed), "budget": worth.budget}
    if not result.weighted:
        found["mean_coefficients"] = weights
    if result.predictor.labelling is not None:
        found["labelling"] = result.predictor.labelling
    if loss.root:
        found[loss.root.lower()] = math.sqrt(result.estimate or 0)
    if loss.classifies:
        found |= {
            "classes": result.schema.classes,
            "accuracy": result.accuracy,
            "threshold": result.threshold,
            "error_certificate": certificate_summary(result.error_certificate),
        }
    return found if result.fair is None else found | _estimate_summary(result.fair)
