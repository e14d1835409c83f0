"""Pickles that outlive the package's layout.

A pickle names its class's module, so moving a file would orphan it. Ours name only this module. A
public class goes by its name, and a fit's or a running state's contents as the fields of its file.
"""

import inspect
import sys
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Self, SupportsIndex

from pacblend import _migrations
from pacblend._codec import decoded, encoded

_CLASSES: dict[str, type] = {}


class Portable:
    """Pickled by its class's name, which must be unique and must never change."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("pacblend."):
            known = _CLASSES.setdefault(cls._pickled_name(), cls)
            assert known.__module__ == cls.__module__, f"two classes are named {cls.__name__}"

    @classmethod
    def _pickled_name(cls) -> str:
        return cls.__name__

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if _CLASSES.get(self._pickled_name()) is not type(self):  # a user's own subclass
            return super().__reduce_ex__(protocol)
        return blank, (self._pickled_name(),), self.__getstate__()


class Stored(Portable):
    """A dataclass that is all of a fit or of a running state. Its parts need no base class."""

    stored_kind: ClassVar[str] = ""

    @classmethod
    def _pickled_name(cls) -> str:
        return cls.stored_kind

    @classmethod
    def from_fields(cls, fields: dict[str, Any], version: int) -> Self:
        return decoded(cls, _migrations.migrated(cls.stored_kind, fields, version))

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _migrations.FORMAT} | encoded(self, pickled=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = dict(state)
        if (version := fields.pop("format", None)) is None:
            version, fields = 2, _migrations.from_objects(self.stored_kind, fields)
        if version > _migrations.FORMAT:
            raise ValueError(f"This pickle is a newer pacblend's, in format {version}. Upgrade.")
        vars(self).update(vars(self.from_fields(fields, version)))


def default_parameters(estimator: type) -> dict[str, Any]:
    """For an estimator whose pickle is older than some of its parameters."""
    parameters = inspect.signature(estimator).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def blank(name: str) -> Any:
    """An instance for a pickle to fill. Pickles name this function, so it must stay here."""
    return object.__new__(_class_named(name))


@cache
def _class_named(name: str) -> type:
    if name in _migrations.PICKLED_PARTS:
        return type(name, (_migrations.Pickled,), {})
    package, name = sys.modules["pacblend"], _migrations.PICKLED_STATES.get(name, name)
    for public in package.__all__:  # loading a public name defines the classes that it can hold
        if name not in _CLASSES and public != "plots":
            getattr(package, public)
    if name not in _CLASSES:
        raise AttributeError(f"This pacblend has no class {name!r}. Is the pickle a newer one's?")
    return _CLASSES[name]


def keep_old_paths() -> None:
    """Answer for the modules that released pickles name, and that are gone."""
    for path, names in _migrations.PICKLED_MODULES.items():
        if not Path(__file__).parent.joinpath(*path.split(".")).with_suffix(".py").exists():
            module = sys.modules[f"pacblend.{path}"] = ModuleType(f"pacblend.{path}")
            vars(module)["__getattr__"] = partial(_among, names)


def _among(names: tuple[str, ...], name: str) -> type:
    if name not in names:
        raise AttributeError(name)
    return _class_named(name)
