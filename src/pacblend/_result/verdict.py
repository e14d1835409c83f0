"""The verdict on a fitted blend: what to ship, whether it is better, and how bad it can be."""

from collections.abc import Iterator

from pacblend._result import answer, guarantee, notes
from pacblend._result.recipe import MOST_LINES, every_model, recipe
from pacblend._result.result import Result
from pacblend._text import counted, listed
from pacblend._views.verdict import Verdict

_ROUNDED = "Predict with the saved blend: the numbers here are rounded."


def blend_verdict(result: Result) -> Verdict:
    certificate = result.certificate
    ahead = list(notes.far_ahead(result, result.schema.models, result.loss))
    pressing = [*result.noticed.assumed, *notes.dependence(result), *result.noticed.doubts]
    said = {result.uncertified, *ahead, *pressing}
    return Verdict(
        headline=_headline(result),
        lead=[*answer.lead(result), *ahead],
        recipe=recipe(result),
        asked=list(answer.asked_tables(result)),
        guarantee=" ".join(
            [guarantee.in_one_sentence(result), *guarantee.confirmed_by_the_user(result)]
        ),
        actions=[*pressing, *_reading(result)],
        context=_context(result),
        tiles=[*answer.tiles(result), *guarantee.tiles(result)],
        tables=list(answer.fold_table(result)),
        appendix=[every_model(result)] if len(result.names) > MOST_LINES else [],
        statements=list(guarantee.statements(result)),
        assumptions=() if certificate is None else (*certificate.assumptions, guarantee.LAPSES),
        warnings=result.warnings,
        notes=[
            *_theorem(result),
            *(note for note in result.notes if note not in said),
            *answer.notes(result),
            _ROUNDED,
        ],
    )


def _headline(result: Result) -> str:
    used, models, improvement = len(result.heaviest), len(result.names), answer.compared(result)
    kind = "weighted vote" if result.loss.votes else "blend"
    if result.warnings:
        return f"Check the table before you ship this {kind}"
    if used == 0:
        return "The fit uses no model, and predicts a constant"
    if improvement is not None:
        return improvement.advice.removesuffix(".")
    if models == 1:
        return "There is one model to ship"
    return f"A {kind} of {used:,} of the {models:,} models"


def _context(result: Result) -> str:
    source = f"Fitted by the method {result.method!r} under the {result.loss.name} loss"
    if result.method == "given":
        source = "Given weights, checked"
    if result.diagnostics is not None:
        source += f" on {counted(result.facts.units, result.sampling.unit)}"
    if result.parameters["holdout"] is not None and result.certificate is not None:
        source += f", and certified on {result.certificate.rows:,} more"
    target = result.schema.target  # in Python it has no name but the argument's
    return f"{source}." if target == "y" else f"{source}, to predict {target!r}."


def _reading(result: Result) -> Iterator[str]:
    """What was decided about the table, which only its user can check."""
    yield from result.noticed.remarks
    by_reason: dict[str, list[str]] = {}
    for name, reason in result.noticed.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    if by_reason:
        reasons = (f"{listed(names, 12)} ({why})" for why, names in by_reason.items())
        yield f"Left out: {'; '.join(reasons)}."
    classes = result.schema.classes
    if classes is not None and result.loss.probabilities and result.schema.per_model == 1:
        first, second = (listed([label]) for label in classes)
        if (first, second) not in (("'0'", "'1'"), ("'0.0'", "'1.0'"), ("'False'", "'True'")):
            yield (
                f"Each column is read as the probability of {second} rather than {first}; "
                "--classes (classes=) swaps them."
            )


def _theorem(result: Result) -> Iterator[str]:
    if (theorem := result.theorem) is not None:
        apart = ", which holds apart from the certificate" if result.certificate else ""
        yield " ".join([f"The method's theorem{apart}.", str(theorem), *theorem.assumptions])
