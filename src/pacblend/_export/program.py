"""What ``predict`` does to one row, checks included, as formulas."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacblend._data.checks import HUGE, ROUNDING, sum_tolerance
from pacblend._data.schema import label_key
from pacblend._errors import InputError
from pacblend._formula import (
    Term,
    apply,
    between,
    clipped,
    combined,
    constant,
    running_total,
    weighted_sum,
)
from pacblend._losses import Loss
from pacblend._predictors import Predictor
from pacblend._result.result import Result
from pacblend._types import Floats

Condition = tuple[Term, str]
Cells = list[Term]  # one model's: a number, or a probability for each class

PREDICTION = "prediction"
_UNCERTIFIED = "It has no certificate."
_NOBODY = "every model is absent"
_BLANKS = ("", "nan", "NaN", "<NA>")


@dataclass(frozen=True)
class Program:
    """One target's outputs, which mean something only on a row that meets every condition."""

    conditions: Sequence[Condition]  # each with what is wrong if it fails
    prediction: Term
    probabilities: dict[Any, Term]  # by label, for a classifier
    columns: Sequence[str]
    remark: str  # what may be said of it
    name: str = PREDICTION

    @property
    def outputs(self) -> dict[str, Term]:
        """By the name of the column that each fills."""
        prefix = "probability" if self.name == PREDICTION else self.name
        chances = {f"{prefix}:{label}": term for label, term in self.probabilities.items()}
        return {self.name: self.prediction} | chances


def linear_program(names: Sequence[str], coefficients: Floats, intercept: float) -> Program:
    cells = [Term("number", fact=name) for name in names]
    prediction = weighted_sum(coefficients, cells, intercept)
    return Program([_finite(cell) for cell in cells], prediction, {}, names, _UNCERTIFIED)


def blend_program(result: Result) -> Program:
    schema = result.schema
    labels = [] if schema.classes is None else schema.classes.tolist()
    conditions, outputs = _vote(result, labels) if schema.votes else _blend(result)
    prediction = _prediction(result.predictor, outputs, labels)
    if labels and len(outputs) == 1:
        outputs = [1 - outputs[0], outputs[0]]
    return Program(
        conditions,
        prediction,
        dict(zip(labels, outputs, strict=False)),
        schema.columns_of(result.needed),
        _UNCERTIFIED if result.certificate is None else str(result.certificate),
    )


def _prediction(predictor: Predictor, outputs: list[Term], labels: list[Any]) -> Term:
    """The number, or the label that the predictor's threshold or `LabelRule` picks."""
    rule = getattr(predictor, "labelling", None)
    if rule is not None and rule.factors:
        scores = [chance * factor for chance, factor in zip(outputs, rule.factors, strict=True)]
    elif rule is not None:
        grades = np.arange(len(outputs), dtype=np.float64)
        grade = outputs[0] if len(outputs) == 1 else weighted_sum(grades, outputs)
        passed = (apply("if", apply(">", grade, cut), k, 0) for k, cut in enumerate(rule.cuts, 1))
        scores, labels = [constant(0), *passed], labels or list(rule.grades)
    elif len(outputs) > 1:
        scores = outputs
    elif labels:
        scores = [constant(predictor.threshold), outputs[0]]
    else:
        return outputs[0]
    return apply("winner", *scores, fact=labels)


def _vote(result: Result, labels: list[Any]) -> tuple[list[Condition], list[Term]]:
    cells = [Term("text", fact=name) for name in result.schema.columns_of(result.needed)]
    spellings = list(map(_spellings, labels))
    known = [text for texts in spellings for text in texts]
    blanks = [text for text in _BLANKS if result.absent and text not in known]
    fault = "{!r} is missing, or is none of the classes"
    conditions = [(_among(cell, known + blanks), fault.format(cell.fact)) for cell in cells]
    votes = [[_among(cell, texts) for cell in cells] for texts in spellings]  # by class, then voter
    if result.absent:
        conditions.append((combined("or", (_among(cell, known) for cell in cells)), _NOBODY))
        counts = (combined("+", (apply("if", vote, 1, 0) for vote in cast)) for cast in votes)
        most = apply("winner", *counts, fact=list(range(len(labels))))
        for k, cast in enumerate(votes):
            leads = apply("within", most, fact=(k, k))
            cast[:] = (
                apply("or", vote, apply("and", _among(cell, blanks), leads))
                for vote, cell in zip(cast, cells, strict=True)
            )
    weights = list(enumerate(result.weights[result.needed]))
    return conditions, [
        running_total([apply("if", cast[j], 1, 0) * weight for j, weight in weights if weight])
        for cast in votes
    ]


def _among(cell: Term, texts: list[str]) -> Term:
    return apply("among", cell, fact=texts)


def _spellings(label: Any) -> list[str]:
    """How engines write the cells that `label_key` takes for this label."""
    key = label_key(label)
    others = (f"{key}.0", "true", "True", "TRUE", "false", "False", "FALSE")
    return [key, *(text for text in others if label_key(text) == key)]


def _blend(result: Result) -> tuple[list[Condition], list[Term]]:
    schema, loss = result.schema, result.loss
    models = {
        j: [Term("number", fact=name) for name in schema.columns_of(np.array([j]))]
        for j in result.needed
    }
    conditions = []
    for j, cells in models.items():
        checks = list(_checks(loss, schema.models[j], cells))
        if result.absent:
            gone = combined("and", (apply("absent", cell) for cell in cells))
            checks = [(apply("or", gone, check), fault) for check, fault in checks]
        conditions += checks
    if schema.per_model == 2:
        models = {j: cells[1:] for j, cells in models.items()}
    if result.absent:
        present, filled = _filled(list(models.values()))
        conditions.append((apply(">", present, 0), _NOBODY))
        models = dict(zip(models, filled, strict=True))
    prepared = [loss.prepare_formula(models[j]) for j in result.predictor.columns]
    if hasattr(result.predictor, "formula"):
        return conditions, [loss.finish_formula(t) for t in result.predictor.formula(prepared, [])]
    formula = _formula(result.predictor)
    return conditions, [
        loss.finish_formula(formula(result.predictor, [cells[k] for cells in prepared]))
        for k in range(len(schema.class_axis) or 1)
    ]


def _finite(cell: Term) -> Condition:
    return apply("within", cell, fact=(-HUGE, HUGE)), f"{cell.fact!r} is missing or infinite"


def _checks(loss: Loss, model: str, cells: Cells) -> Iterator[Condition]:
    if not loss.probabilities:
        yield from map(_finite, cells)
        if loss.positive:
            yield apply(">", cells[0], 0), f"{model!r} is not positive"
        return
    for cell in cells:
        check = apply("within", cell, fact=(-ROUNDING, 1 + ROUNDING))
        yield check, f"{cell.fact!r} is missing, or is no probability"
    if len(cells) > 1:
        slack = sum_tolerance(len(cells))
        check = apply("within", combined("+", cells), fact=(1 - slack, 1 + slack))
        yield check, f"the probabilities of {model!r} do not sum to 1"


def _filled(models: list[Cells]) -> tuple[Term, list[Cells]]:
    """How many models are present, and every model with their mean in place of an absence."""
    gone = [apply("absent", cells[0]) for cells in models]
    present = combined("+", (apply("if", absent, 0, 1) for absent in gone))

    def instead(k: int, filling: Term) -> list[Term]:
        pairs = zip(gone, models, strict=True)
        return [apply("if", absent, filling, cells[k]) for absent, cells in pairs]

    by_class = [
        instead(k, combined("+", instead(k, constant(0))) / present) for k in range(len(models[0]))
    ]
    return present, [list(cells) for cells in zip(*by_class, strict=True)]


def _weighted(predictor: Any, models: list[Term]) -> Term:
    weights = predictor.weights[predictor.columns]
    return clipped(weighted_sum(weights, models, predictor.intercept), predictor.limits)


def _clipped_mean(predictor: Any, models: list[Term]) -> Term:
    lines = zip(predictor.coefficients[:, predictor.columns], predictor.intercepts, strict=True)
    stages = [weighted_sum(weights, models, intercept) for weights, intercept in lines]
    if predictor.limits is None:
        low, high = combined("least", models), combined("greatest", models)
        return weighted_sum(predictor.shares, [between(stage, low, high) for stage in stages])
    return weighted_sum(predictor.shares, [clipped(stage, predictor.limits) for stage in stages])


FORMULAS = {"weighted": _weighted, "clipped-mean": _clipped_mean}


def _formula(predictor: Predictor) -> Callable[[Any, list[Term]], Term]:
    if predictor.kind not in FORMULAS:
        raise InputError(f"A predictor of the kind {predictor.kind!r} cannot be exported.")
    return FORMULAS[predictor.kind]
