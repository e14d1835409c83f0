"""Several files as one table, matched on an id."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._errors import InputError
from pacblend._tables.arrays import flags_of, number_array, text_array, values_of
from pacblend._tables.names import joined_names, qualified_names
from pacblend._tables.numbers import Notation
from pacblend._tables.source import Chunk, Request, Source
from pacblend._tables.table import Table
from pacblend._text import counted, listed
from pacblend._types import Array

_BATCH_ROWS = 65_536


class JoinedSource(Source):
    """The rows of the first file, in its order. The columns of a pass are held in memory."""

    edited = False  # each file is checked on its own

    def __init__(self, sources: Sequence[Source], paths: Sequence[str], id: str) -> None:
        self._sources, self._tables = sources, [Table(source, id) for source in sources]
        self._ids = [table.resolve(id) for table in self._tables]
        self.name = f"the join of {listed(paths)}"
        self.files = [file for source in sources for file in source.files]
        columns = [
            (path, [name for name in source.names if name != own_id])
            for path, source, own_id in zip(paths, sources, self._ids, strict=True)
        ]
        self._homes = {self._ids[0]: (0, self._ids[0])}
        self.aliases = {}
        for k, renamed in enumerate(joined_names(columns)):
            for column, name in renamed.items():
                if name in self._homes:
                    raise InputError(
                        f"{paths[self._homes[name][0]]} and {paths[k]} would both give a column "
                        f"{name!r}. Name each file once, or rename a file or a column."
                    )
                self._homes[name] = (k, column)
            own = {column: column for column in renamed} | qualified_names(*columns[k])
            self.aliases = {alias: renamed[c] for alias, c in own.items()} | self.aliases
        self.names = list(self._homes)
        self.originals = {name: column for name, (_, column) in self._homes.items()}
        self.marked = {
            name: sources[k].marked[column]
            for name, (k, column) in self._homes.items()
            if column in sources[k].marked
        }
        self.rows = len(self._orders[0])

    @cached_property
    def _orders(self) -> list[Array]:
        """For each file, the position there of each row of the first."""
        keys = [self._keys(k) for k in range(len(self._tables))]
        for k in range(1, len(keys)):
            self._check_covers(keys, 0, k)
            if len(keys[k]) > len(keys[0]):
                self._check_covers(keys, k, 0)
        return [values_of(pc.index_in(keys[0], own)) for own in keys]

    def _keys(self, k: int) -> pa.Array:
        table, id = self._tables[k], self._ids[k]
        keys = _as_cells(table.read([], [id])[id]).cast(pa.large_string())
        firsts = values_of(pc.index_in(keys, keys))
        repeats = np.flatnonzero(firsts != np.arange(len(keys)))
        if len(repeats):
            row = int(repeats[0])
            raise InputError(
                f"{table.place(row)}, column {id!r}: the id {keys[row].as_py()!r} is repeated from "
                f"{table.place(int(firsts[row]))} ({counted(len(repeats), 'repeat')} in all). "
                "Each id must appear once in each file."
            )
        return keys

    def _check_covers(self, keys: Sequence[pa.Array], has: int, lacks: int) -> None:
        absent = np.flatnonzero(~flags_of(pc.is_in(keys[has], keys[lacks])))
        if len(absent):
            row = int(absent[0])
            hint = ""
            if len(absent) == len(keys[has]):
                hint = f" Ids are compared as text, and its first is {keys[lacks][0].as_py()!r}."
            raise InputError(
                f"{self._tables[lacks].name} has no row with the id {keys[has][row].as_py()!r} of "
                f"{self._tables[has].place(row)} ({counted(len(absent), 'id')} missing in all). "
                f"Every file must hold the same ids.{hint}"
            )

    def sample(self) -> dict[str, list[str]]:
        samples = [source.sample() for source in self._sources]
        return {name: samples[k][column] for name, (k, column) in self._homes.items()}

    def chunks(self, request: Request) -> Iterator[Chunk]:
        numeric = self._gathered(request.numeric, request, as_numbers=True)
        labels = self._gathered(request.labels, request, as_numbers=False)
        total = len(self._orders[0])
        for start in range(0, total, _BATCH_ROWS):
            rows = slice(start, min(start + _BATCH_ROWS, total))
            yield Chunk(
                start,
                rows.stop - start,
                {name: cells[rows] for name, cells in numeric.items()},
                {name: cells[rows] for name, cells in labels.items()},
                Notation.PLAIN,
            )

    def _gathered(
        self, names: Sequence[str], request: Request, as_numbers: bool
    ) -> dict[str, pa.Array]:
        """These columns from their files, in the first file's order."""
        wanted: dict[int, dict[str, str]] = {}
        for name in names:
            k, column = self._homes[name]
            wanted.setdefault(k, {})[column] = name
        gathered = {}
        for k, own in wanted.items():
            missing_ok = [column for column, name in own.items() if name in request.missing_ok]
            numeric, labels = (list(own), []) if as_numbers else ([], list(own))
            for column, values in self._tables[k].read(numeric, labels, missing_ok).items():
                gathered[own[column]] = _as_cells(values[self._orders[k]])
        return gathered

    def place(self, row: int) -> str:
        return self._tables[0].place(row)

    def place_of_cell(self, row: int, column: str) -> str:
        k, _ = self._homes[column]
        return self._tables[k].place(int(self._orders[k][row]))

    def check_unchanged(self) -> None:
        for source in self._sources:
            source.check_unchanged()


def _as_cells(values: Array) -> pa.Array:
    return number_array(values) if values.dtype.kind in "fi" else text_array(values.tolist())
