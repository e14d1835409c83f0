"""The best fixed blend in hindsight. An absent model's weight goes to the mean of those present."""

from dataclasses import dataclass

import numpy as np

from pacblend._online.ledger import PLAIN_MEAN, WEIGHT, Ledger, plain_mean, stood_in
from pacblend._online.rows import HeldRows
from pacblend._online.scoring import Scoring
from pacblend._solvers.simplex import minimise_quadratic
from pacblend._types import Floats


@dataclass(frozen=True)
class Fixed:
    risk: float
    weights: list[float]


def best_on_gram(ledger: Ledger) -> Fixed | None:
    """Under a quadratic loss, the ledger holds all that is needed."""
    if not (weight := ledger.totals[PLAIN_MEAN, WEIGHT]):
        return None
    gram = (ledger.gram + np.tril(ledger.gram, -1).T)[1:, 1:] / weight
    weights = minimise_quadratic(gram).weights
    return Fixed(max(0.0, float(weights @ gram @ weights)), weights.tolist())


def best_on_rows(rows: HeldRows, scoring: Scoring) -> Fixed | None:
    """Any other loss needs the rows themselves."""
    from scipy.optimize import minimize

    rows = rows.take(rows.known)
    if not rows.weight.sum() > 0:
        return None
    forecasts = stood_in(rows.forecasts, plain_mean(rows.forecasts))
    masses = rows.weight / rows.weight.sum()
    parts, models = scoring.compared(forecasts, rows.y), forecasts.shape[2]
    risks = masses @ scoring.values(forecasts, rows.y)
    best = Fixed(float(risks.min()), np.eye(models)[risks.argmin()].tolist())
    if best.risk == 0:
        return best

    def relative_risk(weights: Floats) -> tuple[float, Floats]:
        value, slope = 0.0, np.zeros(models)
        for loss, terms in parts:
            blend = terms @ (weights / weights.sum())
            value += masses @ loss.value(blend)
            slope += (masses * loss.slope(blend)[:, 0]) @ terms[:, 0]
        slope = (slope - slope @ weights / weights.sum()) / weights.sum()
        return value / (len(parts) * best.risk), slope / (len(parts) * best.risk)

    found = minimize(
        relative_risk,
        np.full(models, 1 / models),
        jac=True,
        method="L-BFGS-B",
        bounds=[(1e-12, 1)] * models,
        options={"maxfun": 300, "ftol": 1e-9},
    )
    if found.fun >= 1:
        return best
    return Fixed(float(found.fun * best.risk), (found.x / found.x.sum()).tolist())
