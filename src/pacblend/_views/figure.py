"""Getting an axis to draw on, and writing a figure to a file."""

import os
from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacblend._atomic import atomic_write
from pacblend._errors import InputError

_FORMATS = ("png", "svg", "pdf")


def axis(ax: Axes | None) -> Axes:
    """The given axis, or one on a new pyplot figure."""
    if ax is not None:
        return ax
    import matplotlib.pyplot as plt

    return plt.subplots(layout="constrained")[1]


def plot_format(path: str | os.PathLike[str]) -> str:
    """The format that the suffix names."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in _FORMATS:
        raise InputError(f"Cannot write the plot {path}: end its name in .png, .svg or .pdf.")
    return kind


def save_plot(path: str | os.PathLike[str], draw: Callable[[Axes], object]) -> None:
    """Draw on a fresh axis, with no window, and write it."""
    kind = plot_format(path)
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    draw(figure.subplots())
    with atomic_write(path) as file:
        figure.savefig(file, format=kind, dpi=120)
