"""Least squares that survives heavy tails, and the estimators it is compared with."""

from pacblend.linear._regions import Box, L1Ball, L2Ball, Simplex

__all__ = ["Box", "L1Ball", "L2Ball", "Simplex"]
