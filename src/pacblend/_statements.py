"""The statements that a fit can make."""

import math
from dataclasses import dataclass
from typing import Literal

from pacblend._text import confidence, percent_down, round_down, round_up

_MEASURES = {
    "squared": "mean squared error",
    "absolute": "mean absolute error",
    "pinball": "mean pinball loss",
    "brier": "Brier score",
    "log": "log loss",
    "vote": "error rate",
    "zero-one": "error rate",
}


def measure(loss: str) -> str:
    """What the mean of a loss is called."""
    return _MEASURES[loss]


def shown_measure(loss: str) -> str:
    """The measure that people are shown: for the squared loss its root, in the target's units."""
    return "RMSE" if loss == "squared" else measure(loss)


def shown(loss: str, risk: float) -> float:
    """A risk as `shown_measure`."""
    return math.sqrt(risk) if loss == "squared" else risk


@dataclass(frozen=True)
class Certificate:
    """An upper bound on the risk of exactly the predictor that it came with.

    With probability at least ``1 - delta``, the predictor's mean loss on its best share
    ``coverage`` of new rows is at most ``upper``.

    Attributes
    ----------
    upper : float
        The bound, in the loss's own units.
    delta : float
        The probability that the statement is false.
    coverage : float
        The share of new rows that the statement is about; 1 when the loss is bounded.
    loss : str
        The name of the loss.
    trivial : float
        What could be said without any averaging: the largest loss on the covered rows.
    rows : int
        How many independent rows (or groups) it rests on.
    basis : str
        The argument: "progressive", "fresh", "same-rows" or "binomial".
    assumptions : tuple of str
        What must be true for the statement to hold.
    unit : str
        "row" or "group".
    """

    upper: float
    delta: float
    coverage: float
    loss: str
    trivial: float
    rows: int
    basis: str
    assumptions: tuple[str, ...]
    unit: str = "row"

    @property
    def vacuous(self) -> bool:
        """Whether the bound says no more than the trivial one."""
        return self.coverage <= 0 or 0 < self.trivial <= self.upper

    def __str__(self) -> str:
        claim = f"{measure(self.loss)} is at most {round_up(self.upper)}"
        if self.loss == "squared":
            claim = f"RMSE is at most {round_up(math.sqrt(self.upper))} ({claim})"
        where = f"new {self.unit}s"
        if self.coverage < 1:
            where = f"the best {percent_down(self.coverage)} of {where}"
        else:
            where += " (100% coverage)"
        return f"With {confidence(self.delta)} confidence, on {where}, the blend's {claim}."


@dataclass(frozen=True)
class Gain:
    """A lower bound on the baseline's risk minus the blend's.

    It holds together with the fit's certificate: the two share one ``delta``.

    Attributes
    ----------
    lower : float
        The certified drop in risk, in the loss's own units; positive if the blend wins.
    estimate : float
        The estimated drop on the same rows.
    baseline : str
        The baseline's name.
    rows_needed : int or None
        If no gain is shown, roughly how many rows would show one of the estimated size.
    delta, coverage, loss, unit
        As in `Certificate`. Below full coverage the statement is about the covered rows only.
    """

    lower: float
    estimate: float
    baseline: str
    rows_needed: int | None
    delta: float
    coverage: float
    loss: str
    unit: str = "row"

    @property
    def shown(self) -> bool:
        return self.lower > 0

    def __str__(self) -> str:
        if not self.shown:
            remedy = (
                f"about {self.rows_needed:,} {self.unit}s would show a gain of the estimated size"
                if self.rows_needed
                else f"the blend did no better on these {self.unit}s, so more are unlikely to help"
            )
            return f"A gain over {self.baseline!r} is not shown; {remedy}."
        claim = (
            f"With {confidence(self.delta)} confidence, the blend beats {self.baseline!r} by at "
            f"least {round_down(self.lower)} in {measure(self.loss)}"
        )
        if self.coverage < 1:
            return (
                f"{claim} on at least {percent_down(self.coverage)} of new {self.unit}s, those "
                "where the models err least; the others could reverse the sign."
            )
        return f"{claim} on new {self.unit}s."


@dataclass(frozen=True)
class Theorem:
    """What theory says about an estimator's excess risk at this n and d.

    Attributes
    ----------
    kind : {"certificate", "expectation", "rate"}
        A certificate holds with probability ``1 - delta``, an expectation on average over
        training sets. A rate has an unknown constant or least n, so it carries no number.
    statement : str
        The result as one sentence, with the benchmark that the excess is measured from.
    value : float or None
        The bound on the excess risk, in the loss's own units; None for a rate.
    delta : float or None
        The failure probability of a certificate.
    vacuous : bool
        Whether ``value`` is no smaller than the largest possible excess.
    assumptions : tuple of str
        What must be true for the statement to hold.
    """

    kind: Literal["certificate", "expectation", "rate"]
    statement: str
    value: float | None = None
    delta: float | None = None
    vacuous: bool = False
    assumptions: tuple[str, ...] = ()

    def __str__(self) -> str:
        note = " At this size it is vacuous." if self.vacuous else ""
        return f"{self.kind.capitalize()}: {self.statement}{note}"
