"""The saved format: JSON that holds data only, so that loading it runs no code."""

import hashlib
import json
import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from pacblend._atomic import atomic_write
from pacblend._errors import InputError
from pacblend._version import __version__

FORMAT = 2
SAVEABLE = ("BlendRegressor", "BlendClassifier", "RobustLinearRegression", "OnlineBlend")

Record = TypeVar("Record")


class Saveable:
    """An estimator that `load` can bring back."""

    @abstractmethod
    def _to_document(self) -> dict[str, Any]:
        """The parameters and the fitted state. Arrays and dataclasses may appear as values."""

    @classmethod
    @abstractmethod
    def _from_document(cls, document: dict[str, Any]) -> Self: ...

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator as JSON. A failed write leaves the old file whole."""
        name = next(c.__name__ for c in type(self).__mro__ if c.__name__ in SAVEABLE)
        write_document(path, name, self._to_document())


def write_document(path: str | os.PathLike[str], estimator: str, content: dict[str, Any]) -> None:
    header = {"format": FORMAT, "estimator": estimator, "version": __version__}
    document = json.loads(to_json(header | content))
    with atomic_write(path) as file:
        file.write(f"{to_json(document | {'sha256': _digest(document)}, 1)}\n".encode())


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
        yield document
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"the field {error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is damaged: {cause}. Fit and save it again.") from error


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON, with arrays as lists and dataclasses as objects."""
    return json.dumps(value, default=_plain, allow_nan=False, indent=indent)


def from_fields(cls: type[Record], saved: dict[str, Any] | None) -> Record | None:
    """A flat, frozen dataclass from its JSON object; lists become tuples."""
    if saved is None:
        return None
    values = {f.name: saved[f.name] for f in fields(cls) if f.name in saved}  # type: ignore[arg-type]
    return cls(**{k: tuple(v) if isinstance(v, list) else v for k, v in values.items()})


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
