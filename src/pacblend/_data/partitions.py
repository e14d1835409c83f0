"""Pairing each partition of a Dask collection with its own rows' targets."""

import re
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from pacblend._data.arrays import plain
from pacblend._errors import InputError, warn
from pacblend._text import counted

_SHUFFLE = re.compile(r"diskshuffle|shuffle-transfer|hash-join-transfer")


class Piece(NamedTuple):
    start: int
    rows: int
    parts: Any  # delayed: the predictions, then each per-row argument


class _Index(NamedTuple):
    """What is kept of a run of row labels. The sums add up over runs, modulo 2**64."""

    rows: int
    labels: int = 0  # the sum of their hashes
    order: int = 0  # the same, with each multiplied by its row's place
    counts: bool = True  # whether they only count rows
    known: bool = False


def shuffles(values: Any) -> set[str]:
    """The steps behind a collection that put a partition's rows in a new order on each run."""
    if not dask.is_dask_collection(values):
        return set()
    graph = _blocks(values, optimise=False)[0].__dask_graph__()
    steps = {str(key[0] if isinstance(key, tuple) else key) for key in graph}
    pending = any(step.startswith("zpartd") or "-transfer" in step for step in steps)
    return set(filter(_SHUFFLE.match, steps)) if pending else set()


def is_sorted(X: Any) -> bool:
    """Whether the rows of a frame follow its index."""
    return bool(getattr(X, "known_divisions", False))


def computed(values: Any, name: str) -> Any:
    """A lazy per-row argument, for predictions that are in memory."""
    if shuffles(values):
        raise _unpaired(name)
    return values.compute()


def _unpaired(name: str) -> InputError:
    return InputError(
        f"X and {name} do not come from one run of a Dask merge, shuffle or set_index, which gives "
        "the rows in a new order each time, so they cannot be paired. Pass columns of one Dask "
        "frame as they are, or call persist() on that frame first."
    )


def pieces(X: Any, **columns: Any) -> list[Piece]:
    """The partitions that have rows, each with its share of these per-row arguments."""
    shuffled = shuffles(X)
    for name, values in columns.items():
        if shuffles(values) != shuffled:
            raise _unpaired(name)
    # Optimising would give each selection of columns a shuffle of its own.
    blocks = [_blocks(values, optimise=not shuffled) for values in (X, *columns.values())]
    (own, *others) = dask.compute(*map(_indexes, (X, *columns.values()), blocks))
    lengths = [index.rows for index in own]
    for k, (name, theirs) in enumerate(zip(columns, others, strict=True), 1):
        _check_labels(_whole(own), _whole(theirs), name)
        if (sizes := [index.rows for index in theirs]) != lengths:
            if shuffled:
                raise _unpaired(name)
            blocks[k] = _recut(blocks[k], sizes, lengths)
    in_order = partial(_in_fixed_order, is_sorted(X))
    join = dask.delayed(in_order if shuffled and columns else _together)
    starts = np.cumsum([0, *lengths]).tolist()
    return [
        Piece(start, rows, join(*parts))
        for start, rows, *parts in zip(starts, lengths, *blocks, strict=False)
        if rows
    ]


def _blocks(values: Any, optimise: bool = True) -> list[Any]:
    """Each run of whole rows: delayed, unless the values are in memory."""
    if isinstance(values, da.Array):
        values = values.rechunk(dict.fromkeys(range(1, values.ndim), -1))
        return list(values.to_delayed(optimize_graph=optimise).ravel())
    if dask.is_dask_collection(values):
        return list(values.to_delayed(optimize_graph=optimise))
    return [values if hasattr(values, "iloc") else np.asarray(plain(values))]


def _indexes(values: Any, blocks: list[Any]) -> list[Any]:
    if isinstance(values, da.Array) and not np.isnan(values.shape[0]):
        return [_Index(rows) for rows in values.chunks[0]]
    describe = dask.delayed(_index) if dask.is_dask_collection(values) else _index
    return list(map(describe, blocks))


def _index(block: Any) -> _Index:
    if not hasattr(block, "iloc"):
        return _Index(len(block))
    from pandas.util import hash_pandas_object

    index = block.index
    hashes = hash_pandas_object(index).to_numpy()
    order = hashes @ np.arange(len(index), dtype=np.uint64)
    counts = index.dtype.kind in "iu" and bool((np.diff(index) == 1).all())
    return _Index(len(index), int(hashes.sum()), int(order), counts, known=True)


def _whole(runs: list[_Index]) -> _Index:
    starts = np.cumsum([0, *(run.rows for run in runs)]).tolist()
    return _Index(
        starts[-1],
        sum(run.labels for run in runs) % 2**64,
        sum(run.order + start * run.labels for start, run in zip(starts, runs, strict=False))
        % 2**64,
        all(run.counts for run in runs),
        all(run.known for run in runs),
    )


def _check_labels(own: _Index, theirs: _Index, name: str) -> None:
    if own.rows != theirs.rows:
        raise InputError(
            f"There are {counted(own.rows, 'row')} of predictions but {theirs.rows:,} of {name}."
        )
    if not (own.known and theirs.known) or own.order == theirs.order:
        return
    if own.labels == theirs.labels:
        raise InputError(
            f"The index of {name} has the labels of X's in another order. Make {name} a column of "
            "the same Dask frame, or pass an array to match the rows by position."
        )
    if not (own.counts or theirs.counts):
        warn(f"The index of {name} has other labels than X's, so rows are matched by position.")


def _recut(blocks: list[Any], sizes: list[int], lengths: list[int]) -> list[Any]:
    """Runs of these sizes, cut anew to these lengths."""
    starts = np.cumsum([0, *lengths])
    if not dask.is_dask_collection(blocks[0]):
        return np.split(np.asarray(blocks[0]), starts[1:-1])
    own_starts, found = np.cumsum([0, *sizes]), []
    for start, end in pairwise(starts):
        first = np.searchsorted(own_starts, start, "right") - 1
        run = blocks[first : np.searchsorted(own_starts, end)]
        found.append(dask.delayed(_rows_of)(run, start - own_starts[first], end - start))
    return found


def _rows_of(blocks: list[Any], first: int, count: int) -> Any:
    return np.concatenate([np.asarray(plain(block)) for block in blocks])[first : first + count]


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _in_fixed_order(by_index: bool, *parts: Any) -> tuple[Any, ...]:
    """Sorted by a hash of the values, so that every pass and every fit sees the same table."""
    import pandas as pd

    hashes = [pd.util.hash_pandas_object(pd.DataFrame(part), index=False) for part in parts]
    keys = [own.to_numpy() for own in hashes]
    order = np.lexsort([*keys, parts[0].index.factorize(sort=True)[0]] if by_index else keys)
    return tuple(getattr(part, "iloc", part)[order] for part in parts)
