"""What every file format provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import pyarrow as pa

from pacblend._tables.files import File
from pacblend._tables.numbers import Notation


@dataclass(frozen=True)
class Request:
    """The columns wanted from a pass."""

    numeric: Sequence[str]
    labels: Sequence[str] = ()
    missing_ok: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows as the file has them: numbers where that is certain, otherwise text."""

    start: int
    rows: int
    numeric: dict[str, pa.Array]
    labels: dict[str, pa.Array]
    notation: Notation


class Source(ABC):
    name: str
    names: list[str]
    files: list[File]
    start = 0
    rows: int | None = None
    #: Whether people edit this format, so that it may spell out "NA" or end in a row of totals.
    edited: bool = True
    empty_cell = "the cell is empty"
    #: Columns that the file itself marks as no model, with the reason.
    marked: Mapping[str, str] = MappingProxyType({})
    #: In a join: further names for columns, and each column's name in its own file.
    aliases: Mapping[str, str] = MappingProxyType({})
    originals: Mapping[str, str] = MappingProxyType({})

    @abstractmethod
    def sample(self) -> dict[str, list[str]]:
        """The first cells of each column, as text."""

    @abstractmethod
    def chunks(self, request: Request) -> Iterator[Chunk]:
        """One pass over the rows."""

    @abstractmethod
    def place(self, row: int) -> str:
        """The file, and where its own editor shows this row of data (counted from 0)."""

    @property
    def path(self) -> str:
        """The path as the user gave it."""
        return self.name

    def place_of_cell(self, row: int, column: str) -> str:
        return self.place(row)

    def pieces(self) -> Sequence["Source"]:
        """Runs of rows that can be read apart, if the format allows it."""
        return ()

    def whole(self) -> "Source":
        """The table that this is a piece of."""
        return self

    def check_unchanged(self) -> None:
        for file in self.files:
            file.check_unchanged()


def sample_rows(columns: int) -> int:
    """How many rows to look at when judging what the columns hold."""
    return max(12, min(200, 100_000 // max(1, columns)))
