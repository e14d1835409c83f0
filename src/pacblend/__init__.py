"""Which blend of your models to ship, and how bad it can be on new data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pacblend._errors import InputError, PacblendWarning
from pacblend._pickles import keep_old_paths as _keep_old_paths
from pacblend._version import __version__

if TYPE_CHECKING:
    from pacblend import bounds, linear, plots, rules
    from pacblend._estimators.certify import Certified, certify
    from pacblend._estimators.classifier import BlendClassifier
    from pacblend._estimators.contest import compare
    from pacblend._estimators.loading import load
    from pacblend._estimators.monitor import Monitor
    from pacblend._estimators.online import OnlineBlend
    from pacblend._estimators.regressor import BlendRegressor
    from pacblend._estimators.stack_estimators import (
        CertifiedStackingClassifier,
        CertifiedStackingRegressor,
    )
    from pacblend._improvement import Improvement
    from pacblend._statements import Certificate, Gain, Theorem
    from pacblend.linear import RobustLinearRegression

# Public names load on first use, so that a command pays only for what it runs.
_HOMES = {
    "BlendClassifier": "_estimators.classifier",
    "BlendRegressor": "_estimators.regressor",
    "Certificate": "_statements",
    "Certified": "_estimators.certify",
    "CertifiedStackingClassifier": "_estimators.stack_estimators",
    "CertifiedStackingRegressor": "_estimators.stack_estimators",
    "Gain": "_statements",
    "Improvement": "_improvement",
    "Monitor": "_estimators.monitor",
    "OnlineBlend": "_estimators.online",
    "RobustLinearRegression": "linear",
    "Theorem": "_statements",
    "certify": "_estimators.certify",
    "compare": "_estimators.contest",
    "load": "_estimators.loading",
}
_MODULES = ("bounds", "linear", "plots", "rules")

__all__ = [
    "BlendClassifier",
    "BlendRegressor",
    "Certificate",
    "Certified",
    "CertifiedStackingClassifier",
    "CertifiedStackingRegressor",
    "Gain",
    "Improvement",
    "InputError",
    "Monitor",
    "OnlineBlend",
    "PacblendWarning",
    "RobustLinearRegression",
    "Theorem",
    "__version__",
    "bounds",
    "certify",
    "compare",
    "linear",
    "load",
    "plots",
    "rules",
]

_keep_old_paths()


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"pacblend.{name}")
    if name in _HOMES:
        return getattr(import_module(f"pacblend.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'pacblend' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
