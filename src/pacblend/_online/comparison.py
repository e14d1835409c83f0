"""The blend against a rival, with the rounds or the series as the evidence. All is approximate."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from pacblend._estimate.paired import Share, caution, share_saved
from pacblend._online.ledger import BASELINE, MODELS, Ledger
from pacblend._online.memory import padded
from pacblend._online.metrics import SeriesMetric
from pacblend._online.tally import ERRORS, WEIGHT
from pacblend._types import Array, Floats

_FEWEST_BLOCKS = 6
_WIDEST = 0.5  # a margin beyond this settles nothing unless it excludes 0, and is not given
_SLIGHT_WARM_UP = 0.05  # a smaller share of the rows is left in
_LEAST_DEGREES = 10  # for widening: a few rounds only check the series' interval


def _noise(blocks: Floats, waves: int) -> float:
    """The standard error of the share saved, from the slowest cosine waves in the blocks' losses.

    ``blocks`` has the rival's and the blend's. Using only slow waves allows for autocorrelation.
    """
    rival, blend = (blocks / blocks[:, 0].sum()).T
    surplus = blend - blend.sum() * rival
    angles = np.pi * np.outer(np.arange(1, waves + 1), np.arange(len(blocks)) + 0.5) / len(blocks)
    return float(np.sqrt(2 * np.mean((np.cos(angles) @ surplus) ** 2)))


def _blocks(history: Floats) -> Floats:
    """From running totals of the weight and of two losses, the losses in each stretch of rounds."""
    blocks = np.diff(history, axis=0)
    return blocks[blocks[:, 0] > 0, 1:]


def _waves(blocks: Floats, rounds: float, delay: int) -> int:
    return int(min(0.4 * rounds ** (2 / 3), rounds / (3 * delay), len(blocks) / 2))


def over_rounds(history: Floats, rounds: float, delay: int) -> Share:
    """The share of a rival's total loss that was saved, by Diebold and Mariano's comparison."""
    weight, rival, blend = history[-1]
    if rival == 0:
        return Share(0.0 if weight and blend == 0 else None)
    blocks, share = _blocks(history), float(1 - blend / rival)
    if len(blocks) < _FEWEST_BLOCKS or (waves := _waves(blocks, rounds, delay)) < 1:
        return Share(share)
    margin = float(stdtrit(waves, 0.975)) * _noise(blocks, waves)
    if margin > max(_WIDEST, abs(share)):
        return Share(share)
    low = share - margin - caution(blocks[:, 1], blocks[:, 0])
    return Share(share, low, min(1.0, share + margin))


def over_series(parts: Floats, history: Floats, rounds: float, delay: int) -> Share:
    """With the series taken as independent, and wider as far as the rounds disagree."""
    share, low, high = found = share_saved(parts[:, 1], parts[:, 0])
    blocks = _blocks(history)
    if share is None or low is None or high is None or len(blocks) < 2 or not blocks[:, 0].any():
        return found
    waves = min(max(_waves(blocks, rounds, delay), 4), len(blocks) - 1)
    margin = float(stdtrit(max(waves, _LEAST_DEGREES), 0.975)) * _noise(blocks, waves)
    margin *= _rescaling(share, blocks)
    return Share(share, min(low, share - margin), min(1.0, max(high, share + margin)))


def _rescaling(share: float, blocks: Floats) -> float:
    """The blocks scale the series in a way of their own, so only their relative noise is used."""
    rival, blend = blocks.sum(axis=0)
    return float((1 - share) * rival / blend) if blend > 0 else 1.0


def best_model(weights: Floats, rival: Floats, blend: Floats) -> int:
    """The one that did best against the blend on its own rows, unless it was mostly absent."""
    weights, rival, blend = weights[MODELS:], rival[MODELS:], blend[MODELS:]
    ratios = np.divide(rival, rival + blend, out=np.full(len(rival), 0.5), where=rival + blend > 0)
    return MODELS + int(np.where(weights >= weights.max() / 2, ratios, np.inf).argmin())


@dataclass(frozen=True)
class Scores:
    """One metric, for the blend and every rival, on the rounds that are judged."""

    metric: SeriesMetric
    ledger: Ledger
    sums: Floats  # (series, rivals, the tally's sums)
    parts: Floats  # (series, rivals, 2): the rival's, and the blend's on its rows
    informed: bool  # whether the blend had outcomes to learn from in any of the rounds
    without_warm_up: bool

    @classmethod
    def of(cls, metric: SeriesMetric, ledger: Ledger, rivals: int) -> "Scores":
        tally = ledger.tally
        shape = len(tally.moves), rivals, max(tally.warm_up.shape[2], tally.later.shape[2])
        warm_up, later = padded(tally.warm_up, *shape), padded(tally.later, *shape)
        first, rest = warm_up[:, 0, WEIGHT].sum(), later[:, 0, WEIGHT].sum()
        without = bool(rest > 0 and first > _SLIGHT_WARM_UP * (first + rest))
        sums = later if without else later + warm_up
        return cls(metric, ledger, sums, metric.parts(sums, tally.moves), bool(rest), without)

    def score(self, rival: int, side: int = 0) -> float | None:
        """The rival's, or on side 1 the blend's on the rival's rows."""
        mass = self.sums[:, rival, self.metric.mass].sum()
        return self.metric.score(self.parts[:, rival, side].sum(), mass)

    def main(self, baseline: bool) -> int:
        weights = self.sums[:, :, WEIGHT].sum(axis=0)
        return BASELINE if baseline else best_model(weights, *self.parts.sum(axis=0).T)

    def series_of(self, rival: int) -> Array:
        return np.flatnonzero(self.sums[:, rival, WEIGHT] > 0)

    def against(self, rival: int) -> tuple[Share, int, str]:
        """The share saved, and how many of what unit it rests on."""
        parts, tally = self.parts[self.series_of(rival), rival], self.ledger.tally
        columns = [WEIGHT, ERRORS + 2 * self.metric.kind, ERRORS + 2 * self.metric.kind + 1]
        history = tally.snapshots.history(padded(tally.scaled, *self.sums.shape[1:]))
        history, rounds = history[:, rival, columns], tally.snapshots.rounds
        delay = max(len(self.ledger.bets), 1)
        found = over_series(parts, history, rounds, delay)
        if found.low is not None or found.share is None:
            return found, len(parts), "series"
        rough, low, high = over_rounds(history, rounds, delay)
        if rough is None or low is None or high is None:
            return found, rounds, "round"
        ratio, share = _rescaling(found.share, _blocks(history)), found.share
        low, high = share + ratio * (low - rough), min(1.0, share + ratio * (high - rough))
        return Share(share, low, high), rounds, "round"

    def gains(self, rival: int) -> Floats:
        """In each of the rival's series, the share saved of the larger of the two errors."""
        theirs, ours = self.parts[self.series_of(rival), rival].T
        larger = np.maximum(theirs, ours)
        return np.divide(theirs - ours, larger, out=0 * larger, where=larger > 0)
