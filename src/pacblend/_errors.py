"""What pacblend raises and warns."""

import inspect
import warnings
from pathlib import Path
from typing import Any


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause and the place."""


class RowError(InputError):
    """An error at one row, counted from 0. A file's reader turns that into the file's own line."""

    def __init__(self, cause: str, row: int, column: str | None = None) -> None:
        self.cause, self.row, self.column = cause, row, column
        super().__init__(self.at(f"Row {row} (counting from 0)"))

    def at(self, place: str) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        return f"{place}{column}: {self.cause}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.cause, self.row, self.column)


class PacblendWarning(UserWarning):
    """The result stands, but something about it deserves a look."""


def warn(message: str, category: type[Warning] = PacblendWarning) -> None:
    """Warn from the first caller outside the package."""
    package, level, frame = str(Path(__file__).parent), 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(package):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
