"""Moved to snapshots.py."""

from pacblend._online.snapshots import Snapshots as Trail

__all__ = ["Trail"]
