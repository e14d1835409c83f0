"""A text file as blocks of whole records in UTF-8."""

import codecs
import csv
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from pacblend._errors import InputError
from pacblend._tables.files import File
from pacblend._tables.numbers import is_number
from pacblend._tables.options import (
    CODECS,
    MAX_CELL_CHARACTERS,
    MAX_LINE_BYTES,
    TAB_SUFFIXES,
    suffixes_of,
)

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_DAMAGE = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def opened(file: File, encoding: str = "utf-8") -> Iterator[Any]:
    """The file's bytes, unpacked and turned from ``encoding`` into UTF-8."""
    suffix = PurePath(file.name).suffix.lower()
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(file.path.open("rb"))
            if suffix == ".zip":
                stream = _only_member(zipfile.ZipFile(stream), file.name)
            elif suffix == ".xz":
                stream = stack.enter_context(lzma.open(stream))
            elif suffix in CODECS:
                stream = pa.CompressedInputStream(stream, CODECS[suffix])
            if encoding != "utf-8":
                stream = pa.transcoding_input_stream(pa.input_stream(stream), encoding, "utf-8")
            yield stream
    except UnicodeError as error:
        raise wrong_encoding(file.name, encoding) from error
    except _DAMAGE as error:
        raise InputError(
            f"Cannot read {file.name}: it is damaged or cut short ({error})."
        ) from error


def _only_member(archive: zipfile.ZipFile, name: str) -> Any:
    members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
    if len(members) != 1:
        raise InputError(f"{name} holds {len(members)} files. Unpack it and name the table.")
    try:
        return archive.open(members[0].filename)
    except RuntimeError as error:  # a password, or a rare method of compression
        raise InputError(f"Cannot unpack {name}: {error}. Unpack it first.") from error


def wrong_encoding(place: str, encoding: str) -> InputError:
    return InputError(
        f"{place}: the text is not valid {encoding}. Name the encoding with --encoding, "
        "for example --encoding cp1252."
    )


def find_encoding(file: File, given: str | None) -> str:
    if given is None:
        import chardet

        with opened(file) as stream:
            given = chardet.detect(stream.read(200_000), include_encodings=_ENCODINGS)["encoding"]
        if given is None:
            raise InputError(
                f"{file.name} does not look like text. Other formats and compressed files need "
                "their usual suffix, and text in a rare encoding needs --encoding."
            )
        given = "utf-8" if given == "ascii" else given
    try:
        "".encode(given)
    except (LookupError, UnicodeError):
        raise InputError(f"Unknown --encoding {given!r}. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(given).name.removesuffix("-sig")


def find_separator(file: File, encoding: str, given: str | None) -> str:
    if given is not None:
        separator = _SEPARATOR_WORDS.get(given.lower(), given)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise InputError(f'--separator must be one character, "tab" or "space", not {given!r}.')
        return separator
    with opened(file, encoding) as stream:
        lines = stream.read(2**20).removeprefix(codecs.BOM_UTF8).splitlines()[:100]
    rows = [line.decode(errors="replace").replace("\0", "") for line in lines if line.strip()][:16]
    if not any(rows):
        raise InputError(f"{file.name} is empty.")
    if suffixes_of(file.name)[0] in TAB_SUFFIXES and any("\t" in row for row in rows):
        return "\t"
    if even := _even_separator(rows):
        return even
    from clevercsv import Detector

    sample = "\n".join(row[:240] for row in rows)  # the detector is slow on long lines
    dialect = Detector().detect(sample, delimiters=",;\t|")
    if dialect is None:
        raise InputError(f"Cannot tell what separates the cells of {file.name}. Use --separator.")
    return dialect.delimiter or ","  # a single column has none


def _even_separator(rows: list[str]) -> str | None:
    """The only separator that gives every line the same number of cells, if there is one."""
    rows = [rows[0].removeprefix("# "), *rows[1:]]  # as np.savetxt starts a header
    spaced = rows[-1].split(" ")
    numbers = all(map(is_number, spaced)) and not is_number(rows[-1])  # but 1 234 is one number
    try:
        widths = {
            mark: {len(cells) for cells in csv.reader(rows, delimiter=mark)}
            for mark in (",;\t| " if numbers else ",;\t|")
        }
    except csv.Error:
        return None
    even = [mark for mark, own in widths.items() if len(own) == 1 and own != {1}]
    return even[0] if len(even) == 1 else None


class Text:
    """Cuts a file between records. pyarrow parses the blocks; this only finds their ends."""

    def __init__(self, file: File, encoding: str, separator: str) -> None:
        self.file, self.encoding, self.separator = file, encoding, separator
        mark = re.escape(separator.encode())
        quoted = rb'(?<![^%b\r\n])"(?:[^"]++|"")*+" *(?![^%b\r\n])' % (mark, mark)
        inside = rb'(?<=[^%b\r\n])"' % mark  # as in 5" pipe
        self._well_quoted = re.compile(rb'(?:[^"]++|%b|%b)*+' % (quoted, inside))
        self._record = re.compile(rb'(?:[^"\r\n]++|%b|")*+(?:\r\n?|\n|\Z)' % quoted)
        gap = rb'(?:[ \t]|\xc2\xa0|"")*+' if separator not in " \t" else rb'(?:\xc2\xa0|"")*+'
        self._blank = re.compile(rb"(?:(?:%b%b)++%b|[ \t\x1a]*+)[\r\n]*+" % (gap, mark, gap))

    def blocks(self, size: int) -> Iterator[tuple[bytearray, bool]]:
        """Whole records, about ``size`` bytes at a time, and whether they are the last."""
        with opened(self.file, self.encoding) as stream:
            rest = bytearray(stream.read(3).removeprefix(codecs.BOM_UTF8))
            done = 0
            while True:
                block, ended = _filled(stream, rest, size)
                cut = self._cut(block, ended)
                if not cut and (block if ended else len(block) > MAX_LINE_BYTES):
                    raise self._endless(block, done)
                rest = block[cut:]
                del block[cut:]
                if block:
                    yield block, ended and not rest
                if ended and not rest:
                    return
                done += cut

    def _cut(self, block: bytearray, ended: bool) -> int:
        """The end of the last whole record."""
        end = len(block) if ended else _line_start(block, len(block) - 1)
        if b'"' not in block:
            return end
        while (good := self._quoted_until(block, end)) < end:
            end = _line_start(block, good)
            if self._quoted_until(block, end) < end:  # the line began inside an earlier cell
                return max(m.start() for m in self._record.finditer(block, 0, good) if m.group())
        return end

    def _quoted_until(self, block: bytearray, end: int) -> int:
        match = self._well_quoted.match(block, 0, end)
        return match.end() if match else 0

    def _endless(self, block: bytearray, offset: int) -> InputError:
        place = f"{self.file.name}, line {self._line_at(offset):,}"
        if self._quoted_until(block, len(block)) < len(block):
            return InputError(
                f'{place}: a quote (") opens a cell and is not closed at the end of that cell. '
                "Close it or remove it."
            )
        return InputError(f"{place}: the line is over the limit of {MAX_LINE_BYTES >> 20} MB.")

    def _line_at(self, offset: int) -> int:
        with opened(self.file, self.encoding) as stream:
            line, previous = 1, stream.read(3).removeprefix(codecs.BOM_UTF8)
            piece, previous = previous[:offset], b""
            while offset > 0:
                line += count_lines(piece) - (previous == b"\r" and piece[:1] == b"\n")
                offset, previous = offset - len(piece), piece[-1:]
                if not (piece := stream.read(min(offset, 2**20))):
                    break
        return line

    def records(self, block: bytes | bytearray) -> Iterator[bytes]:
        """Each record with its line end, blank ones too."""
        if b'"' not in block:
            return iter(bytes(block).splitlines(keepends=True))
        return (bytes(match.group()) for match in self._record.finditer(block) if match.group())

    def is_blank(self, record: bytes) -> bool:
        return bool(self._blank.fullmatch(record))

    def cells(self, record: bytes) -> list[str]:
        """The cells of one record. Raises ``csv.Error`` if one is too long."""
        lines = io.StringIO(record.decode(errors="replace"), newline="")
        cells = next(
            csv.reader(lines, delimiter=self.separator, skipinitialspace=self.separator != " "), []
        )
        if max(map(len, cells), default=0) > MAX_CELL_CHARACTERS:
            raise csv.Error
        return [cell.strip() for cell in cells]


def count_lines(data: bytes | bytearray) -> int:
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def _line_start(block: bytearray, end: int) -> int:
    """Just after the last line end before ``end``, and never between CR and LF."""
    feed = block.rfind(b"\n", 0, end)
    start = max(feed, block.rfind(b"\r", feed + 1, end)) + 1
    return start + 1 if start and block[start - 1 : start + 1] == b"\r\n" else start


def _filled(stream: Any, start: bytearray, size: int) -> tuple[bytearray, bool]:
    """``start`` and ``size`` more bytes, and whether the stream ended first."""
    block = bytearray(len(start) + size)
    block[: len(start)] = start
    length = len(start)
    while length < len(block) and (count := stream.readinto(memoryview(block)[length:])):
        length += count
    ended = length < len(block)
    del block[length:]
    return block, ended
