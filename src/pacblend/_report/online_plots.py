"""The pictures of an online blend. Each is drawn from evenly spaced rounds of its record."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pacblend._errors import InputError
from pacblend._online.ledger import AVERAGE, BASELINE, BLEND, LOWER, MODELS, PLAIN_MEAN, RIVAL, TIME
from pacblend._online.memory import padded
from pacblend._online.record import Record, record_of, state_of
from pacblend._online.state import OnlineState
from pacblend._text import confidence, printable
from pacblend._types import Array, Floats
from pacblend._views.drawing import BLUE, GREEN, GREY, legend_above, letters, short_names
from pacblend._views.figure import axis

MOST_MODELS = 8
_COLOURS = (BLUE, "#e08a1e", GREEN, "#c2456b", "#7a5bb5", "#4bb3c9", "#8c6239", "#b5b229")
_OTHERS = "#cfd6dd"


def plot_weights_over_time(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw the share of each of the 8 heaviest models, as the rounds go by.

    Parameters
    ----------
    blend : fitted OnlineBlend
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    state, ax = state_of(blend), axis(ax)
    rows = state.points.weights.rows
    weights, top = _weights(state), _heaviest(state)
    layers, names = list(weights.T[top]), _names(ax, state, top)
    if others := weights.shape[1] - len(top):
        layers.append(np.delete(weights, top, axis=1).sum(axis=1))
        names.append(f"{others:,} more")
    colours = [*_COLOURS[: len(top)], _OTHERS]
    areas = ax.stackplot(_times(state, rows[:, 0]), layers, colors=colours, linewidth=0)
    ax.set_ylim(0, 1)
    _finish(ax, state, "weight")
    _legend(ax, areas, names)
    return ax


def plot_cumulative_loss(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw each rival's cumulative loss minus the blend's. Above zero, the blend is ahead.

    Parameters
    ----------
    blend : fitted OnlineBlend
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        The rivals are the 8 heaviest models, the plain mean and any baseline. The lead is a
        share of the blend's whole loss.
    """
    state = state_of(blend)
    ledger, top = state.points.ledger_so_far(), _heaviest(state)
    if not ledger.rounds:
        raise InputError("No outcome is known yet, so there is no loss to draw.")
    ax, times = axis(ax), _times(state, ledger.snapshots.rows[:, TIME])
    totals = ledger.history(MODELS + len(state.points.models))[1:]
    leads = (totals[:, :, RIVAL] - totals[:, :, BLEND]) / (totals[-1, PLAIN_MEAN, BLEND] or 1)
    names, lines = [*_names(ax, state, top), "plain mean"], []
    for model, colour in zip(top, _COLOURS, strict=False):
        lines += ax.plot(times, leads[:, MODELS + model], color=colour, linewidth=1.3)
    lines += ax.plot(times, leads[:, PLAIN_MEAN], color="black", linewidth=1.6, linestyle="--")
    if state.settings.baseline is not None:
        lines += ax.plot(times, leads[:, BASELINE], color="black", linewidth=1.6, linestyle=":")
        names.append("baseline")
    ax.axhline(0, color=GREY, linewidth=0.8)
    # One hopeless model would flatten all the other lines.
    peaks = np.abs(leads[:, [PLAIN_MEAN, *(MODELS + top)]]).max(axis=0)
    if peaks.max() > 10 * np.median(peaks) > 0:
        ax.set_ylim(1.1 * leads.min(), 5 * np.median(peaks))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _finish(ax, state, "the blend's lead")
    _legend(ax, lines, names)
    return ax


def plot_gain_over_time(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw an average round's gain so far, and the band down to its certified lower bound.

    Parameters
    ----------
    blend : fitted OnlineBlend
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        The bound holds at every round at once. Without a baseline, both lines are the least of
        those over each model.
    """
    state = state_of(blend)
    rows, sure = certified_rounds(state), confidence(state.settings.delta)
    if not len(rows):
        raise InputError("No round is complete yet, so there is no certificate to draw.")
    ax, times = axis(ax), _times(state, rows[:, TIME])
    ax.fill_between(times, rows[:, LOWER], rows[:, AVERAGE], color=GREEN, alpha=0.15, linewidth=0)
    (seen,) = ax.plot(times, rows[:, AVERAGE], color=BLUE, linewidth=1.6)
    (bound,) = ax.plot(times, rows[:, LOWER], color=GREEN, linewidth=1.6)
    ax.axhline(0, color=GREY, linewidth=0.8)
    later = rows[len(rows) // 5 :]  # the first rounds' wide band would hide the rest
    low, high = min(later[:, LOWER].min(), 0), max(later[:, AVERAGE].max(), 0)
    margin = 0.25 * (high - low) or 0.1
    ax.set_ylim(max(low - margin, -1.05), min(high + margin, 1.05))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    _finish(ax, state, "gain in an average round")
    legend_above(ax, [(seen, "seen so far"), (bound, f"at least, with {sure} confidence")])
    return ax


def plot_gain_by_series(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw how the blend's gain over its main rival is spread over the series.

    Parameters
    ----------
    blend : fitted OnlineBlend
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        A series' gain is the rival's error minus the blend's, over the larger of the two.
    """
    state = state_of(blend)
    record = record_of(state.points, state.metrics)
    if record.spread is None:
        raise InputError("This needs the outcomes of several series.")
    return draw_gain_by_series(record, axis(ax))


def draw_gain_by_series(record: Record, ax: Axes) -> Axes:
    gains = record.scores[0].gains(record.main)
    reach = float(np.abs(gains).max()) or 1.0
    edges = np.linspace(0, reach, 21)
    ax.hist(gains[gains > 0], edges.tolist(), color=GREEN, rwidth=0.9)
    ax.hist(gains[gains <= 0], (-edges[::-1]).tolist(), color=_COLOURS[3], rwidth=0.9)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel=f"the blend's gain in {record.improvement.measure}", ylabel="series")
    ax.spines[["right", "top"]].set_visible(False)
    return ax


def certified_rounds(state: OnlineState) -> Floats:
    rows = state.points.ledger.snapshots.rows
    return rows[np.isfinite(rows[:, LOWER])] if len(rows) else rows


def _weights(state: OnlineState) -> Floats:
    weights = state.points.weights.rows[:, 1:]
    return padded(weights, len(weights), len(state.points.models))


def _heaviest(state: OnlineState) -> Array:
    return np.argsort(-_weights(state).sum(axis=0), kind="stable")[:MOST_MODELS]


def _names(ax: Axes, state: OnlineState, chosen: Array) -> list[str]:
    return short_names(state.points.models, chosen, min(22, letters(ax) // 3))


def _is_dated(state: OnlineState) -> bool:
    return state.clock is not None and state.clock.kind != "number"


def _times(state: OnlineState, times: Floats) -> Array:
    return times.astype(np.int64).astype("M8[us]") if _is_dated(state) else times


def _finish(ax: Axes, state: OnlineState, label: str) -> None:
    ticks = max(3, letters(ax) // 14)
    if _is_dated(state):
        ax.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=ticks + 2))
        ax.xaxis.set_major_formatter(ConciseDateFormatter(locator))
    else:
        ax.xaxis.set_major_locator(MaxNLocator(ticks, integer=True))
        ax.set_xlabel(printable(state.layout.time or "round"), parse_math=False)
    ax.set_ylabel(label)
    ax.margins(x=0)
    ax.spines[["right", "top"]].set_visible(False)


def _legend(ax: Axes, handles: Any, names: list[str]) -> None:
    columns = int(np.clip(0.8 * letters(ax) // (max(map(len, names)) + 7), 1, 5))
    legend = ax.legend(
        handles,
        ["name"] * len(names),
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=columns,
        frameon=False,
        borderpad=0,
        handlelength=1.4,
        columnspacing=1.2,
        labelspacing=0.3,
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)  # a legend would drop _name, and typeset $name$
