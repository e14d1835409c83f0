"""One spelling for a key or a label, whatever type a file stores it in."""

import uuid
from collections.abc import Iterable
from decimal import Context

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pacblend._types import Array

_EXACT = Context(prec=80)
_DAY = r"^(\d{4}-\d\d-\d\d)"
_RESPELLINGS = (
    (r"^(-?\d+)\.0$", r"\1"),
    (rf"{_DAY}[T ]([\d:.]+)(Z|\+00:?00)$", r"\1 \2+00:00"),
    (rf"{_DAY}[T ](\d\d:\d\d:\d\d)(\.0+|(\.\d*[1-9])0*)?(\+00:00)?$", r"\1 \2\4\5"),
    (rf"{_DAY} 00:00:00$", r"\1"),
    (r"^(?i:true)$", "True"),
    (r"^(?i:false)$", "False"),
)


def is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind))


def is_bytes(kind: pa.DataType) -> bool:
    return "binary" in str(kind) and not pa.types.is_nested(kind)


def texts(cells: Iterable[str | None]) -> pa.Array:
    return pa.array(cells, pa.large_string())


def to_numpy(cells: pa.Array) -> Array:
    """A read-only view where Arrow has one. Null floats become NaN."""
    return cells.to_numpy(zero_copy_only=False)


def has_byte(cells: pa.Array, among: bytes) -> bool:
    """Whether these texts, or those that they are a slice of, hold any of these bytes."""
    data = bytes(cells.buffers()[2] or b"")
    return any(byte in data for byte in among)


def as_text(cells: pa.Array) -> pa.Array:
    """The cells as text that does not depend on their type's width, unit or time zone."""
    kind = cells.type
    if pa.types.is_floating(kind):
        return _floats_as_text(cells)
    if kind == pa.uuid() or is_bytes(kind):
        return texts([None if value is None else _unpacked(value) for value in cells.to_pylist()])
    if pa.types.is_timestamp(kind):
        text = _without_zeros(cells.cast(pa.timestamp(kind.unit)).cast(pa.large_string()))
        return pc.replace_substring_regex(text, r"(\d)$", r"\1+00:00") if kind.tz else text
    if pa.types.is_decimal(kind):
        return texts([None if v is None else f"{v.normalize(_EXACT):f}" for v in cells.to_pylist()])
    text = cells.cast(pa.large_string())
    return _without_zeros(text) if pa.types.is_time(kind) else text


def as_key(cells: pa.Array) -> pa.Array:
    """Text in which 7 and "7.0" agree, and so do a date and its midnight. "007" stays apart."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return text
    for pattern, spelling in _RESPELLINGS:
        text = pc.replace_substring_regex(text, pattern, spelling)
    return text


def has_lost_digits(cells: pa.Array) -> bool:
    """Whether these floats are so large that distinct whole numbers may have become one."""
    if not pa.types.is_floating(cells.type):
        return False
    values = to_numpy(cells)
    return bool((np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)).any())


def _floats_as_text(cells: pa.Array) -> pa.Array:
    """Whole numbers, which pandas stores as floats beside a gap, lose their decimal point."""
    values = to_numpy(cells)
    gaps = np.isnan(values)
    with np.errstate(all="ignore"):
        whole = values.astype(np.int64)
    if ((whole == values) | gaps).all():
        return pa.array(whole, mask=gaps).cast(pa.large_string())
    distinct, codes = np.unique(values, return_inverse=True)
    spelled = texts([str(int(value) if value.is_integer() else value) for value in distinct])
    return spelled.take(pa.array(codes, mask=gaps))


def _without_zeros(times: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(times, r"\.0+$|(\.\d*[1-9])0+$", r"\1")


def _unpacked(value: uuid.UUID | bytes) -> str:
    if isinstance(value, uuid.UUID):
        return str(value)
    if value.isascii() and value.decode().isprintable():
        return value.decode()
    return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()
