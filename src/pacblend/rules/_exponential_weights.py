"""Exponential weights averaged over time: what the five sequential rules share."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from pacblend._errors import InputError
from pacblend._statements import Theorem
from pacblend._types import Array, Floats, Ints
from pacblend.rules._base import Learner, Problem, RuleFit, SequentialRule, convex_fit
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
        while self.rows + len(y if order is None else order) > MOST_PATH * self._stride:
            self._path, self._stride = self._path[::2], 2 * self._stride
        path = [self._path]
        for weights in self._run(Problem(predictions, y, self.loss), order):
            first = (len(weights) - self.rows - 1) % self._stride
            if first < len(weights):
                path.append(self._on_models(weights[first :: self._stride].copy()))
        self._path = np.vstack(path)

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

    def _run(self, batch: Problem, order: Ints | None) -> Iterator[Floats]:
        """`_take` the rows, a few at a time."""
        return (self._take(terms[:, 0]) for terms in batch.terms(order))

    def _take(self, errors: Floats) -> Floats:
        """Take rows of the experts' errors, and return the weights after each."""
        from pacblend.rules import _kernels as kernels

        self._state = state = self._state.copy()  # a learner loaded from a memory map is read-only
        errors, out = np.ascontiguousarray(errors), np.empty(errors.shape)
        arguments = errors, self._steps(len(errors)), self._log_prior, state, out
        if self.by_gradient:
            self._incurred += kernels.weights_by_gradient(*arguments)
        else:
            kernels.logs_by_loss(*arguments)
            self._incurred += kernels.adopt_all(errors, state, np.exp(out, out=out))
        self.rows += len(errors)
        return out


def need_range(rule: SequentialRule, problem: Problem) -> None:
    if declared_range(problem) is None:
        raise InputError(
            f"To take rows batch by batch, the method {rule.name!r} must know their scale in "
            "advance. Declare y_range, or fit all the rows at once."
        )
