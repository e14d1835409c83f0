"""Forecasts over time: rounds, the online blend, and what can be said of its record."""
