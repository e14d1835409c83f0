"""Printing. Everything passes through here, so that a user's text stays text."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from pacblend._cli.invocation import RUNNING
from pacblend._errors import InputError
from pacblend._tables.folders import is_part_name
from pacblend._text import printable


def _print(text: str, stream: TextIO) -> None:
    """If the reader has quit, the command goes on in silence, and still writes its files."""
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:
        discard(stream)
        if running := RUNNING.get(None):
            running.unread = True


def discard(stream: TextIO) -> None:
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def say(text: str = "", indent: int = 0) -> None:
    """A paragraph on standard output, wrapped only on a terminal."""
    margin = " " * indent
    width = min(100, shutil.get_terminal_size().columns) if sys.stdout.isatty() else sys.maxsize
    lines = textwrap.fill(printable(text), width, initial_indent=margin, subsequent_indent=margin)
    _print(lines, sys.stdout)


def say_table(rows: Iterable[Sequence[object]], align: str, indent: int = 2) -> None:
    """Aligned columns; ``align`` has a "<" or ">" for each. A header is just the first row."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        parts = (c + g if a == "<" else g + c for c, g, a in zip(row, gaps, align, strict=True))
        _print(" " * indent + "  ".join(parts).rstrip(), sys.stdout)


def say_json(value: Any) -> None:
    from pacblend._saved import to_json

    _print(to_json(value, indent=2), sys.stdout)


def say_note(text: str) -> None:
    """A remark on standard error, which keeps standard output for the result."""
    _print("\n".join(map(printable, text.strip().split("\n"))), sys.stderr)


def say_warning(text: str) -> None:
    say_note(f"Warning: {text}")


def say_error(text: str) -> None:
    say_note(f"Error: {text}")


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = dict.fromkeys(inputs, "an input")
    for path in filter(None, outputs):
        target = Path(path).resolve()
        for other, role in taken.items():
            if _is_same(target, other):
                raise InputError(f"Cannot write {path}: it is also {role}. Choose another name.")
            if _is_part(Path(path), Path(other)):
                raise InputError(
                    f"Cannot write {path}: it would be a part of the table {other}, which is an "
                    "input. Write it outside that folder."
                )
        if target.is_dir() or not target.parent.is_dir():
            cause = "it is a folder" if target.is_dir() else "there is no such folder"
            raise InputError(f"Cannot write {path}: {cause}.")
        if not Path(path).exists() and not os.access(target.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: its folder is read-only.")
        taken[os.fspath(target)] = "another output"


def _is_same(target: Path, other: str) -> bool:
    """Under another name too: a link, another letter case, or redirected standard input."""
    with suppress(OSError, ValueError):
        status = os.fstat(sys.stdin.fileno()) if other == "-" else os.stat(other)
        return target.is_file() and os.path.samestat(target.stat(), status)
    return target == Path(other).resolve()


def _is_part(path: Path, folder: Path) -> bool:
    """Whether the folder's table would take this file in, or the file that it links to."""
    folder = folder.resolve()
    return folder.is_dir() and any(
        place.is_relative_to(folder) and is_part_name(place.relative_to(folder))
        for place in (path.resolve(), path.parent.resolve() / path.name)
    )
