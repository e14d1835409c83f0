"""A fitted blend's projected bounds."""

from collections.abc import Sequence

import numpy as np

from pacblend._estimators.base import Blend
from pacblend._progressive.projection import project, project_fresh

_LEAST_UNITS = 20


def why_no_projection(blend: Blend) -> str | None:
    certificate = blend.certificate_
    if certificate is None:
        return "there is no certificate to project"
    if certificate.coverage <= 0 or certificate.rows < _LEAST_UNITS:
        return f"there are too few {certificate.unit}s to project from"
    if certificate.trivial <= 0:
        return "the bound is already 0"
    if certificate.basis not in ("progressive", "same-rows") and certificate.coverage < 1:
        return f"a certificate on held-out {certificate.unit}s is projected only at full coverage"
    return None


def projections(blend: Blend, units: Sequence[int]) -> dict[float, list[float]]:
    """For each coverage, the certificate's own first, the projected bound at each size."""
    certificate, facts = blend.certificate_, blend._outcome.diagnostics
    assert certificate is not None
    assert facts is not None
    assert blend.estimate_ is not None
    if certificate.basis not in ("progressive", "same-rows"):
        return {1.0: project_fresh(certificate, blend.estimate_, units)}
    return project(certificate, facts, blend._loss, units, _inflation(blend))


def _inflation(blend: Blend) -> float:
    """What the bound would close in on, as a multiple of the estimate."""
    outcome, loss = blend._outcome, blend._loss
    factor = 4.0 if loss.name == "vote" else 1.0
    paired = loss.name in ("squared", "brier") and not blend._schema.class_axis
    if outcome.estimate_basis == "progressive" or paired or not outcome.estimate:
        return factor
    assert outcome.diagnostics is not None
    # These same-rows bounds go through the loss of one model drawn by the weights.
    drawn = float(np.dot(blend.weights_, outcome.diagnostics.risks)) / outcome.estimate
    return min(factor, 2 * drawn) if loss.name == "vote" else drawn
