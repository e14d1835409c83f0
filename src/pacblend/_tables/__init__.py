"""Files to batches of numbers, and messages about bad files.

``opening`` picks a source for each path: ``delimited``, ``parquet``, ``workbook``, ``npy``,
``held``, or ``joined`` for several. A source yields cells as Arrow arrays, and ``table`` checks
them and makes NumPy arrays.

Names load on first use, so that a command's ``--help`` does not wait for pyarrow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pacblend._tables.opening import open_table
    from pacblend._tables.options import ReadOptions
    from pacblend._tables.table import Table, TableBatch
    from pacblend._tables.writing import write_table

__all__ = ["ReadOptions", "Table", "TableBatch", "open_table", "write_table"]

_HOMES = {
    "ReadOptions": "options",
    "Table": "table",
    "TableBatch": "table",
    "open_table": "opening",
    "write_table": "writing",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
