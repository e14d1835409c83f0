"""Sparse aggregation: a Gibbs mean for each support on half the rows, joined by the star."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from pacblend._errors import InputError
from pacblend._predictors import ClippedMean, Predictor
from pacblend._statements import Theorem
from pacblend._text import counted
from pacblend._types import Array, Floats, Ints
from pacblend.linear._checks import positive, whole
from pacblend.linear._gibbs_sampler import gibbs_mean
from pacblend.linear._regions import L1Ball
from pacblend.rules import _theorems as theorems
from pacblend.rules._base import Problem, Rule, RuleFit, spans
from pacblend.rules._checks import matrix, table, two_rows
from pacblend.rules._counting import refusable_count, subsets
from pacblend.rules._linear import (
    check_mixing,
    gibbs_excess,
    standard_moments,
    standardiser,
    temperature,
)
from pacblend.rules._pair_means import pair_means
from pacblend.rules._scale import about_middle, declared_range, scale
from pacblend.rules._star import star_excess, star_of

MOST_SUPPORTS = 5_000
MOST_SAMPLED = 500  # supports of three or more models, each of which needs a run of the sampler
_MOST_SCREENED = 40  # models; each costs a pass over half the rows


class SparseResult(NamedTuple):
    supports: Ints
    weights: Floats
    predictions: Floats


@dataclass(frozen=True)
class Sparse(Rule):
    """Compete with the best linear blend of a few models, however many there are.

    `Linear` on an ℓ1 ball is fitted to every support on half the rows, and `Star` joins the fits on
    the other half, so at most 2·size models are shipped. With B half the range and B′ that times
    max(1, radius), with probability 1 − δ the excess over the best blend on any support is at most
    B′²(107·size + 98·log(2/δ))/n₁ + 600B²·log(2·C(d, size)/δ)/n₂. Supports of three or more
    models are sampled, which makes that an approximation.

    Parameters
    ----------
    size : int, default=2
        The number of models in a support.
    radius : float, default=1.0
        The most that the absolute coefficients of a support may sum to.
    screen : bool, default=True
        What to do past 5,000 supports (500 if size exceeds 2). If true, forward selection on the
        first half picks the models, and the theorem compares only with the fits that were tried.
        If false, the table is refused.
    lam : float, optional
        Another inverse temperature, as in `Linear`. The theorem then compares only with the fits.
    """

    name = "sparse"
    size: int = 2
    radius: float = 1.0
    screen: bool = True
    lam: float | None = None

    def __post_init__(self) -> None:
        whole("size", self.size)
        positive("radius", self.radius)
        if self.lam is not None:
            positive("lam", self.lam)

    def is_slow(self, n: int, d: int) -> bool:
        return n * min(math.comb(d, 2), MOST_SUPPORTS) > 5e8

    def fit(self, problem: Problem) -> RuleFit:
        two_rows(self, problem)
        size, (first, second) = min(self.size, problem.d), problem.halves()
        lam = temperature(len(first), max(1.0, self.radius))
        lam = self.lam * scale(problem).half ** 2 if self.lam else lam
        models = self._models(problem, first, size, lam)
        places = subsets(len(models), size)
        grams, moments = _support_moments(problem, first, models, places)
        means, error, mixed = self._means(grams, moments, lam, problem.seed)
        supports = models[places]
        fits = _fits(supports, means, problem.d)
        shares = _join(problem, second, fits)
        chosen = np.flatnonzero(shares)
        details = {
            "supports": [[problem.names[j] for j in support] for support in supports[chosen]],
            "supports_tried": len(supports),
            "screened": len(models) < problem.d,
            "monte_carlo_error": error,
        }
        predictor = self._predictor(problem, fits[chosen].toarray(), shares[chosen])
        return RuleFit(predictor, self._theorem(problem, size, len(models), mixed), details)

    def _models(self, problem: Problem, rows: Ints, size: int, lam: float) -> Ints:
        most = MOST_SUPPORTS if size <= 2 else MOST_SAMPLED
        if not (count := refusable_count(problem.d, size, most)):
            return np.arange(problem.d)
        if not self.screen:
            raise _too_many(problem.d, size, count, most)
        kept = size
        while kept < _MOST_SCREENED and math.comb(kept + 1, size) <= most:
            kept += 1
        return _forward_selection(problem, rows, kept, ridge=1 / (2 * lam * self.radius**2))

    def _means(
        self, grams: Floats, moments: Floats, lam: float, seed: int
    ) -> tuple[Floats, float, bool]:
        """Each support's Gibbs mean, the largest Monte Carlo error, and whether all runs mixed."""
        if moments.shape[1] <= 2:
            parts = spans(len(moments), 256)
            means = [pair_means(grams[p], moments[p], lam, self.radius) for p in parts]
            return np.vstack(means), 0.0, True
        region, rng = L1Ball(self.radius), np.random.default_rng(seed)
        runs = [gibbs_mean(g, m, lam, region, rng) for g, m in zip(grams, moments, strict=True)]
        mixed = check_mixing(min(run.effective_size for run in runs))
        error = max(float(run.error.max()) for run in runs)
        return np.array([run.mean for run in runs]), error, mixed

    def _predictor(self, problem: Problem, fits: Floats, shares: Floats) -> Predictor:
        limits = declared_range(problem)
        if limits is None or np.abs(fits).sum(axis=1).max() <= 1:  # no fit is ever clipped
            return about_middle(problem, shares @ fits)
        intercepts = scale(problem).middle * (1 - fits.sum(axis=1))
        return ClippedMean(fits, intercepts, shares, np.array(limits, float))

    def _theorem(self, problem: Problem, size: int, models: int, mixed: bool) -> Theorem | None:
        half, delta, fitted = scale(problem).half, problem.delta, problem.n // 2
        supports, joined = math.comb(models, size), problem.n - fitted
        if models < problem.d or self.lam or not mixed:
            origin = "left by screening" if models < problem.d else "made on the first half"
            rival = f"the best of the {counted(supports, 'fit')} {origin}"
            excess = star_excess(half, supports, joined, delta)
            return theorems.certificate(problem.loss, excess, rival, delta)
        excess = gibbs_excess(half * max(1.0, self.radius), size, fitted, delta / 2)
        excess += star_excess(half, supports, joined, delta / 2)
        rival = (
            f"the best linear blend of {counted(size, 'model')} in {L1Ball(self.radius)}, about "
            "the middle of the range,"
        )
        claim = theorems.approximation if size > 2 else theorems.certificate
        return claim(problem.loss, excess, rival, delta)


def _too_many(d: int, size: int, count: str, most: int) -> InputError:
    return InputError(
        f"There are {count} supports of {size} among {d:,} models, and the most allowed is "
        f"{most:,}. Use pacblend.rules.Sparse with screen=True, a smaller size, or 'lasso'."
    )


def _blocks(problem: Problem, rows: Ints) -> Iterator[Floats]:
    return map(standardiser(problem), problem._batches(rows))


def _forward_selection(problem: Problem, rows: Ints, count: int, ridge: float) -> Ints:
    """The models that in turn lower the ridge regression's error most, by pivoted Cholesky."""

    def mean(of: Callable[[Floats], Floats]) -> Floats:
        return sum(map(of, _blocks(problem, rows)), np.zeros(1))[:-1] / len(rows)

    def inner(column: int) -> Floats:
        return mean(lambda block: block[:, column] @ block)

    lengths, pulls = mean(lambda block: (block**2).sum(axis=0)) + ridge, inner(-1)
    factor, free = np.zeros((count, problem.d)), np.ones(problem.d, bool)
    for step in range(count):
        lengths = np.maximum(lengths, ridge)
        pick = int(np.where(free, pulls**2 / lengths, -1).argmax())
        factor[step] = (inner(pick) - factor[:, pick] @ factor) / math.sqrt(lengths[pick])
        pulls = pulls - factor[step] * pulls[pick] / math.sqrt(lengths[pick])
        lengths, free[pick] = lengths - factor[step] ** 2, False
    return np.flatnonzero(~free)


def _support_moments(
    problem: Problem, rows: Ints, models: Ints, places: Ints
) -> tuple[Floats, Floats]:
    """For each row of places among these models, its Gram matrix and its products with y."""
    moments = standard_moments(problem, rows, models)
    return moments[places[:, :, None], places[:, None, :]], moments[-1, places]


def _fits(supports: Ints, coefficients: Floats, d: int) -> csr_array:
    starts = np.arange(0, supports.size + 1, supports.shape[1])
    return csr_array((coefficients.ravel(), supports.ravel(), starts), (len(supports), d))


def _join(problem: Problem, rows: Ints, fits: csr_array) -> Floats:
    """The star's weights over the fits, each clipped to the range if one is declared."""
    limit = math.inf if declared_range(problem) is None else 1.0

    def errors() -> Iterator[Floats]:
        for block in _blocks(problem, rows):
            for span in spans(len(block), fits.shape[0] // 4 + 1):
                values = (fits @ block[span, :-1].T).T
                yield values.clip(-limit, limit) - block[span, -1:]

    def differences(centre: int) -> Iterator[tuple[Floats, Floats]]:
        return ((block[:, centre], block - block[:, [centre]]) for block in errors())

    losses = np.zeros(fits.shape[0])
    for block in errors():
        losses += np.einsum("ij,ij->j", block, block)
    return star_of(losses / len(rows), differences, len(rows)).weights


def sparse_split(
    G: ArrayLike, y: ArrayLike, B: float, s: int, lam: float, tau: float, G_new: ArrayLike
) -> SparseResult:
    """`Sparse` with a Gaussian prior N(0, tau²) on each coefficient, applied to new rows.

    Each support's Gibbs mean is then a ridge fit on the first ⌊n/2⌋ rows. The star's guarantee
    holds against the best of these fits; none is known against the best sparse blend.

    Parameters
    ----------
    G : array of shape (n, d)
        Clipped to [−B, B], as are ``G_new`` and each fit's predictions.
    y : array of shape (n,)
    B : float
        A bound on ``abs(y)``, promised in advance.
    s : int
        The size of a support. More than 5,000 supports are refused.
    lam, tau : float
        The inverse temperature and the prior's standard deviation.
    G_new : array of shape (m, d)

    Returns
    -------
    result
        The ``supports`` in lexicographic order, the star's ``weights`` over them, and the m
        ``predictions``.
    """
    problem, rule = table(G, y, B), Sparse(s)
    positive("lam", lam)
    positive("tau", tau)
    two_rows(rule, problem)
    new, size = matrix("G_new", G_new, problem.d).clip(-B, B), min(s, problem.d)
    if count := refusable_count(problem.d, size, MOST_SUPPORTS):
        raise _too_many(problem.d, size, count, MOST_SUPPORTS)
    (first, second), supports = problem.halves(), subsets(problem.d, size)
    grams, moments = _support_moments(problem, first, np.arange(problem.d), supports)
    ridge = np.eye(size) / (2 * lam * (tau * B) ** 2)
    means: Array = np.linalg.solve(grams + ridge, moments[..., None])
    fits = _fits(supports, means, problem.d)
    shares = _join(problem, second, fits)
    chosen = np.flatnonzero(shares)
    return SparseResult(supports, shares, shares[chosen] @ (fits[chosen] @ new.T).clip(-B, B))
