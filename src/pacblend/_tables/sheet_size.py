"""Refusing a workbook that would take far more memory than its table does."""

import re
import zipfile
from contextlib import suppress
from xml.etree import ElementTree

from pacblend._errors import InputError
from pacblend._tables.files import File
from pacblend._tables.options import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

_FILLED = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>(?!</)')
_HARMLESS_SPAN = 2_000_000
_SPAN_PER_CELL = 20


def check_size(file: File) -> None:
    size = file.size
    if zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{file.name} unpacks to {size >> 20:,} MB, over the limit of "
            f"{MAX_WORKBOOK_BYTES >> 20:,} MB for a workbook. Save it as CSV or Parquet."
        )


def check_cells(file: File, sheet: str, span: int) -> None:
    if span > MAX_SHEET_CELLS:
        raise InputError(
            f"{file.name}, sheet {sheet!r}: it spans more than {MAX_SHEET_CELLS:,} cells, the "
            "limit. Save it as CSV or Parquet."
        )


def check_span(file: File, sheet: str) -> None:
    """calamine holds the whole rectangle around a sheet's cells, so look before it loads one."""
    filled, rightmost, lowest = 0, (0, b"", b""), (b"", b"0")
    for filled, cell in enumerate(_FILLED.finditer(_xml_of(file, sheet)), 1):  # noqa: B007
        rightmost, lowest = max(rightmost, (len(cell[1]), cell[1], cell[2])), (cell[1], cell[2])
    width = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(rightmost[1])))
    span = width * int(lowest[1])
    if span > max(_HARMLESS_SPAN, _SPAN_PER_CELL * filled):
        ends = dict.fromkeys(b"".join(cell).decode() for cell in (rightmost[1:], lowest))
        raise InputError(
            f"{file.name}, sheet {sheet!r}: its {filled:,} cells reach as far as "
            f"{' and '.join(ends)}. Delete what lies far from the table."
        )
    check_cells(file, sheet, span)


def _xml_of(file: File, sheet: str) -> bytes:
    """The sheet's part of an xlsx file, or nothing for other formats."""
    unlike_xlsx = (zipfile.BadZipFile, KeyError, StopIteration, ElementTree.ParseError)
    with suppress(*unlike_xlsx), zipfile.ZipFile(file.path) as archive:
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        entry = next(entry for entry in sheets if entry.get("name") == sheet)
        link = next(value for key, value in entry.items() if key.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part = next(entry.attrib["Target"] for entry in links if entry.get("Id") == link)
        return archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
    return b""
