"""All that a fit found. The attributes, the saved file, the JSON and the verdict are its views."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pacblend._certify.certifier import Findings
from pacblend._certify.diagnostics import Diagnostics
from pacblend._codec import stored_as
from pacblend._data.dataset import Noticed, Sampling
from pacblend._data.schema import Schema
from pacblend._errors import InputError
from pacblend._estimate.estimate import Estimate
from pacblend._losses import Loss, make_loss
from pacblend._pickles import Stored
from pacblend._predictors import Weighted
from pacblend._result import notes
from pacblend._statements import Improvement, shown
from pacblend._types import Array, Floats, Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Findings, Stored):
    stored_kind = "blend"
    parameters: dict[str, Any]  # the estimator's at the fit, with the seed that was used
    schema: Schema = field(metadata=stored_as("table"))
    sampling: Sampling
    noticed: Noticed = field(default_factory=Noticed)
    fair: Estimate | None = None  # None if no row was predicted by what had not seen it
    marks: tuple[int, ...] = ()  # by which a few of its rows can be recognised

    @property
    def loss(self) -> Loss:
        return self.schema.sized(make_loss(self.parameters))

    @property
    def method(self) -> str:
        method = self.parameters["method"]
        return "given" if self.details.get("given") else getattr(method, "name", method)

    @property
    def absent(self) -> bool:
        return bool(self.parameters["absent"])

    @property
    def names(self) -> Array:
        return np.array(self.schema.models, dtype=object)

    @property
    def needed(self) -> Ints:
        """The models that prediction reads."""
        return np.arange(len(self.schema.models)) if self.absent else self.predictor.columns

    @property
    def weighted(self) -> bool:
        """Whether `weights` is the predictor, and not only a summary of it."""
        return isinstance(self.predictor, Weighted)

    @property
    def weights(self) -> Floats:
        return self.predictor.summary_weights(len(self.schema.models))

    @property
    def intercept(self) -> float | None:
        return self.predictor.intercept if isinstance(self.predictor, Weighted) else None

    @property
    def heaviest(self) -> Ints:
        """The models that carry weight, from the most to the least."""
        sizes = np.abs(self.weights)
        return np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]

    @property
    def accuracy(self) -> float | None:
        return None if self.error_rate is None else 1 - self.error_rate

    @property
    def facts(self) -> Diagnostics:
        if self.diagnostics is None:
            raise InputError(
                "partial_fit keeps no record of the models' errors. Use fit to plot them."
            )
        return self.diagnostics

    @property
    def threshold(self) -> float | None:
        two_classes = self.loss.probabilities and not self.schema.class_axis
        return self.predictor.threshold if two_classes else None

    @property
    def improvement(self) -> Improvement | None:
        return None if self.fair is None else self.fair.improvement

    @property
    def risks(self) -> tuple[float, ...]:
        """Each model's own, on the rows of the estimate."""
        return self.fair.risks if self.fair and self.fair.risks else self.facts.risks

    @property
    def shown_errors(self) -> Floats:
        """Each model's own error, in the measure that people are shown."""
        loss = self.parameters["loss"]
        return np.array([shown(loss, risk) for risk in self.risks])

    @property
    def shown_estimate(self) -> float | None:
        return None if self.estimate is None else shown(self.parameters["loss"], self.estimate)

    @property
    def warnings(self) -> list[str]:
        return list(notes.cautions(self, self.schema.models, self.loss, self.noticed.far))

    @property
    def notes(self) -> list[str]:
        doubts = () if self.certificate is None else self.noticed.doubts
        return [*notes.advice(self, self.schema.models, self.loss, self.noticed.far), *doubts]


class HoldsResult:
    """An estimator whose fitted attributes are views of one `Result`."""

    _result: Result


def result_of(fitted: object) -> Result:
    """A fitted blend's result, for code outside the estimators."""
    if isinstance(fitted, Result):
        return fitted
    if not isinstance(fitted, HoldsResult):
        raise InputError(
            f"Pass a fitted BlendRegressor or BlendClassifier, not a {type(fitted).__name__}. A "
            "stack keeps its own in blends_, and the result of certify or compare in blend."
        )
    check_is_fitted(fitted)
    return fitted._result
