"""Printing. Everything passes through here, so that a user's text stays text."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pacblend._errors import InputError
from pacblend._text import printable


def say(text: str = "", indent: int = 0) -> None:
    """A paragraph on standard output, wrapped only on a terminal."""
    margin = " " * indent
    width = min(100, shutil.get_terminal_size().columns) if sys.stdout.isatty() else sys.maxsize
    print(textwrap.fill(printable(text), width, initial_indent=margin, subsequent_indent=margin))


def say_table(rows: Iterable[Sequence[object]], align: str, indent: int = 2) -> None:
    """Aligned columns; ``align`` has a "<" or ">" for each. A header is just the first row."""
    from rich.cells import cell_len

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        parts = (c + g if a == "<" else g + c for c, g, a in zip(row, gaps, align, strict=True))
        print(" " * indent + "  ".join(parts).rstrip())


def say_json(value: Any) -> None:
    from pacblend._saved import to_json

    print(to_json(value, indent=2))


def say_note(text: str) -> None:
    """A remark on standard error, which keeps standard output for the result."""
    print("\n".join(map(printable, text.strip().split("\n"))), file=sys.stderr)


def say_warning(text: str) -> None:
    say_note(f"Warning: {text}")


def say_error(text: str) -> None:
    say_note(f"Error: {text}")


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace another file."""
    taken = {Path(path).resolve(): "an input" for path in inputs}
    for path in filter(None, outputs):
        target = Path(path).resolve()
        if target in taken:
            raise InputError(
                f"Cannot write {path}: it is also {taken[target]}. Choose another name."
            )
        if target.is_dir() or not target.parent.is_dir():
            cause = "it is a folder" if target.is_dir() else "there is no such folder"
            raise InputError(f"Cannot write {path}: {cause}.")
        taken[target] = "another output"
