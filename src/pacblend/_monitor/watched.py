"""Which blends can be watched, and what ties a watch to its blend."""

import hashlib

import numpy as np

from pacblend._errors import InputError
from pacblend._result.result import HoldsResult, Result, result_of
from pacblend._result.strays import usual_at_fit
from pacblend._saved import to_json
from pacblend._statements import Certificate


def watchable(blend: object) -> Result:
    """The blend's result, or the reason why no alarm can be set on it."""
    if not isinstance(blend, HoldsResult | Result):
        if hasattr(blend, "coef_"):
            raise InputError("A regression has no certificate, so there is nothing to watch.")
        if hasattr(blend, "update"):
            raise InputError(
                "An online blend has no fixed predictor, and no certificate about future rows, so "
                "there is nothing to watch. Its own record goes on with pacblend track --resume "
                "(update)."
            )
    result = result_of(blend)
    certificate = result.certificate
    if certificate is None:
        raise InputError(
            f"This blend has no certificate to watch. {result.uncertified or ''} pacblend certify "
            "--fresh (certify) gives it one, from independent rows that it has not seen."
        )
    if certificate.weighted:
        raise InputError(
            "A certificate on weighted rows cannot be watched. It bounds a ratio of weighted sums, "
            "and not the mean loss of a row, on which the alarm bets. Certify the blend on "
            "unweighted rows, with pacblend certify --fresh (certify), and watch that."
        )
    largest = result.loss.largest
    if certificate.coverage <= 0 or (largest is not None and certificate.upper >= largest):
        raise InputError(
            "This blend's certificate is vacuous: no loss could break it, so the alarm could never "
            "sound. Certify the blend on more rows, with pacblend certify --fresh (certify)."
        )
    return result


def certificate_of(result: Result) -> Certificate:
    assert result.certificate is not None
    return result.certificate


def identity(result: Result) -> str:
    """A digest that saving and loading leave alone, and another fit or certificate does not."""
    claim = certificate_of(result)
    numbers = [claim.upper, claim.coverage, result.intercept or 0, *result.weights]
    facts = [claim.loss, claim.unit, result.schema.columns, [float(x) for x in numbers]]
    return hashlib.sha256(to_json(facts).encode()).hexdigest()


def loss_scale(result: Result) -> float:
    """A size of loss, in units of which squares neither overflow nor vanish."""
    return certificate_of(result).upper or 1.0


def target_scale(result: Result) -> float:
    """The same for targets and predictions."""
    inputs = usual_at_fit(result).inputs
    return 1.0 if inputs is None else float(np.abs(inputs.models.levels).max()) or 1.0
