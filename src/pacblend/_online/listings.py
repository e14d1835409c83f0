"""The tables of an online blend's verdict."""

import numpy as np

from pacblend._online.comparison import Scores
from pacblend._online.ledger import BASELINE, MODELS, PLAIN_MEAN
from pacblend._online.record import Record
from pacblend._statements import measure, shown, shown_measure
from pacblend._text import nearest, round_down
from pacblend._views.verdict import Listing

_ABSENT = "* Absent from some rows. The blend is compared with it on the others."


def bound(lower: float | None) -> str:
    return "" if lower is None else "vacuous" if lower <= -1 else f"{round_down(100 * lower, 2)}%"


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}%" if share > -10 else f"{100 * share:,.0f}%"


def _number(value: float | None, loss: str | None = None) -> str:
    return "" if value is None else nearest(value if loss is None else shown(loss, value))


def _rivals(record: Record, most: int | None) -> list[int]:
    """The heaviest models, and the main rival."""
    heaviest = MODELS + np.argsort(-record.weights, kind="stable")[:most]
    return list(dict.fromkeys([*heaviest.tolist(), record.main]))


def _name(record: Record, at: int) -> str:
    rival = record.rivals[at]
    name = {PLAIN_MEAN: "(plain mean)", BASELINE: f"(baseline) {rival.name}"}.get(at, rival.name)
    return f"{name} *" if 0 < rival.rows < record.mean.rows else name


def _remarks(rows: list[list[str]]) -> list[str]:
    return [_ABSENT] if any(row[0].endswith(" *") for row in rows) else []


def weights_listing(record: Record, most: int | None = None) -> Listing:
    """The models from the heaviest down, each with its score in what judges the blend."""
    loss, chosen = record.improvement.loss, _rivals(record, most)

    def scores(at: int, blend: bool = False) -> list[str]:
        if record.scores:
            return [_number(found.score(at, int(blend))) for found in record.scores]
        return [_number(record.estimate if blend else record.rivals[at].risk, loss)]

    labels = [found.metric.label for found in record.scores] or [shown_measure(loss)]
    rows = [["model", "weight", *labels]]
    for at in chosen:
        weight = f"{record.weights[at - MODELS]:.3f}" if at >= MODELS else ""
        rows.append([_name(record, at), weight, *scores(at)])
    if rest := [j for j in range(len(record.models)) if MODELS + j not in chosen]:
        weight = f"{record.weights[rest].sum():.3f}"
        rows.append([f"({len(rest):,} more, in all)", weight, *[""] * len(labels)])
    if record.estimate is None:
        return Listing("Weights now", [row[:2] for row in rows])
    rows.append(["(plain mean)", "", *scores(PLAIN_MEAN)])
    if record.informed:
        rows.append(["(the blend)", "", *scores(PLAIN_MEAN, blend=True)])
    return Listing("Weights now", rows, [*_scale(record.scores), *_remarks(rows)])


def _scale(scores: list[Scores]) -> list[str]:
    if not any(found.metric.scaled for found in scores):
        return []
    return ["Each series is scaled by its mean change between successive outcomes in these rows."]


def standings(record: Record, most: int | None = None) -> Listing:
    """The blend's gain over each rival in the loss itself, unscaled and over all rounds."""
    loss, fixed, estimate = record.improvement.loss, record.fixed, record.estimate
    rows = [["", shown_measure(loss), "total gain", "average round", "certified"]]
    rows.append(["(the blend)", _number(estimate, loss), "", "", ""])
    for at in (*_rivals(record, most), PLAIN_MEAN):
        rival = record.rivals[at]
        gains = map(percent, (rival.improvement.share, rival.average_gain))
        rows.append([_name(record, at), _number(rival.risk, loss), *gains, bound(rival.lower)])
    if fixed is not None and estimate is not None:
        share = percent(1 - estimate / fixed.risk if fixed.risk else None)
        rows.append(["(best fixed, in hindsight)", _number(fixed.risk, loss), share, "", ""])
    remark = f"The blend's gains over each rival in {measure(loss)}: unscaled, and from the start."
    rows = rows if record.can_certify else [row[:-1] for row in rows]
    return Listing("The record so far", rows, [remark, *_remarks(rows)])
