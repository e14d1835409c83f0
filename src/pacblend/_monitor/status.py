"""What can be said of a watch, as numbers. The verdict and the JSON are its views."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pacblend._monitor.history import Tally
from pacblend._monitor.power import visible_loss
from pacblend._monitor.state import State, models_read
from pacblend._monitor.watched import certificate_of, loss_scale
from pacblend._result.result import Result
from pacblend._result.summary import certificate_summary
from pacblend._statements import Certificate

_NOTABLE = 0.1  # the least rise that is worth naming, as a share
_FEWEST_UNITS = 100  # to name a model by, unless there is an alarm


class Measured(NamedTuple):
    """The blend's mean loss on some new units."""

    units: int
    loss: float
    interval: tuple[float, float] | None


class ModelChange(NamedTuple):
    name: str
    weight: float
    before: float | None  # its mean loss at the fit
    now: float
    worse: bool

    @property
    def ratio(self) -> float:
        if self.before is None or self.now == self.before:
            return 1.0
        return self.now / self.before if self.before else np.inf


@dataclass(frozen=True)
class Status:
    """Of a watch that has counted some rows."""

    result: Result
    state: State

    @property
    def certificate(self) -> Certificate:
        return certificate_of(self.result)

    def measured(self, tally: Tally) -> Measured:
        interval, largest = tally.interval(loss_scale(self.result)), self.result.loss.largest
        if interval is not None and largest is not None and tally.mean <= largest:
            interval = interval[0], min(interval[1], largest)
        return Measured(int(tally.units), tally.mean, interval)

    @cached_property
    def latest(self) -> Measured:
        return self.measured(Tally.of(self.state.latest))

    @cached_property
    def overall(self) -> Measured:
        return self.measured(Tally.of(self.state.history.sums))

    @cached_property
    def recent(self) -> Tally:
        """Since the change began or, with no alarm, since the watch did."""
        return self.state.history.since(0 if self.state.alarm is None else self.state.alarm.onset)

    @cached_property
    def visible(self) -> float | None:
        return visible_loss(self.result, self.state)

    @property
    def risen(self) -> bool:
        """Whether the loss is plainly above the estimate, whatever the alarm says."""
        usual = self.result.estimate
        lows = [part.interval[0] for part in (self.latest, self.overall) if part.interval]
        return usual is not None and max(lows, default=0) > (1 + _NOTABLE) * usual

    @property
    def is_old(self) -> bool:
        """Whether the last batch is the table of the fit, to judge by each model's loss on it."""
        facts, batch = self.result.diagnostics, Tally.of(self.state.latest)
        if facts is None or batch.units != facts.units or not batch.models.any():
            return False
        risks = np.take(facts.risks, models_read(self.result))
        return np.allclose(batch.models / batch.units, risks, rtol=1e-6, atol=0)

    @cached_property
    def models(self) -> list[ModelChange]:
        """The blend's own, from the one whose loss has grown most."""
        result, recent = self.result, self.recent
        error = recent.relative_error(loss_scale(result))
        margin = 1 + max(_NOTABLE, 3 * (np.sqrt(2 / recent.units) if error is None else error))
        judged = self.state.alarm is not None or recent.units >= _FEWEST_UNITS
        weights, changes = result.weights, []
        for j, total in zip(result.needed, recent.models, strict=False):
            before = None if result.diagnostics is None else result.risks[j]
            now = float(total / recent.units)
            worse = bool(judged and before is not None and now > margin * before)
            changes.append(ModelChange(result.names[j], float(weights[j]), before, now, worse))
        changes.sort(key=lambda change: -change.ratio)
        # Hard rows come by chance and lift every model, so a far smaller rise is not named.
        least = 1 + (changes[0].ratio - 1) / 5 if changes else 1
        return [one._replace(worse=one.worse and bool(one.ratio >= least)) for one in changes]

    def time(self, time: float | None) -> str | None:
        clock = self.state.clock
        return None if clock is None or time is None or np.isnan(time) else clock.show(time)

    def figures(self) -> dict[str, Any]:
        state, alarm = self.state, self.state.alarm
        raised = began = None
        if alarm is not None:
            raised = {"row": alarm.raised, "time": self.time(alarm.raised_time)}
            began = {"row": alarm.onset + 1, "time": self.time(alarm.onset_time)}
        return {
            "alarm": alarm is not None,
            "alpha": state.alpha,
            "evidence": state.purse.evidence,
            "threshold": 1 / state.alpha,
            "raised": raised,
            "began": began,
            "unit": self.certificate.unit,
            "rows": state.units,
            "last_time": self.time(state.last_time),
            "estimate": self.result.estimate,
            "new": _part(self.latest),
            "all": _part(self.overall),
            "detectable_loss": self.visible,
            "worse": [change.name for change in self.models if change.worse],
            "models": {one.name: {"before": one.before, "now": one.now} for one in self.models},
            "outside_range": state.outside,
            "certificate": certificate_summary(self.certificate),
        }


def _part(measured: Measured) -> dict[str, Any]:
    low, high = measured.interval or (None, None)
    return {"rows": measured.units, "loss": measured.loss, "low": low, "high": high}
