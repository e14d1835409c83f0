"""Two passes over a batch: one that checks its rows, and one that scores those that are new."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pacblend._data.checks import HUGE, Audit, model_checks, target_checks
from pacblend._data.sources import Batch
from pacblend._estimate.usual import measures
from pacblend._monitor.arrivals import Arrivals
from pacblend._monitor.counted import Prints
from pacblend._monitor.state import models_read
from pacblend._monitor.watched import target_scale
from pacblend._predictors import predicted_classes
from pacblend._result.result import Result
from pacblend._result.strays import stray_models, usual_at_fit
from pacblend._types import Array, Floats

_ROUNDING = 1e-12  # relative
_MOST_HELD = 4_000_000  # cells; a larger batch is read again


class Scored(NamedTuple):
    rows: Array  # their places in the batch
    measures: Floats  # (rows, measures); the first is the blend's loss
    models: Floats  # (rows, models): each one's loss


class CheckedRows:
    """A batch that has had its first pass. With ``keyed``, its labelled rows have ``prints``."""

    def __init__(self, result: Result, arrivals: Arrivals, keyed: bool) -> None:
        self._result, self._read = result, arrivals.read
        self._task = task = arrivals.schema.task_for(result.loss, absent=result.absent)
        self._range = getattr(task.loss, "y_range", None) or (-np.inf, np.inf)
        self._held: list[Batch] | None = []
        self.strays: dict[str, str] = {}
        self.unlabelled_strays: dict[str, str] = {}
        self.outside = 0  # of the rows scored so far
        audit, labelled, prints = Audit(task), [], []
        for piece in self._read():
            block, known = np.asarray(piece.predictions), ~np.isnan(piece.y)
            # A target outside the declared range is news, and no reason to stop.
            excused = ~known | self._outside(piece.y)
            stand_in = self._range[1] if np.isfinite(self._range[1]) else 1.0
            audit.record(target_checks(task, np.where(excused, stand_in, piece.y)), piece.start)
            if audit.record(model_checks(task, block, task.names), piece.start).first is not None:
                continue
            labelled.append(known)
            self._hold(replace(piece, predictions=block))
            block = task.fill(block)
            if not known.all():
                self.unlabelled_strays |= stray_models(result, self._used(block[~known]))
            if keyed and known.any():
                rows = slice(None) if known.all() else known
                prints.append(Prints.of(block[rows], piece.y[rows], target_scale(result)))
        audit.refuse()
        self.labelled = np.concatenate(labelled)
        self.prints = Prints(*map(np.concatenate, zip(*prints, strict=True))) if prints else None

    def _hold(self, piece: Batch) -> None:
        if (piece.start + len(piece.y)) * piece.width > _MOST_HELD:
            self._held = None
        if self._held is not None:
            self._held.append(piece)

    def _outside(self, y: Floats) -> Array:
        return ((y < self._range[0]) | (y > self._range[1])) & (np.abs(y) <= HUGE)

    def _used(self, block: Array) -> Array:
        """The predictor's columns."""
        columns = self._result.predictor.columns
        return block[:, columns] if self._result.absent or not len(columns) else block

    def scored(self, chosen: Array) -> Iterator[Scored]:
        pieces: Iterable[Batch] = self._read() if self._held is None else self._held
        for piece in pieces:
            rows = np.flatnonzero(chosen[piece.start : piece.start + len(piece.y)])
            if len(rows):
                whole = len(rows) == len(piece.y)
                yield Scored(piece.start + rows, *self._score(piece if whole else piece.rows(rows)))

    def _score(self, piece: Batch) -> tuple[Floats, Floats]:
        result, loss, y = self._result, self._task.loss, piece.y
        block, usual = self._task.fill(np.asarray(piece.predictions)), usual_at_fit(result)
        self.outside += int(self._outside(y).sum())
        self.strays |= stray_models(result, used := self._used(block))
        if loss.votes:
            blend: Array = predicted_classes(result.predictor, loss, used)
        else:
            blend = result.predictor.apply(loss, used, piece.context)
        if not loss.classifies:  # rounding would break a bound of 0
            blend = np.where(np.abs(blend - y) <= _ROUNDING * np.abs(y), y, blend)
        models = loss.model_losses(block, y)
        rivals = list(models[:, np.searchsorted(models_read(result), usual.rivals)].T)
        if usual.baseline is not None:
            rivals.insert(0, self._baseline_losses(piece))
        return measures(loss, blend, y, loss.row_losses(blend, y), rivals), models

    def _baseline_losses(self, piece: Batch) -> Floats:
        """NaN where it gives no usable prediction."""
        if piece.baseline is None:
            return np.full(len(piece.y), np.nan)
        with np.errstate(all="ignore"):
            losses = self._task.loss.model_losses(piece.baseline[:, None], piece.y)[:, 0]
        usable = np.isfinite(piece.baseline).reshape(len(losses), -1).all(axis=1)
        return np.where(usable & np.isfinite(losses), losses, np.nan)
