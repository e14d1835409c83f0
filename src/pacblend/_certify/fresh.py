"""Certificates for any predictor, on rows that played no part in choosing it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pacblend._certify.bets import Wager
from pacblend._certify.certifier import Certifier, Findings
from pacblend._certify.cuts import SingleCutter
from pacblend._certify.gain import certified_gain
from pacblend._certify.region import Claim, assumptions, bounds_for
from pacblend._certify.row_weights import NO_WEIGHT
from pacblend._data.dataset import Dataset
from pacblend._data.sources import Batch
from pacblend._data.task import Task
from pacblend._engine.extremes import EXCESS, LOSS
from pacblend._engine.histogram import Histogram, bet
from pacblend._errors import InputError
from pacblend._predictors import Predictor, predicted_classes
from pacblend._statements import ERROR_RATE, Certificate
from pacblend._types import Floats

_UNSEEN = "These rows played no part in choosing the weights."


@dataclass(frozen=True, eq=False)
class FreshRows(Certifier):
    """Every statement about checked rows. They share δ, so they hold together."""

    fitted: Findings  # on other rows

    def _find(self, data: Dataset, claim: Claim) -> Findings:
        rows, task, loss, claim = data.rows, data.task, data.task.loss, claim.on(data.source)
        losses, rival, wrong = row_losses(rows, task, self.fitted.predictor)
        weights = np.ones(len(losses)) if rows.weights is None else rows.weights
        mass = rows.unit_means(weights).sum()
        if not mass:
            raise InputError("The weights of the rows that were held out are all zero.")

        def average(values: Floats) -> float:
            return float(rows.unit_means(weights * values).sum() / mass)

        found = replace(
            self.fitted,
            estimate=average(losses),
            estimate_basis="fresh",
            uncertified=None,
            error_rate=None if wrong is None else average(wrong),
        )
        sides = weights * np.array([losses] if rival is None else [losses, losses - rival])
        cut = SingleCutter(task.seed, rows.by_unit(np.maximum, sides.T).T, rows.unit_weights)
        counted = loss.classifies and not claim.weighted  # mistakes that count alike
        bounds = ["risk"] * (not (loss.votes and counted)) + ["error rate"] * counted
        regions = claim.regions(loss, rows.units, cut, *bounds_for(task, *bounds))
        if not regions[0].weight[0]:
            return found.without_claims(NO_WEIGHT)
        budget, stated = regions[0].budget, assumptions(task, claim, _UNSEEN)

        def scored(side: int) -> tuple[Wager, Histogram, Floats]:
            wager, means = Wager.on_one(regions[side]), rows.unit_means(sides[side])
            kept = np.delete(means, wager.region.aside)
            return wager, wager.histogram(side == EXCESS).add(kept), means[wager.region.aside]

        errors = gain = None
        if wrong is not None and counted:
            level = budget.spend("error rate")
            errors = _error_certificate(rows.unit_means(wrong), claim, level, stated)
        if rival is not None:
            drop, level = average(rival - losses), budget.spend_log("gain")
            gain = certified_gain(*scored(EXCESS), drop, str(task.baseline_name), level)
        if errors is not None and loss.votes:
            certificate = replace(errors, loss=loss.name)
        else:
            wager, histogram, _ = scored(LOSS)
            upper = wager.bound(histogram, budget.spend_log("risk"))
            certificate = wager.region.certificate(upper, wager.cap, "fresh", stated)
        return replace(
            found, certificate=certificate, gain=gain, error_certificate=errors, spent=budget.spent
        )


def row_losses(
    data: Batch, task: Task, predictor: Predictor
) -> tuple[Floats, Floats | None, Floats | None]:
    """On each row: the predictor's loss, the baseline's, and whether a classifier is wrong."""
    loss, losses, rival, wrong = task.loss, [], [], []
    for piece in map(task.filled, data.pieces(max(1, 1_000_000 // data.width))):
        predictions = piece.predictions[:, predictor.columns]
        if loss.classifies:
            wrong.append(
                1.0 * (predicted_classes(predictor, loss, predictions, piece.context) != piece.y)
            )
        if loss.votes:
            losses.append(wrong[-1])
        else:
            blend = predictor.apply(loss, predictions, piece.context)
            losses.append(loss.row_losses(blend, piece.y))
        if piece.baseline is not None:
            rival.append(loss.value(loss.terms(piece.baseline[:, None], piece.y))[:, 0])
    return (
        np.concatenate(losses),
        np.concatenate(rival) if rival else None,
        np.concatenate(wrong) if wrong else None,
    )


def _error_certificate(
    wrong: Floats, claim: Claim, delta: float, stated: tuple[str, ...]
) -> Certificate:
    from pacblend.bounds import binomial

    if claim.unit == "row":
        upper, basis = float(binomial(int(wrong.sum()), len(wrong), delta).upper), "binomial"
    else:
        upper, basis = (
            bet(*Histogram(1.0).add(wrong).atoms(), len(wrong), 1, math.log(delta)),
            "fresh",
        )
    return Certificate(
        upper, claim.delta, 1.0, ERROR_RATE, 1.0, len(wrong), basis, stated, claim.unit
    )
