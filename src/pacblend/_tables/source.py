"""What every file format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from pacblend._columns import Reason
from pacblend._tables.files import File
from pacblend._tables.numbers import Notation
from pacblend._types import Array

_BATCH_ROWS = 65_536


@dataclass(frozen=True)
class Request:
    """The columns wanted from a pass."""

    numeric: Sequence[str]
    labels: Sequence[str] = ()
    missing_ok: frozenset[str] = frozenset()
    kept: Sequence[str] = ()  # wanted just as the file has them
    declared: frozenset[str] = frozenset()  # real labels, whatever they look like
    at_once: bool = False  # whether the caller will hold all the rows anyway

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.numeric, *self.labels, *self.kept]))

    def runs(self, rows: int) -> Iterator[slice]:
        """The chunks in which to hand over a table that is in memory."""
        size = rows if self.at_once else _BATCH_ROWS
        return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as the file has them: numbers where that is certain, otherwise text."""

    start: int
    rows: int
    cells: dict[str, pa.Array]
    notation: Notation
    checked: dict[str, Array] | None = None  # a join's numbers and labels, which need no more work


class TableSource(ABC):
    name: str
    names: list[str]
    files: list[File]
    start = 0
    rows: int | None = None
    #: Whether people edit this format, so that it may spell out "NA" or end in a row of totals.
    edited: bool = True
    empty_cell = "the cell is empty"
    #: Whether a pass needs less memory than the columns that it reads.
    streams: bool = True
    #: For a file that does not name its columns, a sentence that says so.
    nameless: str | None = None
    #: Columns that the file itself marks as no model, with the reason.
    marked: Mapping[str, Reason] = {}
    #: What the user should know of how the rows were put together.
    remarks: Sequence[str] = ()
    #: In a join: the columns that it is on, further names for columns, the files that share such a
    #: name, each column's name in its own file, and why a column's file shows it to be no model.
    keys: Sequence[str] = ()
    aliases: Mapping[str, str] = {}
    rivals: Mapping[str, Sequence[str]] = {}
    originals: Mapping[str, str] = {}
    beside: Mapping[str, Reason] = {}

    @abstractmethod
    def sample(self) -> dict[str, list[str]]:
        """The first cells of each column, as text."""

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]:
        """One pass over the rows."""

    @abstractmethod
    def place(self, row: int) -> str:
        """The file, and where its own editor shows this row of data (counted from 0)."""

    @cached_property
    def first_cells(self) -> dict[str, list[str]]:
        return self.sample()

    @property
    def path(self) -> str:
        """The path as the user gave it."""
        return self.name

    def place_of_cell(self, row: int, column: str) -> str:
        return self.place(row)

    def pieces(self) -> Sequence["TableSource"]:
        """Runs of rows that can be read apart, if the format allows it."""
        return ()

    def whole(self) -> "TableSource":
        """The table that this is a piece of."""
        return self

    def check_unchanged(self) -> None:
        for file in self.files:
            file.check_unchanged()


def sample_rows(columns: int) -> int:
    """How many rows to look at when judging what the columns hold."""
    return max(12, min(200, 100_000 // max(1, columns)))
