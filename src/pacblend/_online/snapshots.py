"""Evenly spaced snapshots of a history of any length, in a fixed space."""

from dataclasses import dataclass

import numpy as np

from pacblend._online.memory import padded
from pacblend._types import Floats, Ints

SLOTS = 200


def _stride(rounds: int) -> int:
    return 1 << (rounds // (SLOTS + 1)).bit_length()


@dataclass(frozen=True)
class Snapshots:
    """Slot i holds a row from after (i + 1) × stride rounds. When they run out, it doubles."""

    slots: Floats
    rounds: int = 0

    @classmethod
    def blank(cls) -> "Snapshots":
        return cls(np.zeros((SLOTS, 0)))

    @property
    def rows(self) -> Floats:
        return self.slots[: self.rounds // _stride(self.rounds)]

    def wanted(self, more: int) -> Ints:
        """Which of the next rounds, counted from 0, are to be kept."""
        stride = _stride(self.rounds + more)
        return np.arange(-(self.rounds + 1) % stride, more, stride)

    def extended(self, more: int, wanted: Floats) -> "Snapshots":
        """Rows may have become wider, and the older ones then end in zeros."""
        step = _stride(self.rounds + more) // _stride(self.rounds)
        older = self.rows[step - 1 :: step]
        rows = np.vstack([padded(older, len(older), wanted.shape[1]), wanted])
        return Snapshots(padded(rows, SLOTS), self.rounds + more)

    def history(self, now: Floats, skip: int = 0) -> Floats:
        """If the rows hold running totals after ``skip`` columns: those, from zeros up to now."""
        rows = padded(self.rows[:, skip:], len(self.rows), now.size).reshape(-1, *now.shape)
        return np.concatenate([0 * now[None], rows[:-1], now[None]])
