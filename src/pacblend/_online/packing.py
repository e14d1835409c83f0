"""A state as JSON values, and back. Arrays keep every bit, so that resuming changes no number."""

import base64
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

_STORED = {"f": "<f8", "i": "<i8", "b": "|b1"}
_fields = cache(get_type_hints)


def _is_record(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")


def packed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        stored = np.ascontiguousarray(value, _STORED[value.dtype.kind])
        data = base64.b64encode(stored.tobytes()).decode()
        return {"type": value.dtype.kind, "shape": " ".join(map(str, value.shape)), "base64": data}
    kind: Any = type(value)
    if _is_record(kind):
        return {name: packed(getattr(value, name)) for name in _fields(kind)}
    return value


def unpacked(kind: Any, saved: Any) -> Any:
    """The annotations say which class each object is, so the file never names one."""
    if saved is None:
        return None
    if get_origin(kind) is UnionType:
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if _is_record(kind):
        return kind(**{name: unpacked(own, saved[name]) for name, own in _fields(kind).items()})
    if isinstance(saved, dict):
        array = np.frombuffer(base64.b64decode(saved["base64"]), _STORED[saved["type"]])
        return array.reshape([int(size) for size in saved["shape"].split()]).copy()
    if kind in (int, float):  # another tool may have written 1.0 as 1
        return kind(saved)
    return tuple(saved) if get_origin(kind) is tuple else saved
