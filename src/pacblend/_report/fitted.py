"""A fitted blend's numbers and phrases, as the plots and the page both show them."""

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pacblend._certify.diagnostics import Diagnostics
from pacblend._errors import InputError
from pacblend._estimators.blend_base import Blend
from pacblend._statements import Certificate, shown
from pacblend._text import percent_down, round_up
from pacblend._types import Floats, Ints


def checked(blend: object) -> Blend:
    if not isinstance(blend, Blend):
        raise InputError(
            f"Plot a fitted BlendRegressor or BlendClassifier, not a {type(blend).__name__}. A "
            "stack keeps its own in blends_, and the result of certify or compare in blend."
        )
    check_is_fitted(blend)
    return blend


def facts(blend: Blend) -> Diagnostics:
    if blend._outcome.diagnostics is None:
        raise InputError("partial_fit keeps no record of the models' errors. Use fit to plot them.")
    return blend._outcome.diagnostics


def weights(blend: Blend) -> Floats:
    return blend._outcome.predictor.summary_weights(len(blend.model_names_))


def weight_name(blend: Blend) -> str:
    return "mean coefficient" if blend.weights_ is None else "weight"


def weight_text(weight: float) -> str:
    """Four decimals, unless that would hide a weight or run long."""
    return f"{weight:.4f}" if 5e-5 <= abs(weight) < 1e4 else f"{weight:.2g}"


def heaviest(blend: Blend) -> Ints:
    """The models that carry weight, from the most to the least."""
    sizes = np.abs(weights(blend))
    return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]


def errors(blend: Blend) -> Floats:
    """Each model's own error, in the measure that people are shown."""
    return np.array([shown(blend._loss.name, risk) for risk in facts(blend).risks])


def estimate(blend: Blend) -> float | None:
    """The blend's error in that measure."""
    return None if blend.estimate_ is None else shown(blend._loss.name, blend.estimate_)


def upper(certificate: Certificate) -> str:
    return round_up(shown(certificate.loss, certificate.upper))


def covered(coverage: float, unit: str) -> str:
    if coverage == 1:
        return f"all new {unit}s"
    return f"the best {percent_down(coverage)} of new {unit}s"
