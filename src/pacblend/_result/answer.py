"""The part of a verdict that answers "is it better, and by how much?" None of it is certified."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from pacblend._estimate.estimate import Estimate, Segment
from pacblend._estimate.metrics import KINDS, Metric
from pacblend._estimate.thresholds import FEWEST_OF_A_CLASS
from pacblend._predictors import EVEN
from pacblend._result.result import Result
from pacblend._spellings import look_alikes
from pacblend._statements import FEWEST, Improvement, lower_or_higher, shown, shown_measure, span
from pacblend._text import listed, nearest
from pacblend._views.verdict import Listing, Tile

_BASES = {
    "cross-validated": "over all {unit}s, each predicted by a blend that never saw it",
    "forward": "over all but the first {unit}s, each predicted from earlier ones only",
    "fresh": "over {unit}s that did not choose the weights",
    "same-rows": "over the {unit}s that chose the blend, so optimistic",
    "progressive": "over all {unit}s, each scored by weights that had not seen it",
}
_TOO_FEW = "too few rows"


def compared(result: Result) -> Improvement | None:
    """The improvement, unless the blend is its own rival."""
    improvement = result.improvement
    alone = len(result.names) == 1 and improvement and improvement.rival == result.names[0]
    return None if alone else improvement


def lead(result: Result) -> Iterator[str]:
    if (improvement := compared(result)) is not None:
        yield str(improvement)
        yield from _where_worse(result)
        yield (
            "Look into the warning before you act on this."
            if result.warnings
            else improvement.advice
        )


def _where_worse(result: Result) -> Iterator[str]:
    worse = [own for own in result.fair.segments if own.worse] if result.fair else []
    for column, segments in groupby(worse, lambda segment: segment.column):
        yield f"It is worse where {column!r} is {listed(own.name for own in segments)}."


def tiles(result: Result) -> Iterator[Tile]:
    loss, unit, fair = result.loss.name, result.sampling.unit, result.fair
    if result.shown_estimate is None:
        return
    basis, label = _BASES[str(result.estimate_basis)].format(unit=unit), shown_measure(loss)
    yield Tile(f"Estimated {label}", nearest(result.shown_estimate), basis)
    if fair is not None and fair.rival_risk is not None and compared(result):
        yield _rival_tile(result, fair, shown(loss, fair.rival_risk))
    elif len(result.names) > 1:
        errors = result.shown_errors
        where = f"the fitting {unit}s" if result.parameters["holdout"] else f"these {unit}s"
        scope = f"the {label} of {result.names[np.argmin(errors)]!r} on {where}"
        yield Tile("Best single model", nearest(errors.min()), scope)
    if fair is not None and fair.mean_risk is not None and len(result.names) > 1:
        name = "Equal vote" if result.loss.votes else "Plain mean"
        scope = f"the {label} with equal weights, on the same {unit}s"
        yield Tile(name, nearest(shown(loss, fair.mean_risk)), scope)
    if result.error_rate is not None:
        if result.estimate_basis == "progressive":  # the first release counted its own mistakes
            basis = _BASES["same-rows"].format(unit=unit)
        yield Tile("Estimated accuracy", _percent(1 - result.error_rate), basis)
    if fair is not None and fair.base_rate is not None:
        yield Tile("Base rate", _percent(fair.base_rate), f"the share of {_second_class(result)}")


def _rival_tile(result: Result, fair: Estimate, error: float) -> Tile:
    rival, unit, label = (
        fair.improvement.rival,
        result.sampling.unit,
        shown_measure(result.loss.name),
    )
    scope = f"the {label} of {rival!r} on the same {unit}s"
    if result.parameters["holdout"] and not fair.improvement.named:
        scope += f"; the fitting {unit}s picked it"
    return Tile(
        "Baseline" if fair.improvement.named else "Best single model", nearest(error), scope
    )


def _percent(share: float) -> str:
    return f"{nearest(100 * share)}%"


def _second_class(result: Result) -> str:
    assert result.schema.classes is not None
    return listed(result.schema.classes[1:])


def threshold_remarks(result: Result) -> Iterator[str]:
    asked, fair = result.parameters.get("threshold"), result.fair
    by_metric = isinstance(asked, str) and fair is not None
    if by_metric and fair is not None and not fair.tuned:
        yield (
            f"The threshold stays at {EVEN}: choosing one takes at least {FEWEST_OF_A_CLASS} rows "
            "of each class."
        )
    elif result.threshold is not None and (by_metric or result.threshold != EVEN):
        why = f", which is best for {asked}" if by_metric else ""
        yield (
            f"It predicts {_second_class(result)} where the probability is above "
            f"{nearest(result.threshold)}{why}."
        )


def tables(result: Result) -> Iterator[Listing]:
    if (fair := result.fair) is None:
        return
    rival = fair.improvement.rival
    interval = "approximate 95% interval" if fair.improvement.named else "rough interval"
    if fair.metrics:
        header = ["metric", "blend", rival, "difference", interval]
        rows = map(_metric_row, fair.metrics)
        yield Listing("Other metrics", [header, *rows], list(_on_metrics(result, fair)))
    for column, own in groupby(fair.segments, lambda segment: segment.column):
        segments, loss = sorted(own, key=_worst_first), result.loss
        header = [column, "rows", "blend", rival, loss.measure, interval, ""]
        lines = (_segment_row(segment, loss.name) for segment in segments)
        remarks = list(_on_segments(result, segments))
        worse = range(sum(segment.worse for segment in segments))
        yield Listing(f"By {column}", [header, *lines], remarks, worse)


def _metric_row(metric: Metric) -> list[str]:
    label = KINDS[metric.name].label
    if metric.blend is None or metric.rival is None:
        return [label, "", "", "", "undefined: the target never varies"]
    interval = _TOO_FEW
    if metric.low is not None and metric.high is not None:
        interval = f"{_signed(metric.low)} to {_signed(metric.high)}"
    values = map(nearest, (metric.blend, metric.rival))
    return [label, *values, _signed(metric.blend - metric.rival), interval]


def _signed(value: float) -> str:
    return f"{'+' * (value > 0)}{nearest(value + 0.0, 2)}"


def _on_metrics(result: Result, fair: Estimate) -> Iterator[str]:
    kinds = [KINDS[metric.name] for metric in fair.metrics]
    lower = [kind.label for kind in kinds if not kind.higher_is_better]
    if lower and len(lower) < len(kinds):
        yield f"Lower is better for {' and '.join(lower)}, and higher for the rest."
    else:
        yield f"{'Lower' if lower else 'Higher'} is better."
    if fair.tuned and any(kind.needs == "classes" for kind in kinds):
        yield "The rival has its own best threshold too, chosen without the rows it is scored on."
    if any(metric.blend is not None and metric.low is None for metric in fair.metrics):
        classes = f", with {FEWEST_OF_A_CLASS} of each of two classes" * result.loss.classifies
        yield f"An interval takes at least {FEWEST} independent {result.sampling.unit}s{classes}."
    if fair.sampled is not None:
        yield f"The table was streamed, so these are from a random {fair.sampled:,} of its rows."


def _worst_first(segment: Segment) -> tuple[bool, bool, float]:
    return not segment.worse, segment.low is None, segment.share or 0.0


def _segment_row(segment: Segment, loss: str) -> list[str]:
    risks = ["" if r is None else nearest(shown(loss, r)) for r in (segment.blend, segment.rival)]
    change, interval = "", "the rival made no error" if segment.rival == 0 else _TOO_FEW
    if segment.share is not None and segment.low is not None and segment.high is not None:
        change = lower_or_higher(segment.share)
        interval = span(segment.low, segment.high)
    return [segment.name, f"{segment.rows:,}", *risks, change, interval, "WORSE" * segment.worse]


def _on_segments(result: Result, segments: list[Segment]) -> Iterator[str]:
    yield f"Worst first. The blend and its rival are given as {shown_measure(result.loss.name)}."
    if alike := look_alikes((segment.name for segment in segments), "segments"):
        yield alike
    if any(segment.worse for segment in segments):
        yield "Of segments where the two are equal, about one in 40 is marked by chance."
    if any(segment.low is None and segment.rival != 0 for segment in segments):
        yield (
            f"An interval takes at least {FEWEST} independent {result.sampling.unit}s, with the "
            "rival's error spread over more than one."
        )


def notes(result: Result) -> Iterator[str]:
    if (found := result.improvement) is not None and found.repicked is not None:
        yield (
            f"{found.rival!r} is not the best on every part of the table, and being picked "
            f"flatters it. Against a model picked without the {found.unit}s it is scored on, the "
            f"blend's {result.loss.measure} is {lower_or_higher(found.repicked)}. For a 95% "
            "interval, name a model in advance with --baseline (baseline=)."
        )
