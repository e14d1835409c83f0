"""The statements that a fit can make."""

import math
from dataclasses import dataclass
from typing import Literal

from pacblend._losses import LOSSES, Loss, Tandem
from pacblend._pickles import Portable
from pacblend._text import confidence, counted, nearest, percent_down, round_down, round_up

ERROR_RATE = "zero-one"  # a loss that is certified on fresh rows, and never fitted
_FOLD_CAVEAT = " It is for fold-averaged models, and early stopping on a model's own fold voids it."


def _kind(loss: str) -> type[Loss]:
    return Tandem if loss == ERROR_RATE else LOSSES[loss]


def measure(loss: str) -> str:
    """What the mean of a loss is called."""
    return _kind(loss).measure


def shown_measure(loss: str) -> str:
    """The measure that people are shown: for the squared loss its root, in the target's units."""
    return _kind(loss).root or measure(loss)


def shown(loss: str, risk: float) -> float:
    """A risk as `shown_measure`."""
    return math.sqrt(risk) if _kind(loss).root else risk


@dataclass(frozen=True)
class Certificate(Portable):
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
        What could be said without any averaging: the predictor's cap on the covered rows.
    rows : int
        How many independent rows (or groups) it rests on.
    basis : str
        The argument: "progressive", "fresh", "same-rows", "folds" or "binomial".
    assumptions : tuple of str
        What must be true for the statement to hold.
    unit : str
        "row" or "group".
    weighted : bool
        Whether the mean is weighted by row weights. The rows left out are then those with the
        largest weighted losses, so the others need not be the predictor's best.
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
    weighted: bool = False

    @property
    def vacuous(self) -> bool:
        """Whether the bound says no more than the trivial one."""
        return self.coverage <= 0 or 0 < self.trivial <= self.upper

    def __str__(self) -> str:
        claim = f"{measure(self.loss)} is at most {round_up(self.upper)}"
        if root := _kind(self.loss).root:
            claim = f"{root} is at most {round_up(math.sqrt(self.upper))} ({claim})"
        where = f"new {self.unit}s"
        if self.weighted:
            return (
                f"With {confidence(self.delta)} confidence, on at least "
                f"{percent_down(self.coverage)} of {where}, the blend's weighted {claim}. That "
                "leaves out those with the largest weighted errors, and their share of the weight "
                "may be greater."
            )
        if self.coverage < 1:
            where = f"the best {percent_down(self.coverage)} of {where}"
        else:
            where += " (100% coverage)"
        caveat = _FOLD_CAVEAT if self.basis == "folds" else ""
        return f"With {confidence(self.delta)} confidence, on {where}, the blend's {claim}.{caveat}"


@dataclass(frozen=True)
class Gain(Portable):
    """A lower bound on the baseline's risk minus the blend's.

    It holds together with the fit's certificate: the two share one ``delta``.

    Attributes
    ----------
    lower : float
        The certified drop in risk, in the loss's own units; positive if the blend wins.
    estimate : float
        The estimated drop, over all the rows.
    baseline : str
        The baseline's name.
    rows_needed : int or None
        If no gain is shown, roughly how many rows would show one of the estimated size.
    delta, coverage, loss, unit, weighted
        As in `Certificate`. Below full coverage the statement is about the covered rows only.
    own_region : bool
        Whether those rows differ from the ones that the certificate covers.
    """

    lower: float
    estimate: float
    baseline: str
    rows_needed: int | None
    delta: float
    coverage: float
    loss: str
    unit: str = "row"
    weighted: bool = False
    own_region: bool = False

    @property
    def shown(self) -> bool:
        return self.lower > 0

    def __str__(self) -> str:
        if not self.shown:
            units = f"{self.unit}s"
            remedy = f"these {units} give no sign that more would show one"
            if self.rows_needed:
                remedy = f"about {self.rows_needed:,} {units} would show one of the estimated size"
            elif self.estimate > 0:
                remedy = f"one is estimated, but these {units} cannot tell how many would show it"
            return f"A gain over {self.baseline!r} is not shown by a certificate; {remedy}."
        claim = (
            f"With {confidence(self.delta)} confidence, the blend beats {self.baseline!r} by at "
            f"least {round_down(self.lower)} in {'weighted ' * self.weighted}{measure(self.loss)}"
        )
        if self.coverage < 1 and not self.own_region:
            return (
                f"{claim} on at least {percent_down(self.coverage)} of new {self.unit}s, those "
                "where the models err least; the others could reverse the sign."
            )
        if self.coverage < 1:
            return (
                f"{claim} on at least {percent_down(self.coverage)} of new {self.unit}s. That "
                "leaves out those where the models do worst, outright or against the baseline, and "
                "they could reverse the sign."
            )
        return f"{claim} on new {self.unit}s."


FEWEST = 20  # independent rows or groups, below which nothing is concluded
NEGLIGIBLE = 0.005  # a blend that saves a smaller share of the loss is called no better


def lower_or_higher(share: float) -> str:
    """A share of a rival's loss that is saved, such as "4.2% lower"."""
    return f"{_size(share)} {'higher' if share < 0 else 'lower'}"


def _size(share: float) -> str:
    return "over 99%" if 0.99 < share < 1 else f"{nearest(100 * abs(share), 2)}%"


def span(low: float, high: float) -> str:
    """An interval for such a share."""
    if low < 0 <= high:
        return f"{lower_or_higher(low)} to {lower_or_higher(high)}"
    near, far = sorted((low, high), key=abs)
    return f"{_size(near)} to {lower_or_higher(far)}"


@dataclass(frozen=True)
class Improvement(Portable):
    """How much less loss the blend has than one rival, measured on the same rows.

    It is an estimate with an approximate interval, not a certificate.

    Attributes
    ----------
    rival : str
        The baseline if one was named, or else the best single model.
    share : float or None
        One minus the blend's risk over the rival's, so 0.1 is 10% less loss. None if there is
        nothing to divide by: no row could be scored, or the rival alone made no error.
    low, high : float or None
        An approximate 95% interval for the share; None when there are too few rows for one.
    loss : str
        The name of the loss.
    rows : int
        How many rows (or groups, or rounds) it rests on.
    unit : str
        "row", "group" or "round".
    named : bool
        Whether the rival was named in advance. If it was picked from the same rows, the
        interval is only rough.
    repicked : float or None
        Being picked flatters the best single model. If the pick varies when it is made without
        each block of rows, this is the share against those picks. The interval allows for both.
    optimistic : bool
        Whether these rows chose the weights, as they may for `certify`. There is then no interval.
    """

    rival: str
    share: float | None
    low: float | None
    high: float | None
    loss: str
    rows: int
    unit: str = "row"
    named: bool = True
    repicked: float | None = None
    optimistic: bool = False

    @property
    def conclusion(self) -> Literal["better", "no better", "too close", "unknown"]:
        """What the interval says of the blend; "unknown" if there is none."""
        if self.low is None or self.high is None:
            return "no better" if self.share is None and self.rows >= FEWEST else "unknown"
        if self.low > 0:
            return "better"
        return "no better" if self.high < NEGLIGIBLE else "too close"

    @property
    def rows_needed(self) -> int | None:
        """If it is too close to call, about how many rows in all would probably settle it."""
        if self.share is None or self.low is None or self.high is None:
            return None
        if self.conclusion != "too close":
            return None
        ends = (
            (self.share - self.low, self.share),
            (self.high - self.share, NEGLIGIBLE - self.share),
        )
        shrink = min(reach / margin for reach, margin in ends if margin > 0)
        # Twice the rows at which one end would just clear: four chances in five.
        rows = 2 * self.rows * max(1.0, shrink) ** 2
        return int(float(f"{rows:.2g}"))

    @property
    def advice(self) -> str:
        """The conclusion as one plain sentence."""
        if self.conclusion == "better":
            return f"Ship the blend: it is better than {self.rival!r}."
        if self.conclusion == "no better":
            return f"The blend is no better than {self.rival!r} alone."
        if self.conclusion == "too close":
            return f"Too close to call: about {self.rows_needed:,} {self.unit}s would settle it."
        return f"These {self.unit}s cannot tell whether the blend is better than {self.rival!r}."

    def __str__(self) -> str:
        rival = repr(self.rival) if self.named else f"the best single model, {self.rival!r}"
        if self.share is None and self.rows:
            return f"The blend cannot improve on {self.rival!r}, which made no error."
        if self.share is None:
            return f"There are too few {self.unit}s to compare the blend with {rival}."
        if self.share == self.low == self.high == 0:
            return f"The blend's {measure(self.loss)} is the same as that of {rival}."
        change = lower_or_higher(self.share)
        claim = f"The blend's {measure(self.loss)} is an estimated {change} than that of {rival}"
        if self.optimistic:
            return (
                f"{claim}, but on the {self.unit}s that chose the weights, so that is optimistic."
            )
        if self.low is None or self.high is None:
            return f"{claim}, from {counted(self.rows, self.unit)}, too few here for an interval."
        kind = "approximate 95% interval" if self.named else "rough interval"
        claim += f" ({kind}: {span(self.low, self.high)})"
        if (root := shown_measure(self.loss)) != measure(self.loss):
            claim += f", and its {root} {lower_or_higher(1 - shown(self.loss, 1 - self.share))}"
        return f"{claim}."


@dataclass(frozen=True)
class Theorem(Portable):
    """What theory says about an estimator's excess risk at this n and d.

    Attributes
    ----------
    kind : {"certificate", "approximation", "expectation", "rate"}
        A certificate holds with probability ``1 - delta``, an expectation on average over
        training sets. A rate has an unknown constant or least n, so it carries no number. An
        approximation is a certificate for an exact posterior, of which the predictor is a sample.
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

    kind: Literal["certificate", "approximation", "expectation", "rate"]
    statement: str
    value: float | None = None
    delta: float | None = None
    vacuous: bool = False
    assumptions: tuple[str, ...] = ()

    def __str__(self) -> str:
        note = " At this size it is vacuous." if self.vacuous else ""
        return f"{self.kind.capitalize()}: {self.statement}{note}"
