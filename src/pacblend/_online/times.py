"""Moved to ``_tables.times``."""

from pacblend._tables.times import Clock, read_times

__all__ = ["Clock", "read_times"]
