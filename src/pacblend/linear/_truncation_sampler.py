"""The Audibert–Catoni posterior, by weighted particles.

Its energy is itself an integral over the prior, so Markov chains cannot target it. But it is close
to a Gibbs posterior whenever no single row matters much. Draws from that one, a little widened,
always lie in the region and serve as particles for both integrals.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from pacblend._types import Floats
from pacblend.linear._constrained import weighted_solve
from pacblend.linear._design import Design
from pacblend.linear._gibbs_sampler import CHAINS, Chains
from pacblend.linear._regions import ConvexSet

MOST_PARTICLES = 4096
_THINNING = 3


class Particles(NamedTuple):
    points: Floats
    weights: Floats
    error: Floats  # the Monte Carlo standard error of each coordinate of the mean
    effective_size: float


def comparisons(G: Floats, y: Floats, points: Floats, a: float) -> Floats:
    """C(θ, θ′) = −Σᵢ log(1 − Wᵢ + Wᵢ²/2) for every pair of points, in blocks of rows."""
    from pacblend.linear._pair_kernel import MOST_ROWS, add_comparisons

    table, centre = np.zeros((len(points), len(points))), points.mean(axis=0)
    offsets, residuals = points - centre, y - G @ centre
    for start in range(0, len(y), MOST_ROWS):
        rows = slice(start, start + MOST_ROWS)
        moves = offsets @ G[rows].T
        with np.errstate(over="ignore"):  # expected there, and only NumPy's own numbers would warn
            add_comparisons(a * moves * (moves - 2 * residuals[rows]), table)  # less the centre's
    return table


def aimed_size(count: int) -> int:
    return count // 8


def truncation_particles(
    G: Floats, y: Floats, a: float, region: ConvexSet, count: int, rng: np.random.Generator
) -> Particles:
    """The best of up to three runs, each from a wider proposal than the last."""
    weighted = G.T * _row_weights(G, y, a, region)
    gram, moment = weighted @ G, weighted @ y
    runs = []
    for widening in np.array([1, 3, 9]) * (1 + 0.7 / math.sqrt(G.shape[1])):
        chains = Chains(gram, moment, a / widening, region, rng)
        draws = chains.draw(_THINNING * math.ceil(count / CHAINS))[:, _THINNING - 1 :: _THINNING]
        points = draws.reshape(-1, G.shape[1])
        runs.append(
            _weigh(points, comparisons(G, y, points, a), chains.lam * chains.energy(points))
        )
        if runs[-1].effective_size >= aimed_size(count):
            break
    return max(runs, key=lambda run: run.effective_size)


def _row_weights(G: Floats, y: Floats, a: float, region: ConvexSet) -> Floats:
    """About what truncation leaves of each row's pull: 1/(1 + the variance of a·ℓᵢ)."""
    widths = region._support(G) + region._support(-G)
    variances = np.minimum(Design(G).leverages / (2 * a), widths**2 / 12)  # of each prediction
    weights = np.ones(len(y))
    for _ in range(4):
        residuals = y - G @ weighted_solve(G, y, weights, region)
        weights = 1 / (1 + (2 * a * residuals) ** 2 * variances)
    return weights


def _weigh(points: Floats, table: Floats, log_ratios: Floats) -> Particles:
    """Weigh particles, given in chain order, whose log prior-to-proposal ratios are known.

    A particle's energy is estimated from the other chains only. The error is a jackknife that
    leaves one chain out of both integrals at once.
    """
    chain = np.repeat(np.arange(CHAINS), len(points) // CHAINS)
    table += log_ratios
    table[chain[:, None] == chain] = -np.inf
    energies = logsumexp(table, axis=1)
    weights = softmax(log_ratios - energies)
    shares = np.exp(table - energies[:, None], out=table)

    by_chain = shares.reshape(len(points), CHAINS, -1).sum(axis=2)
    without = np.log(np.maximum(by_chain @ (1 - np.eye(CHAINS)), 1e-300))
    exponents = (log_ratios - energies)[:, None] - without
    exponents[np.arange(len(points)), chain] = -np.inf
    variance = (CHAINS - 1) * (softmax(exponents, axis=0).T @ points).var(axis=0)

    spread = weights @ (points - weights @ points) ** 2
    outer, inner = 1 / (weights @ weights), 1 / (weights @ np.vecdot(shares, shares))
    size = (spread[variance > 0] / variance[variance > 0]).min(initial=min(outer, inner))
    return Particles(points, weights, np.sqrt(variance), float(size))
