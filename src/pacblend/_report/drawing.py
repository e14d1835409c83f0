"""The look that the blend's plots share. They fit their text to the width of the axis."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from rich.cells import cell_len, chop_cells

from pacblend._text import printable

BLUE, PALE, GREEN, GREY = "#2563a8", "#9dbde0", "#12805c", "#66727f"
TICK = "{x:,.6g}"


def letters(ax: Axes) -> int:
    """About how many characters fit across the axis and its labels."""
    points = ax.get_position(original=True).width * ax.figure.bbox.width * 72 / ax.figure.dpi
    return max(20, int(points / (0.44 * rcParams["font.size"])))


def wrapped(ax: Axes, text: str, share: float = 1.0) -> str:
    return textwrap.fill(text, int(share * letters(ax)))


def short_names(names: Sequence[str], most: int) -> list[str]:
    """Names cut in the middle to this many columns. Those that become alike are numbered."""

    def cut(name: str) -> str:
        if cell_len(name) <= most:
            return name
        half = (most - 1) // 2
        return f"{chop_cells(name, half)[0]}…{chop_cells(name[::-1], half)[0][::-1]}"

    short = [cut(printable(name)) for name in names]
    counts = Counter(short)
    return [name if counts[name] == 1 else f"{name} ({k})" for k, name in enumerate(short, 1)]


def name_rows(ax: Axes, names: Sequence[str], values: Sequence[str]) -> None:
    """One line for each name, from the top down, with its value in the right margin."""
    places = range(len(names))
    ax.set_yticks(places, short_names(names, int(0.36 * letters(ax))), parse_math=False)
    ax.set_ylim(len(names) - 0.4, -0.6)
    right = ax.secondary_yaxis("right")
    right.set_ticks(places, values, color=GREY)
    for side in ax, right:
        side.tick_params(axis="y", length=0, pad=6)
        side.spines[["left", "right", "top"]].set_visible(False)
    ax.xaxis.set_major_locator(MaxNLocator(max(3, letters(ax) // 15), steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(TICK)
    ax.set_axisbelow(True)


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
