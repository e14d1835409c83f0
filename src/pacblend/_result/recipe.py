"""The part of a verdict that lists the models, and says how their blend becomes a prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pacblend._improvement import amount, percent
from pacblend._metrics.tuning import FEWEST_OF_A_CLASS
from pacblend._predictors import EVEN, Weighted
from pacblend._result import answer, phrases
from pacblend._result.result import Result
from pacblend._text import counted, listed, nearest
from pacblend._types import Ints
from pacblend._views.verdict import Listing

MOST_LINES = 10
_MOST_NAMED = 4


def recipe(result: Result) -> Listing:
    """The heaviest models, filled up with the best of the others."""
    order, weights = _by_weight(result), result.weights
    lines = len(order) if len(order) <= MOST_LINES else min(MOST_LINES - 1, len(result.heaviest))
    rows, rest = _rows(result, order[:lines]), order[lines:]
    blanks = [""] * (len(rows[0]) - 2)
    if carrying := np.count_nonzero(weights[rest]):
        rows.append([f"({carrying:,} more)", phrases.weight_text(weights[rest].sum()), *blanks])
    if result.intercept:
        rows.append(["(intercept)", nearest(result.intercept), *blanks])
    remarks = list(_how_to_apply(result))
    if len(unused := rest[~np.isin(rest, result.needed)]):
        remarks.insert(0, f"Not needed: {listed(result.names[unused], _MOST_NAMED)}.")
    improvement = answer.compared(result)
    shipping = improvement is None or improvement.ships
    return Listing("What to ship" if shipping else "The blend", rows, remarks)


def every_model(result: Result) -> Listing:
    header, *rows = _rows(result, order := _by_weight(result))
    numbered = ([*row, str(j + 1)] for row, j in zip(rows, order, strict=True))
    return Listing("Every model", [[*header, "#"], *numbered], ["# is a model's position."])


def _by_weight(result: Result) -> Ints:
    order = np.arange(len(result.names)) if result.diagnostics is None else result.best_first
    return order[np.argsort(-np.abs(result.weights[order]), kind="stable")]


def _rows(result: Result, models: Ints) -> list[list[str]]:
    columns: dict[str, Any] = {
        "model": result.names[models],
        phrases.weight_name(result): [phrases.weight_text(w) for w in result.weights[models]],
    }
    if result.diagnostics is not None:
        columns[f"{result.measure} alone"] = phrases.score_texts(result.scores[models])
    if result.worth is not None and result.estimate is not None and len(result.names) > 1:
        risks = result.estimate * (1 + np.array(result.worth.contributions)[models])
        columns[f"{result.risk_measure} without it"] = phrases.score_texts(result.as_scores(risks))
    if result.worth is not None and result.worth.costs is not None:
        columns["cost"] = [nearest(result.worth.costs[j]) for j in models]
    return [list(columns), *map(list, zip(*columns.values(), strict=True))]


def _how_to_apply(result: Result) -> Iterator[str]:
    predictor = result.predictor
    if not result.weighted:
        yield "These numbers only summarise the predictor, which is not a weighted sum."
    elif result.loss.votes:
        yield "The class with the most weight behind it wins."
    elif isinstance(predictor, Weighted) and predictor.limits is not None:
        low, high = map(nearest, predictor.limits)
        yield f"The weighted sum is clipped to [{low}, {high}]."
    if result.loss.name == "squared-log":
        yield "The weights apply to log(1 + prediction)."
    if margins := [result.schema.models[j] for j in result.schema.scores]:
        yield f"Margins or ranks become probabilities first: {listed(margins, _MOST_NAMED)}."
    yield from _on_the_correction(result)
    yield from _on_the_labels(result)
    if (worth := result.worth) is not None and worth.costs is not None:
        cost = nearest(sum(worth.costs[j] for j in result.needed))
        within = "" if worth.budget is None else f", of a budget of {nearest(worth.budget)}"
        yield f"The models that it reads cost {cost}{within}."


def _on_the_correction(result: Result) -> Iterator[str]:
    found = result.correction
    if found is None or not (found.shipped or found.withheld):
        return
    gain = f"{percent(found.gain)} in {result.loss.measure}"
    if result.fair is not None:
        by_loss = None if found.metric else result.fair.by_loss
        gain = amount(by_loss or result.fair.improvement, found.gain)
    if found.withheld:
        yield f"--trust-folds certifies plain weights only, and gives up a gain of {gain}."
    else:
        more = counted(found.models, "more model") if found.models else "no more models"
        yield f"A correction to these weights gains {gain}, and reads {more}."


def _on_the_labels(result: Result) -> Iterator[str]:
    asked, fair, rule = result.parameters.get("threshold"), result.fair, result.predictor.labelling
    metric = result.metric
    if asked is None and metric is not None and metric.reads == "labels":
        asked = metric.label
    why = f", which is best for {asked}" if isinstance(asked, str) and fair and fair.tuned else ""
    if isinstance(asked, str) and fair is not None and not fair.tuned and not result.loss.votes:
        kept = f"threshold stays at {EVEN}" if result.threshold else "labels are not tuned"
        yield f"The {kept}: tuning takes at least {FEWEST_OF_A_CLASS} rows of each of two classes."
    elif result.threshold is not None and (why or result.threshold != EVEN):
        yield (
            f"It predicts {result.second_class} where the probability is above "
            f"{nearest(result.threshold)}{why}."
        )
    elif rule is not None and rule.cuts:
        what = "blend" if rule.grades else "expected class number"
        cuts = ", ".join(nearest(cut, 3) for cut in rule.cuts)
        yield f"It predicts a grade by cutting the {what} at {cuts}{why}."
    elif rule is not None and min(rule.factors) < max(rule.factors):
        favoured = "rare" if max(rule.factors) > 1 else "common"
        yield f"Its labels favour {favoured} classes over the likeliest one{why}."
