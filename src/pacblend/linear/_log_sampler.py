"""The posterior ∝ Πᵢ (1 − a·ℓᵢ(θ)) on a region, with a bound that covers the sampling too.

Annealed importance sampling gives independent particles θₖ with weights wₖ, such that wₖ·g(θₖ) is
unbiased for the prior mean of Πᵢ (1 − a·ℓᵢ)·g, for any g. Take g = exp(λR), where R is the risk
and λ = na. As E Πᵢ (1 − a·ℓᵢ) = (1 − aR)ⁿ ≤ exp(−λR), the mean of wₖ·exp(λR(θₖ)) over m particles
has expectation at most 1. By Markov's and Jensen's inequalities, with probability 1 − δ over the
rows and the particles, and for all probability vectors p at once,

    λ·R(Σ pₖθₖ) ≤ Σ pₖ·λR(θₖ) ≤ Σ pₖ log(m·pₖ/wₖ) + log(1/δ).

This holds however well or badly the chains mix.
"""

import math

import numpy as np
from scipy.special import log_softmax

from pacblend._types import Floats
from pacblend.linear._constrained import weighted_solve
from pacblend.linear._gibbs_sampler import Chains
from pacblend.linear._regions import ConvexSet
from pacblend.linear._truncation_sampler import Particles

_COOLING_SWEEPS, _SETTLING_SWEEPS = 96, 24


def log_transform_particles(
    G: Floats, y: Floats, a: float, region: ConvexSet, count: int, rng: np.random.Generator
) -> tuple[Particles, float]:
    """The weighted particles, and Σ pₖ log(m·pₖ/wₖ) for their weights p."""
    d = G.shape[1]
    chains = Chains(*_quadratic_model(G, y, a, region), 1 / (1 + 0.3 / math.sqrt(d)), region, rng)
    depth = max(chains.depth, 1.0)
    cooling = np.expm1(np.linspace(0, math.log1p(depth), 1 + _COOLING_SWEEPS)) * chains.lam / depth
    points, work = region._uniform(count, d, rng), np.zeros(count)
    for lam, rise in zip(cooling[1:], np.diff(cooling), strict=True):
        work += rise * chains.energy(points)
        points = chains.walk(points, np.array([lam]))[:, -1]
    points = chains.walk(points, np.full(_SETTLING_SWEEPS, cooling[-1]))[:, -1]

    # wₖ = exp(correction − work). The settled particles follow the quadratic model, so the mean
    # needs only the correction; leaving the noisy work out of p costs the bound a few nats.
    corrections = cooling[-1] * chains.energy(points)
    for start in range(0, len(y), 1024):
        rows = slice(start, start + 1024)
        corrections += np.log1p(-a * (y[rows] - points @ G[rows].T) ** 2).sum(axis=1)
    logs = log_softmax(corrections)
    weights = np.exp(logs)
    error = np.sqrt(weights**2 @ (points - weights @ points) ** 2)
    complexity = float(weights @ (math.log(count) + logs - corrections + work))
    return Particles(points, weights, error, float(1 / (weights @ weights))), complexity


def _quadratic_model(G: Floats, y: Floats, a: float, region: ConvexSet) -> tuple[Floats, Floats]:
    """The Gram matrix and moment of −Σ log(1 − a·ℓᵢ) expanded near its minimum, by Newton."""
    weights, working = np.full(len(y), a), y
    for _ in range(5):
        residuals = y - G @ weighted_solve(G, working, weights, region)
        u = a * residuals**2
        weights, working = a * (1 + u) / (1 - u) ** 2, y - residuals * 2 * u / (1 + u)
    weighted = G.T * weights
    return weighted @ G, weighted @ working
