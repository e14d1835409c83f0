"""PAC-Bayesian inequalities as plain functions."""
