"""Methods side by side: each one's cross-validated loss and its certificate."""

from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter

from pacblend._result.comparison import Comparison, shown_step
from pacblend._statements import shown, shown_measure
from pacblend._text import confidence, counted, percent_down, printable
from pacblend._views.figure import axis


def plot_comparison(result: Comparison, ax: Axes | None = None) -> Axes:
    """Draw each method's cross-validated loss, with one standard error, and its certificate.

    Parameters
    ----------
    result : Comparison
        From `pacblend.compare`.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
        The least loss is at the top. The scale is logarithmic if the values span a factor of 5.
        A trimmed certificate is not drawn, since the other figures are over all rows.
    """
    ax, loss, scores = axis(ax), result.loss, result.scores
    places = range(len(scores))
    estimates = [shown(loss, score.cv_loss) for score in scores]
    errors = [shown_step(loss, score.cv_loss, score.standard_error) for score in scores]
    ax.errorbar(
        estimates, places, xerr=errors, fmt="o", label="cross-validated, ± 1 standard error"
    )
    claims = enumerate(score.certificate for score in scores)
    certified = {i: claim for i, claim in claims if claim is not None and not claim.trimmed}
    uppers = [shown(loss, certificate.upper) for certificate in certified.values()]
    if certified:
        coverage = percent_down(min(certificate.coverage for certificate in certified.values()))
        scope = "all together" if result.paid else "each alone"
        level = confidence(result.delta)
        label = f"certificate on {coverage} of new {result.unit}s, {level} confidence {scope}"
        ax.plot(uppers, list(certified), "<", color="C3", label=label)
    if 0 < 5 * min(estimates + uppers) < max(estimates + uppers):
        ax.set_xscale("log")
        ax.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.4)))
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set_yticks(places, [printable(score.method) for score in scores], parse_math=False)
    ax.set(xlabel=shown_measure(loss), ylim=(len(scores) - 0.5, -0.5))
    costs = [f"{counted(score.models, 'model')}, {score.seconds:.2g} s" for score in scores]
    right = ax.secondary_yaxis("right")
    right.set_ticks(places, costs, fontsize="small", color="0.35")
    right.tick_params(length=0)
    ax.grid(alpha=0.25)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), fontsize="small", frameon=False)
    return ax
