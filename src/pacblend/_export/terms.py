"""Formulas in the cells of one row. A term that is used twice is the same object twice."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacblend._types import Floats

LONGEST = 100  # operands of one operation: engines limit a call's arguments and a tree's depth
_NEGLIGIBLE = 1e-290  # PostgreSQL refuses a product that underflows


@dataclass(frozen=True, eq=False)
class Term:
    """An operation on ``parts``, with whatever else it needs in ``fact``.

    ==================  ========================================================================
    constant            the float ``fact``
    number, text        the cell in the column ``fact``, as a float, or as trimmed text ("" if null)
    absent              whether the cell of its part, a number, is null or NaN
    within              whether its part is a number between the two ends in ``fact``
    among               whether its part, a text, is one of those in ``fact``
    + - * / > and or    from left to right
    least, greatest, exp, ln, if
    winner              the label in ``fact`` at the place of the first greatest part
    mean, entry         the mean of its part over the lines of the matrix ``fact``; a line's entry
    ==================  ========================================================================
    """

    operation: str
    parts: tuple["Term", ...] = ()
    fact: Any = None

    def __add__(self, other: "Term | float") -> "Term":
        return apply("+", self, other)

    def __sub__(self, other: "Term | float") -> "Term":
        return apply("-", self, other)

    def __mul__(self, other: "Term | float") -> "Term":
        return apply("*", self, other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return apply("/", self, other)


def constant(value: float) -> Term:
    return Term("constant", fact=float(value))


def apply(operation: str, *parts: Term | float, fact: Any = None) -> Term:
    return Term(operation, tuple(p if isinstance(p, Term) else constant(p) for p in parts), fact)


def combined(operation: str, terms: Iterable[Term]) -> Term:
    """An associative operation on one or more terms, as a shallow tree."""
    parts = list(terms)
    if len(parts) > LONGEST:
        runs = (parts[k : k + LONGEST] for k in range(0, len(parts), LONGEST))
        return combined(operation, (combined(operation, run) for run in runs))
    return parts[0] if len(parts) == 1 else apply(operation, *parts)


def running_total(terms: Sequence[Term]) -> Term:
    """A sum strictly from left to right, for where rounding decides a tie."""
    total = combined("+", terms[:LONGEST])
    for first in range(LONGEST, len(terms), LONGEST):
        total = apply("+", total, *terms[first : first + LONGEST])
    return total


def flushed(weights: Floats) -> Floats:
    return np.where(np.abs(weights) < _NEGLIGIBLE, 0.0, weights)


def weighted_sum(weights: Floats, terms: Sequence[Term], intercept: float = 0.0) -> Term:
    parts = [constant(w) * term for w, term in zip(flushed(weights), terms, strict=True) if w]
    return combined("+", [*parts, constant(intercept)] if intercept or not parts else parts)


def between(term: Term, low: Term | float, high: Term | float) -> Term:
    return apply("least", apply("greatest", term, low), high)


def clipped(term: Term, limits: Iterable[float] | None) -> Term:
    low, high = (-np.inf, np.inf) if limits is None else limits
    if np.isfinite(low):
        term = apply("greatest", term, low)
    return apply("least", term, high) if np.isfinite(high) else term


def shared_terms(roots: Iterable[Term]) -> list[Term]:
    """Those that would be computed more than once, each after its own parts."""
    uses: Counter[Term] = Counter()
    varying: dict[Term, bool] = {}  # whether it differs from line to line of a mean

    def visit(term: Term) -> None:
        uses[term] += 1
        if term in varying:
            return
        for part in term.parts:
            visit(part)
        loops = any(varying[part] for part in term.parts)
        varying[term] = term.operation == "entry" or (loops and term.operation != "mean")
        if loops or term.operation == "winner":
            uses.update(term.parts)

    for root in roots:
        visit(root)
    return [
        t for t, own in varying.items() if uses[t] > 1 and not own and t.operation != "constant"
    ]


@dataclass(frozen=True)
class Program:
    """The outputs, which mean something only on a row that meets every condition."""

    conditions: Sequence[tuple[Term, str]]  # each with what is wrong if it fails
    prediction: Term
    probabilities: dict[Any, Term]  # by label, for a classifier
    columns: Sequence[str]
    remark: str  # what may be said of it
