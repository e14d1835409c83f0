"""What the blend gives back for a sheet."""

from typing import NamedTuple

import numpy as np

from pacblend._online.sheet import Sheet
from pacblend._types import Array, Floats, Ints


class Issued(NamedTuple):
    """The blend's forecasts for a sheet's rows, with NaN where it has none."""

    forecasts: Floats  # (rows, terms)
    bands: Floats  # (rows, levels)
    skipped: Array  # the rows that were counted long enough ago for their forecast to be gone
    y: Floats  # with the outcomes that came apart from the rows

    @classmethod
    def blank(cls, sheet: Sheet) -> "Issued":
        levels = len(sheet.bands.levels) if sheet.bands else 0
        forecasts, bands = (
            np.full((len(sheet), k), np.nan) for k in (sheet.forecasts.shape[1], levels)
        )
        return cls(forecasts, bands, np.zeros(len(sheet), bool), sheet.y.copy())

    def put(self, rows: Array | slice, part: "Issued") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[rows] = values

    def take(self, rows: Array) -> "Issued":
        return Issued(*(values[rows] for values in self))

    def by_row(self, places: tuple[Ints, Ints] | None) -> "Issued":
        """Back in a table with a row for each level."""
        if places is None:
            return self
        return self.take(places[0])._replace(forecasts=self.forecasts[places][:, None])
