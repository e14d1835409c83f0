"""How the bound would move with more rows or less coverage. These are guesses, never certificates."""

import math
from collections.abc import Sequence

import numpy as np

from pacblend._progressive.certificate import bet
from pacblend._progressive.diagnostics import Diagnostics
from pacblend._results import Certificate


def project(
    certificate: Certificate, facts: Diagnostics, units: Sequence[float]
) -> dict[float, list[float]]:
    """For the certificate's own coverage and some lower ones, the bound at each number of units.

    The losses are modelled by a two-point law with the mean and mean square that they had. The
    curves are then scaled to pass through the certificate, which accounts for what else it paid.
    """

    def bound(level: Sequence[float], count: float) -> float:
        _, scale, mean, square = level
        value = square / mean if mean else 0.0
        mass = count * (mean / value if value else 0.0)
        return scale * bet(np.array([value]), np.array([mass]), count, math.log(certificate.delta))

    own = facts.levels[0]
    floor = own[1] * own[2]
    stretch = max(0.0, certificate.upper - floor) / ((bound(own, facts.units) - floor) or 1.0)
    return {
        level[0]: [
            min(
                level[1],
                level[1] * level[2] + stretch * (bound(level, count) - level[1] * level[2]),
            )
            for count in units
        ]
        for level in facts.levels
    }
