"""Recognising rows that have been counted, from a few marks.

One row proves nothing, since new rows may equal old ones: a vote has only so many. So a mark is
the hash of a batch or of a run of rows, and only of one too varied to come again by chance.
"""

import hashlib
import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from pacblend._data.labels import group_key
from pacblend._engine.hashing import Hashes, tie_breaks
from pacblend._errors import InputError, RowError
from pacblend._types import Array, Floats, Ints

_RUN, _HEAD = 16, 1024  # rows
_MOST_BATCHES, _MOST_RUNS, _MOST_GROUPS = 1024, 256, 1024
_TELLING = 30  # nats
_ODD = np.uint64(0xD1342543DE82EF95)
_PLACES = tie_breaks(1, np.arange(_HEAD)) | np.uint64(1)
_FILTER = np.uint64(48)


def _none() -> Hashes:
    return np.empty(0, np.uint64)


@dataclass(eq=False)
class Marks:
    batches: Hashes = field(default_factory=_none)
    runs: Hashes = field(default_factory=_none)
    groups: Hashes = field(default_factory=_none)
    latest: Hashes = field(default_factory=_none)  # the last batch, however plain
    ties: bool = False  # whether any batch has had two equal rows

    def add_groups(self, groups: Array, firsts: Ints) -> None:
        """From each row's group, and the first row of each."""
        names = list(map(group_key, groups[firsts]))
        digests = (hashlib.blake2b(name.encode(), digest_size=8).digest() for name in names)
        hashes = np.frombuffer(b"".join(digests), "<u8")
        if (seen := np.isin(hashes, self.groups)).any():
            row = int(firsts[seen.argmax()])
            raise RowError(
                f"the group {names[seen.argmax()]!r} has already been counted. The "
                "certificate is about new groups, so give each once, with all its rows. Nothing "
                "was added.",
                row,
            )
        self.groups = _thinned(self.groups, hashes, _MOST_GROUPS)


class Fingerprint:
    """One batch's marks, made as its rows pass. With ``strict``, known ones are refused."""

    def __init__(self, marks: Marks, labels: bool, strict: bool) -> None:
        self._marks, self._labels, self._strict = marks, labels, strict
        self._head, self._tail, self._runs = _none(), _none(), _none()
        self._total, self._rows = np.zeros(1, np.uint64), 0
        self._suspect = np.zeros(2**16, bool)
        self._suspect[marks.runs >> _FILTER] = strict

    def add(self, block: Array, y: Floats) -> None:
        if self._rows and not self._strict:  # times guard such rows, so a few marks will do
            return
        hashes = _row_hashes(block, y, 12 if self._labels else 2)
        self._head = np.concatenate([self._head, hashes[: _HEAD - len(self._head)]])
        self._total += hashes.sum()
        self._rows += len(hashes)
        rows = np.concatenate([self._tail, hashes])
        self._tail = rows[1 - _RUN :]
        if len(rows) < _RUN:
            return
        if self._suspect.any():
            runs = _run_hashes(rows)
            near = np.flatnonzero(self._suspect[(runs >> _FILTER).view(np.int64)])
            if len(known := near[np.isin(runs[near], self._marks.runs)]):
                raise RowError(
                    _counted("this row and those around it have"), self._place(rows, known[0])
                )
        firsts = sorted({(len(rows) - _RUN) * k // 4 for k in range(5)})
        runs = rows[np.add.outer(firsts, np.arange(_RUN))]
        telling = [_surprise(run) >= _TELLING for run in runs]
        self._runs = np.concatenate([self._runs, _run_hashes(runs.T)[0, telling]])

    def _place(self, rows: Hashes, place: int) -> int:
        return self._rows - len(rows) + int(place)

    def finish(self) -> bool:
        """Keep the marks. Return whether the batch equals the last, and is too plain to refuse."""
        marks, head = self._marks, self._head
        beginnings = np.cumsum(head * _PLACES[: len(head)], dtype=np.uint64)
        if self._strict and np.isin(marks.batches, np.r_[beginnings, self._total]).any():
            raise InputError(_counted("These rows, or the first of them, have"))
        distinct = len(np.unique(head))
        marks.ties = marks.ties or self._labels or distinct < len(head)
        own = _none()
        if distinct >= 2 * _RUN:  # then no other batch has these rows, in whatever order
            own = self._total
        elif _surprise(head) >= _TELLING or (distinct > 2 and not marks.ties):
            own = beginnings[-1:]
        marks.batches = _thinned(marks.batches, own, _MOST_BATCHES)
        marks.runs = _thinned(marks.runs, self._runs, _MOST_RUNS)
        doubtful, marks.latest = np.array_equal(marks.latest, self._total), self._total
        return self._strict and doubtful


def _counted(subject: str) -> str:
    return (
        f"{subject} already been counted, and counting a row twice could raise a false alarm. "
        "Nothing was added: give only the new rows."
    )


def _row_hashes(block: Array, y: Floats, most: int) -> Hashes:
    """From the target and a few columns, to single precision, which every file format keeps."""
    cells = block.reshape(len(y), -1)
    mixed = np.zeros(len(y), np.uint64)
    for column in (y, *cells.T[:: -(-cells.shape[1] // most)]):
        bits = np.asarray(column, np.float64).view(np.uint64) + np.uint64(2**28)
        bits >>= np.uint64(29)
        mixed += bits
        mixed *= _ODD
    return tie_breaks(0, mixed.view(np.int64))


def _run_hashes(rows: Hashes) -> Hashes:
    for length in (1, 2, 4, 8):
        rows = rows[:-length] * (_PLACES[length]) + rows[length:]
    return rows


def _surprise(rows: Hashes) -> float:
    """−log of the most chance that independent draws give this sequence, in nats.

    Equal neighbours count once, since sorting makes them.
    """
    counts = Counter(row for row, _ in groupby(rows.tolist()))
    total = counts.total()
    return sum(count * math.log(total / count) for count in counts.values())


def _thinned(old: Hashes, new: Hashes, most: int) -> Hashes:
    """The newest, and a sample of all the others."""
    marks = np.concatenate([old, new])
    if len(marks) <= most:
        return marks
    return np.concatenate([np.sort(marks[: -most // 2])[: most // 2], marks[-most // 2 :]])
