"""Formulas in the cells of one row, which `pacblend export` spells as SQL or Python.

A term that is needed twice is computed once, so the code grows with the number of distinct terms.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from pacblend._types import Floats

LONGEST = 100  # operands of one operation: engines limit a call's arguments and a tree's depth
_NEGLIGIBLE = 1e-170  # a smaller weight is left out: PostgreSQL refuses a product that underflows
LARGEST_POWER = 700.0  # e to a greater one overflows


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
    least, greatest, exp, ln, sqrt, abs, if
    lookup              ``fact[0][key]``, the key being its part (a text or a whole number), or
                        ``fact[1]`` if there is no such key
    winner              the label in ``fact`` at the place of the first greatest part
    mean, entry         the mean of its part over the lines of the matrix ``fact``; a line's entry
    ==================  ========================================================================
    """

    operation: str
    parts: tuple["Term", ...] = ()
    fact: Any = None

    __array_ufunc__ = None  # so that a NumPy scalar on the left leaves the operation to the term

    def __add__(self, other: "Term | float") -> "Term":
        return apply("+", self, other)

    def __sub__(self, other: "Term | float") -> "Term":
        return apply("-", self, other)

    def __mul__(self, other: "Term | float") -> "Term":
        return apply("*", self, other)

    def __truediv__(self, other: "Term | float") -> "Term":
        return apply("/", self, other)

    def __radd__(self, other: float) -> "Term":
        return apply("+", other, self)

    def __rsub__(self, other: float) -> "Term":
        return apply("-", other, self)

    def __rmul__(self, other: float) -> "Term":
        return apply("*", other, self)

    def __rtruediv__(self, other: float) -> "Term":
        return apply("/", other, self)


def constant(value: float) -> Term:
    return Term("constant", fact=float(value))


def _term(value: Term | float) -> Term:
    return value if isinstance(value, Term) else constant(value)


def apply(operation: str, *parts: Term | float, fact: Any = None) -> Term:
    return Term(operation, tuple(map(_term, parts)), fact)


def combined(operation: str, terms: Iterable[Term]) -> Term:
    """An associative operation on one or more terms, as a shallow tree."""
    parts = list(terms)
    if len(parts) > LONGEST:
        runs = (parts[k : k + LONGEST] for k in range(0, len(parts), LONGEST))
        return combined(operation, (combined(operation, run) for run in runs))
    return parts[0] if len(parts) == 1 else apply(operation, *parts)


def running_total(terms: Sequence[Term]) -> Term:
    """A sum strictly from left to right, for where rounding decides a tie."""
    so_far = combined("+", terms[:LONGEST])
    for first in range(LONGEST, len(terms), LONGEST):
        so_far = apply("+", so_far, *terms[first : first + LONGEST])
    return so_far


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


def exp(term: Term) -> Term:
    return apply("exp", term)


def log(term: Term) -> Term:
    return apply("ln", term)


def sqrt(term: Term) -> Term:
    return apply("sqrt", term)


def absolute(term: Term) -> Term:
    return apply("abs", term)


def least(*terms: Term | float) -> Term:
    return combined("least", map(_term, terms))


def greatest(*terms: Term | float) -> Term:
    return combined("greatest", map(_term, terms))


def total(terms: Iterable[Term]) -> Term:
    return combined("+", list(terms) or [constant(0)])


def lookup(key: Term, values: Mapping[Any, float], default: float = 0.0) -> Term:
    """The number that a table gives for a category."""
    if not values:
        return constant(default)
    return apply("lookup", key, fact=({k: float(v) for k, v in values.items()}, float(default)))


def interpolated(term: Term, knots: Floats, values: Floats) -> Term:
    """``numpy.interp(term, knots, values)``, for knots that increase strictly."""
    ramps = [between(term, low, high) - low for low, high in pairwise(knots)]
    return weighted_sum(np.diff(values) / np.diff(knots), ramps, values[0])


def hats(term: Term, knots: Floats) -> list[Term]:
    """One function for each knot, 1 there and 0 at the others: `interpolated` of a unit vector."""
    rises = [between((term - low) / (high - low), 0, 1) for low, high in pairwise(knots)]
    return [before - after for before, after in pairwise([constant(1), *rises, constant(0)])]


def softmax(scores: Sequence[Term]) -> list[Term]:
    top = greatest(*scores)
    powers = [exp(score - top) for score in scores]
    whole = total(powers)
    return [power / whole for power in powers]


def sigmoid(score: Term) -> Term:
    return 1 / (1 + exp(0 - greatest(score, -LARGEST_POWER)))


def merged(roots: Iterable[Term]) -> list[Term]:
    """The same, with one object for all the terms that are equal."""
    known: dict[tuple[Any, ...], Term] = {}

    @cache
    def single(term: Term) -> Term:
        parts = tuple(map(single, term.parts))
        fact = term.fact if isinstance(term.fact, str | float | tuple) else id(term.fact)
        key = (term.operation, parts, repr(fact))
        return known.setdefault(key, Term(term.operation, parts, term.fact))

    return list(map(single, roots))


def shared_terms(roots: Iterable[Term]) -> dict[Term, int]:
    """The objects that would be computed more than once, and how often. Parts come first."""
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
    fixed = (term for term, loops in varying.items() if not loops)
    return {term: uses[term] for term in fixed if uses[term] > 1 and term.operation != "constant"}
