"""The features of a correction, and the `Adjustment` that a ridge fit on them amounts to."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, helmert

from pacblend._combiners.adjustment import BLEND, Adjustment, Basis, Effect
from pacblend._combiners.ridge import ScoreLoss, ridge_correction
from pacblend._engine.sample import Sample
from pacblend._types import Floats, Ints

FEWEST_UNITS = 5
MOST_CLASS_LEVELS = 32  # with more classes, none has an intercept of its own
MOST_MATRIX_CLASSES = 16
MATRIX_FEATURES = 256
LOCAL_FEATURES = 150
CONTEXT_FEATURES = 200
INTERACTION = 0.7  # the size of a slope that depends on the row, against one that does not
MATRIX = 0.5  # likewise, of one class's effect on another
FLOOR = 0.01  # of the usual squared size of a feature, added to each


def screened(weights: Floats, risks: Floats, most: int) -> Ints:
    """The models that have weight and, up to ``most`` in all, the best of the others."""
    return np.sort(np.lexsort((risks, weights == 0))[: max(most, np.count_nonzero(weights))])


class _Varying(NamedTuple):
    """The features of one effect."""

    basis: Basis
    levels: slice
    slopes: slice
    axes: Floats  # (models, directions): the mixes of models whose slopes may vary


def fit_adjustment(
    scores: Floats,
    blend: Floats,
    rows: Sample,
    curve: ScoreLoss,
    risks: Floats,
    categorical: tuple[bool, ...],
) -> Adjustment:
    """From the models' (outputs, rows, models) scores and the plain blend's."""
    design = _Features(scores, blend, rows, curve, risks)
    local = design.add_effects([Basis.of(BLEND, blend[0])] * (len(blend) == 1), LOCAL_FEATURES)
    bases = [Basis.of(k, rows.context[:, k], kind) for k, kind in enumerate(categorical)]
    context = design.add_effects(bases, CONTEXT_FEATURES // min(len(blend), 4))
    matrix = design.add_matrix()

    richer = [part for effect in local for part in (effect.levels, effect.slopes)] + matrix
    designs: list[list[slice]] = [[], *[richer] * bool(richer)]
    if context:
        levels, slopes = (
            [effect.levels for effect in context],
            [effect.slopes for effect in context],
        )
        designs += [levels, *(parts + levels + slopes for parts in designs)]
    found = ridge_correction(design.features(), list(map(design.places, designs)), curve, rows)
    return design.adjustment(found, local + context, matrix)


class _Features:
    """Blocks of (rows, outputs, features), each of about unit size where the loss is curved."""

    def __init__(
        self, scores: Floats, blend: Floats, rows: Sample, curve: ScoreLoss, risks: Floats
    ) -> None:
        self.blend, self.rows, self.curve, outputs = blend, rows, curve, len(blend)
        self.shares = rows.weights / rows.weights.sum()
        self.unit = self.shares @ curve.traces
        self.centre = float(self.shares @ blend.mean(axis=0))
        leads = np.moveaxis(scores - blend[..., None], 0, 1)
        tilted = blend.T[..., None] - self.centre
        squares = np.r_[self._squares(leads), self._squares(tilted)]
        # Without the last terms, a column of rounding errors would be scaled up like a signal.
        floor = FLOOR * np.median(squares[:-1]) + 1e-24 * np.square(blend).max() + 1e-24
        self.sizes = np.sqrt(squares + floor)
        # A model that is poor alone is expected to get a smaller coefficient.
        promise = np.maximum((risks.min() + 1e-300) / (risks + 1e-300), 1e-3)
        self.sizes[:-1] *= np.sqrt(np.square(promise).mean()) / promise
        self.leads = leads / self.sizes[:-1]
        self.contrasts = np.ones((1, 1))  # (outputs, ways): how a level may differ between them
        if outputs > 1:
            few = outputs <= MOST_CLASS_LEVELS
            self.contrasts = helmert(outputs).T if few else np.empty((outputs, 0))
        self.blocks: list[Floats] = []
        self._add(self.leads)
        self._add(tilted / self.sizes[-1])
        self.linear = slice(0, self._by_class(np.ones((len(rows), 1))).stop)

    def _squares(self, features: Floats) -> Floats:
        whitened = self.curve.whiten(features)
        return self.shares @ np.einsum("rof,rof->rf", whitened, whitened) / self.unit

    def _add(self, block: Floats) -> slice:
        first = sum(earlier.shape[2] for earlier in self.blocks)
        self.blocks.append(block.reshape(*block.shape[:2], -1))
        return slice(first, first + self.blocks[-1].shape[2])

    def _by_class(self, values: Floats) -> slice:
        """Each of (rows, features) may move the outputs in every way."""
        return self._add(values[:, None, :, None] * self.contrasts[:, None])

    def add_effects(self, bases: list[Basis], most: int) -> list[_Varying]:
        bases = [basis for basis in bases if len(basis.knots) > 1]
        if not bases:
            return []
        flat = self.leads.reshape(-1, self.leads.shape[2])
        axes = INTERACTION * _main_axes(flat, most // sum(len(basis.knots) for basis in bases))
        mixed, found = self.leads @ axes if len(self.blend) > 1 else (flat @ axes)[:, None], []
        for basis in bases:
            shapes = basis(self.blend, self.rows.context).T
            levels = self._by_class(shapes)
            slopes = self._add(shapes[:, None, :, None] * mixed[:, :, None, :])
            found.append(_Varying(basis, levels, slopes, axes / self.sizes[:-1, None]))
        return found

    def add_matrix(self) -> list[slice]:
        outputs = len(self.blend)
        if not 1 < outputs <= MOST_MATRIX_CLASSES:
            return []
        inputs = np.dstack([self.leads * self.sizes[:-1], self.blend.T]).reshape(len(self.rows), -1)
        shares = self.shares * self.curve.traces / self.unit
        self.means = shares @ inputs
        inputs -= self.means
        squares = shares @ np.square(inputs)
        sizes = np.sqrt(squares + FLOOR * np.median(squares) + 1e-24)
        weighted = inputs * np.sqrt(shares)[:, None] / sizes
        axes = _main_axes(weighted, MATRIX_FEATURES // (outputs - 1))
        self.axes = MATRIX * axes / sizes[:, None]
        return [self._by_class(inputs @ self.axes)]

    def features(self) -> Floats:
        return np.concatenate(self.blocks, axis=2)

    def places(self, parts: list[slice]) -> Ints:
        """Of the linear features and these."""
        return np.sort(np.r_[(self.linear, *parts)])

    def adjustment(self, found: Floats, varying: list[_Varying], matrix: list[slice]) -> Adjustment:
        models, outputs = self.leads.shape[2], len(self.blend)

        def by_output(part: slice, count: int) -> Floats:
            return found[part].reshape(count, self.contrasts.shape[1]) @ self.contrasts.T

        slopes, tilt = found[:models] / self.sizes[:-1], float(found[models] / self.sizes[-1])
        levels = by_output(slice(models + 1, self.linear.stop), 1)[0] - tilt * self.centre
        effects = tuple(
            Effect(basis, by_output(at, k := len(basis.knots)), found[to].reshape(k, -1) @ axes.T)
            for basis, at, to, axes in varying
            if found[at].any() or found[to].any()
        )
        if not (matrix and found[matrix[0]].any()):
            return Adjustment(levels, tilt, slopes, effects)
        lines = self.axes @ by_output(matrix[0], self.axes.shape[1])
        levels, mixing = levels - self.means @ lines, lines.T.reshape(outputs, outputs, -1)
        mixing[..., -1] -= mixing[..., :-1].sum(axis=2)  # from the models' leads to their scores
        return Adjustment(levels, tilt, slopes, effects, mixing)


def _main_axes(values: Floats, most: int) -> Floats:
    """The directions in which (rows, columns) vary most, or every column if there is room."""
    if values.shape[1] <= most:
        return np.eye(values.shape[1])
    return eigh(values.T @ values, driver="evd", check_finite=False)[1][:, -max(1, most) :]
