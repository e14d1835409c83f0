"""Feather and JSON lines, which pyarrow reads whole."""

import json
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.json

from pacblend._errors import InputError
from pacblend._machine import require_memory
from pacblend._tables.files import File
from pacblend._tables.options import MAX_LINE_BYTES, ReadOptions
from pacblend._tables.stored import HeldSource
from pacblend._tables.text import find_encoding, opened

_ONE_A_LINE = 'Give one object for each row, a line each, as to_json(orient="records", lines=True).'


def _check_memory(file: File) -> None:
    require_memory(2 * file.size, f"Reading {file.name}", "Save it as Parquet, which streams.")


class FeatherSource(HeldSource):
    def __init__(self, file: File, options: ReadOptions) -> None:
        _check_memory(file)
        try:
            with pa.OSFile(str(file.path)) as stream:
                is_file = stream.read(6) == b"ARROW1"
                stream.seek(0)
                table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(stream).read_all()
            table.validate(full=True)
        except MemoryError:
            raise
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise InputError(f"Cannot read {file.name} as Feather: {error}") from error
        super().__init__(file, table, options)


class JsonLinesSource(HeldSource):
    empty_cell = "the value is null or absent"

    def __init__(self, file: File, options: ReadOptions) -> None:
        _check_memory(file)
        self._file, self._encoding = file, find_encoding(file, options.encoding)
        blocks = pyarrow.json.ReadOptions(block_size=MAX_LINE_BYTES)
        try:
            with opened(file, self._encoding) as stream:
                table = pyarrow.json.read_json(stream, blocks)
            table.validate(full=True)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            cause = f"Cannot read {file.name} as JSON lines ({error})."
            raise InputError(f"{self._first_fault() or cause} {_ONE_A_LINE}") from error
        if table.num_rows == 1 and all(map(pa.types.is_nested, table.schema.types)):
            raise InputError(f"{file.name} holds one object, not a table. {_ONE_A_LINE}")
        super().__init__(file, table, options)

    def _lines(self) -> Iterator[tuple[str, bytes]]:
        """Each line that is not blank, after its place."""
        with opened(self._file, self._encoding) as stream:
            lines = enumerate(stream.read().splitlines(), 1)
        return ((f"{self._file.name}, line {n:,}", line) for n, line in lines if line.strip())

    def _first_fault(self) -> str | None:
        """pyarrow does not say where it is."""
        kinds: dict[str, type] = {}
        for place, line in self._lines():
            try:
                row = json.loads(line, parse_int=float, parse_constant=_no_number)
            except (ValueError, RecursionError) as error:
                return f"{place}: this is not JSON ({getattr(error, 'msg', error)})."
            if not isinstance(row, dict):
                return f"{place}: this is not an object."
            for name, value in row.items():
                if value is not None and kinds.setdefault(name, type(value)) is not type(value):
                    return f"{place}, column {name!r}: its type is not that of the rows above."
        return None

    def place(self, row: int) -> str:
        return next(islice(self._lines(), row, None), (self.name,))[0]


def _no_number(word: str) -> float:
    raise ValueError(f"{word} is no number")
