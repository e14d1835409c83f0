"""What is known of a table's columns before its rows are read, for a file and a frame alike."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from pacblend._columns import Reason
from pacblend._data.arrays import column_names, with_text_names

FRAME = "X"  # what messages call a table that was passed in Python


class Header:
    """The columns' names and first cells, and the column that a name as typed means."""

    name: str
    names: Sequence[str]
    first_cells: Mapping[str, Sequence[str]]
    marked: Mapping[str, str]
    find: Callable[[str], str | None]
    column: Callable[[str], str]
    # Only files can lack names, or be joined.
    nameless: str | None = None
    keys: Sequence[str] = ()
    aliases: Mapping[str, str] = {}
    rivals: Mapping[str, Sequence[str]] = {}
    originals: Mapping[str, str] = {}
    beside: Mapping[str, str] = {}
    model_files: Sequence[str] = ()  # the columns that are named after a file of predictions
    labels_are_text = False  # so that an array's classes are in the order 0, 1, 10, 11, 2

    @staticmethod
    def of(table: Any) -> "Header":
        """Of a `Table`, or of a pandas, Polars or Arrow frame."""
        if isinstance(table, Header):
            return table
        return _OfFrame(table) if is_frame(table) else _OfFiles(table)

    def columns_of(self, name: str) -> list[str]:
        """The column that a name means. A model's name stands for all its classes' columns."""
        per_class = (
            [] if name in self.names else [c for c in self.names if c.startswith(f"{name}:")]
        )
        return per_class or [self.column(name)]


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns")


class _OfFiles(Header):
    def __init__(self, table: Any) -> None:
        self._table, source = table, table.source
        self.name, self.names, self.keys = table.name, table.names, table.keys
        self.find, self.column = table.find, table.column
        self.marked, self.nameless, self.rivals = source.marked, source.nameless, source.rivals
        self.originals, self.beside = source.originals, source.beside
        self.model_files = getattr(source, "model_files", ())
        self.labels_are_text = getattr(source, "labels_are_text", False)

    @cached_property
    def first_cells(self) -> Mapping[str, Sequence[str]]:  # type: ignore[override]
        return self._table.sample  # type: ignore[no-any-return]

    @cached_property
    def aliases(self) -> Mapping[str, str]:  # type: ignore[override]
        return self._table.aliases  # type: ignore[no-any-return]


class _OfFrame(Header):
    name = FRAME

    def __init__(self, frame: Any) -> None:
        from pacblend._tables.names import Names

        self._frame = with_text_names(frame)
        self.names = column_names(self._frame) or []
        lookup = Names(self)
        self.find, self.column = lookup.find, lookup.column

    @cached_property
    def _first_rows(self) -> Any:
        return nw.from_native(self._frame, eager_only=True).head(_sample_rows(len(self.names)))

    @cached_property
    def marked(self) -> Mapping[str, str]:  # type: ignore[override]
        kinds = self._first_rows.schema.items()
        return {name: reason for name, kind in kinds if (reason := _by_type(kind))}

    @cached_property
    def first_cells(self) -> Mapping[str, Sequence[str]]:  # type: ignore[override]
        columns = self._first_rows.to_dict(as_series=False).items()
        return {name: [] if name in self.marked else _as_text(cells) for name, cells in columns}


def first_cells(values: Any, columns: int) -> list[str]:
    """Those of an array that goes with a table of so many columns."""
    return _as_text(np.atleast_1d(np.asarray(values))[: _sample_rows(columns)].ravel().tolist())


def _as_text(cells: list[Any]) -> list[str]:
    return ["" if cell is None or cell is np.nan else str(cell).strip() for cell in cells]


def _by_type(kind: Any) -> Reason | None:
    if kind.is_temporal():
        return Reason.DATES
    return Reason.NESTED if kind.is_nested() else None


def _sample_rows(columns: int) -> int:
    from pacblend._tables.source import sample_rows

    return sample_rows(columns)
