"""The estimated improvement over a rival, what follows from it, and how it is worded."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from pacblend._pickles import Portable
from pacblend._statements import measure, shown_measure
from pacblend._text import counted, nearest, plural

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
    is_root = found.measure == shown_measure(found.loss) != measure(found.loss)
    return 1 - math.sqrt(max(1 - share, 0)) if is_root else share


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
