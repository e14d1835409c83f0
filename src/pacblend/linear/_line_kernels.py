"""Compiled hit-and-run moves for a Gaussian restricted to a region.

The density is exp(−λ(θᵀQθ − 2bᵀθ)). Each move draws exactly from its restriction to a line whose
direction does not depend on the state, so each leaves the density invariant. ``pull`` is b − Qθ.
"""

import math

import numpy as np
from numpy.random import Generator

from pacblend._compiled import compiled
from pacblend._types import Floats, Ints

BOX, SIMPLEX, L1_BALL, L2_BALL = range(4)

_compiled = compiled(error_model="numpy", fastmath={"reassoc", "contract"})


@_compiled
def _from_edge(decay: float, curvature: float, width: float, rng: Generator) -> float:
    """Draw from exp(−decay·x − curvature·x²/2) on [0, width], however far out in the tail."""
    rate = (decay + math.sqrt(decay * decay + 4 * curvature)) / 2
    if not rate * width > 1e-12:
        return width * rng.random()
    peak, mass = min(1 / rate, width), math.expm1(-rate * width)
    while True:
        x = -math.log1p(mass * rng.random()) / rate
        if rng.standard_exponential() >= curvature * (x - peak) * ((x + peak) / 2 - 1 / rate):
            return x


@_compiled
def on_interval(slope: float, curvature: float, low: float, high: float, rng: Generator) -> float:
    """Draw from exp(slope·t − curvature·t²/2) on [low, high]; the curvature may be 0."""
    width = high - low
    if slope <= curvature * low:
        return low + _from_edge(curvature * low - slope, curvature, width, rng)
    if slope >= curvature * high:
        return high - _from_edge(slope - curvature * high, curvature, width, rng)
    mode, spread = slope / curvature, 1 / math.sqrt(curvature)
    while True:
        if width > 2 * spread:
            t = mode + spread * rng.standard_normal()
            if low <= t <= high:
                return t
        else:
            t = low + width * rng.random()
            if rng.standard_exponential() >= curvature * (t - mode) ** 2 / 2:
                return t


@_compiled
def _cut(low: float, high: float, rate: float, room: float) -> tuple[float, float]:
    """What is left of [low, high] where rate·t ≤ room. Rounding never excludes t = 0."""
    if rate > 0:
        return low, min(high, max(room, 0.0) / rate)
    if rate < 0:
        return max(low, max(room, 0.0) / rate), high
    return low, high


@_compiled
def _sphere_chord(length: float, along: float, room: float) -> tuple[float, float]:
    """The t with length·t² + 2·along·t ≤ room."""
    half = math.sqrt(along * along + length * max(room, 0.0))
    return (-along - half) / length, (-along + half) / length


@_compiled
def _pair_chord(
    shape: int, theta: Floats, i: int, j: int, c: float, room: float, floor: Floats, top: Floats
) -> tuple[float, float]:
    """The chord along eᵢ + c·eⱼ. ``room`` is what a ball's norm (squared, for L2) has to spare."""
    x, z = theta[i], theta[j]
    if shape == L2_BALL:
        return _sphere_chord(1 + c * c, x + c * z, room)
    low, high = min(floor[i] - x, 0.0), max(top[i] - x, 0.0)
    if shape == L1_BALL:
        for s in (-1.0, 1.0):
            for u in (-1.0, 1.0):
                low, high = _cut(low, high, s + u * c, room + (abs(x) - s * x) + (abs(z) - u * z))
        return low, high
    low, high = _cut(low, high, c, top[j] - z)
    return _cut(low, high, -c, z - floor[j])


@_compiled
def _size(shape: int, x: float) -> float:
    return x * x if shape == L2_BALL else abs(x)


@_compiled
def _pair_moves(
    shape: int,
    floor: Floats,
    top: Floats,
    gram: Floats,
    neighbours: Ints,
    lam: float,
    theta: Floats,
    pull: Floats,
    rng: Generator,
) -> None:
    """Move each coordinate alone, then traded against a similar one, then against any other.

    These directions run along the faces of a polytope, where dense ones are soon stopped.
    """
    d = len(theta)
    room = _size(shape, top[0])
    for k in range(d):
        room -= _size(shape, theta[k])
    for move in range(d if shape == SIMPLEX else 0, 3 * d if d > 1 else 1):
        i, j, c = move % d, move % d, 0.0
        if move >= d:
            u = rng.random()
            j = neighbours[i, int((d**u if move < 2 * d else 1 + (d - 1) * u) - 1) % (d - 1)]
            if shape == SIMPLEX:
                c = -1.0
            elif shape == L1_BALL and rng.random() < 0.8:
                c = -1.0 if (gram[i, j] > 0) == (rng.random() < 0.7) else 1.0
            elif gram[j, j] > 0:
                c = -gram[i, j] / gram[j, j]
        low, high = _pair_chord(shape, theta, i, j, c, room, floor, top)
        curvature = max(gram[i, i] + c * (2 * gram[i, j] + c * gram[j, j]), 0.0)
        t = on_interval(2 * lam * (pull[i] + c * pull[j]), 2 * lam * curvature, low, high, rng)
        room += _size(shape, theta[i]) - _size(shape, theta[i] + t)
        theta[i] += t
        room += _size(shape, theta[j]) - _size(shape, theta[j] + c * t)
        theta[j] += c * t
        first, second = gram[i], gram[j]
        for k in range(d):
            pull[k] -= t * (first[k] + c * second[k])


@_compiled
def _dot(u: Floats, v: Floats) -> float:
    total = 0.0
    for k in range(len(u)):
        total += u[k] * v[k]
    return total


@_compiled
def _step_in_l1_ball(
    radius: float, theta: Floats, u: Floats, slope: float, curvature: float, rng: Generator
) -> float:
    """Draw on an interval around the chord; each miss cuts the interval at the face it crossed."""
    low, high = -2 * radius, 2 * radius  # u has length 1
    for _ in range(100):
        t = on_interval(slope, curvature, low, high, rng)
        rate, level = 0.0, 0.0
        for k in range(len(u)):
            sign = math.copysign(1.0, theta[k] + t * u[k])
            rate += sign * u[k]
            level += sign * theta[k]
        if level + t * rate <= radius:
            return t
        low, high = _cut(low, high, rate, radius - level)
    return 0.0


@_compiled
def _dense_step(
    shape: int,
    floor: Floats,
    top: Floats,
    theta: Floats,
    u: Floats,
    slope: float,
    curvature: float,
    rng: Generator,
) -> float:
    if shape == L1_BALL:
        return _step_in_l1_ball(top[0], theta, u, slope, curvature, rng)
    if shape == L2_BALL:
        low, high = _sphere_chord(1.0, _dot(theta, u), top[0] ** 2 - _dot(theta, theta))
    else:
        low, high = -math.inf, math.inf
        for k in range(len(u)):
            if u[k] != 0:
                one, other = (floor[k] - theta[k]) / u[k], (top[k] - theta[k]) / u[k]
                low, high = max(low, min(one, other)), min(high, max(one, other))
    return on_interval(slope, curvature, min(low, 0.0), max(high, 0.0), rng)


@_compiled
def run_chains(
    shape: int,
    floor: Floats,
    top: Floats,
    gram: Floats,
    moment: Floats,
    neighbours: Ints,
    directions: Floats,
    images: Floats,
    schedule: Floats,
    path: Floats,
    rng: Generator,
) -> None:
    """Fill ``path[:, 1:]`` from ``path[:, 0]``, with one sweep for each λ in ``schedule``.

    ``directions`` has unit rows and ``images`` is ``directions @ gram``.
    """
    d = len(moment)
    pull = np.empty(d)
    for chain in path:
        for sweep, lam in enumerate(schedule):
            theta = chain[sweep + 1]
            for k in range(d):
                theta[k] = chain[sweep, k]
                pull[k] = moment[k] - _dot(gram[k], chain[sweep])
            _pair_moves(shape, floor, top, gram, neighbours, lam, theta, pull, rng)
            for line in range(len(directions)):
                u, image = directions[line], images[line]
                slope, curvature = 2 * lam * _dot(u, pull), 2 * lam * max(_dot(u, image), 0.0)
                t = _dense_step(shape, floor, top, theta, u, slope, curvature, rng)
                for k in range(d):
                    theta[k] += t * u[k]
                    pull[k] -= t * image[k]
