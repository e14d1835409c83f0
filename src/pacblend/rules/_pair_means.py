"""Gibbs means of one or two coefficients on an ℓ1 ball, for many supports at once, by quadrature.

In the sum and the difference of two coefficients the ball is a square. The density is log-concave,
so along each side all its mass lies in one window, and Gauss–Legendre nodes are put only there.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax

from pacblend._types import Floats

_DEPTH = 25.0  # nats below the mode at which a window ends
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_TURN = np.array([[0.5, 0.5], [0.5, -0.5]])


def pair_means(grams: Floats, moments: Floats, lam: float, radius: float) -> Floats:
    """For each gram and moment, the mean of exp(−lam·(θᵀ·gram·θ − 2·moment·θ)) on the ball."""
    grams, moments = lam * radius**2 * grams, lam * radius * moments
    if moments.shape[1] == 1:
        return radius * _on_line(grams[:, 0], moments)[1]
    grams, moments = _TURN @ grams @ _TURN, moments @ _TURN
    first, shared, other = grams[:, :1, 0], grams[:, :1, 1], grams[:, 1:, 1]

    def pull(v: Floats) -> Floats:
        return moments[:, :1] - shared * v

    def energy(v: Floats) -> Floats:
        return (other * v - 2 * moments[:, 1:]) * v

    low, high = _window(lambda v: energy(v) + _lowest(first, pull(v))[1], len(moments))
    v = (low + high) / 2 + (high - low) / 2 * _NODES
    log_mass, u = _on_line(first, pull(v))
    shares = softmax(log_mass - energy(v) + np.log(_WEIGHTS), axis=1)
    return radius * np.column_stack([(shares * u).sum(axis=1), (shares * v).sum(axis=1)]) @ _TURN


def _lowest(curvature: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """Where curvature·u² − 2·pull·u is least on [−1, 1], and its value there."""
    mode = np.divide(pull, curvature, out=np.sign(pull), where=np.abs(pull) < curvature)
    return mode, (curvature * mode - 2 * pull) * mode


def _on_line(curvature: Floats, pull: Floats) -> tuple[Floats, Floats]:
    """The log mass and the mean of exp(2·pull·u − curvature·u²) on [−1, 1]."""
    curvature = np.maximum(curvature, 0)
    mode, least = _lowest(curvature, pull)
    slope = 2 * (curvature * mode - pull)
    reach = 2 * _DEPTH / np.maximum(np.abs(slope) + np.sqrt(slope**2 + 4 * curvature * _DEPTH), 1)
    left, right = np.minimum(reach, 1 + mode), np.minimum(reach, 1 - mode)
    offsets = ((right - left)[..., None] + (right + left)[..., None] * _NODES) / 2
    masses = _WEIGHTS * np.exp(-(curvature[..., None] * offsets + slope[..., None]) * offsets)
    total = masses.sum(axis=-1)
    return np.log(total * (left + right)) - least, mode + (masses * offsets).sum(axis=-1) / total


def _window(energy: Callable[[Floats], Floats], count: int) -> tuple[Floats, Floats]:
    """For each of many convex functions on [−1, 1], where it is within `_DEPTH` of its least."""
    low, high = np.full((count, 1), -1.0), np.ones((count, 1))
    for _ in range(10):
        step = (high - low) / 32
        points = low + step * np.arange(33)
        values = energy(points)
        inside = values <= values.min(axis=1, keepdims=True) + _DEPTH
        low = np.maximum(low, np.where(inside, points, 1).min(axis=1, keepdims=True) - step)
        high = np.minimum(high, np.where(inside, points, -1).max(axis=1, keepdims=True) + step)
    return low, high
