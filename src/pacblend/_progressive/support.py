"""Which models to keep when only so many may be shipped."""

import numpy as np

from pacblend._progressive.stage import gram_stage
from pacblend._types import Floats, Ints


def choose_support(gram: Floats, rows: float, size: int) -> Ints:
    """Exactly ``size`` models, sorted, from the summed outer products of all the residual rows."""
    weights = gram_stage(gram, rows)
    return np.sort(np.lexsort((gram @ weights, -weights))[:size])
