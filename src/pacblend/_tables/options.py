"""What a user can say about a file, and the limits on what is read."""

from dataclasses import dataclass
from pathlib import PurePath

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
FEATHER_SUFFIXES = (".feather", ".ftr", ".arrow", ".ipc")
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TAB_SUFFIXES = (".tsv", ".tab")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}

MAX_COLUMNS = 200_000
MAX_CELL_CHARACTERS = 100_000
MAX_LINE_BYTES = 8 * 2**20
MAX_WORKBOOK_BYTES = 2**30  # unpacked
MAX_SHEET_CELLS = 30_000_000


def suffixes_of(path: str | PurePath) -> tuple[str, str]:
    """The suffix of the format and that of any compression, such as ".csv" and ".gz"."""
    name = PurePath(PurePath(path).name.lower())
    if name.suffix in (*CODECS, ".xz", ".zip"):
        return PurePath(name.stem).suffix, name.suffix
    return name.suffix, ""


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file, where the file itself leaves doubt.

    Parameters
    ----------
    sheet
        The workbook's sheet, by name or by number from 1.
    encoding
        The text encoding, such as utf-8 or cp1252. Detected by default.
    separator
        The character between cells, or "tab" or "space". Detected by default.
    decimal
        The decimal mark: "." or ",". By default the file's numbers settle it.
    """

    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
