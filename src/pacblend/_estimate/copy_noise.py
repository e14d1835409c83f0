"""How far a model's fold copies scatter around their mean, from predictions without labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from pacblend._types import Floats

_PARTS = 8  # of the rows, whose estimates scatter as the whole one's error


@dataclass(frozen=True, eq=False)
class CopyNoise:
    """The mean outer product of (a copy − the mean of its model's copies)."""

    estimates: Sequence[Floats]  # from all the rows, and then from each part
    falls: Sequence[Floats] | None = None  # with only the means: of each pair's disagreement

    @property
    def whole(self) -> Floats:
        return self.estimates[0]

    @cached_property
    def shrunk(self) -> Floats:
        """Each model's noise, as far as it stands out from its own error."""
        parts = np.array([estimate.diagonal() for estimate in self.estimates[1:]])
        squares = np.square(self.whole.diagonal())
        kept = np.sqrt(squares / np.maximum(squares + parts.var(axis=0) / (len(parts) - 1), 1e-300))
        return self.whole * kept * kept[:, None]

    def likeliest(self, rival: int) -> Sequence[Floats]:
        """Two models' means fit every way of sharing their noise equally well."""
        return self.estimates if len(self.whole) > 2 else self.worst_for_blend(rival)

    def worst_for_blend(self, rival: int) -> Sequence[Floats]:
        """The means do not say whose noise a fall shows, so the rival's is all that it can be."""
        if self.falls is None or len(self.whole) == 1:
            return self.estimates
        found = []
        for fall, estimate in zip(self.falls, self.estimates, strict=True):
            most = max(np.delete(fall[rival], rival).min(), estimate[rival, rival])
            noise = np.minimum(np.maximum(fall[rival] - most, 0), estimate.diagonal())
            noise[rival] = most
            found.append(np.diag(noise))
        return found


def copy_noise(table: Floats, copies: Floats) -> CopyNoise:
    """From out-of-fold predictions, and test ones as (copies, rows, models[, classes])."""
    parts = min(_PARTS, len(table), copies.shape[1])
    picks = [slice(None), *(slice(part, None, parts) for part in range(parts))]
    if len(copies) > 1:
        scatter = np.moveaxis(copies - copies.mean(axis=0), 0, 1)
        return CopyNoise([_mean_products(np.concatenate(scatter[rows])) for rows in picks])
    before, after = ([_pairwise(cells[rows]) for rows in picks] for cells in (table, copies[0]))
    # Averaging moves no two models apart. If the test rows do, they are another population's.
    ratios = np.divide(after[0], before[0], out=np.ones(before[0].shape), where=before[0] > 0)
    falls = [one - other / ratios.max() for one, other in zip(before, after, strict=True)]
    return CopyNoise([np.diag(_of_each_model(fall, before[0])) for fall in falls], falls)


def disagreement_matrix(cells: Floats, masses: Floats | None = None) -> Floats:
    """Its form in weights that sum to 0 is the mean square of the move that they make."""
    return _mean_products(cells - cells.mean(axis=1, keepdims=True), masses)


def _mean_products(cells: Floats, masses: Floats | None = None) -> Floats:
    masses = np.full(len(cells), 1 / len(cells)) if masses is None else masses
    flat = (np.moveaxis(cells, 0, -1) * np.sqrt(masses)).reshape(cells.shape[1], -1)
    return flat @ flat.T


def _pairwise(cells: Floats) -> Floats:
    """The mean squared difference of each two models."""
    matrix = disagreement_matrix(cells)
    found = matrix.diagonal() + matrix.diagonal()[:, None] - 2 * matrix
    return np.where(found > 1e-12 * matrix.trace(), found, 0)


def _of_each_model(falls: Floats, before: Floats) -> Floats:
    """Non-negative noises whose sums in pairs best match the falls, each relative to its size."""
    if not before.any():
        return np.zeros(len(before))
    weights = np.square(np.divide(before.max(), before, np.zeros(before.shape), where=before > 0))
    sums = weights.sum(axis=1)
    root = np.linalg.cholesky(np.diag(sums * (1 + 1e-9)) + weights)
    return nnls(root.T, solve_triangular(root, (weights * falls).sum(axis=1), lower=True))[0]
