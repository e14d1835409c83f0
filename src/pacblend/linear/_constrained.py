"""Least squares with an optional ridge, on a region or on all of space."""

import math

import numpy as np
from scipy.optimize import brentq, lsq_linear, nnls
from sklearn.exceptions import ConvergenceWarning

from pacblend._errors import warn
from pacblend._text import nearest
from pacblend._types import Floats
from pacblend.linear._design import Design, column_norms
from pacblend.linear._regions import Box, ConvexSet, L1Ball, L2Ball


def solve(
    X: Floats, y: Floats, region: ConvexSet | None, penalty: float = 0.0, intercept: bool = False
) -> Floats:
    """Minimise mean squared error + penalty·‖θ‖². The intercept is free, and comes last."""
    n, d = X.shape
    if region is None:
        return Design(X, intercept, n * penalty).fit(y)[0]
    table = np.column_stack([X, y])
    means = table.mean(axis=0) if intercept else np.zeros(d + 1)
    table -= means
    if intercept:
        table[:, np.ptp(table, axis=0) == 0] = 0.0
    if penalty:
        table = np.vstack([table, math.sqrt(n * penalty) * np.eye(d, d + 1)])
    triangle = np.asarray(np.linalg.qr(table, mode="r"))  # the same problem on at most d + 1 rows
    G, target = triangle[:, :d], triangle[:, d]
    coef, solved = _on_region(G, target, region)
    if not solved:
        warn(
            f"Least squares on {region} ran out of iterations up to "
            f"{nearest(_gap(G, target, coef, region) / n)} above the least objective. The "
            "coefficients lie in the region.",
            ConvergenceWarning,
        )
    return np.append(coef, means[d] - means[:d] @ coef)


def weighted_solve(G: Floats, y: Floats, weights: Floats, region: ConvexSet) -> Floats:
    roots = np.sqrt(weights)
    return solve(G * roots[:, None], y * roots, region)[:-1]


def _gap(G: Floats, y: Floats, coef: Floats, region: ConvexSet) -> float:
    """How far the sum of squares can fall: no further than its tangent does, nor than 0."""
    residuals = y - G @ coef
    descent = 2 * residuals @ G
    with np.errstate(invalid="ignore"):  # an infinite limit times 0
        tangent = region._support(descent[None])[0] - descent @ coef
    return max(0.0, float(np.fmin(tangent, residuals @ residuals)))


def _on_region(G: Floats, y: Floats, region: ConvexSet) -> tuple[Floats, bool]:
    """The coefficients, and whether the solver finished."""
    if isinstance(region, Box):
        return _on_box(G, y, *region._limits(G.shape[1]))
    if isinstance(region, L2Ball):
        return _on_l2_ball(G, y, region.radius), True
    if isinstance(region, L1Ball):
        free = solve(G, y, None)[:-1]
        if np.abs(free).sum() <= region.radius:
            return free, True
        weights, solved = _on_simplex(region.radius * np.hstack([G, -G]), y)
        plus, minus = np.split(weights, 2)
        return region.radius * (plus - minus), solved
    return _on_simplex(G, y)


def _on_box(G: Floats, y: Floats, low: Floats, high: Floats) -> tuple[Floats, bool]:
    norms = column_norms(np.column_stack([G, y]))
    norms[norms == 0] = 1.0
    units = norms[-1] / norms[:-1]
    limits, steps = (low / units, high / units), _steps(len(low))
    fit = lsq_linear(G / norms[:-1], y / norms[-1], limits, "bvls", tol=1e-14, max_iter=steps)
    return np.clip(fit.x * units, low, high), fit.success


def _on_simplex(G: Floats, y: Floats) -> tuple[Floats, bool]:
    """The point of a convex hull nearest to y: non-negative least squares, rescaled to sum to 1."""
    errors = G - y[:, None]
    sizes = column_norms(errors)
    size, corner = sizes.min(), np.eye(1, G.shape[1], int(sizes.argmin()))[0]
    if size == 0:
        return corner, True
    system = np.vstack([errors / size, np.ones(G.shape[1])])
    norms = column_norms(system)
    last = np.eye(1, len(system), len(system) - 1)[0]
    try:
        weights = nnls(system / norms, last, maxiter=10 * _steps(len(norms)))[0] / norms
    except RuntimeError:  # at its limit, where it does not hand over its last point
        return corner, False
    return weights / weights.sum(), True


def _steps(coefficients: int) -> int:
    return 100 + 10 * coefficients


def _on_l2_ball(G: Floats, y: Floats, radius: float) -> Floats:
    """Ridge, at the penalty that puts it on the sphere."""

    def coef(ridge: float) -> Floats:
        return Design(G, ridge=ridge).fit(y)[0][:-1]

    def excess(log_ridge: float) -> float:
        return float(np.linalg.norm(coef(math.exp(log_ridge)) / radius)) - 1

    if np.linalg.norm(coef(0.0)) <= radius:
        return coef(0.0)
    high = low = math.log(2 * math.hypot(*(y @ G)) / radius)
    while excess(low) < 0:
        high, low = low, low - 10
    best = coef(math.exp(brentq(excess, low, high, xtol=1e-13)))
    return best / max(1.0, float(np.linalg.norm(best / radius)))
