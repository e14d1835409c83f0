"""pacblend bound: every applicable PAC-Bayes bound for a given risk, KL and n."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from pacblend._cli.output import say, say_json, say_note, say_table
from pacblend._errors import InputError
from pacblend._text import confidence, counted, nearest, round_down, round_up

if TYPE_CHECKING:
    from pacblend.bounds import Bound, Survey

_CAUTION = (
    "Each bound is valid only if you chose it before seeing the data. Picking the least of them "
    "afterwards is not valid."
)


def bound(
    *,
    risk: float,
    kl: float,
    n: float,
    delta: float = 0.05,
    loss_range: Annotated[tuple[float, float], Parameter(name="--range")] = (0.0, 1.0),
    variance: float | None = None,
    sample_variance: float | None = None,
    second_moment: float | None = None,
    kl_local: float | None = None,
    beta: float | None = None,
    draws: float | None = None,
    plot: Path | None = None,
    against: Literal["n", "risk"] | None = None,
    json: bool = False,
) -> None:
    """Show every applicable PAC-Bayes bound, and the least with that choice paid for.

    Parameters
    ----------
    risk
        The posterior's empirical risk: its mean loss on the examples.
    kl
        The divergence of the posterior from the prior, in nats.
    n
        The number of i.i.d. examples, not counting any that shaped the prior.
    delta
        The probability that a bound fails.
    loss_range
        LO HI: where the loss lies on every possible example. With --second-moment, "0 inf" works.
    variance
        A promised limit on the loss's true variance; adds Audibert's bound.
    sample_variance
        The posterior's mean of the losses' sample variances; adds Audibert's bound.
    second_moment
        A promised limit on the mean of the squared loss; adds Zhang's bound.
    kl_local
        The divergence from the Gibbs distribution at --beta; adds the localised bound.
    beta
        The inverse temperature of that Gibbs distribution, fixed in advance.
    draws
        The risk is an estimate from this many independent draws of the posterior.
    plot
        Draw the bounds in this .png, .svg or .pdf file.
    against
        What the plot varies; n by default.
    json
        Print one JSON object. Infinite values are null.
    """
    from pacblend.bounds import side_by_side

    if against and plot is None:
        raise InputError("--against chooses the axis of a plot: add --plot FILE.")
    survey = side_by_side(
        risk,
        kl,
        n,
        delta,
        loss_range=loss_range,
        variance=variance,
        sample_variance=sample_variance,
        second_moment=second_moment,
        kl_local=kl_local,
        beta=beta,
        draws=draws,
    )
    if plot is not None:
        from pacblend._report.bound_curves import plot_bounds
        from pacblend._views.figure import save_plot

        save_plot(plot, partial(plot_bounds, survey, against=against or "n"))
        say_note(f"Wrote {plot}.")
    if json:
        say_json(_document(survey))
    else:
        _describe(survey)


def _document(survey: "Survey") -> dict[str, Any]:
    def finite(value: Any) -> Any:
        if isinstance(value, tuple):
            return [finite(end) for end in value]
        return None if value is None or math.isinf(value) else value

    def entry(bound: "Bound") -> dict[str, Any]:
        figures = {name: finite(getattr(bound, name)) for name in ("upper", "lower", "lam")}
        return figures | {"vacuous": bound.vacuous}

    least = survey.least
    return {name: finite(value) for name, value in survey.arguments.items()} | {
        "n": int(survey.arguments["n"]),
        "bounds": {name: entry(bound) for name, bound in survey.bounds.items()},
        "least": {
            "name": survey.least_name,
            "upper": finite(least.upper),
            "vacuous": least.vacuous,
            "shared_among": survey.rivals,
        },
        "caution": _CAUTION,
    }


def _describe(survey: "Survey") -> None:
    given, least = survey.arguments, survey.least
    low, high = given["loss_range"]
    say(
        f"Empirical risk {given['risk']:.10g}, KL {given['kl']:.10g}, "
        f"{counted(int(given['n']), 'example')}, loss in [{low:.10g}, {high:.10g}], "
        f"{confidence(given['delta'])} confidence."
    )
    say()
    digits = _digits(given["risk"], least.upper)
    rows = [_row(name, bound, digits) for name, bound in survey.bounds.items()]
    say_table([("bound", "lower", "upper", "lambda", ""), *rows], "<>>><")
    say()
    say("Each lambda is the best on a grid fixed by n, and its bound pays for that choice.")
    if "draws" in given:
        say(f"Half of delta pays for estimating the risk from {given['draws']:,.0f} draws.")
    if len(survey.rivals) > 1:
        say(_CAUTION)
        say(f"To pay for that choice, delta is shared among {', '.join(survey.rivals)}.")
    say()
    if least.vacuous:
        say("The least valid bound is vacuous. More examples, or a lower risk or KL, would help.")
    else:
        say(
            f"With {confidence(given['delta'])} confidence, the posterior's true risk is at most "
            f"{round_up(least.upper, digits)} ({survey.least_name}, every choice paid for)."
        )
    say("This assumes i.i.d. examples, and a prior, a range and any promises fixed in advance.")


def _digits(risk: float, upper: float) -> int:
    """Enough digits to show the bound's distance from the risk."""
    if not risk or not 0 < upper - risk < math.inf:
        return 4
    return min(15, max(4, 2 + math.ceil(math.log10(abs(risk)) - math.log10(upper - risk))))


def _row(name: str, bound: "Bound", digits: int) -> tuple[str, ...]:
    return (
        name,
        "" if bound.lower is None else round_down(bound.lower, digits),
        round_up(bound.upper, digits),
        "" if bound.lam is None or bound.vacuous else nearest(bound.lam),
        "vacuous" if bound.vacuous else "",
    )
