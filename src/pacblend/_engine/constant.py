"""The risk of the best constant prediction, from a mergeable summary of the targets."""

from typing import Self

import numpy as np
from scipy.special import entr

from pacblend._losses import Brier, LogLoss, Loss, Pinball, Squared
from pacblend._types import Floats


class Targets:
    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        self.moments = (0.0, 0.0, 0.0)  # weight, mean, sum of squared deviations
        self.size = 0.0  # the largest |y|
        self.classes = np.zeros(0)
        self.values: list[tuple[Floats, Floats]] = []  # a quantile needs them all

    def add(self, y: Floats, weights: Floats | None) -> None:
        weights = np.ones(len(y)) if weights is None else weights
        self.size = max(self.size, y.max(), -y.min())
        if isinstance(self.loss, Squared):
            mean = weights @ y / weights.sum()
            self._pool(weights.sum(), mean, weights @ np.square(y - mean))
        elif isinstance(self.loss, Pinball):
            self.values.append((y, weights))
        else:
            self._count(np.bincount(y.astype(np.intp), weights).astype(np.float64))

    def merge(self, later: Self) -> None:
        self.size = max(self.size, later.size)
        self._pool(*later.moments)
        self._count(later.classes)
        self.values += later.values

    def _pool(self, weight: float, mean: float, squares: float) -> None:
        own, centre, spread = self.moments
        share, step = weight / ((own + weight) or 1), mean - centre
        self.moments = own + weight, centre + share * step, spread + squares + own * share * step**2

    def _count(self, counts: Floats) -> None:
        self.classes = np.pad(self.classes, (0, max(0, len(counts) - len(self.classes))))
        self.classes[: len(counts)] += counts

    def constant_risk(self) -> float:
        if isinstance(self.loss, Squared):
            return float(self.moments[2] / self.moments[0])
        if isinstance(self.loss, Pinball):
            y, weights = (np.concatenate(arrays) for arrays in zip(*self.values, strict=True))
            best = np.quantile(y, self.loss.quantile, weights=weights, method="inverted_cdf")
            return float(np.average(self.loss.value((best - y)[:, None]), weights=weights))
        shares = self.classes / self.classes.sum()
        if isinstance(self.loss, LogLoss):
            return float(entr(shares).sum())
        return float(1 - (shares @ shares if isinstance(self.loss, Brier) else shares.max()))
