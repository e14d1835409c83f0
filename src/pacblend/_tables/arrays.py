"""Arrow arrays to NumPy and back, through their buffers.

pyarrow's own ``to_numpy``, ``array`` and ``scalar`` import pandas wherever it is installed, which
takes longer than reading a small table.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from pacblend._types import Array

_DTYPES = {pa.from_numpy_dtype(kind): kind for kind in map(np.dtype, ("f8", "f4", "i8", "i4"))}


def values_of(array: pa.Array) -> Array:
    """A read-only view of floats or of 32- or 64-bit integers. Null slots hold anything."""
    dtype = _DTYPES[array.type]
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def floats_of(array: pa.Array) -> Array:
    """The floats, with NaN for null."""
    values = values_of(array)
    return np.where(flags_of(array.is_valid()), values, np.nan) if array.null_count else values


def flags_of(array: pa.Array) -> Array:
    """The booleans of an array without nulls."""
    bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def number_array(values: Array) -> pa.Array:
    values = np.ascontiguousarray(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def text_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))
