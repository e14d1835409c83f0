"""Which folds fit each stage, and which folds it scores. Nothing here looks at the data."""

from dataclasses import dataclass

import numpy as np

from pacblend._types import Floats, Ints

FOLDS = 32
ASIDE = FOLDS  # where the units set aside go, in an array with a place for each fold


@dataclass(frozen=True, eq=False)
class Plan:
    """Stage s of order m is fitted on the folds ``orders[m, :refits[s]]``.

    It scores the folds that follow, up to the next refit.
    """

    orders: Ints  # (orders, FOLDS), each row a permutation
    refits: Ints  # increasing, between 1 and FOLDS − 1

    def scoring_stage(self) -> Ints:
        """(orders, FOLDS): the stage that scores each fold, or −1 if that order does not."""
        place = np.argsort(self.orders, axis=1)
        return np.searchsorted(self.refits, place, side="right") - 1

    def settled(self) -> Floats:
        """For each stage: of the folds scored up to its end, the share that earlier ones score."""
        scored = np.append(self.refits, FOLDS) - self.refits[0]
        return scored[:-1] / scored[1:]


def default_plan(rows: int) -> Plan:
    """With more rows, fewer orders average the noise out, and fewer folds fit a first stage."""
    if rows < 20_000:
        return rotations(8, [3, 4, 6, 8, 12, 16, 22, 27])
    if rows < 200_000:
        return rotations(4, [2, 4, 8, 12, 16, 22, 27])
    return rotations(2, [1, 2, 4, 8, 12, 16, 22, 27])


def rotations(orders: int, refits: list[int]) -> Plan:
    starts = np.arange(orders) * (FOLDS // orders)
    return Plan((starts[:, None] + np.arange(FOLDS)) % FOLDS, np.array(refits))
