"""Exponential weights averaged over time: what the five sequential rules share."""

from abc import abstractmethod
from typing import Any

import numpy as np

from pacblend._errors import InputError
from pacblend._statements import Theorem
from pacblend._types import Array, Floats, Ints
from pacblend.rules._base import Learner, Piece, Problem, RuleFit, SequentialRule, convex_fit
from pacblend.rules._scale import declared_range

MOST_PATH = 512  # points, besides the first and the last


class ExponentialWeights(Learner):
    """Weights proportional to prior·exp(−step·total), and their mean over all times from 0 to n.

    The total is of each expert's squared errors or, ``by_gradient``, of the gradients of the
    blend's. Both use residuals only, so shifting the targets and the models changes nothing.
    """

    by_gradient = False

    def __init__(self, problem: Problem, prior: Floats, eta: float) -> None:
        self.loss, self.prior, self.eta = problem.loss, prior, eta
        self.rows, self._incurred, self._stride = 0, 0.0, 1
        with np.errstate(divide="ignore"):
            self._log_prior = np.log(prior)
        self._state = np.stack([prior, prior, *np.zeros((2, len(prior)))])
        self._path = self._on_models(prior[None].copy())

    @abstractmethod
    def theorem(self) -> Theorem | None:
        """The theorem for the rows taken so far."""

    def update(self, predictions: Array, y: Array, order: Ints | None = None) -> None:
        batch = Problem(predictions, y, self.loss)
        if batch.compiled and predictions.flags.c_contiguous:  # reading then overlaps computing
            pieces = batch.pieces(order, 4)
        else:
            pieces = (Piece.of_errors(terms[:, 0]) for terms in batch.terms(order))
        for piece in pieces:
            self._take(piece)

    def result(self) -> RuleFit:
        return convex_fit(self.average, self.theorem(), **self._details())

    @property
    def average(self) -> Floats:
        return self._on_models(self._state[1]) / (self.rows + 1)

    @property
    def path(self) -> Floats:
        return np.vstack([self._path, self._on_models(self._state[0])])[: len(self.path_rows)]

    @property
    def path_rows(self) -> Ints:
        return np.append(np.arange(0, self.rows, self._stride), self.rows)

    @property
    def regret(self) -> float:
        return self._incurred - float(self._model_losses.min())

    @property
    def _model_losses(self) -> Floats:
        return self._state[2]

    def _details(self) -> dict[str, Any]:
        return {"eta": self.eta, "regret": self.regret}

    def _on_models(self, weights: Floats) -> Floats:
        """Weights over the experts as weights over the models."""
        return weights

    def _steps(self, rows: int) -> Floats:
        """The step after each of the next rows."""
        return np.full(rows, self.eta)

    def _take(self, piece: Piece) -> None:
        while self.rows + len(piece.rows) > MOST_PATH * self._stride:
            self._path, self._stride = self._path[::2], 2 * self._stride
        if len(history := self._advance(piece, self._stride)):
            self._path = np.vstack([self._path, self._on_models(history)])

    def _advance(self, piece: Piece, stride: int) -> Floats:
        """Take rows; return the weights each time the count of rows is a multiple of ``stride``."""
        from pacblend.rules._kernels import advance

        past = self.rows % stride
        history = np.empty(((past + len(piece.rows)) // stride, len(self.prior)))
        self._state = self._state.copy()  # a learner loaded from a memory map is read-only
        self._incurred = advance(
            *piece,
            self._steps(len(piece.rows)),
            self.by_gradient,
            self._log_prior,
            self._state,
            self._incurred,
            history,
            stride - past,
            stride,
        )
        self.rows += len(piece.rows)
        return history


def need_range(rule: SequentialRule, problem: Problem) -> None:
    if declared_range(problem) is None:
        raise InputError(
            f"To take rows batch by batch, the method {rule.name!r} must know their scale in "
            "advance. Declare y_range, or fit all the rows at once."
        )
