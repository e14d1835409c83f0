"""Which rows a watch has counted already. They are known by their keys.

Rows may share a key, as those of one date do where there is no id. So each key keeps a count and
totals, and each such row a mark of its own, which tell a file that has grown from a revision.
"""

import hashlib
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pacblend._data.labels import group_key
from pacblend._errors import RowError
from pacblend._keys import changes, hashed, places_in_runs
from pacblend._seen import Seen
from pacblend._types import Array, Floats, Ints

_MOST_KEPT = 500_000  # marks, if they have times; and groups
_FEWEST_KEYS = 10  # that show a key to be one row's alone
_SLACK = 0.01  # of a standard deviation, which rounding may move a value by
_MARKED_COLUMNS = 8
_LONGEST_RUN = 2**20  # of equal rows under one key
_REVISED = (
    "rows with this key have been counted, with other values. A counted row cannot be revised: "
    "start a new watch on the corrected table. If these are other rows, give every row an id of "
    "its own. Nothing was added."
)


class Prints(NamedTuple):
    """For each row: its target and a mean of its predictions, and a hash of such values."""

    values: Floats
    hashes: Ints

    @property
    def deviations(self) -> Floats:
        return self.values.std(axis=0)

    @classmethod
    def of(cls, block: Array, y: Floats, unit: float) -> "Prints":
        """``unit`` is a size of target, in which single precision can hold the values."""
        cells = block.reshape(len(y), -1)
        mix = np.sqrt(np.arange(1.0, cells.shape[1] + 1))  # unequal, or classes would add up to 1
        mixed = np.zeros(len(y), np.uint64)
        for column in (y, *cells.T[:: -(-cells.shape[1] // _MARKED_COLUMNS)]):
            # To single precision, which every file format keeps.
            bits = (column.astype(np.float64).view(np.uint64) + np.uint64(2**28)) >> np.uint64(29)
            mixed = (mixed + bits) * np.uint64(0xD1342543DE82EF95)
        return cls(np.column_stack([y, cells @ (mix / mix.sum())]) / unit, mixed.view(np.int64))


class Sifted(NamedTuple):
    new: Array
    too_old: int  # how many of the others could not be told from counted rows


@dataclass(eq=False)
class Counted:
    seen: Seen = field(default_factory=Seen)
    shared: bool = False  # whether any two rows have shared a key
    groups: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # hashes

    def sift(self, keys: Ints, times: Floats | None, prints: Prints, by_id: bool) -> Sifted:
        """Find the new rows, and remember them. A `RowError` refuses a revision."""
        batch = _Keyed(keys, prints, self.seen, marked=self.shared or not by_id)
        new = batch.equals == 0 if by_id else np.ones(len(keys), bool)
        totals, before = batch.totals(new), batch.before
        self.shared = self.shared or bool(totals[:, 0].max() > 1)
        again, counts = before[:, 0] > 0, totals[:, 0]
        repeated = new & (batch.equals < batch.counted_equals)
        matches = np.bincount(batch.places, repeated)
        slack = _SLACK * np.sqrt(counts)[:, None] * prints.deviations
        moved = np.abs(totals - before)[:, 1:] > slack + 1e-5 * np.abs(before[:, 1:])
        as_many = counts == before[:, 0]
        rounded = as_many & ~moved.any(axis=1) & (2 * matches <= counts)
        overlaps = again & ((matches == before[:, 0]) | (matches == counts))
        revised = again & ~rounded & ~overlaps
        may_share = self.shared or (not by_id and len(self.seen) < 2 * _FEWEST_KEYS)
        if times is not None and may_share:
            # The first time may go on from an earlier batch, with rows that are all new.
            tied = (batch.equals > 0).mean() > 0.1  # rows are often equal by chance, as votes are
            unlike = (matches == 0) & (moved[:, 1] | ~as_many)
            revised &= ~((times[batch.firsts] == times.min()) & (tied | unlike))
        if revised.any():
            raise RowError(_REVISED, int(batch.firsts[revised].min()))
        skipped = overlaps[batch.places] & repeated
        new &= ~(rounded[batch.places] | skipped)
        too_old = np.zeros_like(new)
        if times is not None and self.seen.forgotten is not None:
            too_old = new & (times <= self.seen.forgotten)
        self._remember(batch, new & ~too_old, overlaps[batch.places], times)
        return Sifted(new & ~too_old, int(too_old.sum()))

    def _remember(self, batch: "_Keyed", new: Array, overlaps: Array, times: Floats | None) -> None:
        added = batch.totals(new)
        grown = added[:, 0] > 0
        entries, values = batch.keys[grown], (batch.before + added)[grown]
        rows = batch.firsts[grown]
        if batch.marks is not None:
            marks = batch.marks + batch.equals + np.where(overlaps, 0, batch.counted_equals)
            entries, rows = np.r_[entries, marks[new]], np.r_[rows, np.flatnonzero(new)]
            values = np.vstack([values, np.zeros((new.sum(), 3))])
        seen = self.seen.including(entries, values, None if times is None else times[rows])
        newest = 0 if seen.times is None else int((seen.times == seen.times.max()).sum())
        self.seen = seen.latest(max(_MOST_KEPT, newest))

    def add_groups(self, groups: Array, firsts: Ints) -> None:
        """From each row's group, and the first row of each. Saved states hold these hashes."""
        names = list(map(group_key, groups[firsts]))
        digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
        hashes = np.frombuffer(b"".join(digests), "<u8")
        if (seen := np.isin(hashes, self.groups)).any():
            raise RowError(
                f"the group {names[seen.argmax()]!r} has already been counted, and this is a new "
                "row of it. The certificate is about new groups, so give each once, with all its "
                "rows. Nothing was added.",
                int(firsts[seen.argmax()]),
            )
        self.groups = np.r_[self.groups, hashes][-_MOST_KEPT:]


class _Keyed:
    """A batch by its keys. Equal rows of one key take consecutive marks, from that in ``marks``."""

    def __init__(self, keys: Ints, prints: Prints, seen: Seen, marked: bool) -> None:
        self.keys, self.firsts, self.places = np.unique(
            keys, return_index=True, return_inverse=True
        )
        self._values, known = prints.values, seen.find(self.keys)
        self.before = np.zeros((len(self.keys), 3))  # the `totals` that have been counted
        self.marks: Ints | None = None
        # How many equals each row has before it in the batch, and how many among those counted.
        self.equals, self.counted_equals = np.zeros((2, len(keys)), np.intp)
        if marked or len(self.keys) < len(keys):
            self.marks = hashed(keys, prints.hashes)
            order = np.argsort(self.marks)
            ranked = self.marks[order]
            self.equals[order] = places_in_runs(changes(ranked))
            ends = np.searchsorted(seen.keys, ranked + _LONGEST_RUN)
            self.counted_equals[order] = np.maximum(ends - np.searchsorted(seen.keys, ranked), 0)
        if len(seen):
            self.before[known >= 0] = seen.values[known[known >= 0]]

    def totals(self, rows: Array) -> Floats:
        """(keys, 3): how many of these rows each has, and the sums of their values."""
        columns = (rows, *(self._values.T * rows))
        return np.column_stack([np.bincount(self.places, column) for column in columns])
