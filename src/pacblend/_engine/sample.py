"""A bounded sample of each bucket's rows, for stages that no Gram matrix serves.

A bucket keeps its rows with the least hashes. So the sample depends on no value, on no other
bucket, and not on how the table is cut into batches.
"""

import math
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pacblend._data.sources import Batch
from pacblend._engine.hashing import BUCKETS, Hashes, bucket_labels, sample_keys
from pacblend._types import Array, Floats, Ints

_PLACE_BITS = 40  # a row's key hashes its unit's number, and above these bits its place in the unit


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows, of which a unit's are adjacent."""

    predictions: Array
    y: Floats
    weights: Floats  # each row's weight, times its share of its group
    context: Floats  # (rows, variables), with no variable if the table has none
    numbers: Ints  # of each row's unit
    buckets: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    @property
    def starts(self) -> Ints:
        """Each unit's first row."""
        return np.flatnonzero(np.diff(self.numbers, prepend=-1))

    @property
    def units(self) -> int:
        return len(self.starts)

    def with_weight(self) -> Self:
        """Without the rows that count for nothing."""
        return self if self.weights.all() else self[self.weights > 0]

    def of_models(self, columns: Ints) -> Self:
        if len(columns) == self.predictions.shape[1]:
            return self
        return replace(self, predictions=self.predictions[:, columns])


def _joined(pieces: list[Sample]) -> Sample:
    return Sample(*map(np.concatenate, zip(*(vars(p).values() for p in pieces), strict=True)))


class Sampler:
    """Keeps ``size`` rows of each bucket, or all. Knowing the table's ``units`` saves it work."""

    def __init__(self, seed: int, size: int | None, units: int | None = None) -> None:
        self.seed, self.size = seed, size
        share = 1.0
        if size is not None and units:  # ten standard deviations more than a bucket needs
            share = min(1.0, (size + 10 * math.sqrt(size) + 50) * BUCKETS / units)
        self.ceiling = np.uint64(min(int(share * 2**64), 2**64 - 1))
        self.pieces: list[Sample] = []
        self.keys: list[Hashes] = []

    def fresh(self) -> Self:
        self = copy(self)
        self.pieces, self.keys = [], []
        return self

    def add(self, batch: Batch) -> None:
        numbers = names = np.arange(batch.start, batch.start + batch.units)
        if batch.sizes is not None:
            numbers = numbers.repeat(batch.sizes)
            names = numbers + (
                (np.arange(len(numbers)) - numbers.searchsorted(numbers)) << _PLACE_BITS
            )
        keys = sample_keys(self.seed, names)
        at = np.flatnonzero(keys <= self.ceiling)
        rows, numbers = batch.rows(at), numbers[at]
        weights = np.ones(len(at)) if rows.weights is None else rows.weights
        if batch.sizes is not None:
            weights = weights / batch.sizes[numbers - batch.start]
        context = np.empty((len(at), 0)) if rows.context is None else rows.context
        cells, buckets = np.asarray(rows.predictions), bucket_labels(self.seed, numbers)
        self._keep([Sample(cells, rows.y, weights, context, numbers, buckets)], [keys[at]])

    def merge(self, later: Self) -> None:
        self._keep(later.pieces, later.keys)

    def _keep(self, pieces: list[Sample], keys: list[Hashes]) -> None:
        self.pieces += pieces
        self.keys += keys
        if self.size is not None and sum(map(len, self.keys)) > 2.5 * BUCKETS * self.size:
            self._settle()

    def _settle(self) -> None:
        """Forget the rows that their bucket has no room for."""
        keys, buckets = np.concatenate(self.keys), np.concatenate([p.buckets for p in self.pieces])
        limits = np.full(BUCKETS, self.ceiling)
        for bucket in range(BUCKETS):
            if self.size is not None and len(inside := keys[buckets == bucket]) >= self.size:
                limits[bucket] = np.partition(inside, self.size - 1)[self.size - 1]
        kept = [k <= limits[p.buckets] for p, k in zip(self.pieces, self.keys, strict=True)]
        self.pieces = [_joined([p[at] for p, at in zip(self.pieces, kept, strict=True)])]
        self.keys, self.ceiling = [keys[np.concatenate(kept)]], limits.max()

    def release(self, without: Ints) -> Sample:
        """The rows by bucket, and within it as in the table, bar those of some units."""
        self._settle()
        sample, self.pieces, self.keys = self.pieces[0], [], []
        order = np.lexsort((sample.numbers, sample.buckets))
        return sample[order[~np.isin(sample.numbers[order], without)]]
