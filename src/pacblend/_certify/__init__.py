"""The arguments that give a certificate, one in each file, and the budget that they spend."""
