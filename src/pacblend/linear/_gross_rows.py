"""Finding the few rows whose residuals dwarf all the others."""

import math

import numpy as np
from scipy.special import gammaln, stdtrit

from pacblend._types import Floats, Ints
from pacblend.linear._design import Design

MOST_DROPPED = 10
_GAP = 6.0  # how many times the loosest cap a row's influence must be
_FALSE_ALARM = 1e-3  # roughly, the chance of dropping anything under Gaussian noise


def gross_rows(design: Design, residuals: Floats, noise: float, budget: int) -> Ints:
    """Remove the most influential row ``budget`` times; return those up to the last gross one.

    Judging each row against the rows left after it stops gross rows from hiding each other.
    Residuals below ``noise`` are rounding. Each removal updates the hat matrix by one outer
    product, so the whole path costs ``budget`` passes over the basis.
    """
    n, unit = design.rows, np.abs(residuals).max()
    if unit <= noise:
        return np.arange(0)
    hat, residuals = _Hat(design), residuals / unit
    d = hat.leverages.sum()
    gap = _GAP * math.sqrt(n / (d + 3))
    removed: list[int] = []
    gross = 0
    for k in range(1, budget + 1):
        studentised = hat.studentised(residuals)
        influence = np.abs(studentised) * np.sqrt(hat.leverages)
        row = int(influence.argmax())
        if abs(studentised[row]) * unit <= noise or _unremarkable(influence, hat.leverages, gap):
            break
        residuals = hat.remove(row, residuals)
        removed.append(row)
        freedom = n - d - k
        spread = math.sqrt(residuals[:n] @ residuals[:n] / freedom)
        rest = math.sqrt(hat.leverages @ residuals[:n] ** 2 / freedom)
        subsets = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        chance = -stdtrit(freedom, _FALSE_ALARM * math.exp(-subsets) / 2)
        if influence[row] > gap * rest and abs(studentised[row]) > chance * spread:
            gross = k
    return np.array(removed[:gross], dtype=np.intp)


def _unremarkable(influence: Floats, leverages: Floats, gap: float) -> bool:
    """Whether the top rows are well short of gross, and have too little leverage to hide it."""
    count = min(MOST_DROPPED, len(influence))
    order = np.argpartition(influence, -count)
    others = influence[order[:-count]]
    return bool(
        leverages[order[-count:]].sum() < 0.5
        and influence.max() < 0.7 * gap * math.sqrt(others @ others / len(influence))
    )


class _Hat:
    """The hat matrix of the rows not yet removed."""

    def __init__(self, design: Design) -> None:
        self.basis, self.leverages = design.basis, design.leverages.copy()
        self.updates: list[Floats] = []
        self.kept = np.ones(len(design.basis))

    def _others(self, rows: Ints) -> Floats:
        """These rows of the matrix, with 0 on the diagonal; squared, each sums to h(1 − h)."""
        entries = self.basis[rows] @ self.basis.T
        for update in self.updates:
            entries += update[rows, None] * update
        entries[np.arange(len(rows)), rows] = 0.0
        return entries * self.kept

    def studentised(self, residuals: Floats) -> Floats:
        """e/√(1 − h), or 0 for a row that alone determines a coefficient."""
        values = residuals[: len(self.leverages)] / np.sqrt(np.maximum(1 - self.leverages, 1e-6))
        # Near h = 1 both e and 1 − h cancel to nothing, but the other rows still hold their ratio.
        far = np.flatnonzero(self.leverages > 1 - 1e-6)
        if len(far):
            others = self._others(far)
            norms = np.linalg.norm(others, axis=1)
            values[far] = -(others @ residuals) / np.where(norms > 1e-12, norms, np.inf)
        return values

    def remove(self, row: int, residuals: Floats) -> Floats:
        """Take a row out, and return the residuals of the refit."""
        direction = self._others(np.array([row]))[0]
        self.kept[row] = 0.0
        if norm := np.linalg.norm(direction):
            direction /= norm
            update = math.sqrt(self.leverages[row]) * direction
            self.updates.append(update)
            self.leverages += update[: len(self.leverages)] ** 2
            residuals = residuals - direction * (direction @ residuals)
        self.leverages[row] = 0.0
        return residuals * self.kept
