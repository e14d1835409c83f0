"""What a loss knows. Nothing outside this folder asks which loss it has been given.

Every loss is a convex function of a few *terms* per row, and the terms are linear in the weights:
residuals, the probability of the true class, or whether a voter is wrong. So
``loss.value(loss.terms(predictions, y) @ weights)`` is the loss of a blend on each row, and
``loss.value(terms)`` is the loss of each model.

A prediction is `prepare`d, blended, and then `finish`ed. Code that has no use for terms needs only
`row_losses`, `model_losses` and `gradient`.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from pacblend._arguments import declared_range
from pacblend._errors import InputError
from pacblend._formula import Term, clipped, total
from pacblend._losses.objective import Objective
from pacblend._pickles import Portable
from pacblend._types import Array, Floats

Range = tuple[float, float]

LOSSES: dict[str, type["Loss"]] = {}  # for each name, the first class that takes it


@dataclass(frozen=True)
class Loss(Portable, ABC):
    name: ClassVar[str]
    measure: ClassVar[str]  # what its mean is called
    root: ClassVar[str | None] = None  # what the mean's root is called, if people are shown that
    suspect: ClassVar[str]  # what to check when no model beats a constant
    lighter: ClassVar[str | None] = None  # a loss whose bound suffers less from heavy tails

    classifies: ClassVar[bool] = False
    probabilities: ClassVar[bool] = False  # predictions are class probabilities
    votes: ClassVar[bool] = False  # predictions are labels, and the loss only bounds the error rate
    quadratic: ClassVar[bool] = False  # the sum of the squared terms, so a Gram matrix suffices
    squared_residual: ClassVar[bool] = False  # (prediction − y)², which free weights need
    positive: ClassVar[bool] = False  # predictions must be above 0, and targets at least 0
    kinked: ClassVar[bool] = False  # piecewise linear, so the best blend is often at a corner

    # The risk that is reported is at most these multiples of the blend's mean loss, and of that of
    # one model drawn by the weights.
    blend_factor: ClassVar[float] = 1.0
    drawn_factor: ClassVar[float] = 1.0

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            LOSSES.setdefault(cls.name, cls)

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """The loss for an estimator's parameters and, if it classifies, for two classes."""
        return cls()

    def for_classes(self, count: int) -> "Loss":
        """The same loss for a probability of each of more than two classes."""
        return self

    @property
    @abstractmethod
    def largest(self) -> float | None:
        """The largest possible loss on a row, or None if there is none."""

    @property
    def least(self) -> float:
        """The loss of a prediction that is exactly right."""
        return 0.0

    @property
    def handicap(self) -> float:
        """The most that `prepare` can add to a baseline's loss. A gain is over the raw one."""
        return 0.0

    @property
    def clip(self) -> Range | None:
        """If the only term is a prediction clipped to a range, minus y: that range."""
        return None

    @property
    def steepest(self) -> float | None:
        """The most that the loss rises as a prepared prediction moves by 1, if that is bounded."""
        return None

    def assumptions(self) -> Iterator[str]:
        """What a certificate under this loss takes for granted."""
        yield from ()

    def bad_targets(self, y: Array) -> Iterator[tuple[str, Array]]:
        """Each cause to refuse a finite target, with a place for its value, and where it holds."""
        yield from ()

    @abstractmethod
    def prepare(self, predictions: Array) -> Array:
        """The models' predictions as they enter a blend, in fitting and in predicting alike."""

    def linked(self, values: Array) -> Array:
        """Targets or shipped predictions, on the scale where the models are blended."""
        return values

    def finish(self, blend: Floats) -> Floats:
        """A blend of prepared predictions as it is shipped."""
        return blend if self.clip is None else np.clip(blend, *self.clip)

    def prepare_formula(self, cells: list[Term]) -> list[Term]:
        """`prepare`, for one model's cell or its cell of each class."""
        cells = [clipped(cell, (0, 1) if self.probabilities else self.clip) for cell in cells]
        whole = total(cells)
        return cells if len(cells) == 1 else [cell / whole for cell in cells]

    def finish_formula(self, blend: Term) -> Term:
        return clipped(blend, self.clip)

    @abstractmethod
    def compare(self, prepared: Array, y: Array) -> Floats:
        """The terms, as (rows, terms per row, models), from prepared predictions."""

    def terms(self, predictions: Array, y: Array) -> Floats:
        """The terms from raw predictions."""
        return self.compare(self.prepare(predictions), y)

    def row_losses(self, shipped: Array, y: Array) -> Floats:
        """One predictor's loss on each row, from its predictions as they are shipped."""
        return self.value(self.compare(self.linked(shipped)[:, None], y))[:, 0]

    def model_losses(self, predictions: Array, y: Array) -> Floats:
        """(rows, models), from the models' raw predictions."""
        return self.value(self.terms(predictions, y))

    def gradient(self, blend: Floats, y: Array) -> Floats:
        """The slope of each row's loss in a blend of prepared predictions, and in its shape."""
        return self.slope(self.compare(blend[:, None], y))[:, 0, 0]

    def with_target(self, first: Floats, y: Floats) -> Floats:
        """All the terms, from the first of each row: all that a stage on the rows keeps."""
        return first[:, None]

    def value(self, terms: Floats) -> Floats:
        """(rows, terms per row, ...) to (rows, ...)."""
        return np.square(terms[:, 0]) if terms.shape[1] == 1 else np.square(terms).sum(axis=1)

    def slope(self, terms: Floats) -> Floats:
        """The derivative of `value` in each term."""
        return 2 * terms

    def errors(self, terms: Floats) -> Floats:
        """The terms, moved so that a right prediction has 0."""
        return terms

    def condensed(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Fewer weighted targets, if possible, on which each constant has the same total loss."""
        return y, weights

    @abstractmethod
    def constant_risk(self, y: Floats, weights: Floats) -> float:
        """The risk of the best constant prediction."""

    def objective(self) -> Objective:
        """What a stage minimises. A quadratic loss needs none."""
        raise NotImplementedError


@dataclass(frozen=True)
class ResidualLoss(Loss):
    """A loss of prediction − y, with predictions clipped to the declared range if there is one."""

    suspect = "Check that the predictions are in the target's units"
    y_range: Range | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        if parameters.get("quantile", 0.5) != 0.5:
            raise InputError(
                f"quantile is the level of the pinball loss, but the loss is {cls.name!r}."
            )
        return cls(declared_range(parameters.get("y_range", cls.y_range)))

    @property
    def largest(self) -> float | None:
        if self.y_range is None:
            return None
        width = self.y_range[1] - self.y_range[0]
        return float(self.value(np.array([[width], [-width]])).max())

    @property
    def clip(self) -> Range:
        return self.y_range or (-math.inf, math.inf)

    def assumptions(self) -> Iterator[str]:
        yield from super().assumptions()
        if self.y_range is not None and not self.probabilities:
            low, high = self.y_range
            yield (
                f"Every target, new ones included, lies in [{low:.15g}, {high:.15g}], and each "
                "model's prediction is clipped to that range before it is blended."
            )

    def bad_targets(self, y: Array) -> Iterator[tuple[str, Array]]:
        if self.y_range is not None:
            low, high = self.y_range
            yield (
                f"the target {{}} is outside the declared range [{low:.15g}, {high:.15g}]. The "
                "range is a promise about every row: widen it, or declare none",
                (y < low) | (y > high),
            )

    def prepare(self, predictions: Array) -> Floats:
        values = np.asarray(predictions, dtype=np.float64)
        return values if self.y_range is None else np.clip(values, *self.y_range)

    def compare(self, prepared: Array, y: Array) -> Floats:
        return (prepared - y[:, None])[:, None, :]

    def best_constant(self, y: Floats, weights: Floats) -> float:
        return float(np.average(y, weights=weights))

    def constant_risk(self, y: Floats, weights: Floats) -> float:
        losses = self.row_losses(np.full(len(y), self.best_constant(y, weights)), y)
        return float(np.average(losses, weights=weights))


@dataclass(frozen=True)
class ClassLoss(Loss):
    """A loss whose targets are class numbers."""

    suspect = "Check that each probability is for the right class"
    classifies = True
    probabilities = True

    def condensed(self, y: Floats, weights: Floats) -> tuple[Floats, Floats]:
        totals = np.bincount(y.astype(np.intp), weights).astype(np.float64)
        return np.arange(len(totals), dtype=np.float64), totals

    def constant_risk(self, y: Floats, weights: Floats) -> float:
        totals = self.condensed(y, weights)[1]
        return self.risk_of_shares(totals / totals.sum())

    @abstractmethod
    def risk_of_shares(self, shares: Floats) -> float:
        """The best constant's risk, given the classes' shares."""


def normalised(probabilities: Array) -> Floats:
    """Undo rounding, so that no loss can pass its largest value."""
    values = np.clip(np.asarray(probabilities, dtype=np.float64), 0, 1)
    return values / values.sum(axis=2, keepdims=True) if values.ndim == 3 else values
