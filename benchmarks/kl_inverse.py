"""A million kl inversions, against a loop of scipy.optimize.brentq. Target: 30 times faster.

The loop is timed on a twentieth of the pairs and scaled up, since its cost is per pair.
"""

import math

import numpy as np
from common import best_time, record
from scipy.optimize import brentq

from pacblend.bounds import kl_inverse_lower, kl_inverse_upper

PAIRS, LOOPED = 1_000_000, 50_000


def excess(q, p, c):
    return p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q)) - c


def measure(invert, end, p, c):
    pairs = list(zip(p[:LOOPED].tolist(), c[:LOOPED].tolist(), strict=True))

    def loop():
        return [brentq(excess, pair[0], end, args=pair) for pair in pairs]

    ours, theirs = best_time(lambda: invert(p, c)), best_time(loop) * PAIRS / LOOPED
    difference = abs(invert(p, c)[:LOOPED] - loop()).max()
    print(
        f"{invert.__name__}: {ours:.3f} s against {theirs:.1f} s, {theirs / ours:.0f} times "
        f"faster; largest difference {difference:.1e}"
    )
    return {"seconds": ours, "brentq": theirs, "speedup": theirs / ours, "difference": difference}


def main():
    rng = np.random.default_rng(0)
    p, c = rng.uniform(0.01, 0.99, PAIRS), 10 ** rng.uniform(-5, -1, PAIRS)
    results = {
        "upper": measure(kl_inverse_upper, 1 - 1e-15, p, c),
        "lower": measure(kl_inverse_lower, 1e-15, p, c),
    }
    record("kl_inverse", results)


if __name__ == "__main__":
    main()
