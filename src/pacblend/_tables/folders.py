"""Which files of a folder are the parts of its table, and in what order."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePath
from urllib.parse import unquote

from pacblend._errors import InputError
from pacblend._tables.options import PARQUET_SUFFIXES

# Hive gives a part no suffix, and other writers end its name with a codec or a number.
_PART_SUFFIX = re.compile(r"(?i)|\.(snappy|gz|gzip|zst|zstd|lz4|br|brotli|c?\d+)")
_INNER_FOLDER = re.compile(r".+=.*|data|bucket-\d+")  # what lies between a log and its files
# These keep deleted rows on disk, and only a log says which are live.
_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/[v0-9]*.metadata.json*": "an Iceberg table",
    "manifest/manifest-list-*": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
    "delete_delta_*": "a transactional Hive table",
    "ducklake-*.parquet": "a DuckLake table",
}


def is_part_name(path: PurePath) -> bool:
    """Whether a Parquet file at this path within a folder is read with it."""
    suffix = path.suffix.lower()
    named = suffix in PARQUET_SUFFIXES or _PART_SUFFIX.fullmatch(suffix)
    return bool(named) and not any(map(_is_hidden, path.parts))


def parts_of(folder: Path, name: str) -> list[str]:
    """The parts in their writer's order, so that part.2 comes before part.10."""
    parts = []
    for path in _files_in(folder, name):
        if path.suffix.lower() in PARQUET_SUFFIXES or starts_as_parquet(folder / path):
            if not is_part_name(path):
                raise InputError(
                    f"{os.path.join(name, path)} is Parquet under another suffix. End its name in "
                    ".parquet if it is a part of the table, or else move it out of the folder."
                )
            parts.append(path)
    return [str(path) for path in sorted(parts, key=_natural)]


def partition_of(part: str) -> dict[str, str | None]:
    """The columns that a path such as day=3/part-0.parquet holds."""
    pairs = (folder.partition("=") for folder in PurePath(part).parts[:-1])
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }


def _is_hidden(name: str) -> bool:
    """Markers and checksums. A partition such as _day=3 is data."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _files_in(folder: Path, name: str) -> Iterator[PurePath]:
    inner = folder.resolve()
    while _INNER_FOLDER.fullmatch(inner.name):
        _refuse_logs(inner := inner.parent, name)
    seen = set()
    for root, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        here = Path(root)
        if here.resolve() in seen:  # a link to a folder that has been read
            folders.clear()
            continue
        seen.add(here.resolve())
        _refuse_logs(here, name)
        folders[:] = sorted(below for below in folders if not _is_hidden(below))
        yield from (here.relative_to(folder) / file for file in files if not _is_hidden(file))


def _raise(error: OSError) -> None:
    raise error


def _refuse_logs(folder: Path, name: str) -> None:
    for pattern, kind in _LOGS.items():
        if any(folder.glob(pattern)):
            raise InputError(
                f"{name} holds files of {kind}, some of whose rows may have been deleted or "
                "replaced. Read it with its own library, and save the live rows as Parquet."
            )


def starts_as_parquet(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _natural(path: PurePath) -> tuple[list[list[str | int]], str]:
    runs = (re.split(r"([0-9]+)", name) for name in path.parts)
    return [[int(run) if k % 2 else run for k, run in enumerate(name)] for name in runs], str(path)
