"""What ``predict`` does to one row, checks included, as formulas."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacblend._data.checks import HUGE, ROUNDING, sum_tolerance
from pacblend._data.context import Variable
from pacblend._data.labels import label_key
from pacblend._formula import (
    Term,
    apply,
    combined,
    constant,
    lookup,
    merged,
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
    target: str | None = None  # if the blend has several

    @property
    def outputs(self) -> dict[str, Term]:
        """By the name of the column that each fills."""
        start = "" if self.target is None else f"{self.target}:"
        stem = start + ("probability" if self.name == PREDICTION else self.name)
        chances = {f"{stem}:{label}": term for label, term in self.probabilities.items()}
        return {start + self.name: self.prediction} | chances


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
    checks, faults = zip(*conditions, strict=True) if conditions else ((), ())
    prediction, *terms = merged([prediction, *checks, *outputs])  # stages repeat each other's work
    return Program(
        list(zip(terms, faults, strict=False)),
        prediction,
        dict(zip(labels, terms[len(checks) :], strict=False)),
        [*schema.columns_of(result.needed), *(variable.name for variable in _variables(result))],
        _UNCERTIFIED if result.certificate is None else str(result.certificate),
    )


def _prediction(predictor: Predictor, outputs: list[Term], labels: list[Any]) -> Term:
    """The number, or the label that the predictor's threshold or `LabelRule` picks."""
    rule = predictor.labelling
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
        checks = list(
            map(_finite, cells) if j in schema.scores else _checks(loss, schema.models[j], cells)
        )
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
    predictor = result.predictor
    inputs = [
        models[j] if predictor.raw else loss.prepare_formula(models[j]) for j in predictor.columns
    ]
    context = list(map(_context, _variables(result)))
    conditions += [_finite_or_absent(term) for term in context if term.operation == "number"]
    return conditions, list(map(loss.finish_formula, predictor.formula(inputs, context)))


def _variables(result: Result) -> Sequence[Variable]:
    return result.schema.context if result.predictor.reads_context else ()


def _context(variable: Variable) -> Term:
    """`Variable.encoded`, but that a category which is missing or unseen is −1."""
    if variable.levels is None:
        return Term("number", fact=variable.name)
    codes = {text: k for k, level in enumerate(variable.levels) for text in _spellings(level)}
    return lookup(Term("text", fact=variable.name), codes, -1)


def _finite_or_absent(cell: Term) -> Condition:
    return apply("or", apply("absent", cell), _finite(cell)[0]), f"{cell.fact!r} is infinite"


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
