"""CSV and its relatives. pyarrow cuts the cells, which stay text until a column is used."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import Any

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
from pacblend._tables.source import Chunk, Request, TableSource, sample_rows
from pacblend._tables.spelling import has_byte, texts, to_numpy
from pacblend._tables.text import (
    QUOTED,
    damaged,
    find_encoding,
    find_separator,
    native_stream,
    records,
    wrong_encoding,
)
from pacblend._tables.totals import LAST_ROWS, summary_cause, summary_label
from pacblend._text import counted

BLOCK_BYTES = 4 * 2**20  # a record must fit in one, and pyarrow reads 32 ahead
_BYTES_PER_COLUMN = 2000
_MOST_HEAD_ROWS = 100_000
_SPACE = "[ \t\xa0\x1a]"


class DelimitedSource(TableSource):
    _quotes_close = False  # until the whole file has been checked

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.name, self.files, self._decimal = file.name, [file], options.decimal
        self._encoding = find_encoding(file, options.encoding)
        self._separator = find_separator(file, self._encoding, options.separator)
        mark = re.escape(self._separator)
        self._quoted = re.compile(rf"(?<![^{mark}])(?:(?!{mark}) )*+({QUOTED})")
        self._blank = _blank(self._separator)
        lines, head = zip(*self._head(), strict=True)
        rows = self._cells(head)
        for line, row in zip(lines, rows, strict=True):
            if max(map(len, row)) > MAX_CELL_CHARACTERS:
                limit = f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters"
                raise InputError(f"{self.name}, line {line:,}: {limit}.")
        if not any(map(any, rows)):
            raise InputError(f"{self.name} is empty.")
        at = find_header(rows)
        place = f"{self.name}, line {lines[at]:,}"
        if "\ufffd" in head[at] and options.encoding:  # a detected encoding fits the first lines
            raise wrong_encoding(place, self._encoding)
        header, start = without_comment_mark(rows[at], rows[-1]), at + 1
        if is_first_row(header, rows[start:]):
            header, start = unnamed_columns(self.name, len(header)), at
            self.nameless = no_header(place)
        self._width = len(header)
        body = [i for i in range(start, len(rows)) if not self._is_blank(head[i])]
        if not body:
            raise InputError(f"{self.name} has a header but no rows.")
        self._first_line, self._body = lines[body[0]], [rows[i] for i in body]
        self._head_size = sum(map(len, head[: body[0] + 1]))
        self._padded = any(self._unpadded(head[i]) != head[i] for i in (at, *body))
        header = fit_header(header, self._body, head[body[0]].startswith('"'))
        self._width = len(header)
        self._positions = (
            {name: j for j, name in enumerate(header) if name}
            if self.nameless
            else name_columns(header, self._body, place)
        )
        self.names = list(self._positions)

    def _records(self) -> Iterator[tuple[int, str]]:
        return records(self.files[0], self._encoding, self._separator)

    def _rows(self) -> Iterator[tuple[int, str]]:
        """The records of data. This is slow, and for messages."""
        below = (pair for pair in self._records() if pair[0] >= self._first_line)
        return (pair for pair in below if not self._is_blank(pair[1]))

    def _is_blank(self, record: str) -> bool:
        """In a single column, "" is how an empty cell is written."""
        return bool(self._blank.fullmatch(record)) and not (self._width == 1 and '"' in record)

    def _unpadded(self, record: str) -> str:
        """pyarrow takes a quote after a space for part of the cell."""
        return self._quoted.sub(r"\1", record) if ' "' in record else record

    def _count_cells(self, record: str) -> int:
        bare = self._quoted.sub("", record) if '"' in record else record
        return 1 + bare.count(self._separator)

    def _head(self) -> Iterator[tuple[int, str]]:
        """The first records: any titles, the header, and a sample of rows."""
        filled = widest = 0
        for line, record in islice(self._records(), _MOST_HEAD_ROWS):
            yield line, record
            check_width(width := self._count_cells(record), self.name)
            if width > 2 * widest:  # what came before were titles
                filled = 0
            filled, widest = filled + (not self._blank.fullmatch(record)), max(widest, width)
            if filled > sample_rows(widest):
                return

    def _cells(self, written: Sequence[str]) -> list[list[str]]:
        """Records of any widths. pyarrow takes one width at a time."""
        by_width, rows = defaultdict(list), dict[int, list[str]]()
        for i, record in enumerate(written):
            by_width[self._count_cells(record)].append(i)
        for width, positions in by_width.items():
            lines = (self._unpadded(written[i]).rstrip("\r\n") or '""' for i in positions)
            data = "\n".join(["", *lines, ""]).encode()
            table = pyarrow.csv.read_csv(pa.py_buffer(data), *self._options(width, len(data)))
            columns = [[cell.strip() for cell in column.to_pylist()] for column in table.columns]
            rows.update(zip(positions, map(list, zip(*columns, strict=True)), strict=True))
        return [rows[i] for i in range(len(written))]

    def _options(self, width: int, block: int, skip: int = 0) -> list[Any]:
        names = list(map(str, range(width)))
        return [
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skip, block_size=block, use_threads=False
            ),
            _parsing(self._separator),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,  # a column that is not used may hold anything
            ),
        ]

    def sample(self) -> dict[str, list[str]]:
        rows = [row for row in self._body if len(row) == self._width] or [[""] * self._width]
        return {name: [row[j] for row in rows] for name, j in self._positions.items()}

    def _batches(self) -> Iterator[pa.RecordBatch]:
        """Every column of the rows that are not blank."""
        block = max(BLOCK_BYTES, 4 * self._head_size, min(_BYTES_PER_COLUMN * self._width, 2**25))
        if self._padded:  # typed by hand, so short
            copy = pa.BufferOutputStream()
            copy.writelines(self._unpadded(record).encode() for _, record in self._rows())
            stream, skip = copy.getvalue(), 0
        else:
            stream, skip = native_stream(self.files[0], self._encoding), self._first_line - 1
        try:
            for batch in pyarrow.csv.open_csv(stream, *self._options(self._width, block, skip)):
                self._check_quotes(batch)
                if len(batch := self._without_blanks(batch)):
                    yield batch
        except pa.ArrowInvalid as error:
            raise self._ragged_row() or InputError(f"Cannot read {self.name}: {error}") from None
        except OSError as error:
            raise damaged(self.files[0], error) from error

    def _check_quotes(self, batch: pa.RecordBatch) -> None:
        """A line break in a cell may be real, or an open quote may have swallowed rows."""
        if not self._quotes_close and any(has_byte(column, b"\r\n") for column in batch.columns):
            deque(self._records(), 0)
            self._quotes_close = True

    def _without_blanks(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        blank, pattern = np.ones(len(batch), bool), f"^{_SPACE}{'+' if self._width == 1 else '*'}$"
        for column in batch.columns:
            blank &= to_numpy(pc.match_substring_regex(column, pattern))
            if not blank.any():
                return batch
        return batch.filter(~blank)

    def _ragged_row(self) -> RowError | None:
        for row, (_, record) in enumerate(self._rows()):
            if self._count_cells(record) != self._width:
                return RowError(self._why_ragged(self._cells([record])[0]), row)
        return None

    def _why_ragged(self, cells: list[str]) -> str:
        cause = f"the row has {counted(len(cells), 'cell')}, but the header has {self._width:,}."
        if word := summary_label(cells, self._body):
            return summary_cause(word)
        if cells[0].startswith("#"):
            return f"{cause} A row that starts with # is not a comment; remove it."
        if len(cells) > self._width:
            return f"{cause} A cell that contains {self._separator!r} needs quotes around it."
        return f"{cause} Complete the row, or remove it if it is a note."

    @cached_property
    def _notation(self) -> Notation:
        """One notation for the whole file, from the first cells that allow only one."""
        if self._decimal:
            return MARKS[self._decimal]
        if notation := settled_notation([texts([c for row in self._body for c in row])]):
            return notation
        for batch in self._batches():
            if notation := settled_notation(c for c in batch.columns if has_byte(c, b".,")):
                return notation
        return Notation.WHOLE if self._separator == ";" else Notation.PLAIN

    def chunks(self, request: Request) -> Iterator[Chunk]:
        notation = self._notation if request.numeric else Notation.PLAIN
        self._refuse_summaries(self._body, 0, request)
        start, last = 0, list[pa.RecordBatch]()
        for batch in self._batches():
            cells = {name: batch.column(self._positions[name]) for name in request.names}
            for name in {*request.labels, *request.kept}:
                self._check_encoding(cells[name], start)
                cells[name] = pc.utf8_trim_whitespace(cells[name])
            yield Chunk(start, len(batch), cells, notation)
            start, last = start + len(batch), [*last[-1:], batch]
        ends = pa.Table.from_batches(last)[-LAST_ROWS:].columns if last else []
        words = [[c.decode(errors="replace").strip() for c in _as_bytes(end)] for end in ends]
        rows = list(zip(*words, strict=True))
        self._refuse_summaries(rows, start - len(rows), request)
        self.rows = start

    def _check_encoding(self, cells: pa.Array, start: int) -> None:
        try:
            cells.validate(full=True)
        except pa.ArrowInvalid:
            valid = [cell.decode(errors="ignore").encode() == cell for cell in _as_bytes(cells)]
            raise wrong_encoding(self.place(start + valid.index(False)), self._encoding) from None

    def _refuse_summaries(
        self, rows: Sequence[Sequence[str]], start: int, request: Request
    ) -> None:
        for number, row in enumerate(rows, start):
            if (word := summary_label(row, self._body)) and word not in request.declared:
                raise RowError(summary_cause(word), number)

    def place(self, row: int) -> str:
        return f"{self.name}, line {next(islice(self._rows(), row, None), (0,))[0]:,}"


def _blank(separator: str) -> re.Pattern[str]:
    return re.compile(rf'(?:{_SPACE}|{re.escape(separator)}|"")*+[\r\n]*+')


@cache  # so that the handler is never released on one of pyarrow's threads
def _parsing(separator: str) -> pyarrow.csv.ParseOptions:
    is_blank = _blank(separator).fullmatch
    return pyarrow.csv.ParseOptions(
        delimiter=separator,
        newlines_in_values=True,
        invalid_row_handler=lambda row: "skip" if is_blank(row.text) else "error",
    )


def _as_bytes(cells: pa.Array) -> list[bytes]:
    return cells.cast(pa.binary()).to_pylist()
