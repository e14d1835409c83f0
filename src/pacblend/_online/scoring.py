"""A loss on rows of several terms: one number, several quantiles, or class probabilities."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pacblend._arguments import one_of
from pacblend._data.checks import outside_unit, sum_tolerance
from pacblend._errors import InputError
from pacblend._losses import Absolute, BinaryBrier, Brier, LogLoss, Loss, Pinball, Poisson, Squared
from pacblend._online.memory import LOG, PINBALL, POISSON, SQUARED, LoopLoss
from pacblend._online.sheet import Sheet
from pacblend._text import counted
from pacblend._types import Floats

_KINDS = {
    "squared": SQUARED,
    "absolute": PINBALL,
    "pinball": PINBALL,
    "poisson": POISSON,
    "brier": SQUARED,
    "log": LOG,
}
_LARGEST = 1e100  # squares, and their sums, must stay finite


@dataclass(frozen=True)
class Scoring:
    name: str
    levels: tuple[float, ...] = ()  # of the pinball loss, rising
    classes: int = 0  # with a probability for each; 0 for that of one event

    def __post_init__(self) -> None:
        one_of("loss", self.name, _KINDS)
        if self.levels and self.name != "pinball":
            raise InputError(f"Quantiles need the pinball loss, not the {self.name} loss.")
        if self.name == "pinball" and not (
            self.levels and (np.diff([0, *self.levels, 1]) > 0).all()
        ):
            raise InputError(
                "The pinball loss needs the quantile's level, or several that rise, each between "
                "0 and 1."
            )

    @property
    def terms(self) -> int:
        return len(self.levels) or self.classes or 1

    @property
    def losses(self) -> list[Loss]:
        """One for each level, or else just one."""
        if self.levels:
            return [Pinball(quantile=level) for level in self.levels]
        if self.name == "log":
            return [LogLoss(classes=self.classes or 2)]
        if self.name == "brier":
            return [Brier() if self.classes else BinaryBrier()]
        return [{"squared": Squared, "absolute": Absolute, "poisson": Poisson}[self.name]()]

    @property
    def points(self) -> bool:
        """Whether a forecast is a guess at the outcome itself."""
        return not (self.levels or self.probabilities)

    @property
    def probabilities(self) -> bool:
        return self.name in ("brier", "log")

    @property
    def quadratic(self) -> bool:
        return _KINDS[self.name] == SQUARED

    def shape(self) -> LoopLoss:
        levels, normal = self.levels or (0.5,) * self.terms, NormalDist(sigma=np.sqrt(np.pi / 2))
        densities = [normal.pdf(normal.inv_cdf(level)) for level in levels]
        kind, several = _KINDS[self.name], len(self.levels) > 1
        return LoopLoss(kind, self.probabilities, several, np.array(levels), np.array(densities))

    def compared(self, forecasts: Floats, y: Floats) -> list[tuple[Loss, Floats]]:
        """Each loss with its terms, from prepared forecasts of shape (rows, terms, columns)."""
        if self.classes:
            return [(loss, loss.compare(forecasts.swapaxes(1, 2), y)) for loss in self.losses]
        return [(loss, loss.compare(forecasts[:, k], y)) for k, loss in enumerate(self.losses)]

    def values(self, forecasts: Floats, y: Floats) -> Floats:
        """(rows, columns): the loss, averaged over any levels; NaN where a column is absent."""
        parts = self.compared(forecasts, y)
        return sum((loss.value(terms) for loss, terms in parts), np.zeros(1)) / len(parts)

    def prepared(self, sheet: Sheet, forecasts: Floats, names: list[str]) -> Floats:
        """Checked, and as they enter the blend. A forecast that lacks a term is absent."""
        if forecasts.shape[1] != self.terms:
            raise InputError(
                f"Each model must give {counted(self.terms, 'number')} for a row, and here it "
                f"gives {forecasts.shape[1]:,}. For several quantiles, name their levels."
            )
        faults = [(np.abs(forecasts) > _LARGEST, "is infinite, or too large to blend")]
        if self.probabilities:
            faults.append((outside_unit(forecasts), "is not a probability"))
        if self.losses[0].positive:
            faults.append((forecasts <= 0, "is not above 0, as the Poisson loss needs"))
        if self.classes:
            odd = np.abs(forecasts.sum(axis=1, keepdims=True) - 1) > sum_tolerance(self.classes)
            faults.append((odd, "is one of probabilities that do not sum to 1"))
        for odd, cause in faults:
            if odd.any():
                row = sheet.first(np.any(odd, axis=(1, 2)))
                term, model = np.argwhere(odd[row])[0]
                raise sheet.refusal(row, f"{forecasts[row, term, model]:g} {cause}.", names[model])
        if self.terms > 1:
            forecasts = np.where(np.isnan(forecasts).any(axis=1, keepdims=True), np.nan, forecasts)
        if self.classes:
            return self.losses[0].prepare(forecasts.swapaxes(1, 2)).swapaxes(1, 2)
        return self.losses[0].prepare(forecasts[:, 0])[:, None] if self.probabilities else forecasts

    def check_outcomes(self, sheet: Sheet) -> None:
        y, cause = sheet.y, "is infinite, or too large to blend"
        odd = np.abs(y) > _LARGEST
        if self.probabilities:
            odd = ~np.isnan(y) & ~np.isin(y, np.arange(self.classes or 2))
            cause = (
                f"is not a class from 0 to {self.classes - 1}" if self.classes else "is not 0 or 1"
            )
        elif self.losses[0].positive and not odd.any():
            odd, cause = y < 0, "is below 0, and so is not a count"
        if odd.any():
            row = sheet.first(odd)
            raise sheet.refusal(row, f"the outcome {y[row]:g} {cause}.")

    def finished(self, forecasts: Floats, centre: Floats | None) -> Floats:
        """(rows, terms) as issued: quantiles never cross, and probabilities sum to 1."""
        if self.classes:
            return forecasts / forecasts.sum(axis=1, keepdims=True)
        forecasts = np.sort(forecasts, axis=1)
        if centre is None:
            return forecasts
        side = np.where(np.array(self.levels) < 0.5, -1, 1)
        return side * np.maximum(side * forecasts, side * centre[:, None])
