"""The forecasters' metrics, each made from a tally's sums for every series."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pacblend._errors import InputError
from pacblend._metrics import listed_metrics
from pacblend._online.memory import padded
from pacblend._online.scoring import Scoring
from pacblend._online.tally import (
    ABSOLUTE,
    ABSOLUTE_MOVES,
    ERRORS,
    MOVES,
    OUTCOMES,
    SQUARED,
    SQUARED_MOVES,
    SYMMETRIC,
    WEIGHT,
)
from pacblend._text import listed
from pacblend._types import Floats


@dataclass(frozen=True)
class SeriesMetric:
    """A sum over series of their parts, over a sum of their masses."""

    label: str
    kind: int  # of error
    scaled: bool = False  # by the series' mean move from one outcome to the next
    mass: int = WEIGHT
    factor: float = 1.0

    def parts(self, sums: Floats, moves: Floats) -> Floats:
        """(series, rivals, 2): the rival's part, and the blend's on the same rows."""
        parts = sums[:, :, ERRORS + 2 * self.kind : ERRORS + 2 * self.kind + 2]
        if not self.scaled:
            return self.factor * parts
        moves = padded(moves, len(sums))
        total = moves[:, SQUARED_MOVES if self.kind == SQUARED else ABSOLUTE_MOVES]
        with np.errstate(divide="ignore", invalid="ignore"):
            # Where the outcomes never move, the plain mean's error has to serve as the scale.
            fallback = parts[:, 0, 0] / sums[:, 0, WEIGHT]
            scale = np.where(total > 0, total / moves[:, MOVES], fallback)[:, None, None]
            parts = np.where(scale > 0, parts / scale, 0.0)
        return np.sqrt(parts * sums[:, :, WEIGHT, None]) if self.kind == SQUARED else parts

    def score(self, part: float, mass: float) -> float | None:
        if not mass > 0:
            return None
        return float(
            np.sqrt(part / mass) if self.kind == SQUARED and not self.scaled else part / mass
        )


_FOR_POINTS = {
    "mase": SeriesMetric("MASE", ABSOLUTE, scaled=True),
    "rmsse": SeriesMetric("RMSSE", SQUARED, scaled=True),
    "smape": SeriesMetric("sMAPE (%)", SYMMETRIC),
    "wape": SeriesMetric("WAPE (%)", ABSOLUTE, mass=OUTCOMES, factor=100.0),
    "mae": SeriesMetric("MAE", ABSOLUTE),
    "rmse": SeriesMetric("RMSE", SQUARED),
}


def metrics_for(given: Any, scoring: Scoring) -> list[SeriesMetric]:
    """From None, a name or several. The first leads."""
    names = listed_metrics(given)
    if names and not scoring.points:
        raise InputError(
            f"Quantiles and probabilities are judged by their loss, here the {scoring.name} loss. "
            "Metrics are for point forecasts."
        )
    if odd := [getattr(name, "__name__", name) for name in names if name not in _FOR_POINTS]:
        raise InputError(
            f"There is no metric {odd[0]!r} for forecasts over time. Choose from "
            f"{listed(_FOR_POINTS)}."
        )
    return [_FOR_POINTS[name] for name in names]


def usual_metric(scoring: Scoring) -> SeriesMetric:
    """The loss's counterpart in which no series outweighs the others by its size."""
    if scoring.points:
        return _FOR_POINTS["mase" if scoring.name == "absolute" else "rmsse"]
    if scoring.probabilities:
        return SeriesMetric(scoring.losses[0].measure, 0)
    return SeriesMetric("scaled pinball loss", 0, scaled=True)
