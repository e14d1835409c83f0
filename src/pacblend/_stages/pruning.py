"""A stage drops the weights that are not worth a model, judging by its own rows alone."""

import numpy as np

from pacblend._types import Floats

_CHANCE_FITS = 4  # a stage may give up as much as fitting this many weights to noise would gain
_NEGLIGIBLE = 1e-4  # or this share of the loss, however many rows show it


def allowance(total: Floats | float, chance_fit: Floats | float) -> Floats:
    """How far the summed loss may rise, given what fitting one weight to noise gains."""
    return np.maximum(_CHANCE_FITS * chance_fit, _NEGLIGIBLE * total)


def pruned(weights: Floats, past: Floats, curvatures: Floats, allowed: Floats) -> Floats:
    """Drop the lightest weights of models that the order has not used before, and rescale.

    A step t from the optimal ``weights`` towards model j raises the objective by about
    t²·``curvatures[j]``. The square roots of those costs add up to a bound for several steps, so
    many small weights that matter together stay. Leading axes stack several stages.
    """
    light = (past == 0) & (weights < np.vecdot(weights, weights)[..., None] / 2)
    costs = np.where(light, weights * np.sqrt(np.maximum(curvatures, 0)), 0)
    ranks = np.argsort(weights, axis=-1, kind="stable")
    spent = np.take_along_axis(costs, ranks, -1).cumsum(axis=-1)
    too_dear = np.where(spent > np.sqrt(allowed), np.take_along_axis(weights, ranks, -1), 1)
    # Copies of a model go or stay together, or rounding would choose among them.
    kept = np.where(light & (weights < 0.999 * too_dear.min(axis=-1, keepdims=True)), 0, weights)
    return kept / kept.sum(axis=-1, keepdims=True)
