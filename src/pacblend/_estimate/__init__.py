"""The fair estimate: every row predicted by a blend that never saw it, and what follows."""
