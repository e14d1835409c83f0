"""What can be said of a watch, as numbers. The verdict and the JSON are its views."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pacblend._estimate.usual import ErrorLimit
from pacblend._monitor.alarms import CERTIFICATE, Alarms
from pacblend._monitor.bets import Alarm
from pacblend._monitor.course import Course
from pacblend._monitor.history import DrawSums
from pacblend._monitor.power import visible_loss
from pacblend._monitor.state import State, models_read
from pacblend._monitor.watched import certificate_of, loss_scale
from pacblend._result.result import Result
from pacblend._result.strays import usual_at_fit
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
    result: Result
    state: State

    @property
    def certificate(self) -> Certificate:
        return certificate_of(self.result)

    @cached_property
    def alarms(self) -> Alarms:
        return Alarms.of(self.result, self.state.alpha)

    @cached_property
    def course(self) -> Course:
        return self.state.current(self.result)

    @property
    def alarmed(self) -> bool:
        return bool(self.state.alarms or self.state.last.unlabelled_strays)

    @property
    def raised(self) -> list[str]:
        """The names of the alarms that the bets have raised, with the certificate's first."""
        return [name for name in self.alarms.kinds if name in self.state.alarms]

    @property
    def first(self) -> Alarm | None:
        """The earliest of those, which dates the change."""
        found = (self.state.alarms[name] for name in self.raised)
        return min(found, key=lambda alarm: alarm.raised, default=None)

    @property
    def evidence(self) -> float:
        return self.course.bets[CERTIFICATE].evidence

    @property
    def rival(self) -> str:
        """What the blend has fallen behind."""
        usual = usual_at_fit(self.result)
        names = [*filter(None, [usual.baseline]), *self.result.names[list(usual.rivals)]]
        return str(names[self._limit("behind").measure - 1])

    @property
    def bias(self) -> tuple[str, str | None]:
        """Whether the predictions are too "high" or too "low", and for which class."""
        limit, usual, schema = self._limit("biased"), usual_at_fit(self.result), self.result.schema
        place = limit.measure - 1 - len(usual.rivals) - (usual.baseline is not None)
        classes = () if schema.classes is None else schema.class_axis or schema.classes[1:]
        return "high" if limit.one > 0 else "low", str(classes[place]) if len(classes) else None

    def _limit(self, name: str) -> ErrorLimit:
        return self.alarms.kinds[name].limits[self.state.alarms[name].line]

    def measured(self, tally: DrawSums) -> Measured:
        interval, largest = tally.interval(loss_scale(self.result)), self.result.loss.largest
        if interval is not None and largest is not None and tally.mean <= largest:
            interval = interval[0], min(interval[1], largest)
        return Measured(int(tally.units), tally.mean, interval)

    @cached_property
    def latest(self) -> Measured | None:
        sums = self.state.last.sums
        return None if sums is None else self.measured(DrawSums.of(sums))

    @cached_property
    def overall(self) -> Measured | None:
        return self.measured(DrawSums.of(self.course.history.sums)) if self.course.units else None

    @cached_property
    def recent(self) -> DrawSums:
        """Since the change began or, with no alarm, since the watch did."""
        return self.course.history.since(0 if self.first is None else self.first.onset)

    @cached_property
    def visible(self) -> float | None:
        return visible_loss(self.result.loss, self.alarms, self.course, self.state.shape)

    @property
    def risen(self) -> bool:
        """Whether the loss is plainly above the estimate, whatever the alarms say."""
        usual = self.result.estimate
        lows = [part.interval[0] for part in (self.latest, self.overall) if part and part.interval]
        return usual is not None and max(lows, default=0) > (1 + _NOTABLE) * usual

    @property
    def is_old(self) -> bool:
        """Whether the last batch is the table of the fit, to judge by each model's loss on it."""
        facts, sums = self.result.diagnostics, self.state.last.sums
        if facts is None or sums is None:
            return False
        batch, risks = DrawSums.of(sums), np.take(facts.risks, models_read(self.result))
        alike = np.allclose(batch.models / batch.units, risks, rtol=1e-6, atol=0)
        return bool(batch.units == facts.units and batch.models.any() and alike)

    @cached_property
    def models(self) -> list[ModelChange]:
        """The blend's own, from the one whose loss has grown most."""
        if not self.course.units:
            return []
        result, recent = self.result, self.recent
        error = recent.relative_error(loss_scale(result))
        margin = 1 + max(_NOTABLE, 3 * (np.sqrt(2 / recent.units) if error is None else error))
        judged = self.first is not None or recent.units >= _FEWEST_UNITS
        weights, changes = result.weights, []
        for j, total in zip(result.needed, recent.models, strict=False):
            if j in result.schema.scores:  # a margin or a rank has no loss of its own
                continue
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
        state, last = self.state, self.state.last
        others = [name for name in self.alarms.kinds if name != CERTIFICATE]
        return {
            "alarm": self.alarmed,
            "alpha": state.alpha,
            "evidence": self.evidence,
            "threshold": 1 / state.alpha,
            **self._places(self.first),
            "guaranteed": {CERTIFICATE: self._alarm_figures(CERTIFICATE)},
            "approximate": {name: self._alarm_figures(name) for name in others},
            "out_of_line": last.strays | last.unlabelled_strays,
            "unit": self.certificate.unit,
            "rows": state.units,
            "skipped": last.repeated + last.too_old,
            "waiting": last.waiting,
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

    def _alarm_figures(self, name: str) -> dict[str, Any]:
        alarm = self.state.alarms.get(name)
        figures: dict[str, Any] = {
            "alarm": alarm is not None,
            "evidence": self.course.bets[name].evidence,
            "threshold": self.alarms.kinds[name].threshold,
        }
        if name == "behind":
            figures["rival"] = alarm and self.rival
        if name == "biased":
            figures["direction"], figures["class"] = self.bias if alarm else (None, None)
        return figures | self._places(alarm)

    def _places(self, alarm: Alarm | None) -> dict[str, Any]:
        return {
            "raised": alarm and {"row": alarm.raised, "time": self.time(alarm.raised_time)},
            "began": alarm and {"row": alarm.onset + 1, "time": self.time(alarm.onset_time)},
        }


def _part(measured: Measured | None) -> dict[str, Any]:
    units, loss, interval = measured or (0, None, None)
    low, high = interval or (None, None)
    return {"rows": units, "loss": loss, "low": low, "high": high}
