"""What an online blend has done so far, as plain data."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pacblend._errors import InputError
from pacblend._improvement import Improvement
from pacblend._keys import JOINT
from pacblend._online.comparison import Scores, best_model, over_rounds
from pacblend._online.hindsight import Fixed, best_on_gram
from pacblend._online.learner import next_weights, set_aside_sentence
from pacblend._online.ledger import BASELINE, MODELS, PLAIN_MEAN, RECENT, WEIGHT, Ledger, blown_up
from pacblend._online.memory import padded
from pacblend._online.metrics import metrics_for, usual_metric
from pacblend._online.sequential import ROUNDS
from pacblend._online.state import OnlineState
from pacblend._online.tracker import Tracker
from pacblend._pickles import Portable
from pacblend._text import confidence, counted, round_down
from pacblend._types import Floats

THE_MEAN = "the plain mean"
FEW_ROUNDS = 150  # in each stream; with fewer, a certificate seldom shows a gain
_MOST_NAMED = 3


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
    improvement: Improvement  # in the total loss
    average_gain: float | None  # over the closed rounds, as is the bound
    lower: float | None


@dataclass(frozen=True)
class Spread:
    """How the gain over the main rival is spread over the series."""

    series: int
    won: int
    worst: dict[str, float]  # for the few that cost most, the blend's error over the rival's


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
    scores: list[Scores]  # the first judges the blend; with none, the total loss does

    @property
    def mean(self) -> Rival:
        return self.rivals[PLAIN_MEAN]

    @property
    def models(self) -> list[Rival]:
        return self.rivals[MODELS:]

    @cached_property
    def improvement(self) -> Improvement:
        return self.against(self.main)

    def against(self, rival: int) -> Improvement:
        total = self.rivals[rival].improvement
        if not self.scores:
            return total
        scores = self.scores[0]
        (share, low, high), count, unit = scores.against(rival)
        if not scores.informed:  # the plain mean was issued, which says nothing of the blend
            low, high, count, unit = None, None, 0, "round"
        found = replace(total, share=share, low=low, high=high, rows=count, unit=unit)
        score, rival_score = scores.score(rival, 1), scores.score(rival)
        return replace(found, metric=scores.metric.label, score=score, rival_score=rival_score)

    @cached_property
    def spread(self) -> Spread | None:
        if not self.scores or len(series := self.scores[0].series_of(self.main)) < 2:
            return None
        theirs, ours = self.scores[0].parts[series, self.main].T
        names, costs = self.tracker.series.series, ours - theirs
        order = [at for at in np.argsort(-costs, kind="stable")[:_MOST_NAMED] if costs[at] > 0]
        with np.errstate(divide="ignore", over="ignore"):
            worst = {names[series[at]]: float(ours[at] / theirs[at]) for at in order}
        worst = {
            name.replace(JOINT, ", "): worst[name]
            for name in sorted(worst, key=worst.__getitem__, reverse=True)
        }
        return Spread(len(series), int((costs < 0).sum()), worst)

    @property
    def informed(self) -> bool:
        """Whether the blend had outcomes to learn from in any of the rounds that are judged."""
        return not self.scores or self.scores[0].informed

    @property
    def can_certify(self) -> bool:
        """Whether the certificate shows any gain, or has had the rounds to."""
        enough = self.gain.rounds >= FEW_ROUNDS * max(1, len(self.tracker.ledger.bets))
        return enough or any((rival.lower or 0) > 0 for rival in self.rivals)

    @property
    def waiting(self) -> int:
        return int((~self.tracker.rows.known).sum())

    @property
    def coverage(self) -> Floats:
        """(2, levels): the share of outcomes below the blend's quantile, and at most it."""
        return np.asarray(self.ledger.covered / (self.ledger.totals[PLAIN_MEAN, WEIGHT] or 1))

    @property
    def set_aside(self) -> str | None:
        """A sentence that names the blown-up forecasts of the last few rounds."""
        tracker = self.tracker
        blown = np.concatenate([self.ledger.blown, blown_up(tracker.rows, tracker.series)])
        recent = blown[blown[:, 0] >= tracker.rounds - RECENT]
        return set_aside_sentence(recent, tracker.series, tracker.models)


def state_of(blend: Any) -> OnlineState:
    """That of a fitted `OnlineBlend`."""
    state = getattr(blend, "_state", blend)
    if not isinstance(state, OnlineState):
        raise InputError(f"This needs a fitted OnlineBlend, not {blend!r}.")
    return state


def record_of(tracker: Tracker, metrics: Any = None) -> Record:
    """``metrics`` are names, of which the first judges the blend."""
    settings, closed, ledger = tracker.settings, tracker.ledger, tracker.ledger_so_far()
    names = [THE_MEAN, settings.baseline or "", *tracker.models]
    totals = padded(ledger.totals, len(names))
    history = ledger.history(len(names))
    rounds = padded(ledger.bets[:, :, ROUNDS].sum(axis=0), len(names))
    claimed = padded(closed.deltas(settings), len(names)) > 0
    lower = np.where(claimed, padded(closed.lower(settings), len(names)), np.nan)
    averages = padded(closed.averages(), len(names), fill=np.nan)
    rivals = []
    rows = padded(ledger.rows, len(names))
    for j, (name, (weight, loss, _)) in enumerate(zip(names, totals, strict=True)):
        share, low, high = over_rounds(history[:, j], rounds[j], len(ledger.bets))
        improvement = Improvement(
            name, share, low, high, settings.scoring.name, int(rounds[j]), "round", j < MODELS
        )
        risk = float(loss / weight) if weight else None
        rivals.append(
            Rival(name, int(rows[j]), risk, improvement, *map(_real, (averages[j], lower[j])))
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
    weight, _, loss = totals[PLAIN_MEAN]
    present = np.isin(np.array(tracker.models, object), tracker.present)
    scores, named = _scores(tracker, ledger, metrics), settings.baseline is not None
    main = scores[0].main(named) if scores else BASELINE if named else best_model(*totals.T)
    return Record(
        tracker,
        ledger,
        next_weights(tracker.memory, tracker.series, present, settings.scoring),
        float(loss / weight) if weight else None,
        rivals,
        main,
        gain,
        best_on_gram(ledger) if settings.scoring.quadratic else tracker.fixed,
        scores,
    )


def _scores(tracker: Tracker, ledger: Ledger, metrics: Any) -> list[Scores]:
    """Several series are judged by a scaled loss, unless a metric is named."""
    scoring, tally = tracker.settings.scoring, ledger.tally
    chosen = metrics_for(metrics, scoring)
    tallied = sum(sums[:, :1, :1].sum() for sums in (tally.warm_up, tally.later))
    # A state from format 2 has no sums by series for its earlier rounds.
    if len(tally.moves) > 1 and tallied > ledger.totals[PLAIN_MEAN, WEIGHT] / 2:
        chosen = chosen or [usual_metric(scoring)]
    rivals = MODELS + len(tracker.models)
    return [Scores.of(metric, ledger, rivals) for metric in chosen if tallied > 0]


def _real(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _metrics_summary(record: Record) -> dict[str, Any]:
    models = record.tracker.models
    return {
        scores.metric.label: {
            "blend": scores.score(PLAIN_MEAN, 1),
            "plain_mean": scores.score(PLAIN_MEAN),
            "baseline": scores.score(BASELINE),
            "models": {name: scores.score(MODELS + j) for j, name in enumerate(models)},
            "without_warm_up": scores.without_warm_up,
        }
        for scores in record.scores
    }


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
        "set_aside": record.set_aside,
    }
    if record.scores:
        found |= {"metrics": _metrics_summary(record), "series": record.spread}
    if levels := tracker.settings.scoring.levels:
        found |= {"levels": levels, "shares_below": record.coverage[1]}
    return found
