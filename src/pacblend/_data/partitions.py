"""Pairing each partition of a Dask collection with its own rows' targets."""

from collections import Counter
from collections.abc import Hashable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import narwhals.stable.v2 as nw
import numpy as np
from dask.optimization import cull

from pacblend._data.arrays import plain
from pacblend._errors import InputError
from pacblend._text import counted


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


def shuffles(values: Any) -> set[Hashable]:
    """The tasks behind a collection whose rows may come in a new order on each run.

    They all wait for one barrier, and are handed nothing else: their rows travel outside the
    graph, and come in the order in which they happened to arrive.
    """
    if not dask.is_dask_collection(values):
        return set()
    blocks = _blocks(values, optimise=False)
    needs = cull(dict(blocks[0].__dask_graph__()), [block.key for block in blocks])[1]
    alike = Counter(map(frozenset, needs.values()))
    waiting = Counter(key for keys in needs.values() for key in set(keys))
    barriers = {
        keys
        for keys, tasks in alike.items()
        if tasks > 1 and any(len(needs[key]) > 1 and waiting[key] == tasks for key in keys)
    }
    found = {task for task, keys in needs.items() if frozenset(keys) in barriers}
    if isinstance(values, da.Array):  # array steps keep the order, but a frame may be the input
        graph: Any = values.__dask_graph__()
        inputs = [graph.layers[name] for name, below in graph.dependencies.items() if not below]
        return {task for task in found if any(task in layer for layer in inputs)}
    return found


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
    (ours, *others) = dask.compute(*map(_indexes, (X, *columns.values()), blocks))
    lengths = [index.rows for index in ours]
    for k, (name, theirs) in enumerate(zip(columns, others, strict=True), 1):
        if _goes_by_label(_whole(ours), _whole(theirs), name, columns[name]):
            held = dask.delayed(columns[name])
            blocks[k] = [dask.delayed(_by_label)(held, block) for block in blocks[0]]
        elif (sizes := [index.rows for index in theirs]) != lengths:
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
    if (frame := nw.from_native(values, eager_only=True, pass_through=True)) is not values:
        values = values if hasattr(values, "iloc") else frame.to_pandas()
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


def _goes_by_label(ours: _Index, theirs: _Index, name: str, values: Any) -> bool:
    """Whether these values must be put in X's order. An index that is in doubt is refused."""
    if ours.rows != theirs.rows:
        raise InputError(
            f"There are {counted(ours.rows, 'row')} of predictions but {theirs.rows:,} of {name}."
        )
    if not (ours.known and theirs.known) or ours.order == theirs.order:
        return False
    same, counts = ours.labels == theirs.labels, ours.counts or theirs.counts
    if counts and not same:
        return False
    if same and not counts and not dask.is_dask_collection(values) and values.index.is_unique:
        return True
    raise InputError(
        f"The index of {name} has {'the labels of' if same else 'other labels than'} X's"
        f"{' in another order' * same}. Make {name} a column of the same Dask frame, or pass an "
        "array to match the rows by position."
    )


def _by_label(values: Any, block: Any) -> Any:
    return values.loc[block.index]


def _recut(blocks: list[Any], sizes: list[int], lengths: list[int]) -> list[Any]:
    """Runs of these sizes, cut anew to these lengths."""
    starts = np.cumsum([0, *lengths])
    if not dask.is_dask_collection(blocks[0]):
        return [_rows_of(blocks, start, end - start) for start, end in pairwise(starts)]
    old_starts, found = np.cumsum([0, *sizes]), []
    for start, end in pairwise(starts):
        first = np.searchsorted(old_starts, start, "right") - 1
        run = blocks[first : np.searchsorted(old_starts, end)] or blocks[:1]
        found.append(dask.delayed(_rows_of)(run, start - old_starts[first], end - start))
    return found


def _rows_of(blocks: list[Any], first: int, count: int) -> Any:
    if hasattr(blocks[0], "iloc"):
        import pandas as pd

        return (pd.concat(blocks) if blocks[1:] else blocks[0]).iloc[first : first + count]
    whole = np.concatenate([np.asarray(plain(b)) for b in blocks]) if blocks[1:] else blocks[0]
    return whole[first : first + count]


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _in_fixed_order(by_index: bool, *parts: Any) -> tuple[Any, ...]:
    """Sorted by a hash of the values, so that every pass and every fit sees the same table."""
    import pandas as pd

    hashes = [pd.util.hash_pandas_object(pd.DataFrame(part), index=False) for part in parts]
    keys = [column.to_numpy() for column in hashes]
    order = np.lexsort([*keys, parts[0].index.factorize(sort=True)[0]] if by_index else keys)
    return tuple(getattr(part, "iloc", part)[order] for part in parts)
