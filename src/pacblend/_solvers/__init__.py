"""Programmes over the simplex."""
