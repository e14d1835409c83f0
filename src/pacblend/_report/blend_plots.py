"""The pictures of a fitted blend."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from scipy.cluster.hierarchy import leaves_list, linkage

from pacblend._errors import InputError
from pacblend._report.outlook import projections, why_no_projection
from pacblend._result import phrases
from pacblend._result.result import Result, result_of
from pacblend._statements import Certificate, shown, shown_measure
from pacblend._text import confidence, nearest, percent_down
from pacblend._types import Floats, Ints
from pacblend._views.drawing import (
    BLUE,
    GREEN,
    GREY,
    PALE,
    TICK,
    legend_above,
    letters,
    name_rows,
    short_names,
    wrapped,
)
from pacblend._views.figure import axis

MOST_MODELS = 12
_LOG_SPAN = 8  # values that differ by more than this factor get a logarithmic axis
_LOWER_COVERAGES = (0.99, 0.95, 0.9)


def plot_weights(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw the weights of the 12 heaviest models, and their spread across the stages.

    Parameters
    ----------
    blend : fitted BlendRegressor or BlendClassifier
        If it has no weight vector, its mean coefficients are drawn.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        A line spans the middle 80% of a weight's values in the stages that the blend averages. It
        is no confidence interval, and a method without stages has none.
    """
    result = result_of(blend)
    weights, carrying = result.weights, result.heaviest
    top = carrying[:MOST_MODELS] if len(carrying) else np.arange(min(len(weights), MOST_MODELS))
    ax, places, label = axis(ax), np.arange(len(top)), phrases.weight_name(result)
    entries: list[tuple[Artist, str]] = [
        (ax.barh(places, weights[top], 0.62, color=PALE)[0], f"{label} in the blend")
    ]
    facts = result.diagnostics
    if facts is not None and facts.stage_spread:
        low, high = np.array(facts.stage_spread)[:, top]
        entries.append((ax.hlines(places, low, high, color=BLUE), "middle 80% of the stages"))
        legend_above(ax, entries)
    ax.axvline(0, color=GREY, linewidth=0.8)
    name_rows(ax, result.schema.models, top, [phrases.weight_text(w) for w in weights[top]])
    if len(carrying) > len(top):
        label += f" (the heaviest {len(top)} of {len(carrying):,})"
    ax.set_xlabel(wrapped(ax, label, 0.7))
    ax.grid(axis="x", alpha=0.3)
    return ax


def plot_errors(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw the 12 best models' own scores against the blend's estimate and certificate.

    Parameters
    ----------
    blend : fitted BlendRegressor or BlendClassifier
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        Every figure is over all rows. So a certificate is drawn only if it is in the same measure,
        and is not trimmed. A vacuous one is named but not drawn.
    """
    result = result_of(blend)
    errors, estimate = result.scores, result.score
    assert estimate is not None
    top, loss = result.best_first[:MOST_MODELS], result.loss.name
    top = top[np.isfinite(errors[top])]
    ax, values = axis(ax), [*errors[top], estimate]
    (dots,) = ax.plot(errors[top], range(len(top)), "o", color=GREY, clip_on=False, zorder=3)
    entries: list[tuple[Artist, str]] = [
        (dots, "each model alone"),
        (ax.axvline(estimate, color=BLUE, linewidth=2), f"blend, estimated: {nearest(estimate)}"),
    ]
    if (certificate := result.certificate) is not None and certificate.vacuous:
        entries.append((Line2D([], [], linestyle=""), "the certificate is vacuous"))
    elif certificate is not None and comparable(result, certificate):
        values.append(shown(loss, certificate.upper))
        claim = (
            f"blend's limit: {phrases.upper(certificate)}, certified on "
            f"{phrases.covered(certificate.coverage, certificate.unit, certificate.weighted)} "
            f"with {confidence(certificate.delta)} confidence"
            + ", and approximate on all"
            * (certificate.coverage < 1)
        )
        entries.append((ax.axvline(values[-1], color=GREEN, linewidth=2, linestyle="--"), claim))
    label = result.measure
    if _scale_to(ax, min(values), max(values)):
        label += ", log scale"
    name_rows(ax, result.schema.models, top, [nearest(error) for error in errors[top]])
    if len(errors) > len(top):
        label += f" (the best {len(top)} of {len(errors):,})"
    ax.set_xlabel(wrapped(ax, label, 0.7))
    ax.grid(axis="y", alpha=0.3)
    legend_above(ax, entries)
    return ax


def comparable(result: Result, certificate: Certificate) -> bool:
    """Whether the certificate may stand among the models' scores."""
    same = shown_measure(certificate.loss) == result.measure
    return same and not (certificate.trimmed or certificate.before_cuts)


def _scale_to(ax: Axes, low: float, high: float) -> bool:
    """Show this span with a margin, and say whether that took a logarithmic scale."""
    if not 0 < _LOG_SPAN * low < high:
        margin = 0.08 * max(high - low, 0.01 * abs(high)) or 1.0
        ax.set_xlim(low - margin if low < 0 else max(0.0, low - margin), high + margin)
        return False
    margin = (high / low) ** 0.08
    ax.set(xscale="log", xlim=(low / margin, high * margin))
    return True


def plot_frontier(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw the least loss that was found at each cost or, with no costs, for each number of models.

    Parameters
    ----------
    blend : fitted BlendRegressor or BlendClassifier
        Its method must be "auto", "progressive" or "signed".
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        Each point is a plain blend, measured on the table's own rows against that of every model.
    """
    result = result_of(blend)
    if (worth := result.worth) is None:
        raise InputError("This blend has no record of what its models are worth. Fit it again.")
    ax, loss = axis(ax), result.loss.name
    costs = [option.cost for option in worth.frontier]
    rises = [100 * (shown(loss, 1 + option.rise) - 1) for option in worth.frontier]
    (steps,) = ax.step(costs, rises, "o-", where="post", color=BLUE, clip_on=False)
    entries: list[tuple[Artist, str]] = [(steps, "the best plain blend found")]
    if worth.budget is not None:
        line = ax.axvline(worth.budget, color=GREEN, linestyle="--")
        entries.append((line, f"the budget: {nearest(worth.budget)}"))
    if worth.costs is None:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if 0 < _LOG_SPAN**2 * costs[0] < costs[-1]:
        ax.set_xscale("log")
    ax.xaxis.set_major_formatter(TICK)
    ax.set_xlabel("models" if worth.costs is None else "cost")
    ax.set_ylabel(f"{shown_measure(loss)}, % above all models'")
    ax.set_ylim(bottom=0)
    ax.spines[["right", "top"]].set_visible(False)
    ax.grid(alpha=0.3)
    legend_above(ax, entries)
    return ax


def likeness(result: Result) -> tuple[Ints, Floats]:
    """The heaviest models, filled up with the best, and the correlation of their errors."""
    facts = result.facts
    watched = np.array(facts.watched)
    ranks = np.lexsort((np.array(facts.risks)[watched], -np.abs(result.weights[watched])))
    kept = ranks[:MOST_MODELS]
    return watched[kept], np.array(facts.correlation)[np.ix_(kept, kept)]


def plot_correlation(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw which models err alike, for the 12 heaviest, with similar ones next to each other.

    Parameters
    ----------
    blend : fitted BlendRegressor or BlendClassifier
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        The correlation is not centred, so a shared bias counts as erring alike. On a large table
        it comes from a sample of the rows.
    """
    result = result_of(blend)
    models, correlation = likeness(result)
    count = len(models)
    if count > 2:
        distances = 1 - correlation[np.triu_indices(count, 1)].clip(-1, 1)
        order = leaves_list(linkage(distances, "average", optimal_ordering=True))
        models, correlation = models[order], correlation[np.ix_(order, order)]
    ax, places, least = axis(ax), np.arange(count), np.floor(10 * correlation.min()) / 10
    colours, low = ("RdBu", -1.0) if least < 0 else ("Blues", min(least, 0.9))
    edges = np.arange(count + 1) - 0.5
    mesh = ax.pcolormesh(edges, edges, correlation, cmap=colours, vmin=low, vmax=1, ec="white")
    if letters(ax) >= 8 * count:
        for (row, column), value in np.ndenumerate(correlation):
            ink = "white" if np.mean(mesh.to_rgba(np.array(value))[:3]) < 0.55 else "black"
            ax.text(column, row, f"{value:.2f}", ha="center", va="center", color=ink, size="small")
    names = short_names(result.schema.models, models, int(0.36 * letters(ax)))
    marks = [chr(ord("A") + k) for k in places]
    # The left-to-right mark keeps a letter beside the grid after a name in Arabic or Hebrew.
    labels = [f"{name}\u200e · {mark}" for name, mark in zip(names, marks, strict=True)]
    ax.set_yticks(places, labels, parse_math=False)
    ax.set_xticks(places, marks)
    ax.set_ylim(count - 0.5, -0.5)
    ax.xaxis.tick_top()
    ax.tick_params(length=0, pad=5)
    ax.spines[:].set_visible(False)
    bar = ax.figure.colorbar(
        mesh,
        ax=ax,
        location="bottom",
        aspect=letters(ax) / 2,
        pad=0.03,
        ticks=[low, (low + 1) / 2, 1],
    )
    bar.set_label("correlation of errors")
    bar.ax.spines[:].set_visible(False)
    return ax


def plot_projection(blend: Any, ax: Axes | None = None) -> Axes:
    """Draw how the bound would fall with up to 100 times the rows.

    Parameters
    ----------
    blend : fitted BlendRegressor or BlendClassifier
        It needs a certificate; one on held-out rows must have full coverage.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        Only the marked point is a certificate. The curves suppose that further rows would look
        like these, and promise nothing. A trimmed bound also gets curves for lower coverages.
    """
    result = result_of(blend)
    if reason := why_no_projection(result):
        raise InputError(f"There is no projection, because {reason}.")
    certificate = result.certificate
    assert certificate is not None
    loss, size, unit = certificate.loss, certificate.rows, certificate.unit
    units = np.geomspace(size, 100 * size, 17).round().astype(int).tolist()
    ax, colours = axis(ax), iter([GREEN, BLUE, "#c2701d", "#7d5ba6"])
    (point,) = ax.plot(size, shown(loss, certificate.upper), "o", color=GREEN, zorder=3)
    claim = f"{phrases.upper(certificate)} at {percent_down(certificate.coverage)} coverage"
    entries: list[tuple[Artist, str]] = [
        (point, f"the certificate: {'vacuous' if certificate.vacuous else claim}")
    ]
    for coverage, curve in projections(result, units).items():
        if coverage == certificate.coverage or (
            certificate.trimmed
            and coverage in _LOWER_COVERAGES
            and coverage < certificate.coverage - 0.002
        ):
            (line,) = ax.plot(units, [shown(loss, c) for c in curve], "--", color=next(colours))
            entries.append((line, f"projection at {percent_down(coverage)} coverage"))
    ax.set(xscale="log", xlabel=f"{unit}s", ylabel=f"bound on {certificate.measure}")
    ax.set_ylim(0, 1.08 * shown(loss, certificate.upper))
    ax.set_xticks(units[::8], [f"{count:,}" for count in units[::8]])
    ax.minorticks_off()
    ax.yaxis.set_major_formatter(TICK)
    ax.spines[["right", "top"]].set_visible(False)
    ax.grid(alpha=0.3)
    legend_above(ax, entries)
    return ax
