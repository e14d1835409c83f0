"""What a correction adds to a blend's scores: a linear part, and effects that depend on the row.

A *score* is a prediction on the scale where it is corrected: a number, or the log of a count, of
the odds, or of each class's probability. Arrays are (outputs, rows, ...), with one output unless
there are three or more classes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pacblend._formula import Term, apply, hats, lookup, total, weighted_sum
from pacblend._types import Floats

BLEND = -1  # as a variable: the plain blend's score, and no column of the context
_KNOTS = (0.02, 0.25, 0.5, 0.75, 0.98)
_FEW_VALUES = 12  # a numeric variable with no more has a knot at each
_MOST_LEVELS = 64


@dataclass(frozen=True, eq=False)
class Basis:
    """An indicator for each category, or else a hat at each knot. Any other value gets 0s."""

    variable: int
    knots: Floats
    categorical: bool = False

    @classmethod
    def of(cls, variable: int, values: Floats, categorical: bool = False) -> Self:
        values = values[~np.isnan(values)]
        seen, first, counts = np.unique(values, return_index=True, return_counts=True)
        if categorical:  # the codes' order comes from all the rows, so it must decide nothing
            order = np.lexsort((first, -counts))[:_MOST_LEVELS]
            return cls(variable, seen[order[counts[order] > 1]], True)
        if len(seen) > _FEW_VALUES or variable == BLEND:
            seen = np.unique(np.quantile(values, _KNOTS))
        apart = np.diff(seen, prepend=-np.inf) > 1e-12 * np.abs(seen)
        return cls(variable, seen[apart])

    def __call__(self, blend: Floats, context: Floats | None) -> Floats:
        """(knots, rows)"""
        values = (
            blend[0] if context is None or self.variable == BLEND else context[:, self.variable]
        )
        if self.categorical:
            return 1.0 * (values == self.knots[:, None])
        rises = np.zeros((len(self.knots) + 1, len(values)))
        inner = np.subtract(values, self.knots[:-1, None], out=rises[1:-1])
        inner /= np.diff(self.knots)[:, None]
        rises[0] = 1
        np.clip(inner, 0, 1, out=inner)
        found = rises[:-1] - rises[1:]
        if self.variable != BLEND:
            found[:, np.isnan(values)] = 0
        return found


@dataclass(frozen=True, eq=False)
class Effect:
    """Each function of a basis, times a level and a slope on every model's lead over the blend."""

    basis: Basis
    levels: Floats  # (knots, outputs)
    slopes: Floats  # (knots, models)

    def formula(self, leads: list[list[Term]], value: Term) -> list[Term]:
        knots, outputs = self.basis.knots, list(zip(leads, self.levels.T, strict=True))
        if self.basis.categorical:

            def by_level(numbers: Floats) -> Term:
                return lookup(value, dict(zip(map(int, knots), numbers, strict=True)))

            slopes = list(map(by_level, self.slopes.T))
            return [
                by_level(levels) + total(s * lead for s, lead in zip(slopes, row, strict=True))
                for row, levels in outputs
            ]
        shapes = hats(value, knots)
        found = [
            total(
                shape * weighted_sum(slopes, row, level)
                for shape, slopes, level in zip(shapes, self.slopes, levels, strict=True)
            )
            for row, levels in outputs
        ]
        if self.basis.variable == BLEND:
            return found
        return [apply("if", apply("absent", value), 0, term) for term in found]


@dataclass(frozen=True, eq=False)
class Adjustment:
    levels: Floats  # for each output
    tilt: float  # the slope on the blend's score
    slopes: Floats  # on each model's score minus the blend's
    effects: tuple[Effect, ...] = ()
    # (outputs, outputs, models + 1): every class's score under each model, and under the blend,
    # may move every class.
    matrix: Floats | None = None

    @classmethod
    def none(cls, outputs: int, models: int) -> Self:
        return cls(np.zeros(outputs), 0.0, np.zeros(models))

    def in_units(self, unit: float) -> Self:
        """For scores that are ``unit`` times as large. There is only one output."""

        def scaled(effect: Effect) -> Effect:
            basis = effect.basis
            if basis.variable == BLEND:
                basis = replace(basis, knots=unit * basis.knots)
            return Effect(basis, unit * effect.levels, effect.slopes)

        return replace(self, levels=unit * self.levels, effects=tuple(map(scaled, self.effects)))

    @property
    def reads_context(self) -> bool:
        return any(effect.basis.variable != BLEND for effect in self.effects)

    @cached_property
    def _slopes(self) -> Floats:
        return np.vstack([self.slopes, *(effect.slopes for effect in self.effects)])

    def __call__(self, scores: Floats, blend: Floats, context: Floats | None) -> Floats:
        """From the models' (outputs, rows, models) scores, and the blend's."""
        lines = self._slopes @ scores.mT
        lines -= self._slopes.sum(axis=1)[:, None] * blend[:, None]
        found, first = lines[:, 0] + self.tilt * blend + self.levels[:, None], 1
        for effect in self.effects:
            shapes = effect.basis(blend, context)
            found += effect.levels.T @ shapes
            found += np.einsum("okr,kr->or", lines[:, first : first + len(shapes)], shapes)
            first += len(shapes)
        if self.matrix is not None:
            found += np.tensordot(self.matrix[..., :-1], scores, ([1, 2], [0, 2]))
            found += self.matrix[..., -1] @ blend
        return found

    def formula(
        self, scores: list[list[Term]], blend: list[Term], context: list[Term]
    ) -> list[Term]:
        """``scores`` is by output, then model."""
        leads = [[score - base for score in row] for row, base in zip(scores, blend, strict=True)]
        parts = [
            [weighted_sum(np.r_[self.slopes, self.tilt], [*row, centre], level)]
            for row, centre, level in zip(leads, blend, self.levels, strict=True)
        ]
        for effect in self.effects:
            variable = effect.basis.variable
            value = blend[0] if variable == BLEND else context[variable]
            for part, term in zip(parts, effect.formula(leads, value), strict=True):
                part.append(term)
        if self.matrix is not None:
            every = [term for row, last in zip(scores, blend, strict=True) for term in (*row, last)]
            for part, line in zip(parts, self.matrix, strict=True):
                part.append(weighted_sum(line.ravel(), every))
        return list(map(total, parts))
