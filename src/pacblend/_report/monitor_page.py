"""The report on a watch."""

from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from pacblend._monitor.history import DrawSums
from pacblend._monitor.status import Status
from pacblend._monitor.verdict import MOST_LINES, model_listing, monitor_verdict
from pacblend._statements import shown, shown_measure
from pacblend._views.drawing import (
    BLUE,
    GREEN,
    GREY,
    PALE,
    TICK,
    legend_above,
    letters,
    space_ticks,
)
from pacblend._views.verdict import Page, Picture

_RED = "#c0392b"
_MOST_POINTS, _LEAST_UNITS = 32, 30


def monitor_page(status: Status) -> Page:
    certificate, state = status.certificate, status.state
    if not state.units:
        return Page(monitor_verdict(status), [], [])
    on_loss = (
        f"The blend's {shown_measure(certificate.loss)} on each stretch of new "
        f"{certificate.unit}s, with an approximate 95% interval."
    )
    if certificate.trimmed:
        on_loss += " The certified bound is not drawn, since it is on a trimmed mean."
    else:
        on_loss += " The bound is on the long-run mean, so a stretch may lie above it by chance."
    on_evidence = (
        "The wealth of bets against the blend, for the alarm that is nearest its threshold, at its "
        "highest in each stretch. While nothing changes, it is unlikely ever to reach the line."
    )
    if state.untimed:
        on_loss += " Within a batch with no times, the order is that of the table."
        on_evidence += " A batch with no times is looked at only at its end."
    pictures = [
        Picture("The loss over time", on_loss, partial(_draw_loss, status), 3.8),
        Picture("The evidence over time", on_evidence, partial(_draw_evidence, status), 3.4),
    ]
    listings = [model_listing(status)] if len(status.models) > MOST_LINES else []
    return Page(monitor_verdict(status), pictures, listings)


def _draw_loss(status: Status, ax: Axes) -> None:
    state, loss = status.state, status.certificate.loss
    history = status.course.history.evened(
        int(np.clip(state.units // _LEAST_UNITS, 1, _MOST_POINTS))
    )
    parts = [status.measured(DrawSums.of(sums[None])) for sums in history.sums]
    levels = [[part.loss, *(part.interval or (part.loss, part.loss))] for part in parts]
    means, lows, highs = np.vectorize(partial(shown, loss))(levels).T
    edges, bound = np.r_[0, history.ends], shown(loss, status.certificate.upper)
    ax.stairs(highs, edges, baseline=lows, fill=True, color=PALE, alpha=0.5, linewidth=0)
    entries: list[tuple[Artist, str]] = [
        (ax.stairs(means, edges, baseline=None, color=BLUE, linewidth=1.8), "new data"),
    ]
    if not status.certificate.trimmed:
        entries.append((ax.axhline(bound, color=GREEN), "bound"))
    else:
        bound = 0
    if (estimate := status.result.shown_estimate) is not None:
        entries.append((ax.axhline(estimate, color=GREY, linestyle="--"), "estimate at the fit"))
    top = max(bound, estimate or 0, min(highs.max(), 2 * means.max()))
    ax.set(ylabel=shown_measure(loss), ylim=(0, 1.05 * top or 1))
    ax.yaxis.set_major_formatter(TICK)
    _finish(status, ax, entries)


def _draw_evidence(status: Status, ax: Axes) -> None:
    history, enough = status.course.history, 1 / status.state.alpha
    looked = ~np.isnan(history.peaks)
    floor, ceiling = 1e-4, 1e4 * enough
    peaks = history.peaks[looked].clip(floor, ceiling)
    (line,) = ax.plot(history.ends[looked], peaks, ".-", color=BLUE, clip_on=False)
    ax.set(yscale="log", ylabel="evidence", ylim=(floor, peaks.max(initial=10 * enough)))
    ax.minorticks_off()
    threshold = ax.axhline(enough, color=_RED)
    off_scale = (peaks != history.peaks[looked]).any()
    label = "evidence" + " (at the edge where off the scale)" * bool(off_scale)
    _finish(status, ax, [(line, label), (threshold, "threshold")])


def _finish(status: Status, ax: Axes, entries: list[tuple[Artist, str]]) -> None:
    state, unit = status.state, status.certificate.unit
    if (alarm := status.first) is not None:
        band = ax.axvspan(alarm.onset, alarm.raised, color=_RED, alpha=0.15, linewidth=1)
        entries.append((band, "from the likely change to the alarm"))
    ax.set(xlim=(0, state.units), xlabel=f"new {unit}s")
    ax.spines[["right", "top"]].set_visible(False)
    legend_above(ax, entries)
    if state.untimed:
        space_ticks(ax)
    else:
        _time_ticks(status, ax)
        ax.set_xlabel(f"time, spaced by the count of new {unit}s")


def _time_ticks(status: Status, ax: Axes) -> None:
    history = status.course.history
    labels = [str(status.time(time)).replace(" ", "\n", 1) for time in history.times]
    widest = max(len(line) for label in labels for line in label.splitlines())
    count = int(np.clip(letters(ax) // (widest + 10), 1, 6))
    wanted = (np.arange(count) + 0.5) / count * history.ends[-1]
    chosen = np.unique(np.abs(history.ends[:, None] - wanted).argmin(axis=0))
    ax.set_xticks(history.ends[chosen], [labels[k] for k in chosen])
