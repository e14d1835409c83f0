"""Ids that repeat. Rows that share one are not independent, so the id becomes their group."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from pacblend._columns import Reason
from pacblend._data.arrays import group_codes
from pacblend._data.labels import is_missing
from pacblend._errors import InputError
from pacblend._text import listed
from pacblend._types import Array, Ints

#: Columns that number the rows. Files put end to end repeat such numbers for other rows.
ROW_NUMBERS = (Reason.INDEX, Reason.COUNTER, Reason.INCREASING, Reason.PADDED, Reason.DISTINCT)

_KEPT = 2**20  # hashes of ids, so that the search takes bounded memory
_LETTERS = 64  # of an id, that its hash reads
_ODD = np.uint64(0x9E3779B97F4A7C15)
_BY_CHANCE = 1e-6


class Ids(NamedTuple):
    """What is kept of a run of ids."""

    hashes: Array  # the least few, distinct and sorted
    repeat: bool


def ids_of(columns: Mapping[str, Array]) -> dict[str, Ids]:
    return {name: _kept(_hashes(values[~is_missing(values)])) for name, values in columns.items()}


def _hashes(values: Array) -> Array:
    if values.dtype.kind in "iub":
        numbers: Array = values.astype(np.int64).view(np.uint64)
    elif values.dtype.kind == "f":
        numbers = values.astype(np.float64).view(np.uint64)
    else:
        width = min(_LETTERS, values.dtype.itemsize // 4) if values.dtype.kind == "U" else _LETTERS
        letters = values.astype(f"U{width}").view(np.uint32).reshape(len(values), width)
        numbers = letters @ np.cumprod(np.full(width, _ODD))
    return (numbers ^ (numbers >> np.uint64(32))) * _ODD


def _kept(hashes: Array, repeat: bool = False) -> Ids:
    hashes = np.sort(hashes)
    new = np.r_[True, hashes[1:] != hashes[:-1]][: len(hashes)]
    return Ids(hashes[new][:_KEPT], repeat or not new.all())


def may_repeat(runs: Iterable[Mapping[str, Ids]]) -> list[str]:
    """The columns with several values, one of them twice.

    Every repeat within a run is seen. Across runs, so is every one among the first million ids,
    and beyond that those of a million ids that a hash picks.
    """
    totals: dict[str, Ids] = {}
    waiting: dict[str, list[Array]] = {}
    for run in runs:
        for name, ids in run.items():
            total, later = totals.get(name, ids._replace(hashes=ids.hashes[:0])), ids.hashes
            if len(total.hashes) == _KEPT:
                later = later[: later.searchsorted(total.hashes[-1], "right")]
            waiting.setdefault(name, []).append(later)
            totals[name] = total._replace(repeat=total.repeat or ids.repeat)
            if sum(map(len, waiting[name])) > _KEPT:
                totals[name] = _merged(totals[name], waiting.pop(name))
    totals = {name: _merged(total, waiting.get(name, [])) for name, total in totals.items()}
    return [name for name, total in totals.items() if total.repeat and len(total.hashes) > 1]


def _merged(total: Ids, later: list[Array]) -> Ids:
    return _kept(np.concatenate([total.hashes, *later]), total.repeat)


def groups_in(
    ids: Mapping[str, Array], row_numbers: Collection[str], y: Array, remedy: str
) -> tuple[str, Ints] | None:
    """The column that makes the groups, if any, and each row's.

    Of nested ids, such as a customer's and a visit's, the coarsest is taken. A row's number counts
    only if the rows that share it share their target too, as in repeated cross-validation.
    """
    found = {name: _codes(values) for name, values in ids.items()}
    found = {name: codes for name, codes in found.items() if 1 < codes.max() + 1 < len(codes)}
    if numbered := [name for name in found if name in row_numbers]:
        targets = _codes(y)
        for name in numbered:
            if not _same_rows(found[name], targets):
                del found[name]
    if not found:
        return None
    coarsest = min(found, key=lambda name: found[name].max())
    if not all(_within(codes, found[coarsest]) for codes in found.values()):
        raise InputError(
            f"The ids in {listed(found)} each repeat, and rows that share an id are seldom "
            f"independent. Which will be new when the blend is in use? {remedy}"
        )
    return coarsest, found[coarsest]


def _codes(values: Array) -> Ints:
    """From 0 on. A row without an id is a group of its own."""
    missing, codes = is_missing(values), np.empty(len(values), np.intp)
    distinct, codes[~missing] = np.unique(group_codes(values[~missing]), return_inverse=True)
    codes[missing] = len(distinct) + np.arange(missing.sum())
    return codes


def _within(fine: Ints, coarse: Ints) -> bool:
    """Whether rows that agree in the first agree in the second."""
    of_each = np.empty(fine.max() + 1, np.intp)
    of_each[fine] = coarse
    return bool((of_each[fine] == coarse).all())


def _same_rows(numbers: Ints, targets: Ints) -> bool:
    if len(numbers) != len(targets) or not _within(numbers, targets):
        return False
    agree = float(np.square(np.bincount(targets) / len(targets)).sum())  # two rows, by chance
    return bool(agree ** (len(numbers) - numbers.max() - 1) < _BY_CHANCE)
