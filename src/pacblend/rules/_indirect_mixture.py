"""The progressive indirect mixture."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacblend._errors import InputError
from pacblend._formula import Term, apply, clipped, exp, flushed, log, total
from pacblend._predictors import Predictor
from pacblend._statements import Theorem
from pacblend._types import Array, Floats, Ints
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Prior, PriorRule, Problem, RuleFit, SequentialRule, spans
from pacblend.rules._checks import matrix, table
from pacblend.rules._exponential_weights import ExponentialWeights, need_range
from pacblend.rules._scale import working_range

MOST_WEIGHTS = 5_000_000  # rows × models: 40 MB in memory, and about 130 MB saved
_TIMES = 256  # each likelihood is at least exp(−2), so a product of this many cannot underflow


class IndirectResult(NamedTuple):
    predictions: Floats


@dataclass(frozen=True, eq=False)
class Substitution(Predictor):
    """The mean over time of Vovk's substitution, which is not linear in the models."""

    kind = "substitution"
    posteriors: Floats  # (times, models)
    limits: Floats

    @property
    def columns(self) -> Ints:
        return np.flatnonzero(self.posteriors[0])

    def summary_weights(self, models: int) -> Floats:
        return self.posteriors.mean(axis=0)

    def predict(self, predictions: Array, context: Floats | None = None) -> Floats:
        columns = self.columns
        everything = len(columns) == self.posteriors.shape[1]
        posteriors = self.posteriors if everything else self.posteriors[:, columns]
        logs = np.zeros(len(predictions))
        for span in spans(len(predictions), max(_TIMES, len(columns))):
            high, low = _end_likelihoods(predictions[span], self.limits)
            for start in range(0, len(posteriors), _TIMES):
                weights = posteriors[start : start + _TIMES]
                ratios = (weights @ high.T).prod(axis=0) / (weights @ low.T).prod(axis=0)
                logs[span] += np.log(ratios)
        return _from_log_ratio(logs / len(posteriors), self.limits)

    def formula(self, models: list[list[Term]], context: object = None) -> list[Term]:
        low, high = self.limits
        units = [clipped((cell - low) / (high - low), (0, 1)) for (cell,) in models]

        def likelihood(errors: list[Term]) -> Term:
            each = enumerate(exp(error * error * -2) for error in errors)
            return total(Term("entry", fact=j) * term for j, term in each)

        ratio = likelihood([1 - unit for unit in units]) / likelihood(units)
        mean = apply("mean", log(ratio), fact=flushed(self.posteriors[:, self.columns]))
        return [clipped((mean / 4 + 0.5) * (high - low) + low, self.limits)]


def _end_likelihoods(predictions: Array, limits: Floats) -> tuple[Floats, Floats]:
    """exp(−η·loss) of each model, were y at the top or at the bottom of the range."""
    unit = ((predictions - limits[0]) / (limits[1] - limits[0])).clip(0, 1)
    return np.exp(-2 * (1 - unit) ** 2), np.exp(-2 * unit**2)


def _from_log_ratio(log_ratio: Floats, limits: Floats) -> Floats:
    return (limits[0] + (limits[1] - limits[0]) * (0.5 + log_ratio / 4)).clip(*limits)


class IndirectLearner(ExponentialWeights):
    def __init__(self, problem: Problem, prior: Floats) -> None:
        _check_size(problem.n, problem.d)
        self._limits = np.array(working_range(problem), float)
        super().__init__(problem, prior, 2 / float(np.ptp(self._limits)) ** 2)
        self._posteriors, self._substituted = [prior[None]], 0.0

    def update(self, predictions: Array, y: Array, order: Ints | None = None) -> None:
        _check_size(self.rows + len(y), len(self.prior))
        super().update(predictions, y, order)

    def _run(self, batch: Problem, order: Ints | None) -> Iterator[Floats]:
        for block, targets in batch.blocks(order):
            values = np.clip(self.loss.prepare(block), *self._limits)
            before = self._posteriors[-1][-1]
            self._posteriors.append(self._take(values - targets[:, None]))
            weights = np.vstack([before, self._posteriors[-1][:-1]])
            high, low = (weights * _end_likelihoods(values, self._limits)).sum(axis=2)
            errors = _from_log_ratio(np.log(high / low), self._limits) - targets
            self._substituted += float(errors @ errors)
            yield self._posteriors[-1]

    def theorem(self) -> Theorem | None:
        rival = theorems.best_under(self.prior)
        return theorems.expectation(self.loss, rival.nats / self.eta / (self.rows + 1), rival.name)

    def result(self) -> RuleFit:
        self._posteriors = [np.concatenate(self._posteriors)]
        predictor = Substitution(self._posteriors[0], self._limits)
        return RuleFit(predictor, self.theorem(), self._details())

    @property
    def regret(self) -> float:
        return self._substituted - float(self._model_losses.min())


def _check_size(n: int, d: int) -> None:
    if n * d > MOST_WEIGHTS:
        raise InputError(
            f"The method 'indirect-mixture' keeps a weight for every row and model, at most "
            f"{MOST_WEIGHTS:,}, and here there would be {n * d:,}. Use 'mixture', which keeps "
            "one for each model."
        )


@dataclass(frozen=True)
class IndirectMixture(PriorRule, SequentialRule):
    """`Mixture` at four times the learning rate, with Vovk's substitution for the weighted mean.

    The expected risk exceeds that of model j by at most 2B²·log(1/πⱼ)/(n + 1), B being half the
    range. The predictor has no weight vector: it keeps n + 1 of them, so each prediction costs
    n·d operations, and n·d may be at most 5,000,000.

    Parameters
    ----------
    prior : sequence or mapping of float, optional
        One weight for each model, in order or by name; uniform by default.
    """

    name = "indirect-mixture"

    def is_slow(self, n: int, d: int) -> bool:
        return n * n * (d + 50) > 2e9 and n * d <= MOST_WEIGHTS

    def _learner(self, problem: Problem) -> IndirectLearner:
        return IndirectLearner(problem, self.prior_weights(problem.names))

    def _check_stream(self, problem: Problem) -> None:
        need_range(self, problem)


def progressive_indirect_mixture(
    G: ArrayLike, y: ArrayLike, prior: Prior = None, *, B: float, G_new: ArrayLike
) -> IndirectResult:
    """`IndirectMixture` on the rows in their order, applied to new rows.

    Parameters
    ----------
    G, y, prior, B
        As in `progressive_mixture`.
    G_new : array of shape (m, d)

    Returns
    -------
    result
        The m ``predictions``.
    """
    problem = table(G, y, B)
    new = matrix("G_new", G_new, problem.d)
    predictor = IndirectMixture(prior).fit(problem).predictor
    return IndirectResult(predictor.predict(new[:, predictor.columns]))
