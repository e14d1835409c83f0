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
from pacblend._estimate.metrics import MetricScore
from pacblend._improvement import Improvement
from pacblend._losses import Loss, make_loss
from pacblend._pickles import Stored
from pacblend._predictors import Weighted
from pacblend._result import notes
from pacblend._statements import shown, shown_measure
from pacblend._text import listed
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
        """Whether `weights` is the predictor or what it corrects, and not only a summary of it."""
        return isinstance(self.predictor, Weighted) or self.corrected

    @property
    def corrected(self) -> bool:
        return self.correction is not None and self.correction.shipped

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
    def metric(self) -> MetricScore | None:
        """The metric that leads, if one was asked for."""
        fair = self.fair
        leads = fair and fair.metrics and (fair.improvement.metric or self.parameters.get("metric"))
        return fair.metrics[0] if fair and leads else None

    @property
    def measure(self) -> str:
        """What the blend and its models are judged by."""
        found = self.improvement
        return shown_measure(self.parameters["loss"]) if found is None else found.measure

    @property
    def score(self) -> float | None:
        """The blend's estimated `measure`."""
        found = self.improvement
        return found.score if found is not None and found.metric else self.shown_estimate

    @property
    def rival_score(self) -> float | None:
        if self.fair is None or self.fair.rival_risk is None:
            return None
        found = self.fair.improvement
        return found.rival_score if found.metric else shown(found.loss, self.fair.rival_risk)

    @property
    def scores(self) -> Floats:
        """Each model's own `measure`, or NaN where that is not defined."""
        fair = self.fair
        if fair is not None and fair.scores and fair.improvement.metric:
            return np.array(fair.scores, dtype=np.float64)
        return self.as_scores(np.array(self.risks))

    @property
    def risk_measure(self) -> str:
        """`measure` if mean losses can be put in it, or else that of the loss."""
        return shown_measure(self.loss.name) if self.fair and self.fair.scores else self.measure

    def as_scores(self, risks: Floats) -> Floats:
        """Mean losses in `risk_measure`."""
        loss, fair = self.parameters["loss"], self.fair
        if self.risk_measure == shown_measure(loss) or fair is None:
            return np.array([shown(loss, risk) for risk in risks])
        perfect, rival = fair.improvement.perfect, fair.improvement.rival_score
        if perfect is None or rival is None:
            return risks
        unit = (perfect - rival) / fair.rival_risk if fair.rival_risk else np.nan
        return perfect - risks * unit

    @property
    def higher_is_better(self) -> bool:
        metric = self.metric
        return metric is not None and metric.higher_is_better and metric.label == self.measure

    @property
    def best_first(self) -> Ints:
        """The models, by their own scores."""
        return np.lexsort(
            (np.array(self.risks), -self.scores if self.higher_is_better else self.scores)
        )

    @property
    def second_class(self) -> str:
        assert self.schema.classes is not None
        return listed(self.schema.classes[1:])

    @property
    def shown_estimate(self) -> float | None:
        return None if self.estimate is None else shown(self.parameters["loss"], self.estimate)

    @property
    def warnings(self) -> list[str]:
        return list(notes.cautions(self, self.schema.models, self.loss, self.noticed.far))

    @property
    def notes(self) -> list[str]:
        models = self.schema.models
        advice = notes.advice(self, models, self.loss, self.noticed.far)
        told = *self.noticed.assumed, *self.noticed.doubts
        ahead = notes.far_ahead(self, models, self.loss)
        return [*advice, *ahead, *notes.dependence(self), *told]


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
    if hasattr(fitted, "targets_"):
        raise InputError("This has a blend for each of several targets. Pass one of its blends_.")
    check_is_fitted(fitted)
    return fitted._result
