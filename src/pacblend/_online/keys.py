"""Moved to pacblend._keys."""

from pacblend._keys import *  # noqa: F403
