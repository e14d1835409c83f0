"""The look that the report's plots share. They fit their text to the width of the axis."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, chop_cells

from pacblend._text import printable

BLUE, PALE, GREEN, GREY = "#2563a8", "#9dbde0", "#12805c", "#66727f"
TICK = "{x:,.8g}"
LINE = 0.25  # inches for each name in a picture
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")


def letters(ax: Axes) -> int:
    """About how many characters fit across the axis and its labels."""
    points = ax.get_position(original=True).width * ax.figure.bbox.width * 72 / ax.figure.dpi
    return max(20, int(points / (0.44 * rcParams["font.size"])))


def wrapped(ax: Axes, text: str, share: float) -> str:
    return textwrap.fill(text, int(share * letters(ax)))


def short_names(names: Sequence[str], chosen: Iterable[int], most: int) -> list[str]:
    """The chosen names in this many columns, and still told apart from all the others.

    A long name loses first the words that every long name has, then its middle. If it then looks
    like another, it gains its model's number.
    """
    names = [printable(name) for name in names]
    long = [set(_WORD.findall(name)) for name in names if cell_len(name) > most]
    shared = set.intersection(*long) if len(long) > 1 else set()

    def cut(name: str, room: int) -> str:
        if cell_len(name) <= room:
            return name
        if cell_len(name) > most and shared:
            name = "…".join(word for word in _WORD.findall(name) if word not in shared) or name
        if cell_len(name) <= room:
            return name
        half = max(2, (room - 1) // 2)
        return f"{chop_cells(name, half)[0]}…{chop_cells(name[::-1], half)[0][::-1]}"

    short = [cut(name, most) for name in names]
    counts = Counter(short)
    return [
        short[j] if counts[short[j]] == 1 else f"{cut(names[j], most - 4)} #{j + 1}" for j in chosen
    ]


def name_rows(ax: Axes, names: Sequence[str], chosen: Iterable[int], values: list[str]) -> None:
    """One line for each chosen name, from the top down, with its value in the right margin."""
    places = range(len(values))
    ax.set_yticks(places, short_names(names, chosen, int(0.36 * letters(ax))), parse_math=False)
    ax.set_ylim(len(values) - 0.4, -0.6)
    right = ax.secondary_yaxis("right")
    right.set_ticks(places, values, color=GREY)
    for side in ax, right:
        side.tick_params(axis="y", length=0, pad=6)
        side.spines[["left", "right", "top"]].set_visible(False)
    space_ticks(ax, max(map(len, values)))
    ax.set_axisbelow(True)


def space_ticks(ax: Axes, margin: int = 0) -> None:
    """As many numbers along the axis as fit beside the names and a margin of this many letters."""
    names = max(cell_len(label.get_text()) for label in ax.get_yticklabels())
    low, high = ax.get_xlim()
    linear = ax.get_xscale() == "linear"
    trial = MaxNLocator(5).tick_values(low, high) if linear else [float(f"{low:.0e}"), round(high)]
    widest = max(len(TICK.format(x=tick)) for tick in trial)
    count = int(np.clip((letters(ax) - names - margin) // (widest + 3), 1, 7))
    if linear:
        ax.xaxis.set_major_locator(
            MaxNLocator(count, steps=[1, 2, 5, 10], min_n_ticks=min(count, 2))
        )
    else:
        marks = np.geomspace(low, high, 2 * count + 1)[1::2]
        digits = 0 if high > 4**count * low else 1
        ax.set_xticks(sorted({float(f"{mark:.{digits}e}") for mark in marks}))
        ax.set_xlim(low, high)
        ax.minorticks_off()
    ax.xaxis.set_major_formatter(TICK)


def legend_above(ax: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    ax.legend(
        [handle for handle, _ in entries],
        [wrapped(ax, label, 0.85) for _, label in entries],
        loc="lower right",
        bbox_to_anchor=(1, 1),
        frameon=False,
        borderpad=0,
        handlelength=1.6,
        labelspacing=0.3,
    )


def restyle(ax: Axes) -> None:
    """Give a plot that was laid out for a wide figure this look, at whatever width it has."""
    if ax.get_legend() is not None:
        legend_above(ax, list(zip(*ax.get_legend_handles_labels(), strict=True)))
    ax.spines[["right", "top"]].set_visible(False)
    space_ticks(ax)
