"""The saved format: JSON that holds data only, so that loading it runs no code."""

import hashlib
import json
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from pacblend._atomic import atomic_write
from pacblend._codec import packed, unpacked
from pacblend._errors import InputError
from pacblend._migrations import FORMAT
from pacblend._version import __version__

HEADER = ("format", "estimator", "version")
SAVEABLE = ("BlendRegressor", "BlendClassifier", "RobustLinearRegression", "OnlineBlend")


class Saveable:
    """An estimator that `load` can bring back."""

    @abstractmethod
    def _to_document(self) -> dict[str, Any]:
        """The parameters and the fitted state. Arrays and dataclasses may appear as values."""

    @classmethod
    @abstractmethod
    def _from_document(cls, document: dict[str, Any]) -> Self: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to ``path`` as JSON. A failed write keeps the old file."""
        name = next(c.__name__ for c in type(self).__mro__ if c.__name__ in SAVEABLE)
        write_document(path, name, self._to_document())


def write_document(path: str | os.PathLike[str], estimator: str, content: dict[str, Any]) -> None:
    header = dict(zip(HEADER, (FORMAT, estimator, __version__), strict=True))
    document = json.loads(to_json(header | _with_packed_arrays(content)))
    with atomic_write(path) as file:
        file.write(f"{to_json(document | {'sha256': _digest(document)}, 1)}\n".encode())


def _with_packed_arrays(value: Any, running: bool = False) -> Any:
    """A blend's arrays stay lists where they can, to be read. A running state's do not."""
    if isinstance(value, dict):
        return {
            name: _with_packed_arrays(item, running or name == "state")
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_with_packed_arrays(item, running) for item in value]
    numeric = isinstance(value, np.ndarray) and value.dtype.kind in "fiub"
    if numeric and (running or not value.size or not np.isfinite(value).all()):
        return packed(value)
    return value


@contextmanager
def opened_document(path: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """A saved file's fields. An error in using them is reported as damage to the file."""
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or not a saved blend: {error}.") from error
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise InputError(f"{path} is not a saved blend: it has no 'format' number.")
    if version > FORMAT:
        raise InputError(
            f"{path} was saved by a newer pacblend, in format {version}; this one reads up to "
            f"format {FORMAT}. Upgrade pacblend."
        )
    try:
        if document.pop("sha256", None) != _digest(document):
            raise ValueError("it has changed since it was saved, so its certificate may not hold")
        yield unpacked(document)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause}. Fit and save it again.") from error


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, with arrays as lists and dataclasses as objects."""
    return json.dumps(value, default=_plain, allow_nan=False, indent=indent)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    raise InputError(f"{value!r} cannot be written as JSON.")


def _digest(document: dict[str, Any]) -> str:
    """Of the content alone: spacing, the order of keys and 1.0 written as 1 make no difference."""
    content = json.loads(json.dumps(document), parse_int=float)
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
