"""The compiled loop over pairs of particles."""

import math

from pacblend._compiled import compiled
from pacblend._types import Floats

MOST_ROWS = 256  # each factor is at least 1/2, so a product of this many cannot underflow


@compiled(fastmath={"reassoc", "contract"})
def add_comparisons(losses: Floats, table: Floats) -> None:
    """Add −Σᵢ log(1 − W + W²/2) to ``table[k, m]``, where W = losses[k, i] − losses[m, i].

    The factors are multiplied, so that a block of rows costs one logarithm and not one each.
    """
    for k in range(len(losses)):
        for m in range(k):
            one, other = losses[k], losses[m]
            forward, backward = 1.0, 1.0
            for i in range(len(one)):
                w = one[i] - other[i]
                even = 1 + 0.5 * w * w
                forward *= even - w
                backward *= even + w
            if forward + backward < 1e200:
                table[k, m] -= math.log(forward)
                table[m, k] -= math.log(backward)
                continue
            for i in range(len(one)):
                w = one[i] - other[i]
                table[k, m] -= 2 * math.log(math.hypot(1, w - 1)) - math.log(2)
                table[m, k] -= 2 * math.log(math.hypot(1, w + 1)) - math.log(2)
