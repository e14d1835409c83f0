"""CSV and its relatives."""

import csv
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pacblend._errors import InputError, RowError
from pacblend._tables.files import File
from pacblend._tables.layout import (
    check_width,
    find_header,
    fit_header,
    is_first_row,
    name_columns,
    no_header,
    unnamed_columns,
    without_comment_mark,
)
from pacblend._tables.numbers import MARKS, Notation, settled_notation
from pacblend._tables.options import MAX_CELL_CHARACTERS, ReadOptions
from pacblend._tables.source import Chunk, Request, Source, sample_rows
from pacblend._tables.spelling import texts, to_numpy
from pacblend._tables.text import Text, count_lines, find_encoding, find_separator, wrong_encoding
from pacblend._tables.totals import LAST_ROWS, summary_cause, summary_label
from pacblend._text import counted
from pacblend._types import Array

BLOCK_BYTES = 4 * 2**20
_BYTES_PER_COLUMN = 2000
_HEAD_BYTES = 2**17
_MOST_HEAD_ROWS = 100_000
_MOST_THREADS = 8


class DelimitedSource(Source):
    """Reads block by block: straight to floats where a block is clean, otherwise as text."""

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.name, self.files, self._decimal = file.name, [file], options.decimal
        encoding = find_encoding(file, options.encoding)
        self._text = Text(file, encoding, find_separator(file, encoding, options.separator))
        records, rows = self._head()
        at = find_header(rows)
        place = f"{self.name}, line {1 + sum(map(count_lines, records[:at])):,}"
        if "\ufffd".encode() not in records[at] and "\ufffd" in "".join(rows[at]):
            raise wrong_encoding(place, encoding)
        header, start = without_comment_mark(rows[at], rows[-1]), at + 1
        if is_first_row(header, rows[start:]):
            header, start = unnamed_columns(self.name, len(header)), at
            self.nameless = no_header(place)
        self._skipped_bytes = sum(map(len, records[:start]))
        self._skipped_lines = sum(map(count_lines, records[:start]))
        body = [i for i in range(start, len(rows)) if not self._text.is_blank(records[i])]
        if not body:
            raise InputError(f"{self.name} has a header but no rows.")
        self._body = [rows[i] for i in body]
        header = fit_header(header, self._body, records[body[0]].startswith(b'"'))
        self._width = len(header)
        self._positions = (
            {name: j for j, name in enumerate(header) if name}
            if self.nameless
            else name_columns(header, self._body, place)
        )
        self.names = list(self._positions)
        self._padded_quote = re.compile(rb'(?<![^%b\r\n]) +"' % re.escape(self._separator))
        self._pads_quotes = any(self._padded_quote.search(records[i]) for i in (at, body[0]))

    @property
    def _separator(self) -> bytes:
        return self._text.separator.encode()

    def _head(self) -> tuple[list[bytes], list[list[str]]]:
        """The first records and their cells: any titles, the header, and a sample of rows."""
        records: list[bytes] = []
        rows: list[list[str]] = []
        filled = width = 0
        blocks = self._text.blocks(_HEAD_BYTES)
        for record in (record for block, _ in blocks for record in self._text.records(block)):
            try:
                cells = self._text.cells(record)
            except csv.Error:
                line = 1 + sum(map(count_lines, records))
                raise InputError(f"{self.name}, line {line:,}: {_LONG_CELL}") from None
            records.append(record)
            rows.append(cells)
            check_width(len(cells), self.name)
            if len(cells) > 2 * width:  # what came before were titles
                filled = 0
            filled, width = filled + any(cells), max(width, len(cells))
            if filled > sample_rows(width) or len(rows) > _MOST_HEAD_ROWS:
                break
        if not any(map(any, rows)):
            raise InputError(f"{self.name} is empty.")
        return records, rows

    def sample(self) -> dict[str, list[str]]:
        rows = [row for row in self._body if len(row) == self._width] or [[""] * self._width]
        return {name: [row[j] for row in rows] for name, j in self._positions.items()}

    def _blocks(self) -> Iterator[tuple[bytearray, bool]]:
        """The blocks below the header. Wide tables get larger ones, to hold enough rows."""
        skip = self._skipped_bytes
        size = max(BLOCK_BYTES, min(_BYTES_PER_COLUMN * self._width, 2**27))
        for block, last in self._text.blocks(min(size, 20 * self.files[0].size + 2**16)):
            length = len(block)
            del block[:skip]
            skip = max(0, skip - length)
            if block:
                yield block, last

    @cached_property
    def _notation(self) -> Notation:
        """One notation for the whole file, from the first cells that allow only one."""
        if self._decimal:
            return MARKS[self._decimal]
        if notation := settled_notation([texts([c for row in self._body for c in row])]):
            return notation
        for block, _ in self._blocks():
            comma = b'"' if self._separator == b"," else b","
            if b"." in block or comma in block:
                try:
                    columns = self._as_text(block, self.names, 0).values()
                except InputError:  # the pass itself refuses this block, and knows the line
                    break
                if notation := settled_notation(columns):
                    return notation
        return Notation.WHOLE if self._separator == b";" else Notation.PLAIN

    def chunks(self, request: Request) -> Iterator[Chunk]:
        notation = self._notation if request.numeric else Notation.PLAIN
        self._refuse_summaries(self._body, 0, request)
        start = 0
        for block, last, columns in self._parsed(request, notation):
            if last:
                self._check_last_rows(block, start, request)
            if columns is None:
                columns = self._as_text(block, request.names, start)
            columns |= {name: pc.utf8_trim_whitespace(columns[name]) for name in request.kept}
            if rows := len(next(iter(columns.values()))):
                yield Chunk(start, rows, columns, notation)
            start += rows
        self.rows = start

    def _parsed(
        self, request: Request, notation: Notation
    ) -> Iterator[tuple[bytearray, bool, dict[str, pa.Array] | None]]:
        """Each block in turn with its clean columns, while threads parse the next few."""
        threads = min(pa.cpu_count(), _MOST_THREADS) if self._width <= 5000 else 1
        with ThreadPoolExecutor(threads) as pool:
            jobs = (
                (block, last, pool.submit(self._as_numbers, block, request, notation))
                for block, last in self._blocks()
            )
            ahead = deque(islice(jobs, 1))  # a glance wants no more
            while ahead:
                block, last, job = ahead.popleft()
                yield block, last, job.result()
                ahead.extend(islice(jobs, threads + 1 - len(ahead)))

    def _as_numbers(
        self, block: bytearray, request: Request, notation: Notation
    ) -> dict[str, pa.Array] | None:
        """The block's columns, unless some cell needs a closer look."""
        numeric = [name for name in request.numeric if name not in request.kept]
        if self._pads_quotes or (notation is Notation.WHOLE and b"." in block):
            return None
        kinds = dict.fromkeys(request.names, pa.string()) | dict.fromkeys(numeric, pa.float64())
        try:
            columns = self._parse(block, kinds, notation.mark)
        except pa.ArrowInvalid:
            return None
        return columns if _are_usable(columns, numeric, request.missing_ok) else None

    def _as_text(self, block: bytearray, names: Sequence[str], start: int) -> dict[str, pa.Array]:
        records = [
            record for record in self._text.records(block) if not self._text.is_blank(record)
        ]
        if not records:
            return dict.fromkeys(names, texts([]))
        data = b"".join(records)
        if self._pads_quotes:
            data = self._padded_quote.sub(b'"', data)
        try:
            return self._parse(data, dict.fromkeys(names, pa.string()), ".")
        except pa.ArrowInvalid as error:
            raise self._malformed(records, names, start, error) from error

    def _parse(
        self, data: bytes | bytearray, kinds: dict[str, pa.DataType], mark: str
    ) -> dict[str, pa.Array]:
        types = {str(self._positions[name]): kind for name, kind in kinds.items()}
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(self._width))),
                block_size=len(data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._text.separator, newlines_in_values=b'"' in data
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=["", "NA"],
                decimal_point=mark,
            ),
        )
        if not table.num_rows:
            return {name: pa.nulls(0, kind) for name, kind in kinds.items()}
        return {
            name: _in_one_piece(column) for name, column in zip(kinds, table.columns, strict=True)
        }

    def _malformed(
        self, records: list[bytes], names: Sequence[str], start: int, error: Exception
    ) -> InputError:
        """Which record pyarrow refused, and why."""
        for row, record in enumerate(records, start):
            try:
                cells = self._text.cells(record)
            except csv.Error:
                return RowError(_LONG_CELL, row)
            if len(cells) != self._width:
                return RowError(self._ragged(cells), row)
            if "\ufffd".encode() not in record and not record.isascii():
                for name in names:
                    if "\ufffd" in cells[self._positions[name]]:
                        return wrong_encoding(self.place(row), self._text.encoding)
        return InputError(f"Cannot read {self.name}: {error}")

    def _ragged(self, cells: list[str]) -> str:
        cause = f"the row has {counted(len(cells), 'cell')}, but the header has {self._width:,}."
        if word := summary_label(cells, self._body):
            return summary_cause(word)
        if cells[0].startswith("#"):
            return f"{cause} A row that starts with # is not a comment; remove it."
        if len(cells) > self._width:
            return f"{cause} A cell that contains {self._text.separator!r} needs quotes around it."
        return f"{cause} Complete the row, or remove it if it is a note."

    def _check_last_rows(self, block: bytearray, start: int, request: Request) -> None:
        tail = bytes(block[-max(2**14, 100 * self._width) :]).splitlines()[1:]
        lines = [line for line in tail[-100:] if not self._text.is_blank(line)][-LAST_ROWS:]
        try:
            if any(summary_label(self._text.cells(line), self._body) for line in lines):
                records = [r for r in self._text.records(block) if not self._text.is_blank(r)]
                rows = [self._text.cells(record) for record in records[-LAST_ROWS:]]
                self._refuse_summaries(rows, start + len(records) - len(rows), request)
        except csv.Error:  # a cell that long is no label
            return

    def _refuse_summaries(self, rows: list[list[str]], start: int, request: Request) -> None:
        for number, row in enumerate(rows, start):
            if (word := summary_label(row, self._body)) and word not in request.declared:
                raise RowError(summary_cause(word), number)

    def place(self, row: int) -> str:
        return f"{self.name}, line {next(islice(self._lines(), row, None), 0):,}"

    def _lines(self) -> Iterator[int]:
        """The line on which each row of data starts."""
        line = self._skipped_lines + 1
        for block, _ in self._blocks():
            quoted = b'"' in block
            for record in self._text.records(block):
                if not self._text.is_blank(record):
                    yield line
                line += count_lines(record) if quoted else 1


_LONG_CELL = f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters."


def _are_usable(
    columns: dict[str, pa.Array], numeric: list[str], missing_ok: frozenset[str]
) -> bool:
    """Whether the only gaps are those allowed, and no row is so bare that it may be blank."""
    if not numeric:
        return (
            pc.all(pc.match_substring_regex(next(iter(columns.values())), r"[[:graph:]]")).as_py()
            is True
        )
    bare: Array | bool = True
    for name in numeric:
        values = to_numpy(columns[name])
        if name not in missing_ok:
            if not np.isfinite(values).all():
                return False
            bare = False
        elif np.isinf(values).any():
            return False
        else:
            bare = bare & np.isnan(values)
    return not np.any(bare)


def _in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
