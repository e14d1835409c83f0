"""The statements that a fit can make."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from pacblend._losses import LOSSES, Loss, Tandem
from pacblend._pickles import Portable
from pacblend._text import confidence, counted, nearest, percent_down, plural, round_down, round_up

ERROR_RATE = "zero-one"  # a loss that is certified on fresh rows, and never fitted
_ERRORS_ABOVE = 3.0  # standard errors: far more than 1.645, as a mean loss is skewed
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
    ``coverage`` of new rows is at most ``upper``. Unless a coverage was asked for, the bound is
    raised to be an approximate limit on all new rows as well.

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
    trimmed_upper : float or None
        If the bound was raised, what it was before. That too holds on the covered rows.
    trimmed_estimate : float or None
        If a coverage was asked for, the estimate of the trimmed mean loss that is bounded.
    before_cuts : bool
        Whether the bound is on the blend's number, which `predict` then cuts into a grade.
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
    trimmed_upper: float | None = None
    trimmed_estimate: float | None = None
    before_cuts: bool = False

    @property
    def vacuous(self) -> bool:
        """Whether the bound says no more than the trivial one."""
        return self.coverage <= 0 or 0 < self.trivial <= self.upper

    @property
    def trimmed(self) -> bool:
        """Whether it is about the covered rows alone, and may lie below the mean loss of all."""
        return self.coverage < 1 and self.trimmed_upper is None

    @property
    def measure(self) -> str:
        """What it limits, as people are shown it, such as "trimmed RMSE"."""
        return self._qualified(shown_measure(self.loss))

    def _qualified(self, name: str) -> str:
        cuts = " before the cuts" * self.before_cuts
        return f"{'trimmed ' * self.trimmed}{'weighted ' * self.weighted}{name}{cuts}"

    def raised(self, estimate: float, error: float) -> Self:
        """This bound, raised to stand beside an estimate over all rows. That keeps it true.

        Parameters
        ----------
        estimate, error : float
            The estimated mean loss on all rows, and its standard error.
        """
        if self.coverage == 1:
            return replace(self, upper=max(self.upper, min(estimate, self.trivial)))
        upper = max(self.upper, estimate + _ERRORS_ABOVE * error)
        trivial = upper if self.vacuous else self.trivial + (upper - self.upper)
        return replace(self, upper=upper, trivial=trivial, trimmed_upper=self.upper)

    def __str__(self) -> str:
        claim = f"{self._qualified(measure(self.loss))} is at most {round_up(self.upper)}"
        if _kind(self.loss).root:
            claim = f"{self.measure} is at most {round_up(math.sqrt(self.upper))} ({claim})"
        where, more = f"new {self.unit}s", ""
        if self.weighted:
            where = f"at least {percent_down(self.coverage)} of {where}"
            more += (
                " That leaves out those with the largest weighted errors, and their share of the "
                "weight may be greater."
            )
        elif self.coverage < 1:
            where = f"the best {percent_down(self.coverage)} of {where}"
        else:
            where += " (100% coverage)"
        if self.trimmed_upper is not None:
            more += f" On all new {self.unit}s the same limit is approximate, and no guarantee."
        if self.trimmed_estimate is not None:
            more += (
                f" Its {self.measure} is an estimated "
                f"{nearest(shown(self.loss, self.trimmed_estimate))}."
            )
        more += _FOLD_CAVEAT * (self.basis == "folds")
        return f"With {confidence(self.delta)} confidence, on {where}, the blend's {claim}.{more}"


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
        """Whether a gain is certified."""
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
            f"least {round_down(self.lower)} in {'trimmed ' * (self.coverage < 1)}"
            f"{'weighted ' * self.weighted}{measure(self.loss)}"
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
NEGLIGIBLE = 0.005  # a blend that saves a smaller share of the loss gains too little to matter


def lower_or_higher(share: float) -> str:
    """A share of a rival's loss that is saved, such as "4.2% lower"."""
    return f"{percent(share)} {'higher' if share < 0 else 'lower'}"


def percent(share: float) -> str:
    return "over 99%" if 0.99 < share < 1 else f"{nearest(100 * abs(share), 2)}%"


def signed(difference: float) -> str:
    return f"{'+' * bool(difference > 0)}{nearest(difference + 0.0, 2)}"


def span(low: float, high: float) -> str:
    """An interval for such a share."""
    if low < 0 <= high:
        return f"{lower_or_higher(low)} to {lower_or_higher(high)}"
    near, far = sorted((low, high), key=abs)
    return f"{percent(near)} to {lower_or_higher(far)}"


@dataclass(frozen=True)
class Improvement(Portable):
    """How much less loss the blend has than one rival, measured on the same rows.

    It is an estimate with an approximate interval, not a certificate.

    Attributes
    ----------
    rival : str
        The baseline if one was named, or else the best single model.
    share : float or None
        One minus the blend's risk over the rival's, so 0.1 is 10% less loss. Where a metric that
        is not the loss leads, the risk is its distance from a perfect score, such as 1 − AUC. None
        if there is nothing to divide by: no row could be scored, or the rival made no error.
    low, high : float or None
        An approximate 95% interval for the share; None when there are too few rows for one. The
        lower end allows for rare large errors, as far as the blend has more of them.
    loss : str
        The name of the loss.
    rows : int
        How many rows (or groups, or rounds) it rests on.
    unit : str
        "row", "group", "round" or "series".
    named : bool
        Whether the rival was named in advance. If it was picked from the same rows, the
        interval is only rough.
    repicked : float or None
        Being picked flatters the best single model. If the pick varies when it is made without
        each block of rows, this is the share against those picks. The interval allows for both.
    optimistic : bool
        Whether these rows chose the weights, as they may for `certify`. There is then no interval.
    out_of_fold : bool
        Whether the rows compare single copies of the models, one from each fold. Averaging the
        copies helps a single model more than it helps a blend, so "better" is no advice to ship.
    averaged : bool
        Whether the share allows for that averaging, as test predictions let it. The scores do not.
    metric : str or None
        The leading metric as it is shown, if one was asked for.
    score, rival_score : float or None
        The blend's and the rival's figure in `measure`.
    perfect : float or None
        The metric's best possible value, unless it is an error, whose best is 0.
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
    out_of_fold: bool = False
    averaged: bool = False
    metric: str | None = None
    score: float | None = None
    rival_score: float | None = None
    perfect: float | None = None

    @property
    def measure(self) -> str:
        """What the blend is judged by: the leading metric, or else the loss or its root."""
        return self.metric or shown_measure(self.loss)

    @property
    def conclusion(self) -> Literal["better", "negligible", "no better", "too close", "unknown"]:
        """What the interval says of the blend; "unknown" if there is none.

        "negligible" is a gain that is real, but under 0.5% of the rival's loss.
        """
        if self.share is None or self.low is None or self.high is None:
            return "no better" if self.share is None and self.rows >= FEWEST else "unknown"
        if self.low > 0:
            return "better" if self.share >= NEGLIGIBLE else "negligible"
        return "no better" if self.high < NEGLIGIBLE else "too close"

    @property
    def ships(self) -> bool:
        """Whether the advice is to ship the blend."""
        return self.conclusion == "better" and not self.out_of_fold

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
        rival = repr(self.rival)
        if self.ships:
            return f"Ship the blend: it is better than {rival}."
        if self.conclusion == "better":
            return f"The blend is ahead of {rival} out of fold."
        if self.conclusion == "negligible":
            return f"The blend's gain over {rival} is too small to matter."
        if self.conclusion == "no better":
            return f"The blend is no better than {rival} alone."
        if self.conclusion == "too close":
            rows = counted(self.rows_needed or 0, self.unit)
            return f"Too close to call: about {rows} would settle it."
        return f"These {plural(self.unit)} cannot tell whether the blend is better than {rival}."

    def __str__(self) -> str:
        rival = repr(self.rival) if self.named else f"the best single model, {self.rival!r}"
        if self.share is None and self.rows:
            return f"The blend cannot improve on {self.rival!r}, which made no error."
        if self.share is None:
            return f"There are too few {plural(self.unit)} to compare the blend with {rival}."
        if self.share == self.low == self.high == 0:
            return f"The blend's {self.measure} is the same as that of {rival}."
        start = "With each model averaged over its folds, the" if self.averaged else "The"
        claim = f"{start} blend's {self.measure} is an estimated "
        if self.score is not None and not self.averaged:
            claim += f"{nearest(self.score)}, "
        if self.perfect is None or self.rival_score is None:
            claim += f"{change(self, self.share)} than that of {rival}"
        elif self.averaged:
            claim += f"{change(self, self.share)} from that of {rival}"
        else:
            claim += f"against {nearest(self.rival_score)} for {rival}"
        if self.optimistic:
            return (
                f"{claim}, but on the {self.unit}s that chose the weights, so that is optimistic."
            )
        if self.low is None or self.high is None:
            return f"{claim}, from {counted(self.rows, self.unit)}, too few here for an interval."
        kind = "approximate 95% interval" if self.named else "rough interval"
        ends = change_between(self, self.low, self.high)
        difference = (
            ""
            if self.perfect is None or self.averaged
            else f"difference {change(self, self.share)}; "
        )
        return f"{claim} ({difference}{kind}: {ends})."


def _in_measure(found: Improvement, share: float) -> float:
    """A share of the rival's risk, as a share of its error or as a difference in its score."""
    if found.perfect is not None and found.rival_score is not None:
        return share * (found.perfect - found.rival_score)
    return 1 - math.sqrt(max(1 - share, 0)) if found.measure == _kind(found.loss).root else share


def change(found: Improvement, share: float) -> str:
    """A share of the rival's risk in the improvement's measure: "4.2% lower", or "+0.012"."""
    return (lower_or_higher if found.perfect is None else signed)(_in_measure(found, share))


def change_between(found: Improvement, low: float, high: float) -> str:
    ends = _in_measure(found, low), _in_measure(found, high)
    return span(*ends) if found.perfect is None else " to ".join(map(signed, sorted(ends)))


def amount(found: Improvement, share: float) -> str:
    """A share of the blend's own risk, with no direction: "4.2% in RMSE", or "0.012 in AUC"."""
    size = abs(_in_measure(replace(found, rival_score=found.score), share))
    return f"{percent(size) if found.perfect is None else nearest(size, 2)} in {found.measure}"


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
