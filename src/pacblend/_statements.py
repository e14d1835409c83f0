"""What is proved of a fit: its certificate, its gain and its theorem."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

from pacblend._losses import LOSSES, Loss, Tandem
from pacblend._pickles import Portable
from pacblend._text import confidence, nearest, percent_down, round_down, round_up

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
