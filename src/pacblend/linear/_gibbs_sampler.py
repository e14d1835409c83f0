"""The Gibbs posterior of the squared loss under a uniform prior: a Gaussian cut to a region."""

import math
from typing import NamedTuple

import numpy as np

from pacblend._errors import InputError, warn
from pacblend._types import Floats
from pacblend.linear._regions import Box, ConvexSet, L1Ball, L2Ball, Simplex

CHAINS = 32
MOST_COEFFICIENTS = 500
TRUSTED_SIZE = 100  # below this effective size, the reported error is itself unreliable
USUAL_SIZE = 1000
_COOLING = 8.0  # the most that λ grows from one stage of the warm-up to the next


class PosteriorMean(NamedTuple):
    mean: Floats
    error: Floats  # the Monte Carlo standard error of each coordinate
    effective_size: float  # of the worst coordinate


class Chains:
    """Independent chains that start from the prior and are cooled to exp(−lam·r).

    After each stage of cooling the directions are set to be conjugate both for the Gram matrix
    and for the chains' covariance, so neither collinear columns nor a thin layer against the
    boundary slows them. The directions are fixed once the constructor returns.
    """

    def __init__(
        self, gram: Floats, moment: Floats, lam: float, region: ConvexSet, rng: np.random.Generator
    ) -> None:
        d = len(moment)
        check_samplable(region, d)
        self.gram, self.moment = np.array(gram, float, order="C"), np.array(moment, float)
        self.lam, self.region, self.rng = float(lam), region, rng
        self._neighbours = _by_similarity(self.gram)
        prior = region._uniform(max(CHAINS, 4 * d), d, rng)
        with np.errstate(over="ignore", invalid="ignore"):
            self.depth = self.lam * float(np.ptp(self.energy(prior)))  # of the well, in nats
        if not self.depth < 1e60:
            raise InputError(
                "The posterior is too narrow for its region to be sampled in floating point. "
                "Rescale the columns, or choose a smaller region."
            )
        self.states = prior[:CHAINS]
        self._learn_directions(prior)
        stages = math.ceil(math.log(max(self.depth, 1.0), _COOLING))
        sweeps = max(16, math.ceil(4 * d / CHAINS))
        for left in (*range(stages - 1, -1, -1), 0):
            path = self.walk(self.states, np.full(sweeps, self.lam / _COOLING**left))
            self.states = path[:, -1]
            self._learn_directions(path[:, sweeps // 4 :].reshape(-1, d))

    def energy(self, points: Floats) -> Floats:
        """The empirical risk, up to a constant."""
        return ((points @ self.gram - 2 * self.moment) * points).sum(axis=-1)

    def walk(self, starts: Floats, schedule: Floats) -> Floats:
        """Each start and its state after one sweep at each λ: (starts, 1 + sweeps, d)."""
        from pacblend.linear import _line_kernels as kernels

        shapes = {
            Box: kernels.BOX,
            Simplex: kernels.SIMPLEX,
            L1Ball: kernels.L1_BALL,
            L2Ball: kernels.L2_BALL,
        }
        path = np.empty((len(starts), 1 + len(schedule), len(self.moment)))
        path[:, 0] = starts
        kernels.run_chains(
            shapes[type(self.region)],
            *self.region._limits(len(self.moment)),
            self.gram,
            self.moment,
            self._neighbours,
            self._directions,
            self._directions @ self.gram,
            schedule,
            path,
            self.rng,
        )
        return path

    def draw(self, sweeps: int) -> Floats:
        """The chains' next states: (chains, sweeps, d)."""
        draws = self.walk(self.states, np.full(sweeps, self.lam))[:, 1:]
        self.states = draws[:, -1]
        return draws

    def _learn_directions(self, points: Floats) -> None:
        free = self.region._dimension(points.shape[1])
        offsets = (points - points.mean(axis=0))[:, :free]
        spreads = np.linalg.norm(offsets, axis=0)
        spreads[spreads == 0] = 1.0
        offsets = offsets / spreads
        variances, axes = np.linalg.eigh(offsets.T @ offsets)
        root = (axes * np.sqrt(np.maximum(variances, 1e-15))).T * spreads
        if free < points.shape[1]:  # stay on the plane where the coordinates sum to 1
            root = np.column_stack([root, -root.sum(axis=1)])
        directions = np.linalg.eigh(root @ self.gram @ root.T)[1].T @ root
        self._directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)


def check_samplable(region: ConvexSet, d: int) -> None:
    region._check_bounded(d)
    if d > MOST_COEFFICIENTS:
        raise InputError(
            f"The sampler handles at most {MOST_COEFFICIENTS} coefficients, and there are {d:,}. "
            "Use fewer columns."
        )


def _by_similarity(gram: Floats) -> np.ndarray:
    """For each column, the others from the most to the least correlated with it."""
    norms = np.sqrt(np.maximum(np.diag(gram), np.finfo(float).tiny))
    similarity = np.abs(gram) / norms / norms[:, None]
    np.fill_diagonal(similarity, -1.0)
    return np.argsort(-similarity, axis=1, kind="stable")


def gibbs_mean(
    gram: Floats,
    moment: Floats,
    lam: float,
    region: ConvexSet,
    rng: np.random.Generator,
    effective_size: float = USUAL_SIZE,
) -> PosteriorMean:
    """The mean of exp(−lam·(θᵀ·gram·θ − 2·moment·θ)) on ``region``, by hit-and-run.

    The run doubles until every coordinate has the wanted effective size, or until it is 16 times
    as long as independent draws would need. The error is that between independent chains. The
    caller should pass the effective size to `check_size`.
    """
    if region._dimension(len(moment)) == 0:
        return PosteriorMean(np.ones(1), np.zeros(1), float(effective_size))
    chains = Chains(gram, moment, lam, region, rng)
    draws = chains.draw(max(8, math.ceil(2 * effective_size / CHAINS)))
    for _ in range(3):
        if _summary(draws).effective_size >= effective_size:
            break
        draws = np.concatenate([draws, chains.draw(draws.shape[1])], axis=1)
    return _summary(draws)


def check_size(size: float, aim: float, remedy: str, category: type[Warning]) -> bool:
    """Whether the draws can stand for the posterior. Warns if they are worth less than the aim."""
    reached = f"The sampler is at its limit, and its effective size is only {math.floor(size):,}"
    if size < TRUSTED_SIZE:
        warn(
            f"{reached}. Below {TRUSTED_SIZE}, neither the result nor its Monte Carlo error can "
            f"be trusted. {remedy}",
            category,
        )
    elif size < aim:
        warn(
            f"{reached} of the {aim:,} aimed for, so the Monte Carlo error is larger. {remedy}",
            category,
        )
    return size >= TRUSTED_SIZE


def _summary(draws: Floats) -> PosteriorMean:
    chains, sweeps, _ = draws.shape
    means = draws.mean(axis=1)
    variance = means.var(axis=0, ddof=1) / chains
    # Chains that drift together agree with each other, but not with their own first halves.
    drift = (draws[:, : sweeps // 2].mean(axis=(0, 1)) - means.mean(axis=0)) ** 2
    variance = np.where(drift > 16 * variance, drift, variance)
    moving = variance > 0
    sizes = draws.var(axis=(0, 1))[moving] / variance[moving]
    return PosteriorMean(
        means.mean(axis=0), np.sqrt(variance), float(sizes.min(initial=chains * sweeps))
    )
