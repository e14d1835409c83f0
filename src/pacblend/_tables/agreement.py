"""Signs that files which were matched do not hold the same rows after all."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._columns import Reason
from pacblend._errors import InputError, warn
from pacblend._spellings import folded
from pacblend._tables.choosing import bookkeeping_reason
from pacblend._tables.matching import Keys
from pacblend._tables.model_file import ModelFile
from pacblend._tables.source import TableSource
from pacblend._tables.spelling import to_numpy
from pacblend._tables.table import Table
from pacblend._types import Array

_SAME_ORDER = (
    "Files that share no id are matched by position. Give both the same id column, or save their "
    "rows in one order."
)


def check_same_order(first: TableSource, other: TableSource) -> None:
    """Refuse to match by position files whose ids, folds or indexes show another order."""
    ours = _bookkeeping(first)
    for name, role in _bookkeeping(other).items():
        theirs = _cells(other, name)
        peers = {peer: _cells(first, peer) for peer in ours if ours[peer] == role}
        if any(map(theirs.equals, peers.values())):
            continue
        for peer, cells in peers.items():
            if theirs.sort().equals(cells.sort()):
                row = pc.index(pc.equal(theirs, cells), False).as_py()
                raise InputError(
                    f"{other.place(row)}, column {name!r}: the values are those of {peer!r} in "
                    f"{first.name}, in another order. {_SAME_ORDER}"
                )
        if role == Reason.INDEX and (row := _first_step_back(theirs)) is not None:
            raise InputError(
                f"{other.place(row)}, column {name!r}: the saved row index steps back, so the rows "
                f"may not be in the order of {first.name}. {_SAME_ORDER}"
            )


def check_same_target(
    first: TableSource, file: ModelFile, target: str, order: Array | None
) -> None:
    """A file's copy of the target may be rounded, or have its labels coded in another way."""
    other = file.source
    copy = next((name for name in other.names if folded(name) == folded(target)), None)
    if copy is None or copy == file.main or copy in file.by_target.values():
        return
    ours, theirs = _cells(first, target), _cells(other, copy, order)
    are_labels = 2 * len(ours.unique()) <= len(ours)
    if ours.equals(theirs) or (are_labels and _split_alike(ours, theirs)):
        return
    with suppress(InputError):  # one of them holds text
        y = Table(first).read([target])[target]
        copied = Table(other).read([copy])[copy][slice(None) if order is None else order]
        if np.abs(y - copied).max() <= 0.01 * y.std():
            return
    raise InputError(
        f"{other.name} and {first.name} have different values of {target!r}, so they do not hold "
        "the same rows in the same order. Several files are put side by side, never one below "
        "another. Give them a shared id, or name it with --id."
    )


def check_same_folds(first: TableSource, other: TableSource, order: Array | None) -> None:
    """Files that hold the same rows may still come from different splits of them."""
    ours, theirs = (
        [n for n, r in _bookkeeping(s).items() if r == Reason.FOLD] for s in (first, other)
    )
    if len(ours) != 1 or len(theirs) != 1:
        return
    if not _split_alike(_cells(first, ours[0]), _cells(other, theirs[0], order)):
        warn(
            f"{other.name} splits the rows into other folds than {first.name} does. A certificate "
            "for out-of-fold predictions needs the same folds for every model."
        )


def _bookkeeping(source: TableSource) -> dict[str, str]:
    roles = {name: bookkeeping_reason(source, name) for name in source.names}
    return {
        name: role for name, role in roles.items() if role in (Reason.ID, Reason.FOLD, Reason.INDEX)
    }


def _cells(source: TableSource, name: str, order: Array | None = None) -> pa.Array:
    cells = Keys(Table(source), [name]).written
    return cells if order is None else cells.take(order)


def _split_alike(ours: pa.Array, theirs: pa.Array) -> bool:
    """Whether two columns divide the rows into the same groups, under any names."""
    return bool(ours.dictionary_encode().indices.equals(theirs.dictionary_encode().indices))


def _first_step_back(index: pa.Array) -> int | None:
    if not pc.all(pc.match_substring_regex(index, r"^\d{1,18}$")).as_py():
        return None
    back = np.flatnonzero(np.diff(to_numpy(index.cast(pa.int64()))) < 0)
    return int(back[0]) + 1 if len(back) else None
