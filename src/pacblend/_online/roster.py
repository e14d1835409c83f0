"""Moved to series.py."""

from pacblend._online.series import POOLS, SERIES
from pacblend._online.series import SeriesIndex as Roster

__all__ = ["POOLS", "SERIES", "Roster"]
