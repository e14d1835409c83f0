"""A fitted blend's projected bounds."""

from collections.abc import Sequence

import numpy as np

from pacblend._certify.diagnostics import Diagnostics
from pacblend._certify.projection import project, project_fresh
from pacblend._estimators.blend_base import Blend
from pacblend._report import fitted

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
    return project(
        certificate, facts, blend._loss, units, _inflation(blend, certificate.basis, facts)
    )


def _inflation(blend: Blend, basis: str, facts: Diagnostics) -> float:
    """What the bound would close in on, as a multiple of the losses that the fit recorded."""
    loss = blend._loss.name
    factor = 4.0 if loss == "vote" else 1.0
    if basis == "progressive" or (loss in ("squared", "brier") and not blend._schema.class_axis):
        return factor
    # The other same-rows bounds go through the loss of one model drawn by the weights.
    drawn = float(fitted.weights(blend) @ np.array(facts.risks))
    if loss == "vote":
        _, scale, mean, _ = facts.levels[0]
        return min(factor, 2 * drawn / (scale * mean or 1.0))
    return drawn / (blend.estimate_ or 1.0)
