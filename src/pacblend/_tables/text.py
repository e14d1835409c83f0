"""A text file's bytes, encoding and separator, and the line on which each record starts."""

import codecs
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import PurePath
from typing import Any

import pyarrow as pa

from pacblend._errors import InputError
from pacblend._tables.files import File
from pacblend._tables.numbers import is_number
from pacblend._tables.options import (
    CODECS,
    MAX_LINE_BYTES,
    TAB_SUFFIXES,
    suffixes_of,
)

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_PROSE = re.compile(r'[^\d\t;|"]{40,}')
QUOTED = r'"(?:[^"]++|"")*+"'
_DAMAGE = (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def opened(file: File, encoding: str = "utf-8") -> Iterator[Any]:
    """The file's bytes, unpacked and turned from ``encoding`` into UTF-8."""
    suffix = PurePath(file.name).suffix.lower()
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(pa.OSFile(str(file.path)))
            if suffix == ".zip":
                stream = _only_member(stack.enter_context(zipfile.ZipFile(file.path)), file.name)
            elif suffix == ".xz":
                stream = stack.enter_context(lzma.open(file.path))
            elif suffix in CODECS:
                stream = pa.CompressedInputStream(stream, CODECS[suffix])
            if encoding != "utf-8":
                stream = pa.transcoding_input_stream(pa.input_stream(stream), encoding, "utf-8")
            yield stream
    except UnicodeError as error:
        raise wrong_encoding(file.name, encoding) from error
    except _DAMAGE as error:
        raise damaged(file, error) from error


def damaged(file: File, error: Exception) -> InputError:
    return InputError(f"Cannot read {file.name}: it is damaged or cut short ({error}).")


def native_stream(file: File, encoding: str) -> pa.NativeFile:
    """The same bytes, for a reader that reads ahead on a thread, and so must own its stream.

    If that thread calls Python while Python exits, the process aborts. So whatever only Python
    can decode is first copied to a temporary file.
    """
    suffix = PurePath(file.name).suffix.lower()
    if encoding != "utf-8" or suffix in (".zip", ".xz"):
        return pa.OSFile(str(_decoded(file, encoding).path))
    return pa.input_stream(str(file.path), CODECS.get(suffix))


@cache
def _decoded(file: File, encoding: str) -> File:
    with opened(file, encoding) as stream:
        return File.spooled(file.name, stream)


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
    from clevercsv import Detector

    with opened(file, encoding) as stream:
        lines = stream.read(2**20).decode("utf-8-sig", "replace").replace("\0", "").splitlines()
    if not (rows := list(filter(str.strip, lines[:1000]))[:16]):
        raise InputError(f"{file.name} is empty.")
    if suffixes_of(file.name)[0] in TAB_SUFFIXES and any("\t" in row for row in rows):
        return "\t"
    last = rows[-1]
    if all(map(is_number, last.split(" "))) and not is_number(last) and ", " not in last:
        return " "  # as np.savetxt writes
    # The detector is slow on long lines, and a review's commas would outvote the separators.
    sample = "\n".join(_PROSE.sub("text", row[:100_000])[:500] for row in rows)
    if (dialect := Detector().detect(sample, delimiters=",;\t|")) is None:
        raise InputError(f"Cannot tell what separates the cells of {file.name}. Use --separator.")
    return dialect.delimiter or ","  # a single column has none


def records(file: File, encoding: str, separator: str) -> Iterator[tuple[int, str]]:
    """Each record's first line and its text. pyarrow counts no lines, and minds no open quote."""
    mark = re.escape(separator)
    cell_start, cell_end = rf"(?<![^{mark}]) *+", rf" *+(?![^{mark}\r\n])"
    quoted = rf'{cell_start}"(?:[^"]++|"")*+(?:"{cell_end}|(?P<open>\Z))'
    inches = rf'(?<=[^{mark}])"'  # as in 5" pipe
    well_quoted = re.compile(rf'(?:{quoted}|{mark}|(?:[^"{mark}]++|{inches})++)*+')
    held: list[str] = []  # the lines of a record whose quote is open
    start = size = 0
    with opened(file, encoding) as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig", "replace", newline="")
        for number, line in enumerate(iter(partial(text.readline, MAX_LINE_BYTES + 1), ""), 1):
            start, size = (start, size + len(line)) if held else (number, len(line))
            if size > MAX_LINE_BYTES and not held:
                limit = f"the line is over the limit of {MAX_LINE_BYTES >> 20} MB"
                raise InputError(f"{file.name}, line {number:,}: {limit}.")
            if not held and '"' not in line:
                yield number, line
                continue
            held.append(line)
            match = well_quoted.fullmatch(line if len(held) == 1 else f'"{line}')
            if not match or size > MAX_LINE_BYTES:
                break
            if match["open"] is None:
                yield start, "".join(held)
                held = []
    if held:
        raise InputError(
            f'{file.name}, line {start:,}: a quote (") opens a cell and is not closed at the end '
            "of that cell. Close it or remove it."
        )
