"""From a fit's findings and its estimate to one result."""

from dataclasses import replace
from typing import Any

import numpy as np

from pacblend._certify.certifier import Findings
from pacblend._data.dataset import Dataset
from pacblend._errors import warn
from pacblend._estimate.estimate import Estimate
from pacblend._result.result import Result
from pacblend._statements import Certificate


def concluded(
    found: Findings, data: Dataset, parameters: dict[str, Any], fair: Estimate | None = None
) -> Result:
    """The findings with their context. Signs of a mistake are given as warnings too."""
    if fair is not None and fair.basis is not None:
        found = replace(
            found, estimate=fair.risk, estimate_basis=fair.basis, error_rate=fair.error_rate
        )
    if fair is not None and found.certificate is not None:
        certificate = beside_estimate(found.certificate, fair, parameters["coverage"])
        before_cuts = bool(found.predictor.labelling and found.predictor.labelling.grades)
        found = replace(found, certificate=replace(certificate, before_cuts=before_cuts))
    if fair is not None:
        fair = replace(fair, unit_losses=None)
    if fair is not None and fair.predictions is not None and data.order is not None:
        fair = replace(fair, predictions=fair.predictions[np.argsort(data.order)])
    result = Result(
        **vars(found),
        parameters=parameters,
        schema=data.schema,
        sampling=data.sampling,
        noticed=data.noticed,
        fair=fair,
    )
    for caution in result.warnings:
        warn(caution)
    return result


def beside_estimate(
    certificate: Certificate, fair: Estimate, coverage: float | None
) -> Certificate:
    """A ``coverage`` asks for a trimmed mean. Otherwise the bound is read as one on all rows."""
    if fair.risk is None or fair.risk_error is None:
        return certificate
    if coverage is None or certificate.coverage == 1:
        return certificate.raised(fair.risk, fair.risk_error)
    estimate = fair.trimmed_risk(certificate.coverage)
    upper = max(certificate.upper, min(estimate or 0.0, certificate.trivial))
    return replace(certificate, upper=upper, trimmed_estimate=estimate)
