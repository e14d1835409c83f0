"""One sheet of a workbook, held in memory."""

import zipfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from pacblend._errors import InputError, RowError
from pacblend._spellings import folded
from pacblend._tables.files import File
from pacblend._tables.layout import find_header, name_columns
from pacblend._tables.names import not_found
from pacblend._tables.numbers import MARKS, Notation, is_number, settled_notation
from pacblend._tables.options import ReadOptions
from pacblend._tables.sheet_size import check_cells, check_size, check_span
from pacblend._tables.source import Chunk, Request, TableSource, sample_rows
from pacblend._tables.spelling import texts
from pacblend._tables.totals import summary_cause, summary_label
from pacblend._text import listed


class WorkbookSource(TableSource):
    streams = False
    empty_cell = "the cell is empty, or holds an error such as #N/A"  # calamine gives both as ""

    def __init__(self, file: File, options: ReadOptions) -> None:
        self.files = [file]
        sheet, numbered = _read_sheet(file, options.sheet)
        self.name = f"{file.name}, sheet {sheet!r}"
        if not numbered:
            raise InputError(f"{self.name} is empty.")
        head = {n: _shown(row) for n, row in numbered[: 40 + sample_rows(len(numbered[0][1]))]}
        at = find_header([head.get(n, []) for n in range(max(head) + 1)])
        self._head = [row for n, row in head.items() if n > at]
        if not self._head:
            raise InputError(f"{self.name} has a header but no rows.")
        self._positions = name_columns(head[at], self._head, f"{self.name}, row {at:,}")
        self._numbers, self._body = zip(*(pair for pair in numbered if pair[0] > at), strict=True)
        self.names, self.rows = list(self._positions), len(self._body)
        written = texts([cell for row in self._body for cell in row if isinstance(cell, str)])
        given = MARKS[options.decimal] if options.decimal else None
        self._notation = given or settled_notation([written]) or Notation.PLAIN

    @property
    def path(self) -> str:
        return self.files[0].name

    def sample(self) -> dict[str, list[str]]:
        return {name: [row[j] for row in self._head] for name, j in self._positions.items()}

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for number, row in enumerate(self._body):
            first = next(cell for cell in row if cell != "")
            is_word = isinstance(first, str) and first not in request.declared
            if is_word and summary_label(_shown(row[: row.index(first) + 1]), self._head):
                raise RowError(summary_cause(first.strip()), number)
        cells = {name: _as_labels(self._column(name)) for name in (*request.labels, *request.kept)}
        cells |= {name: self._as_numbers(self._column(name)) for name in request.numeric}
        yield Chunk(0, len(self._body), cells, self._notation)

    def _column(self, name: str) -> list[Any]:
        j = self._positions[name]
        return [row[j] for row in self._body]

    def _as_numbers(self, cells: list[Any]) -> pa.Array:
        if all(map(_is_stored_number, cells)):
            return pa.array(np.array(cells, float))
        mark = self._notation.mark  # stored numbers join the text in its own notation, exactly
        return texts(
            [f"{c:.17e}".replace(".", mark) if _is_stored_number(c) else str(c) for c in cells]
        )

    def place(self, row: int) -> str:
        return f"{self.name}, row {self._numbers[row]:,}"


def _is_stored_number(cell: Any) -> bool:
    return type(cell) in (float, int)


def _is_whole(cell: Any) -> bool:
    return _is_stored_number(cell) and abs(cell) <= 2**53 and cell == int(cell)


def _shown(cells: Sequence[Any]) -> list[str]:
    return [str(int(cell)) if _is_whole(cell) else str(cell).strip() for cell in cells]


def _as_labels(cells: list[Any]) -> pa.Array:
    if all(map(_is_whole, cells)):
        return pa.array(np.array(cells, np.int64))
    return texts(_shown(cells))


def _read_sheet(file: File, wanted: str | None) -> tuple[str, list[tuple[int, list[Any]]]]:
    """The sheet's name, and its rows that hold anything, each with its number."""
    try:
        check_size(file)
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            name = _only_table(workbook, file) if wanted is None else _named(workbook, file, wanted)
            sheet = _sheet(workbook, file, name)
            rows = enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0])
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Cannot read {file.name} as a workbook: it is damaged, too large, has a password "
            f"or is something else ({error})."
        ) from error
    return name, [(n, row) for n, row in rows if any(str(cell).strip() for cell in row)]


def _sheet(workbook: CalamineWorkbook, file: File, name: str) -> CalamineSheet:
    check_span(file, name)
    sheet = workbook.get_sheet_by_name(name)
    check_cells(file, name, sheet.height * sheet.width)
    return sheet


def _named(workbook: CalamineWorkbook, file: File, wanted: str) -> str:
    names = workbook.sheet_names
    known = {str(number): name for number, name in enumerate(names, 1)}
    known |= {folded(name): name for name in names}
    if wanted not in names and folded(wanted) not in known:
        raise not_found(file.name, "sheet", wanted, names)
    return wanted if wanted in names else known[folded(wanted)]


def _only_table(workbook: CalamineWorkbook, file: File) -> str:
    """The one visible sheet, or the one that holds a table of numbers beside sheets of notes."""
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    tables = (
        names if len(names) == 1 else [n for n in names if _has_numbers(_sheet(workbook, file, n))]
    )
    if len(tables) != 1:
        raise InputError(
            f"{file.name} has the sheets {listed(workbook.sheet_names)}. Choose one with --sheet."
        )
    return tables[0]


def _has_numbers(sheet: CalamineSheet) -> bool:
    rows = sheet.to_python(nrows=60)
    return sum(any(map(is_number, _shown(row))) for row in rows) >= 3
