"""Certificates for any predictor, on rows that played no part in choosing it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pacblend._certify.region import Claim, assumptions, histogram_bound
from pacblend._data.sources import Batch
from pacblend._data.task import Task
from pacblend._engine.bucketed import Rank
from pacblend._engine.hashing import tie_breaks
from pacblend._engine.histogram import Histogram
from pacblend._losses import Tandem
from pacblend._predictors import Predictor, predicted_classes
from pacblend._statements import Certificate, Gain
from pacblend._types import Floats

_UNSEEN = "These rows played no part in choosing the weights."


@dataclass(frozen=True)
class Fresh:
    estimate: float
    certificate: Certificate
    gain: Gain | None
    error_rate: float | None
    error_certificate: Certificate | None


def certify_fresh(data: Batch, task: Task, claim: Claim, predictor: Predictor) -> Fresh:
    """Every statement about validated rows. They share δ, so they hold together."""
    losses, rival, wrong = _row_losses(data, task, predictor)
    scores = _by_unit(np.maximum, losses if rival is None else np.maximum(losses, rival), data)
    aside = claim.aside(task.loss, data.units)
    ties = tie_breaks(task.seed, np.arange(data.units))
    order = np.lexsort((ties, scores))
    kept = order[: data.units - aside]
    cut = Rank(float(scores[order[-aside]]), int(ties[order[-aside]])) if aside else None
    region = claim.region(task.loss, data.units, cut)
    vote = isinstance(task.loss, Tandem)
    delta = region.delta / ((not vote) + (rival is not None) + (wrong is not None))
    stated = assumptions(task, claim.unit, _UNSEEN)

    def histogram(values: Floats) -> Histogram:
        return Histogram(region.scale).add(_mean(values, data)[kept])

    errors = gain = None
    if wrong is not None:
        errors = _error_certificate(_mean(wrong, data), claim, delta, stated)
    if rival is not None:
        gain = region.gain(task, histogram(losses - rival), len(kept), 1, math.log(delta))
    if errors is not None and vote:
        certificate = replace(errors, loss="vote")
    else:
        upper = histogram_bound(histogram(losses), len(kept), 1, math.log(delta))
        certificate = region.certificate(upper, "fresh", stated)
    error_rate = None if wrong is None else float(_mean(wrong, data).mean())
    return Fresh(float(_mean(losses, data).mean()), certificate, gain, error_rate, errors)


def _row_losses(
    data: Batch, task: Task, predictor: Predictor
) -> tuple[Floats, Floats | None, Floats | None]:
    """On each row: the predictor's loss, the baseline's, and whether a classifier is wrong."""
    loss, own, rival, wrong = task.loss, [], [], []
    for piece in map(task.filled, data.pieces(max(1, 1_000_000 // data.width))):
        predictions = piece.predictions[:, predictor.columns]
        if loss.classifies:
            wrong.append(1.0 * (predicted_classes(predictor, loss, predictions) != piece.y))
        if isinstance(loss, Tandem):
            own.append(wrong[-1])
        else:
            blend = predictor.apply(loss, predictions)
            own.append(loss.value(loss.compare(blend[:, None], piece.y))[:, 0])
        if piece.baseline is not None:
            rival.append(loss.value(loss.terms(piece.baseline[:, None], piece.y))[:, 0])
    return (
        np.concatenate(own),
        np.concatenate(rival) if rival else None,
        np.concatenate(wrong) if wrong else None,
    )


def _by_unit(reduction: np.ufunc, values: Floats, data: Batch) -> Floats:
    return (
        values
        if data.sizes is None
        else reduction.reduceat(values, data.sizes.cumsum() - data.sizes)
    )


def _mean(values: Floats, data: Batch) -> Floats:
    return values if data.sizes is None else _by_unit(np.add, values, data) / data.sizes


def _error_certificate(
    wrong: Floats, claim: Claim, delta: float, stated: tuple[str, ...]
) -> Certificate:
    from pacblend.bounds import binomial

    if claim.unit == "row":
        upper, basis = float(binomial(int(wrong.sum()), len(wrong), delta).upper), "binomial"
    else:
        upper, basis = (
            histogram_bound(Histogram(1.0).add(wrong), len(wrong), 1, math.log(delta)),
            "fresh",
        )
    return Certificate(
        upper, claim.delta, 1.0, "zero-one", 1.0, len(wrong), basis, stated, claim.unit
    )
