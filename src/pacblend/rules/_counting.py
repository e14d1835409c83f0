"""Counting and listing subsets."""

import itertools
import math

import numpy as np
from scipy.special import betaln

from pacblend._types import Ints


def subsets(items: int, size: int) -> Ints:
    """All subsets of that size, one to a row, in lexicographic order."""
    flat = itertools.chain.from_iterable(itertools.combinations(range(items), size))
    return np.fromiter(flat, np.intp).reshape(-1, size)


def refusable_count(items: int, size: int, most: int) -> str | None:
    """C(items, size) as text if it exceeds ``most``. A vast count is not worked out in full."""
    nats = -math.log(items + 1) - betaln(float(items - size + 1), float(size + 1))
    if (digits := nats / math.log(10)) > 18:
        return f"about 10^{digits:.0f}"
    count = math.comb(items, size)
    return f"{count:,}" if count > most else None
