"""A fitted blend's projected bounds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pacblend._certify.diagnostics import Diagnostics
from pacblend._certify.projection import project, project_fresh
from pacblend._result.result import Result

_LEAST_UNITS = 20


def why_no_projection(result: Result) -> str | None:
    certificate = result.certificate
    if certificate is None:
        return "there is no certificate to project"
    if certificate.coverage <= 0 or certificate.rows < _LEAST_UNITS:
        return f"there are too few {certificate.unit}s to project from"
    if certificate.weighted:
        return "a bound under row weights is not projected"
    if certificate.trivial <= 0:
        return "the bound is already 0"
    if certificate.basis not in ("progressive", "same-rows") and certificate.coverage < 1:
        return f"a certificate on held-out {certificate.unit}s is projected only at full coverage"
    return None


def projections(result: Result, units: Sequence[int]) -> dict[float, list[float]]:
    """For each coverage, the certificate's own first, the projected bound at each size."""
    certificate, facts = result.certificate, result.diagnostics
    assert certificate is not None
    assert facts is not None
    assert result.estimate is not None
    if certificate.basis not in ("progressive", "same-rows"):
        return {1.0: project_fresh(certificate, result.estimate, units)}
    inflation = _inflation(result, certificate.basis, facts)
    trimmed = certificate.trimmed_upper
    if trimmed is None:
        return project(certificate, facts, result.loss, units, inflation)
    lowered = certificate.trivial - (certificate.upper - trimmed)
    before = replace(certificate, upper=trimmed, trivial=lowered, trimmed_upper=None)
    curves = project(before, facts, result.loss, units, inflation)
    # Where the estimate raised the bound, its standard error falls like the root of the rows.
    margin = certificate.upper - result.estimate if certificate.upper > trimmed else 0.0
    floors = result.estimate + margin * np.sqrt(certificate.rows / np.array(units))
    return {certificate.coverage: np.maximum(curves[certificate.coverage], floors).tolist()}


def _inflation(result: Result, basis: str, facts: Diagnostics) -> float:
    """What the bound would close in on, as a multiple of the losses that the fit recorded."""
    loss = result.loss
    if basis == "progressive" or loss.squared_residual:
        return loss.blend_factor
    # The other same-rows bounds go through the loss of one model drawn by the weights.
    drawn = loss.drawn_factor * float(result.weights @ np.array(facts.risks))
    if loss.votes:
        _, scale, mean, _ = facts.levels[0]
        return min(loss.blend_factor, drawn / (scale * mean or 1.0))
    return drawn / (result.estimate or 1.0)
