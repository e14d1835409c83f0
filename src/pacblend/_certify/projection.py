"""How the bound would move with more rows or less coverage. These are guesses, never certificates.

The covered losses are modelled by a two-point law with the mean and mean square that they had, and
the betting bound is worked out for that law. A coverage sets aside a larger share of a larger
table, so the law at each size is interpolated between the levels that the fit measured.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from pacblend._certify.diagnostics import Diagnostics
from pacblend._certify.region import COVERAGE_SHARE, Claim
from pacblend._engine.histogram import bet
from pacblend._losses import Loss
from pacblend._statements import Certificate

_PRICES = (1.0, 600.0)  # the range of log(1/δ), with all else that a bound pays


class _Law(NamedTuple):
    scale: float  # the largest loss
    mean: float  # in the loss's own units
    value: float  # the law's point above 0, as a share of the scale

    def bound(self, units: float, price: float) -> float:
        if self.mean <= 0:
            return self.scale * bet(np.zeros(1), np.zeros(1), units, -price)
        share = min(1.0, self.mean / self.scale)
        value = max(self.value, share)
        return self.scale * bet(np.array([value]), np.array([units * share / value]), units, -price)


def project(
    certificate: Certificate,
    facts: Diagnostics,
    loss: Loss,
    units: Sequence[int],
    inflation: float = 1.0,
) -> dict[float, list[float]]:
    """The bound at each number of units, for the certificate's coverage and lower ones in reach.

    No number of units may be below the certificate's. The bound is taken to close in on
    ``inflation`` times the losses that ``facts`` describes.
    """
    size = certificate.rows
    first, *lower = facts.levels
    # A small table cannot certify a high coverage at all.
    levels = [first, *(row for row in lower if row[0] ** size < certificate.delta * COVERAGE_SHARE)]
    coverages = [level[0] for level in levels]
    laws = [
        _Law(scale, inflation * scale * mean, square / mean if mean else 0.0)
        for _, scale, mean, square in levels
    ]
    price = -math.log(certificate.delta)
    if facts.sampled < facts.units:  # the sample's error outweighs any price
        laws[0] = _with_mean_of(certificate, laws[0], price)
    else:
        price = _price_of(certificate, laws[0])

    def aside(coverage: float, count: int) -> float:
        return Claim(certificate.delta, coverage).aside(loss, count) / count

    partial = [k for k, coverage in enumerate(coverages) if coverage < 1]
    places = np.log([aside(coverages[k], size) for k in partial])
    measured = np.array([laws[k] for k in partial]).T

    def bound(coverage: float, count: int) -> float:
        if coverage == 1:
            return laws[0].bound(count, price)
        share = aside(coverage, count)
        law = _Law(*(float(np.interp(math.log(share), places, row)) for row in measured))
        return law.bound(count * (1 - share), price)

    curves = np.array([[bound(coverage, count) for count in units] for coverage in coverages])
    curves[0] *= certificate.upper / (bound(coverages[0], size) or 1.0)
    return dict(zip(coverages, np.minimum.accumulate(curves).tolist(), strict=True))


def project_fresh(certificate: Certificate, estimate: float, units: Sequence[int]) -> list[float]:
    """The same at full coverage, for a certificate on rows of which only the mean loss is known."""
    price = -math.log(certificate.delta)
    law = _Law(certificate.trivial, estimate, 1.0)
    spread = _solve(
        lambda value: law._replace(value=value).bound(certificate.rows, price), certificate, 0, 1
    )
    law = law._replace(value=spread)
    price = _price_of(certificate, law)
    return [law.bound(count, price) for count in units]


def _price_of(certificate: Certificate, law: _Law) -> float:
    """The log(1/δ) at which the law gives the certificate: it takes in what else that paid for."""
    if certificate.vacuous:
        return -math.log(certificate.delta)
    return _solve(lambda price: law.bound(certificate.rows, price), certificate, *_PRICES)


def _with_mean_of(certificate: Certificate, law: _Law, price: float) -> _Law:
    def bound(share: float) -> float:
        return law._replace(mean=share * certificate.upper).bound(certificate.rows, price)

    return law._replace(mean=_solve(bound, certificate, 0, 1) * certificate.upper)


def _solve(
    bound: Callable[[float], float], certificate: Certificate, low: float, high: float
) -> float:
    """Where an increasing function meets the certificate, or the nearer end."""
    if bound(low) >= certificate.upper:
        return low
    if bound(high) <= certificate.upper:
        return high
    return float(brentq(lambda x: bound(x) - certificate.upper, low, high))
