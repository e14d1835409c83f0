"""Feather and JSON lines, which pyarrow reads whole."""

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
            raise InputError(
                f"Cannot read {file.name} as JSON lines ({error}). {_ONE_A_LINE}"
            ) from error
        if table.num_rows == 1 and all(map(pa.types.is_nested, table.schema.types)):
            raise InputError(f"{file.name} holds one object, not a table. {_ONE_A_LINE}")
        super().__init__(file, table, options)

    def place(self, row: int) -> str:
        with opened(self._file, self._encoding) as stream:
            lines = stream.read().splitlines()
        numbers = (number for number, line in enumerate(lines, 1) if line.strip())
        return f"{self.name}, line {next(islice(numbers, row, None), len(lines)):,}"
