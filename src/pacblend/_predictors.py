"""What a fit ships: a function of the models' prepared predictions, and nothing else."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from pacblend._formula import Term, between, clipped, greatest, least, weighted_sum
from pacblend._losses import Loss
from pacblend._metrics.labelling import EVEN, LabelRule
from pacblend._types import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Predictor(ABC):
    """A dataclass, whose fields are its saved form."""

    kind: ClassVar[str]  # its name in the saved format
    kinds: ClassVar[dict[str, type["Predictor"]]] = {}
    # Of two classes, the second is predicted where its probability is above this.
    threshold: float = field(default=EVEN, kw_only=True)
    labelling: LabelRule | None = field(default=None, kw_only=True)  # it outranks the threshold

    def __init_subclass__(cls) -> None:
        Predictor.kinds[cls.kind] = cls

    @property
    @abstractmethod
    def columns(self) -> Ints:
        """The models that it needs."""

    @property
    def raw(self) -> bool:
        """Whether it takes the models' predictions as they come, and prepares them itself."""
        return False

    @property
    def reads_context(self) -> bool:
        return False

    @abstractmethod
    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        """The blend, from the prepared predictions of the models in `columns`, in that order."""

    @abstractmethod
    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        """`predict` on one row. A model has one cell, or one for each class, as the result has."""

    def summary_weights(self, models: int) -> Floats:
        """One number for each model, to show. Only for `Weighted` are they the predictor."""
        return np.bincount(self.columns, minlength=models) / max(1, len(self.columns))

    def apply(self, loss: Loss, predictions: Array, context: Floats | None = None) -> Floats:
        """The shipped prediction from the raw predictions in `columns`."""
        cells = np.asarray(predictions, np.float64) if self.raw else loss.prepare(predictions)
        blend = self.predict(cells, context) if self.reads_context else self.predict(cells)
        return loss.finish(blend)


@dataclass(frozen=True, eq=False)
class Weighted(Predictor):
    """A weighted sum plus an intercept, optionally clipped to ``limits``."""

    kind = "weighted"
    weights: Floats
    intercept: float = 0.0
    limits: Floats | None = None

    @property
    def columns(self) -> Ints:
        return np.flatnonzero(self.weights)

    @property
    def convex(self) -> bool:
        """Whether the weights lie on the simplex, up to rounding, and nothing else applies."""
        plain = self.intercept == 0 and self.limits is None
        return bool(plain and self.weights.min() >= 0 and abs(self.weights.sum() - 1) < 1e-12)

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        blend = np.moveaxis(predictions, 1, -1) @ self.weights[self.columns] + self.intercept
        return blend if self.limits is None else np.clip(blend, *self.limits)

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        weights = self.weights[self.columns]
        by_class = list(zip(*models, strict=True)) or [()]
        return [clipped(weighted_sum(weights, c, self.intercept), self.limits) for c in by_class]

    def summary_weights(self, models: int) -> Floats:
        return self.weights

    def votes(self, labels: Array, classes: int) -> Floats:
        """(rows, classes): the weight behind each class, from the voters' class numbers."""
        places = labels.astype(np.intp) + classes * np.arange(len(labels))[:, None]
        weights = np.broadcast_to(self.weights[self.columns], labels.shape)
        totals = np.bincount(places.ravel(), weights.ravel(), classes * len(labels))
        return totals.astype(np.float64).reshape(len(labels), classes)


@dataclass(frozen=True, eq=False)
class ClippedMean(Predictor):
    """A weighted mean of affine stages, each clipped before the mean is taken.

    Stages are clipped to ``limits`` or, if that is None, to the row's envelope: from the least
    to the greatest prediction of the models in ``envelope``.
    """

    kind = "clipped-mean"
    coefficients: Floats  # (stages, models)
    intercepts: Floats
    shares: Floats
    limits: Floats | None = None
    envelope: Floats | None = None  # 1 for each model that bounds the envelope, else 0

    @property
    def columns(self) -> Ints:
        used = self.coefficients.any(axis=0)
        return np.flatnonzero(used if self.envelope is None else used | (self.envelope > 0))

    def summary_weights(self, models: int) -> Floats:
        return self.shares @ self.coefficients

    def stages(self, predictions: Array) -> Floats:
        """Each stage's clipped prediction, as (rows, stages)."""
        raw = predictions @ self.coefficients[:, self.columns].T + self.intercepts
        if self.limits is not None:
            return np.clip(raw, *self.limits)
        return np.clip(raw, predictions.min(axis=1)[:, None], predictions.max(axis=1)[:, None])

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        return self.stages(predictions) @ self.shares

    def formula(self, models: list[list[Term]], context: list[Term]) -> list[Term]:
        cells = [model[0] for model in models]
        lines = zip(self.coefficients[:, self.columns], self.intercepts, strict=True)
        stages = [weighted_sum(weights, cells, intercept) for weights, intercept in lines]
        if self.limits is not None:
            return [weighted_sum(self.shares, [clipped(stage, self.limits) for stage in stages])]
        low, high = least(*cells), greatest(*cells)
        return [weighted_sum(self.shares, [between(stage, low, high) for stage in stages])]


def predicted_classes(
    predictor: Predictor, loss: Loss, predictions: Array, context: Floats | None = None
) -> Ints:
    """The class number that a classifier ships, from the raw predictions in its `columns`."""
    if loss.votes:
        assert isinstance(predictor, Weighted)
        return predictor.votes(predictions, int(predictions.max()) + 1).argmax(axis=1)
    blend = predictor.apply(loss, predictions, context)
    if predictor.labelling is not None:
        return predictor.labelling.numbers(blend)
    return likeliest(blend, predictor.threshold)


def likeliest(chances: Floats, threshold: float | Floats) -> Ints:
    """Class numbers, from the second of two classes' probability or from each class's."""
    return (chances > threshold).astype(np.intp) if chances.ndim == 1 else chances.argmax(axis=1)
