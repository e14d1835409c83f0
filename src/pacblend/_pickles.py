"""Pickles that outlive the package's layout.

A pickle names its class's module, so moving a file would orphan it. Ours name only this module and
the class. Those of the first release do name modules, and `keep_old_paths` answers for them.
"""

import sys
from functools import partial
from types import ModuleType
from typing import Any, SupportsIndex

_OLD_PATHS = {
    "_estimators.comparison": ("Comparison", "MethodScore"),
    "_estimators.fitting": ("Outcome",),
    "_estimators.schema": ("Schema",),
    "_estimators.stacking": ("CertifiedStackingClassifier", "CertifiedStackingRegressor"),
    "_progressive": (),
    "_progressive.diagnostics": ("Diagnostics",),
    "_results": ("Certificate", "Gain", "Theorem"),
}
_RENAMED = {"Outcome": "Findings"}
_CLASSES: dict[str, type] = {}


class Portable:
    """Pickled by its class's name, which must be unique. Renaming one takes a line above."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("pacblend."):
            known = _CLASSES.setdefault(cls.__name__, cls)
            assert known.__module__ == cls.__module__, f"two classes are named {cls.__name__}"

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if _CLASSES.get(type(self).__name__) is not type(self):  # a user's own subclass
            return super().__reduce_ex__(protocol)
        return blank, (type(self).__name__,), self.__getstate__()


def blank(name: str) -> Any:
    """An instance for a pickle to fill. Pickles name this function, so it must stay here."""
    return object.__new__(_class_named(name))


def _class_named(name: str) -> type:
    package, name = sys.modules["pacblend"], _RENAMED.get(name, name)
    for public in package.__all__:  # loading a public name defines the classes that it can hold
        if name not in _CLASSES and public != "plots":
            getattr(package, public)
    if name not in _CLASSES:
        raise AttributeError(f"This pacblend has no class {name!r}. Is the pickle a newer one's?")
    return _CLASSES[name]


def keep_old_paths() -> None:
    for path, names in _OLD_PATHS.items():
        module = sys.modules[f"pacblend.{path}"] = ModuleType(f"pacblend.{path}")
        vars(module)["__getattr__"] = partial(_among, names)


def _among(names: tuple[str, ...], name: str) -> type:
    if name not in names:
        raise AttributeError(name)
    return _class_named(name)
