"""How many rows of equal weight some weighted rows are worth."""

import numpy as np

from pacblend._types import Floats


def mass_sums(masses: Floats) -> Floats:
    """The sum of the rows' weights and that of their squares. Both add across buckets."""
    return np.array([masses.sum(), masses @ masses])


def effective_rows(units: Floats | float, sums: Floats) -> Floats:
    """Kish's effective size, from `mass_sums` on the last axis; a group counts once at most."""
    total, squares = np.moveaxis(sums, -1, 0)
    return np.minimum(units, total * (total / np.where(squares > 0, squares, 1)))


def to_effective(units: float, sums: Floats) -> float:
    """The factor that makes the rows' weights add up to their effective size."""
    return float(effective_rows(units, sums) / sums[0]) if sums[0] else 0.0


def equal_masses(counts: Floats) -> Floats:
    """Each bucket's `mass_sums` when no row has a weight."""
    return np.column_stack([counts, counts])
