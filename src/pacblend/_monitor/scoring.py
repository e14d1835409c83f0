"""From checked rows to the losses of units, in the order in which they are bet on."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from pacblend._data.arrays import gather_groups
from pacblend._data.checks import HUGE, Audit, model_checks, target_checks
from pacblend._data.task import Task
from pacblend._monitor.arrivals import Arrivals
from pacblend._monitor.repeats import Fingerprint
from pacblend._monitor.state import State
from pacblend._monitor.watched import certificate_of
from pacblend._predictors import predicted_classes
from pacblend._result.result import Result
from pacblend._types import Array, Floats

_ROUNDING = 1e-12  # relative


class Scored(NamedTuple):
    losses: Floats  # the blend's
    models: Floats  # (units, models)
    times: Floats | None

    def take(self, units: Array | slice) -> "Scored":
        times = None if self.times is None else self.times[units]
        return Scored(self.losses[units], self.models[units], times)


class OutOfOrderError(Exception):
    """The times go back, so the batch must be read whole and sorted."""


class Scorer:
    """One pass over a batch. It notes in ``state`` what it meets besides the losses."""

    def __init__(self, result: Result, arrivals: Arrivals, state: State) -> None:
        self._result, self._arrivals, self._state = result, arrivals, state
        schema, self._groups = arrivals.schema, list[Array]()
        self._task = Task(
            result.loss, schema.models, 0, schema.target, schema.class_axis, absent=result.absent
        )
        # Where every row has a time, that tells new rows from old.
        strict = not arrivals.timed or state.untimed > 0
        self.fingerprint = Fingerprint(state.marks, schema.votes, strict)

    def units(self, sort: bool) -> Iterable[Scored]:
        """Pieces that keep the units of one time together."""
        if not (sort or self._arrivals.grouped):
            return _whole_times(self._rows()) if self._arrivals.timed else self._rows()
        scored = _joined(list(self._rows()))
        if self._arrivals.grouped:
            scored = self._by_group(scored)
        return [scored if scored.times is None else scored.take(np.argsort(scored.times))]

    def _rows(self) -> Iterator[Scored]:
        task, audit = self._task, Audit(self._task)
        for rows, times, clock, groups in self._arrivals.read(self._state.clock):
            block, self._state.clock = np.asarray(rows.predictions), clock
            audit.record(target_checks(task, self._within_range(rows.y)), rows.start)
            if audit.record(model_checks(task, block, task.names), rows.start).first is not None:
                continue
            block = task.fill(block)
            self.fingerprint.add(block, rows.y)
            if groups is not None:
                self._groups.append(groups)
            models = task.loss.value(task.loss.terms(block, rows.y))
            yield Scored(self._losses(block, rows.y), models, times)
        audit.refuse()

    def _within_range(self, y: Floats) -> Floats:
        """For the checks. A target outside the declared range is news, and no reason to stop."""
        low, high = self._task.loss.clip or (-np.inf, np.inf)
        if not (y.min() < low or y.max() > high):
            return y
        outside = ((y < low) | (y > high)) & (np.abs(y) <= HUGE)
        self._state.outside += int(outside.sum())
        return np.where(outside, low, y)

    def _losses(self, block: Array, y: Floats) -> Floats:
        result, loss = self._result, self._task.loss
        predictor = result.predictor
        if result.absent or not len(predictor.columns):
            block = block[:, predictor.columns]
        if loss.votes:
            return 1.0 * (predicted_classes(predictor, loss, block) != y)
        blend = predictor.apply(loss, block)
        if certificate_of(result).upper == 0 and blend.ndim == 1:  # rounding would break it
            blend = np.where(np.abs(blend - y) <= _ROUNDING * np.abs(y), y, blend)
        return loss.value(loss.compare(blend[:, None], y))[:, 0]

    def _by_group(self, rows: Scored) -> Scored:
        """Each group's mean losses. A group arrives with its last row."""
        groups = np.concatenate(self._groups)
        order, sizes = gather_groups(groups)
        rows, firsts = rows.take(order), sizes.cumsum() - sizes
        self._state.marks.add_groups(groups, order[firsts])
        return Scored(
            np.add.reduceat(rows.losses, firsts) / sizes,
            np.add.reduceat(rows.models, firsts) / sizes[:, None],
            None if rows.times is None else np.maximum.reduceat(rows.times, firsts),
        )


def _joined(pieces: Sequence[Scored]) -> Scored:
    if len(pieces) == 1:
        return pieces[0]
    parts = zip(*pieces, strict=True)
    return Scored._make(None if own[0] is None else np.concatenate(own) for own in parts)


def _whole_times(pieces: Iterable[Scored]) -> Iterator[Scored]:
    """Each piece waits for the rows that the next ones have at its last time."""
    held, last = list[Scored](), -np.inf
    for piece in pieces:
        times = piece.times
        assert times is not None
        if times[0] < last or (times[1:] < times[:-1]).any():
            raise OutOfOrderError
        if same := int(np.searchsorted(times, last, "right")):
            held.append(piece.take(slice(same)))
        if same < len(times):
            if held:
                yield _joined(held)
            held = [piece.take(slice(same, None))]
        last = times[-1]
    yield _joined(held)
