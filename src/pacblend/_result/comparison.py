"""What `compare` returns, and how it reads."""

from dataclasses import dataclass, field
from typing import Any

from pacblend._pickles import Portable
from pacblend._statements import Certificate, shown, shown_measure
from pacblend._text import confidence, counted, nearest, percent_down, printable, round_up


@dataclass(frozen=True)
class MethodScore(Portable):
    """One method's line in a `Comparison`. Losses are in the loss's own units.

    Attributes
    ----------
    method : str
    cv_loss, standard_error : float
        The mean loss on held-out folds. The error treats those losses as independent, so it leaves
        out how the fit itself varies.
    behind, behind_error : float
        ``cv_loss`` minus the least one, and the standard error of that paired difference.
    certificate : Certificate or None
        That of the fit on all the rows.
    models : int
        How many models that fit needs in order to predict.
    seconds : float
        The time of that fit, with its certificate.
    """

    method: str
    cv_loss: float
    standard_error: float
    behind: float
    behind_error: float
    certificate: Certificate | None
    models: int
    seconds: float


@dataclass(frozen=True)
class Comparison(Portable):
    """Methods side by side. Print it, or pass ``scores`` to a data frame.

    Attributes
    ----------
    scores : tuple of MethodScore
        From the least cross-validated loss to the greatest.
    refused : dict
        The methods that did not run, each with the reason.
    chosen : str
        The first method in ``scores`` that has a certificate, or the first if none has.
    blends : dict
        Each method's estimator, fitted on all the rows. Taking one is a choice, so they carry
        their certificates only if it was paid for. Of the classical rules, only the chosen one
        has a cross-validated ``estimate_`` and an ``improvement_``.
    paid : bool
        Whether all the certificates hold together, at ``delta``.
    delta : float
    loss : str
    folds, rows : int
    unit : str
        What ``rows`` counts: "row" or "group".
    """

    scores: tuple[MethodScore, ...]
    refused: dict[str, str]
    chosen: str
    blends: dict[str, Any] = field(repr=False)
    paid: bool
    delta: float
    loss: str
    folds: int
    rows: int
    unit: str

    @property
    def blend(self) -> Any:
        """The chosen method's estimator."""
        return self.blends[self.chosen]

    def __str__(self) -> str:
        lines = cells(self)
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = [
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
            for line in lines
        ]
        return "\n".join(map(printable, [heading(self), "", *table, "", *remarks(self)]))


def heading(result: Comparison) -> str:
    return (
        f"{counted(len(result.scores), 'method')} by {result.folds}-fold cross-validation on "
        f"{counted(result.rows, result.unit)}; ± is one standard error."
    )


def shown_step(loss: str, risk: float, step: float) -> float:
    """How far the measure that people are shown moves when the risk rises by a step."""
    return shown(loss, risk + step) - shown(loss, risk)


def cells(result: Comparison) -> list[list[str]]:
    """The table as text, with its header first."""
    loss, least = result.loss, result.scores[0].cv_loss
    lines = [
        [
            "method",
            shown_measure(loss),
            "±",
            "behind",
            "±",
            "certificate",
            "coverage",
            "models",
            "seconds",
        ]
    ]
    for score in result.scores:
        steps = [
            shown_step(loss, score.cv_loss, score.standard_error),
            shown_step(loss, least, score.behind),
            shown_step(loss, score.cv_loss, score.behind_error),
        ]
        claim = ["none", ""]
        if (certificate := score.certificate) is not None:
            upper = "vacuous" if certificate.vacuous else round_up(shown(loss, certificate.upper))
            claim = [upper + " (trimmed)" * certificate.trimmed, percent_down(certificate.coverage)]
        estimates = [nearest(shown(loss, score.cv_loss)), *(nearest(step, 2) for step in steps)]
        lines.append(
            [score.method, *estimates, *claim, f"{score.models:,}", f"{score.seconds:.3f}"]
        )
    return lines


def remarks(result: Comparison) -> list[str]:
    """What did not run, and what may be concluded from the table."""
    by_reason: dict[str, list[str]] = {}
    for method, reason in result.refused.items():
        by_reason.setdefault(reason, []).append(method)
    said = [f"Not run: {', '.join(methods)}. {reason}" for reason, methods in by_reason.items()]
    said.append("The first line is a little optimistic, being the least of several estimates.")
    if uncertified := [score.method for score in result.scores if score.certificate is None]:
        if len(uncertified) == len(result.scores):
            return [*said, result.blend.notes_[0]]
        said.append(
            f"Without a certificate, as they are not convex blends: {', '.join(uncertified)}. With "
            "--holdout 0.3 (holdout=), every method is certified on that share of the rows."
        )
    return [*said, _price(result)]


def _price(result: Comparison) -> str:
    methods, level = len(result.scores) + len(result.refused), confidence(result.delta)
    if result.paid:
        return (
            f"The choice is paid for: each certificate was computed at δ/{methods}, so with "
            f"{level} confidence they all hold together, whichever method you take."
        )
    return (
        f"Choosing from this table has a price. Each certificate holds with {level} confidence for "
        "a method fixed in advance, not for one picked after reading the table. With --pay "
        f"(pay=True) each is computed at δ/{methods}, and then any choice keeps its certificate."
    )
