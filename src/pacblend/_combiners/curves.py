"""Each loss as a smooth function of a correction, which is what the ridge fit minimises."""

from abc import abstractmethod

import numpy as np
from scipy.special import expit

from pacblend._combiners.ridge import ScoreLoss
from pacblend._types import Floats

KINK = 0.6  # the width of the rounding, in usual errors, before it shrinks with the rows


class _OneScore(ScoreLoss):
    def __init__(self, curvatures: Floats) -> None:
        self.traces = curvatures

    def whiten(self, values: Floats) -> Floats:
        return values * np.sqrt(self.traces)[:, None, None]

    def value(self, scores: Floats) -> Floats:
        return self._value(scores[:, 0])

    def slope(self, scores: Floats) -> Floats:
        return self._slope(scores[:, 0])[:, None]

    @abstractmethod
    def _value(self, scores: Floats) -> Floats: ...

    @abstractmethod
    def _slope(self, scores: Floats) -> Floats: ...


class Parabola(_OneScore):
    quadratic = True

    def __init__(self, errors: Floats) -> None:
        super().__init__(np.ones(len(errors)))
        self.errors = errors[:, None]

    def whiten(self, values: Floats) -> Floats:
        return values

    def _value(self, scores: Floats) -> Floats:
        return np.square(scores - self.errors) / 2

    def _slope(self, scores: Floats) -> Floats:
        return scores - self.errors


class RoundedKink(_OneScore):
    """The pinball loss, as if each error had logistic noise, in proportion to its usual size."""

    def __init__(self, errors: Floats, sizes: Floats, quantile: float) -> None:
        widths = KINK * sizes / len(errors) ** 0.2
        chances = expit(errors / widths)
        # The mean curvature stands for each row's, as few rows lie at the kink.
        density = np.mean(chances * (1 - chances) * sizes / widths)
        super().__init__(max(density, quantile * (1 - quantile) / 4) / sizes)
        self.errors, self.widths, self.quantile = errors[:, None], widths[:, None], quantile

    def _value(self, scores: Floats) -> Floats:
        over = scores - self.errors
        return self.widths * _softplus(over / self.widths) - self.quantile * over

    def _slope(self, scores: Floats) -> Floats:
        return _sigmoid((scores - self.errors) / self.widths) - self.quantile


class Deviance(_OneScore):
    """Half the Poisson deviance, less a constant, in the log of the mean."""

    def __init__(self, means: Floats, y: Floats) -> None:
        super().__init__(means)
        self.means, self.y = means[:, None], y[:, None]

    def _value(self, scores: Floats) -> Floats:
        return self.means * np.exp(np.minimum(scores, 30)) - self.y * scores

    def _slope(self, scores: Floats) -> Floats:
        return self.means * np.exp(np.minimum(scores, 30)) - self.y


class Logistic(_OneScore):
    def __init__(self, odds: Floats, y: Floats) -> None:
        super().__init__(expit(odds) * expit(-odds))
        self.odds, self.y = odds[:, None], y[:, None]

    def _value(self, scores: Floats) -> Floats:
        return _softplus((1 - 2 * self.y) * (self.odds + scores))

    def _slope(self, scores: Floats) -> Floats:
        return _sigmoid(self.odds + scores) - self.y


class Softmax(ScoreLoss):
    def __init__(self, chances: Floats, y: Floats) -> None:
        self.chances, self.truth = chances[..., None], (np.arange(len(y)), y.astype(np.intp))
        self.traces = 1 - np.square(chances).sum(axis=1)

    def whiten(self, values: Floats) -> Floats:
        centred = values - self.chances.mT @ values
        centred *= np.sqrt(self.chances)
        return centred

    def _chances(self, scores: Floats) -> Floats:
        powers = self.chances * np.exp(np.clip(scores, -200, 200))
        return powers / np.einsum("rop->rp", powers)[:, None]

    def value(self, scores: Floats) -> Floats:
        return -np.log(self._chances(scores)[self.truth])

    def slope(self, scores: Floats) -> Floats:
        slopes = self._chances(scores)
        slopes[self.truth] -= 1
        return slopes


def _sigmoid(values: Floats) -> Floats:
    return 0.5 + np.tanh(values / 2) / 2


def _softplus(values: Floats) -> Floats:
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))
