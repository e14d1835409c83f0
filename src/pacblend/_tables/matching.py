"""Which row of one file belongs with which row of another."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._columns import Reason, non_model_reason
from pacblend._errors import InputError
from pacblend._missing import MISSING_LABELS
from pacblend._spellings import folded
from pacblend._tables.choosing import bookkeeping_reason, may_be_key
from pacblend._tables.model_file import ModelFile
from pacblend._tables.names import Names
from pacblend._tables.source import TableSource
from pacblend._tables.spelling import as_key, as_text, texts, to_numpy
from pacblend._tables.table import Table
from pacblend._text import counted, listed
from pacblend._types import Array

_BETWEEN = pa.scalar("\x1f", pa.large_string())  # ASCII's own separator of fields


def find_keys(
    first: TableSource, other: TableSource, id: str | None, target: str | None
) -> dict[str, str]:
    """The columns of ``other`` that identify a row in both files, and their names in ``first``."""
    if id is not None:
        if Names(other).find(id) is None and not _possible_keys(other, target):
            return {}
        return {Names(other).spelled(id): Names(first).spelled(id)}
    theirs = {folded(name): name for name in first.names}
    shared = [name for name in _possible_keys(other, target) if folded(name) in theirs]
    named = [
        name for name in shared if bookkeeping_reason(other, name) in (Reason.ID, Reason.DATES)
    ]
    if any(
        bookkeeping_reason(other, name) == Reason.ID and _differs(other, name) for name in named
    ):
        shared = named
    return {name: theirs[folded(name)] for name in shared}


def _possible_keys(source: TableSource, target: str | None) -> list[str]:
    """Ids, dates, text and whole numbers, bar those that may be the file's predictions."""
    if source.nameless:
        return []
    file = ModelFile(source, target=target)
    exact = [
        name
        for name in source.names
        if non_model_reason(name) not in (Reason.FOLD, Reason.INDEX)
        and folded(name) != folded(target or "")
        and name not in (file.main, *file.shares)
        and may_be_key(source, name)
    ]
    values = set(file.values)
    if not values <= set(exact):
        return exact
    # Labels or counts are predicted, in the last column at least.
    return [n for n in exact if n not in values or (n != file.values[-1] and _differs(source, n))]


def _differs(source: TableSource, name: str) -> bool:
    cells = source.first_cells[name]
    return len(set(cells)) == len(cells)


class Keys:
    """A file's key columns, as one text for each row."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self.table, self.columns = table, list(columns)
        self._cells = table.cells(columns)

    @cached_property
    def written(self) -> pa.Array:
        return _side_by_side([pc.utf8_trim_whitespace(as_text(c)) for c in self._cells.values()])

    @cached_property
    def respelled(self) -> pa.Array:
        return _side_by_side(list(map(as_key, self._cells.values())))

    def equal(self, other: "Keys") -> bool:
        """Row by row."""
        pairs = zip(self._cells.values(), other._cells.values(), strict=True)
        return all(a.equals(b) for a, b in pairs) or bool(self.written.equals(other.written))

    @cached_property
    def are_distinct(self) -> bool:
        return len(self.written.unique()) == len(self.written)

    @cached_property
    def checked(self) -> "Keys":
        """These keys, once it is sure that every row has one of its own."""
        for name, cells in self._cells.items():
            text = pc.utf8_trim_whitespace(as_text(cells)).fill_null("")
            if pc.any(pc.is_in(text, texts(MISSING_LABELS))).as_py():
                self.table.read([], [name])  # which refuses, unless the format stores text exactly
        if not self.are_distinct:
            raise self.repeated(self.written)
        return self

    def repeated(self, keys: pa.Array) -> InputError:
        firsts = to_numpy(pc.index_in(keys, keys))
        repeats = np.flatnonzero(firsts != np.arange(len(keys)))
        row = int(repeats[0])
        return InputError(
            f"{self.table.place(row)}, column {listed(self.columns)}: the id {_shown(keys, row)} "
            f"is repeated from {self.table.place(int(firsts[row]))} "
            f"({counted(len(repeats), 'repeat')} in all). Each id must appear once in each file."
        )


def order_by_keys(first: Keys, other: Keys) -> Array | None:
    """The position in ``other`` of each row of ``first``, or None if they are in the same order."""
    if first.equal(other):
        return None
    ours, theirs = first.checked.written, other.checked.written
    if pc.index_in(ours, theirs).null_count:
        ours, theirs = first.respelled, other.respelled
        for keys, text in (first, ours), (other, theirs):
            if len(text.unique()) < len(text):
                raise keys.repeated(text)
    order = pc.index_in(ours, theirs)
    if order.null_count:
        raise _absent(first, ours, other, theirs)
    if len(theirs) > len(ours):
        raise _absent(other, theirs, first, ours)
    return to_numpy(order)


def _absent(has: Keys, ours: pa.Array, lacks: Keys, theirs: pa.Array) -> InputError:
    absent = np.flatnonzero(~to_numpy(pc.is_in(ours, theirs)))
    row, hint = int(absent[0]), ""
    if len(absent) == len(ours):
        hint = f" Ids are compared as text, and its first is {_shown(theirs, 0)}."
    return InputError(
        f"{lacks.table.name} has no row with the id {_shown(ours, row)} of {has.table.place(row)} "
        f"({counted(len(absent), 'id')} missing in all). Every file must hold the same ids in "
        f"{listed(has.columns)}.{hint}"
    )


def _side_by_side(columns: Sequence[pa.Array]) -> pa.Array:
    filled = [column.fill_null("") for column in columns]
    return filled[0] if len(filled) == 1 else pc.binary_join_element_wise(*filled, _BETWEEN)


def _shown(keys: pa.Array, row: int) -> str:
    return listed(keys[row].as_py().split(_BETWEEN.as_py()))


def check_lengths(tables: Sequence[Table]) -> int:
    """The number of rows in files that are matched by position."""
    first, *others = (table.count_rows() for table in tables)
    for table, rows in zip(tables[1:], others, strict=True):
        if rows != first:
            hint = " Its rows and columns seem swapped." if len(table.names) == first else ""
            raise InputError(
                f"{table.name} has {counted(rows, 'row')}, but {tables[0].name} has {first:,}. "
                "Files that share no id are matched by position, so they must have the same "
                f"rows.{hint}"
            )
    return first
