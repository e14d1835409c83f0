"""Stored state is annotated dataclasses. This turns any of them into plain values, and back.

The annotations say which class each value is, so a file never names one. A field is stored under
its own name unless `stored_as` gives another, and one that a file lacks takes its default.
"""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, NamedTuple, Union, get_args, get_origin, get_type_hints

import numpy as np

_PACKED = {"f": "<f8", "f4": "<f4", "i": "<i8", "u": "<u8", "b": "|b1"}
PICKLED_ONLY = {"in_files": False}  # a field's metadata, if it is too large or is code


def stored_as(name: str) -> dict[str, str]:
    """A field's metadata, which keeps its name in the format when its name in the code changes."""
    return {"stored_as": name}


class _Field(NamedTuple):
    name: str
    annotation: Any
    in_files: bool


@cache
def declared(record: Any) -> dict[str, _Field]:
    """A dataclass's or a named tuple's fields, by the names that they are stored under."""
    hints = get_type_hints(record)
    if not is_dataclass(record):
        return {name: _Field(name, hints[name], True) for name in record._fields}
    return {
        f.metadata.get("stored_as", f.name): _Field(
            f.name, hints[f.name], f.metadata.get("in_files", True)
        )
        for f in fields(record)
        if f.init
    }


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and (is_dataclass(kind) or hasattr(kind, "_fields"))


def encoded(value: Any, annotation: Any = None, pickled: bool = False) -> Any:
    """Records become dictionaries. Arrays, and whatever is annotated ``Any``, stay as they are.

    A class with a dictionary of ``kinds`` has subclasses, and its ``kind`` says which this is.
    """
    if annotation is Any or value is None:
        return value
    kind: Any = type(value)
    if _is_record(kind):
        saved = {"kind": value.kind} if hasattr(kind, "kinds") else {}
        return saved | {
            name: encoded(getattr(value, field.name), field.annotation, pickled)
            for name, field in declared(kind).items()
            if pickled or field.in_files
        }
    if isinstance(value, Mapping):
        inner = (*get_args(_option(annotation, value)), None, None)[1]
        return {key: encoded(item, inner, pickled) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encoded(item, None, pickled) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    return value.value if isinstance(value, Enum) else value


def decoded(annotation: Any, saved: Any) -> Any:
    """The inverse of `encoded`. An array may also come as nested lists."""
    if saved is None or annotation is Any:
        return saved
    annotation = _option(annotation, saved)
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if _is_record(origin):
        return saved if isinstance(saved, origin) else _record(origin, dict(saved))
    if origin is np.ndarray:
        scalar = get_args(arguments[1])[0]
        return np.asarray(saved, None if scalar is Any else scalar)
    if origin in (dict, Mapping):
        key, inner = arguments
        return {decoded(key, name): decoded(inner, item) for name, item in saved.items()}
    if origin is tuple and arguments[-1] is not ...:
        return tuple(decoded(*pair) for pair in zip(arguments, saved, strict=True))
    if origin in (tuple, list, Sequence):
        return (list if origin is list else tuple)(decoded(arguments[0], item) for item in saved)
    is_enum = isinstance(origin, type) and issubclass(origin, Enum)
    # Another tool may have written 1.0 as 1.
    return origin(saved) if is_enum or origin in (int, float) else saved


def _record(record: Any, saved: dict[str, Any]) -> Any:
    if hasattr(record, "kinds"):
        record = record.kinds[saved.pop("kind")]
    known = declared(record)
    if unknown := sorted(saved.keys() - known.keys()):
        raise ValueError(f"it has the unknown field {unknown[0]!r}")
    return record(**{known[n].name: decoded(known[n].annotation, v) for n, v in saved.items()})


def _option(annotation: Any, value: Any) -> Any:
    """The member of a union that a value is, or else the first."""
    if get_origin(annotation) not in (UnionType, Union):
        return annotation
    options = [option for option in get_args(annotation) if option is not NoneType]
    return type(value) if type(value) in options else options[0]


def packed(array: np.ndarray) -> dict[str, Any]:
    """An array as its bytes: exact, short, and free to hold NaN."""
    kind = "f4" if array.dtype == np.float32 else array.dtype.kind
    stored = np.ascontiguousarray(array, _PACKED[kind])
    shape, data = " ".join(map(str, array.shape)), base64.b64encode(stored.tobytes()).decode()
    return {"type": kind, "shape": shape, "base64": data}


def unpacked(saved: Any) -> Any:
    """A document with each of its `packed` arrays as an array."""
    if isinstance(saved, list):
        return [unpacked(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    if saved.keys() != {"type", "shape", "base64"}:
        return {name: unpacked(item) for name, item in saved.items()}
    array = np.frombuffer(base64.b64decode(saved["base64"]), _PACKED[saved["type"]])
    return array.reshape([int(size) for size in saved["shape"].split()]).copy()
