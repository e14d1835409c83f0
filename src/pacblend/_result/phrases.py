"""Numbers and phrases that the verdict and the pictures both show."""

import math

import numpy as np

from pacblend._result.result import Result
from pacblend._statements import Certificate, shown
from pacblend._text import nearest, percent_down, round_up
from pacblend._types import Floats


def weight_name(result: Result) -> str:
    return "weight" if result.weighted else "mean coefficient"


def weight_text(weight: float) -> str:
    """Four decimals, unless that would hide a weight or run long."""
    return f"{weight:.4f}" if 5e-5 <= abs(weight) < 1e4 else f"{weight:.2g}"


def score_texts(scores: Floats) -> list[str]:
    """For a column: four digits of the typical score, and as many decimals for the others."""
    known = np.abs(scores[np.isfinite(scores)])
    if not (len(known) and (typical := float(np.median(known))) > 1e-4 and known.max() < 1e12):
        return ["" if math.isnan(score) else nearest(score) for score in scores]
    decimals = max(0, 3 - math.floor(math.log10(typical)))

    def text(score: float) -> str:
        if math.isnan(score):
            return ""
        return nearest(score) if abs(score) < typical / 10 else f"{score:,.{decimals}f}"

    return list(map(text, scores))


def upper(certificate: Certificate) -> str:
    return round_up(shown(certificate.loss, certificate.upper))


def covered(coverage: float, unit: str, weighted: bool = False) -> str:
    if coverage == 1:
        return f"all new {unit}s"
    if weighted:  # the rows left out are those with the largest weighted losses
        return f"at least {percent_down(coverage)} of new {unit}s"
    return f"the best {percent_down(coverage)} of new {unit}s"
