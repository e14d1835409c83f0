"""Which buckets fit each stage, and which buckets it scores. Nothing here looks at the data."""

from dataclasses import dataclass

import numpy as np

from pacblend._engine.hashing import BUCKETS
from pacblend._types import Floats, Ints

CATCH_UP = 0.75  # how far a stage makes up for the errors of its order's earlier stages


@dataclass(frozen=True, eq=False)
class Schedule:
    """Stage s of order m is fitted on the buckets ``orders[m, :refits[s]]``.

    It scores the buckets that follow, up to the next refit.
    """

    orders: Ints  # (orders, BUCKETS), each row a permutation
    refits: Ints  # increasing, between 1 and BUCKETS − 1

    def scoring_stage(self) -> Ints:
        """(orders, BUCKETS): the stage that scores each bucket, or −1 if that order does not."""
        place = np.argsort(self.orders, axis=1)
        return np.searchsorted(self.refits, place, side="right") - 1

    def last_in(self) -> Ints:
        """For each bucket, the order in which it comes latest."""
        return np.argsort(self.orders, axis=1).argmax(axis=0)

    def place_of(self, order: Ints) -> int:
        return int(np.flatnonzero((self.orders == order).all(axis=1))[0])

    def early(self, order: int, buckets: int) -> "Schedule":
        """One order, with the stages that see no more than its first ``buckets``."""
        return Schedule(self.orders[[order]], self.refits[self.refits <= buckets])

    def settled(self) -> Floats:
        """For each stage: of the buckets scored up to its end, the share that earlier ones do."""
        scored = np.append(self.refits, BUCKETS) - self.refits[0]
        return scored[:-1] / scored[1:]


def default_schedule(rows: int) -> Schedule:
    """With more rows, fewer orders average the noise out, and fewer buckets fit a first stage."""
    if rows < 20_000:
        return rotations(8, [3, 4, 6, 8, 12, 16, 22, 27])
    if rows < 200_000:
        return rotations(4, [2, 4, 8, 12, 16, 22, 27])
    return rotations(2, [1, 2, 4, 8, 12, 16, 22, 27])


def rotations(orders: int, refits: list[int]) -> Schedule:
    starts = np.arange(orders) * (BUCKETS // orders)
    return Schedule((starts[:, None] + np.arange(BUCKETS)) % BUCKETS, np.array(refits))
