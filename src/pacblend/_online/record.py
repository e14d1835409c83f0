"""What an online blend has done so far, as plain data."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pacblend._errors import InputError
from pacblend._online.hindsight import Fixed, best_on_gram
from pacblend._online.ledger import BASELINE, BLEND, MODELS, PLAIN_MEAN, RIVAL, ROWS, TOTALS, Ledger
from pacblend._online.memory import padded
from pacblend._online.sequential import ROUNDS
from pacblend._online.state import OnlineState
from pacblend._online.tracker import Tracker
from pacblend._pickles import Portable
from pacblend._statements import Improvement
from pacblend._text import confidence, counted, round_down
from pacblend._types import Floats

THE_MEAN = "the plain mean"
_FEWEST_BLOCKS = 6


@dataclass(frozen=True)
class GainSoFar(Portable):
    """A lower bound on an average round's relative gain, over the rounds so far.

    A round's relative gain is the rival's loss minus the blend's, over the larger of the two. With
    probability at least ``1 - delta``, at every round at once, the mean of its expectation given
    the past is at least ``lower``. Nothing is assumed of the data, or promised of the future.

    Attributes
    ----------
    lower : float
        The bound, from -1 to 1. Without a baseline, the least of those over each model.
    estimate : float or None
        The mean gain that was seen; the least, likewise.
    baseline : str or None
        The rival, or None for every single model at once.
    rounds : int
        How many rounds it covers. Those that still wait for an outcome are not among them.
    delta : float
        The probability that the statement is ever false.
    """

    lower: float
    estimate: float | None
    baseline: str | None
    rounds: int
    delta: float

    @property
    def shown(self) -> bool:
        return self.lower > 0

    @property
    def rival(self) -> str:
        return "every single model" if self.baseline is None else repr(self.baseline)

    def __str__(self) -> str:
        rounds = counted(self.rounds, "round")
        if self.shown:
            return (
                f"With {confidence(self.delta)} confidence, in an average round of the {rounds} so "
                f"far, the blend's expected gain over {self.rival} was at least "
                f"{round_down(100 * self.lower, 2)}%. This promises nothing about the future."
            )
        bound = "vacuous" if self.lower <= -1 else f"{round_down(100 * self.lower, 2)}%"
        return f"A gain over {self.rival} is not shown after {rounds}: the bound is {bound}."


@dataclass(frozen=True)
class Rival:
    """A rival's record, and the blend's on the same rows."""

    name: str
    rows: int
    risk: float | None
    improvement: Improvement
    average_gain: float | None  # over the closed rounds, as is the bound
    lower: float | None


@dataclass(frozen=True)
class Record:
    tracker: Tracker
    ledger: Ledger  # with the open rounds
    weights: Floats
    estimate: float | None
    rivals: list[Rival]  # in the ledger's order
    main: int  # the baseline, or else the best single model
    gain: GainSoFar
    fixed: Fixed | None

    @property
    def mean(self) -> Rival:
        return self.rivals[PLAIN_MEAN]

    @property
    def models(self) -> list[Rival]:
        return self.rivals[MODELS:]

    @property
    def improvement(self) -> Improvement:
        return self.rivals[self.main].improvement

    @property
    def waiting(self) -> int:
        return int((~self.tracker.rows.known).sum())

    @property
    def shares_below(self) -> Floats:
        """For each level, the share of outcomes that were at most the blend's quantile."""
        return self.ledger.covered / max(self.mean.rows, 1)


def state_of(blend: Any) -> OnlineState:
    """That of a fitted `OnlineBlend`."""
    state = getattr(blend, "_state", blend)
    if not isinstance(state, OnlineState):
        raise InputError(f"This needs a fitted OnlineBlend, not {blend!r}.")
    return state


def record_of(tracker: Tracker) -> Record:
    settings, closed, ledger = tracker.settings, tracker.ledger, tracker.ledger_so_far()
    names = [THE_MEAN, settings.baseline or "", *tracker.models]
    totals = padded(ledger.totals, len(names))
    history = running_totals(ledger, len(names))
    rounds = padded(ledger.bets[:, :, ROUNDS].sum(axis=0), len(names))
    claimed = padded(closed.deltas(settings), len(names)) > 0
    lower = np.where(claimed, padded(closed.lower(settings), len(names)), np.nan)
    averages = padded(closed.averages(), len(names), fill=np.nan)
    rivals = []
    for j, (name, (rows, loss, _)) in enumerate(zip(names, totals, strict=True)):
        share, low, high = total_share(history[:, j], rounds[j], len(ledger.bets))
        improvement = Improvement(
            name, share, low, high, settings.scoring.name, int(rounds[j]), "round", j < MODELS
        )
        risk = float(loss / rows) if rows else None
        rivals.append(
            Rival(name, int(rows), risk, improvement, *map(_real, (averages[j], lower[j])))
        )
    bounded = ~np.isnan(lower)
    covered = closed.bets[:, PLAIN_MEAN if settings.baseline is None else BASELINE, ROUNDS]
    gain = GainSoFar(
        float(lower[bounded].min()) if bounded.any() else -1.0,
        float(averages[bounded].min()) if bounded.any() else None,
        settings.baseline,
        int(covered.sum()),
        settings.delta,
    )
    rows, _, loss = totals[PLAIN_MEAN]
    return Record(
        tracker,
        ledger,
        tracker.next_weights(),
        float(loss / rows) if rows else None,
        rivals,
        _best_model(totals) if settings.baseline is None else BASELINE,
        gain,
        best_on_gram(ledger) if settings.scoring.quadratic else tracker.fixed,
    )


def _real(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def running_totals(ledger: Ledger, rivals: int) -> Floats:
    """(snapshots, rivals, 3), from zeros to the totals of today."""
    snapshots = ledger.trail.rows[:, TOTALS:]
    snapshots = padded(snapshots, len(snapshots), 3 * rivals).reshape(-1, rivals, 3)
    now = padded(ledger.totals, rivals)[None]
    return np.concatenate([0 * now, snapshots[:-1], now])


def _best_model(totals: Floats) -> int:
    """The one that did best against the blend on its own rows, unless it was mostly absent."""
    rows, rival, blend = totals[MODELS:].T
    ratios = np.divide(rival, rival + blend, out=np.full(len(rows), 0.5), where=rival + blend > 0)
    return MODELS + int(np.where(rows >= rows.max() / 2, ratios, np.inf).argmin())


def total_share(history: Floats, rounds: float, delay: int) -> tuple[Any, Any, Any]:
    """The share of a rival's total loss that the blend saved, and an approximate 95% interval.

    This is Diebold and Mariano's comparison. The variance comes from the slowest cosine waves in
    the blocks' losses, which allows for autocorrelation, and Student's t allows for their number.
    """
    from scipy.special import stdtrit

    _, rival, blend = history[-1]
    if rival == 0:
        return 0.0 if history[-1, ROWS] and blend == 0 else None, None, None
    blocks = np.diff(history, axis=0) / rival
    blocks, share = blocks[blocks[:, ROWS] > 0], float(1 - blend / rival)
    waves = int(min(0.4 * rounds ** (2 / 3), rounds / (3 * delay), len(blocks) / 2))
    if len(blocks) < _FEWEST_BLOCKS or waves < 1:
        return share, None, None
    surplus = blocks[:, BLEND] - (1 - share) * blocks[:, RIVAL]
    angles = np.pi * np.outer(np.arange(1, waves + 1), np.arange(len(blocks)) + 0.5) / len(blocks)
    margin = float(stdtrit(waves, 0.975) * np.sqrt(2 * np.mean((np.cos(angles) @ surplus) ** 2)))
    return share, share - margin, min(1.0, share + margin)


def summary(record: Record) -> dict[str, Any]:
    """The part of the object that --json prints which every blend has."""
    tracker, gain, fixed = record.tracker, record.gain, None
    if record.fixed is not None:
        weights = dict(zip(tracker.models, record.fixed.weights, strict=False))
        fixed = {"risk": record.fixed.risk, "weights": weights}
    total = record.improvement
    found = {
        "loss": tracker.settings.scoring.name,
        "rounds": tracker.rounds,
        "rows": record.mean.rows,
        "waiting": record.waiting,
        "weights": dict(zip(tracker.models, record.weights.tolist(), strict=True)),
        "estimate": record.estimate,
        "improvement": asdict(total) | {"conclusion": total.conclusion, "statement": str(total)},
        "gain": asdict(gain) | {"shown": gain.shown, "statement": str(gain)},
        "risks": {model.name: model.risk for model in record.models},
        "models": record.models,
        "plain_mean": record.mean,
        "best_fixed": fixed,
    }
    if levels := tracker.settings.scoring.levels:
        found |= {"levels": levels, "shares_below": record.shares_below}
    return found
