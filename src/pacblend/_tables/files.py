"""A file on disk that must not change while it is being used."""

import atexit
import hashlib
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from pacblend._errors import InputError


@dataclass(frozen=True)
class File:
    """``name`` is for messages. ``stamp`` is the size and the times when it was first seen."""

    name: str
    path: Path
    stamp: tuple[int, int, int]

    @classmethod
    def at(cls, name: str, path: Path | None = None) -> "File":
        """The file of this name. Standard input ("-") and pipes are copied, to be read twice."""
        if name == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError('"-" means standard input, but nothing is piped in.')
            return cls.spooled("standard input", sys.stdin.buffer)
        path = path or Path(name).absolute()
        try:
            with path.open("rb") as stream:
                return (
                    cls(name, path, _stamp(path)) if path.is_file() else cls.spooled(name, stream)
                )
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error

    @classmethod
    def spooled(cls, name: str, stream: BinaryIO) -> "File":
        """A temporary copy of the stream, which lasts as long as the process."""
        descriptor, copy = tempfile.mkstemp(prefix="pacblend-")
        path = Path(copy)
        atexit.register(path.unlink, missing_ok=True)
        with open(descriptor, "wb") as spool:
            shutil.copyfileobj(stream, spool)
        return cls(name, path, _stamp(path))

    @property
    def size(self) -> int:
        return self.stamp[0]

    def check_unchanged(self) -> None:
        if not self.path.exists():
            raise InputError(
                f"{self.name} is no longer at {self.path}. It was removed while it was being "
                "read, or this is a worker that does not share the folder."
            )
        if _stamp(self.path) != self.stamp:
            raise changed(self.name)

    def digest(self) -> str:
        with self.path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()


def changed(name: str) -> InputError:
    return InputError(
        f"{name} changed while it was being read. Run again once nothing is writing to it."
    )


def _stamp(path: Path) -> tuple[int, int, int]:
    status = os.stat(path)
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
