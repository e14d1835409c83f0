"""The losses. A new one is one new file in this folder, which is found by itself."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from pacblend._arguments import one_of
from pacblend._losses.base import LOSSES, Loss, Range, ResidualLoss
from pacblend._losses.log import LogLoss
from pacblend._losses.pinball import Absolute, Pinball
from pacblend._losses.poisson import Poisson
from pacblend._losses.squared import BinaryBrier, Brier, Squared
from pacblend._losses.vote import Tandem

__all__ = [  # pickles of the first release look for their classes here
    "LOSSES",
    "Absolute",
    "BinaryBrier",
    "Brier",
    "LogLoss",
    "Loss",
    "Pinball",
    "Poisson",
    "Range",
    "ResidualLoss",
    "Squared",
    "Tandem",
    "loss_named",
    "make_loss",
]

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def loss_named(name: Any, classifies: bool | None = None) -> type[Loss]:
    """The loss of this name, among those for classes, those for numbers, or all."""
    names = sorted(n for n, kind in LOSSES.items() if classifies in (None, kind.classifies))
    one_of("loss", name, names)
    return LOSSES[name]


def make_loss(parameters: Mapping[str, Any], classifies: bool | None = None) -> Loss:
    """The loss that an estimator's parameters describe."""
    return loss_named(parameters["loss"], classifies).of(parameters)
