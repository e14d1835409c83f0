"""Writing a file so that neither a failure nor another run loses what it held."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pacblend._errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces ``path`` only if the block ends without an exception."""
    if Path(path).is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if Path(path).exists() and not Path(path).is_file():  # a device or pipe cannot be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".pacblend-{secrets.token_hex(6)}.tmp")
    try:
        try:
            file = draft.open("xb")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        with file:
            yield file
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        with suppress(OSError):  # it has taken the target's place, or was never made
            draft.unlink()


@contextmanager
def locked(path: str | os.PathLike[str] | None) -> Iterator[None]:
    """Runs take turns on a state. The lock is a file of its own, since a write replaces that."""
    if path is None:
        yield
        return
    from filelock import FileLock

    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot keep the state in {path}: it is not a file.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: No such file or directory.")
    with FileLock(f"{target}.lock"):
        yield
