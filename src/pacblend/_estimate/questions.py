"""What a user may ask of the estimate, beyond the risk and the improvement."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacblend._data.dataset import Dataset
from pacblend._errors import InputError
from pacblend._metrics import METRICS, Metric, metrics_for
from pacblend._metrics.labelling import LabelRule
from pacblend._types import Array, Ints

MOST_SEGMENTS = 200

Threshold = float | LabelRule


@dataclass(frozen=True, eq=False)
class Segments:
    column: str
    names: tuple[str, ...]
    of_rows: Ints  # a place in ``names`` for each row of the table

    @classmethod
    def of(cls, column: str, values: Iterable[object]) -> Self:
        places: dict[str, int] = {}
        codes = [places.setdefault(_name(value), len(places)) for value in values]
        return cls.of_pieces(column, [(list(places), np.array(codes, np.intp))])

    @classmethod
    def of_pieces(cls, column: str, pieces: Iterable[tuple[Sequence[object], Ints]]) -> Self:
        """From runs of rows, each given as its distinct values and every row's place among them."""
        places: dict[str, int] = {}
        codes = []
        for values, of_rows in pieces:
            known = [places.setdefault(_name(value), len(places)) for value in values]
            if len(places) > MOST_SEGMENTS:
                raise InputError(
                    f"{column!r} has more than {MOST_SEGMENTS} distinct values, too many for --by "
                    "(by=). Use a coarser column."
                )
            codes.append(np.array(known, dtype=np.uint8)[of_rows])
        return cls(column, tuple(places), np.concatenate(codes))


def _name(value: object) -> str:
    """As it is written: 007 is not 7, and the text NA is not a gap."""
    gap = value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>"))
    return ("" if gap else str(value).strip()) or "(blank)"


@dataclass(frozen=True, eq=False)
class Questions:
    metrics: tuple[Any, ...] = ()  # names or functions, until `about` makes them `Metric`s
    segments: tuple[Segments, ...] = ()
    thresholds: tuple[Threshold, Threshold] | None = None  # of the blend and of its rival, if fixed
    tune: str | None = None  # a metric that is to choose them
    lead: Metric | None = None  # the first metric, which picks the rival and judges the blend

    @property
    def tuned_for(self) -> Metric | None:
        """The metric that chooses how predictions become labels, if any does."""
        if self.tune is not None:
            return METRICS[self.tune]
        reads_labels = self.lead is not None and self.lead.reads == "labels"
        return self.lead if reads_labels and self.thresholds is None else None

    def for_rows(self, rows: Array) -> Self:
        """For a table of these rows, given by place or as a mask."""
        moved = (replace(column, of_rows=column.of_rows[rows]) for column in self.segments)
        return replace(self, segments=tuple(moved))

    def about(self, data: Dataset) -> Self:
        """Checked against this table, in its order, and with its folds as segments."""
        metrics = metrics_for(self.metrics, data.task.loss, data.schema.classes)
        for metric in metrics if data.sampling.weighted else ():
            if not metric.takes_weights:
                raise InputError(
                    f"The rows have weights, so the metric {metric.name!r} must take sample_weight."
                )
        asked = self if data.order is None else self.for_rows(data.order)
        asked = replace(asked, metrics=metrics, lead=metrics[0] if metrics else None)
        if not data.sampling.folds or any(column.column == "fold" for column in self.segments):
            return asked
        assert data.rows.folds is not None
        folds = Segments("fold", data.sampling.folds, data.rows.folds)
        return replace(asked, segments=(folds, *asked.segments))


NO_MORE = Questions()
