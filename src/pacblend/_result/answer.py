"""The part of a verdict that answers "is it better, and by how much?" None of it is certified."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from pacblend._estimate.estimate import Estimate, SegmentScore
from pacblend._estimate.metrics import MetricScore
from pacblend._improvement import FEWEST, Improvement, change, change_between, signed
from pacblend._metrics.tuning import FEWEST_OF_A_CLASS
from pacblend._result.result import Result
from pacblend._spellings import look_alikes
from pacblend._statements import shown, shown_measure
from pacblend._text import listed, nearest
from pacblend._views.verdict import Listing, Tile

_BASES = {
    "cross-validated": "over all {unit}s, each predicted by a blend that never saw it",
    "forward": "over all but the first {unit}s, each predicted from earlier ones only",
    "fresh": "over {unit}s that did not choose the weights",
    "same-rows": "over the {unit}s that chose the blend, so optimistic",
    "many-rows": "over all {unit}s, which chose the blend but are too many to flatter it",
    "progressive": "over all {unit}s, each scored by weights that had not seen it",
}
_TOO_FEW = "too few rows"


def compared(result: Result) -> Improvement | None:
    """The improvement, unless the blend is its own rival."""
    improvement = result.improvement
    alone = len(result.names) == 1 and improvement and improvement.rival == result.names[0]
    return None if alone else improvement


def lead(result: Result) -> Iterator[str]:
    if (improvement := compared(result)) is None or (fair := result.fair) is None:
        return
    yield str(improvement)
    if improvement.out_of_fold and fair.by_loss is not None and fair.by_loss.averaged:
        yield str(fair.by_loss)
    elif improvement.out_of_fold and improvement.conclusion == "better":
        remedy = (
            ""
            if result.sampling.averaged
            else " Pass the test predictions (--test) to allow for it."
        )
        yield f"Averaging each model over its folds can erase that lead.{remedy}"
    if worse := [metric.label for metric in fair.metrics[1:] if metric.worse]:
        yield f"By {' and by '.join(worse)} it is worse than {improvement.rival!r}."
    behind = (segment for segment in fair.segments if segment.worse)
    for column, segments in groupby(behind, lambda segment: segment.column):
        yield f"It is worse where {column!r} is {listed(segment.name for segment in segments)}."


def tiles(result: Result) -> Iterator[Tile]:
    unit, fair, improvement = result.sampling.unit, result.fair, compared(result)
    if result.shown_estimate is None or result.score is None:
        return
    basis, measure = _BASES[str(result.estimate_basis)].format(unit=unit), result.measure
    yield Tile(f"Estimated {measure}", nearest(result.score), basis)
    if improvement is not None and result.rival_score is not None:
        scope = f"the {measure} of {improvement.rival!r} on the same {unit}s"
        if result.parameters["holdout"] and not improvement.named:
            scope += f"; the fitting {unit}s picked it"
        label = "Baseline" if improvement.named else "Best single model"
        yield Tile(label, nearest(result.rival_score), scope)
    elif len(result.names) > 1 and result.diagnostics is not None:
        best = result.best_first[0]
        where = f"the fitting {unit}s" if result.parameters["holdout"] else f"these {unit}s"
        scope = f"the {measure} of {result.names[best]!r} on {where}"
        yield Tile("Best single model", nearest(result.scores[best]), scope)
    if measure != (of_loss := shown_measure(result.loss.name)):
        yield Tile(f"Estimated {of_loss}", nearest(result.shown_estimate), "which it is fitted for")
    if fair is not None and fair.mean_risk is not None and len(result.names) > 1:
        name = "Equal vote" if result.loss.votes else "Plain mean"
        scope = f"the {of_loss} with equal weights, on the same {unit}s"
        yield Tile(name, nearest(shown(result.loss.name, fair.mean_risk)), scope)
    if result.error_rate is not None and measure != "accuracy":
        if result.estimate_basis == "progressive":  # format 1 counted mistakes on the fitted rows
            basis = _BASES["same-rows"].format(unit=unit)
        yield Tile("Estimated accuracy", _percent(1 - result.error_rate), basis)
    if fair is not None and fair.base_rate is not None:
        yield Tile("Base rate", _percent(fair.base_rate), f"the share of {result.second_class}")


def _percent(share: float) -> str:
    return f"{nearest(100 * share)}%"


def asked_tables(result: Result) -> Iterator[Listing]:
    """Further metrics, and the segments of a column that the user named."""
    if (fair := result.fair) is None:
        return
    if len(fair.metrics) > (fair.improvement.metric is not None):
        header = ["metric", "blend", fair.improvement.rival, "difference", _interval(fair)]
        rows = map(_metric_row, fair.metrics)
        worse = [k for k, metric in enumerate(fair.metrics) if metric.worse]
        yield Listing("Metrics", [header, *rows], list(_on_metrics(result, fair)), worse)
    yield from _segment_tables(result, fair, folds=False)


def fold_table(result: Result) -> Iterator[Listing]:
    if result.fair is not None:
        yield from _segment_tables(result, result.fair, folds=True)


def _interval(fair: Estimate) -> str:
    return "approximate 95% interval" if fair.improvement.named else "rough interval"


def _metric_row(metric: MetricScore) -> list[str]:
    if metric.blend is None or metric.rival is None:
        return [
            metric.label,
            "" if metric.blend is None else nearest(metric.blend),
            "",
            "",
            "undefined",
        ]
    interval = _TOO_FEW
    if metric.low is not None and metric.high is not None:
        interval = f"{signed(metric.low)} to {signed(metric.high)}"
    values = map(nearest, (metric.blend, metric.rival))
    return [metric.label, *values, signed(metric.blend - metric.rival), interval]


def _on_metrics(result: Result, fair: Estimate) -> Iterator[str]:
    lower = [metric.label for metric in fair.metrics if not metric.higher_is_better]
    if lower and len(lower) < len(fair.metrics):
        yield f"Lower is better for {' and '.join(lower)}, and higher for the rest."
    else:
        yield f"{'Lower' if lower else 'Higher'} is better."
    if any(metric.blend is not None and metric.low is None for metric in fair.metrics):
        classes = f", with {FEWEST_OF_A_CLASS} of each of two classes" * result.loss.classifies
        yield f"An interval takes at least {FEWEST} independent {result.sampling.unit}s{classes}."


def _segment_tables(result: Result, fair: Estimate, folds: bool) -> Iterator[Listing]:
    measure = result.measure if fair.scores else shown_measure(result.loss.name)
    for column, members in groupby(fair.segments, lambda segment: segment.column):
        if folds != (column == "fold" and bool(result.sampling.folds)):
            continue
        segments = sorted(members, key=_worst_first)
        sides = f"blend's {measure}", f"{fair.improvement.rival}'s"
        header = [column, "rows", *sides, "difference", _interval(fair), ""]
        lines = (_segment_row(segment, fair) for segment in segments)
        worse = range(sum(segment.worse for segment in segments))
        yield Listing(f"By {column}", [header, *lines], list(_on_segments(result, segments)), worse)


def _worst_first(segment: SegmentScore) -> tuple[bool, bool, float]:
    return not segment.worse, segment.low is None, segment.share or 0.0


def _segment_row(segment: SegmentScore, fair: Estimate) -> list[str]:
    """Every figure is in the one measure of the heading."""
    found, figures = fair.improvement, (segment.blend, segment.rival)
    scores = [s if s is None or fair.scores else shown(found.loss, s) for s in figures]
    found = replace(found, rival_score=scores[1])
    if not fair.scores:
        found = replace(found, metric=None, perfect=None)
    gain, interval = "", _TOO_FEW
    if segment.share is None and segment.rival is not None:
        interval = "the rival made no error"
    elif segment.share is not None and segment.low is not None and segment.high is not None:
        gain = change(found, segment.share)
        interval = change_between(found, segment.low, segment.high)
    texts = ["" if score is None else nearest(score) for score in scores]
    return [segment.name, f"{segment.rows:,}", *texts, gain, interval, "WORSE" * segment.worse]


def _on_segments(result: Result, segments: list[SegmentScore]) -> Iterator[str]:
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
    if (fair := result.fair) is None:
        return
    if (found := fair.improvement).repicked is not None:
        yield (
            f"{found.rival!r} is not the best on every part of the table, and being picked "
            f"flatters it. Against a model picked without the {found.unit}s it is scored on, the "
            f"difference in {found.measure} is {change(found, found.repicked)}. For a 95% "
            "interval, name a model in advance with --baseline (baseline=)."
        )
    if fair.tuned and any(metric.reads == "labels" for metric in fair.metrics):
        yield "The rival's labels are tuned like the blend's, without the rows they are scored on."
    if fair.sampled is not None and (fair.scores or len(fair.metrics) > 1):
        yield f"The table was streamed, so its metrics are from {fair.sampled:,} random rows."
