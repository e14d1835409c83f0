"""Which folds fit each stage, and which folds it scores. Nothing here looks at the data."""

from dataclasses import dataclass

import numpy as np

from pacblend._types import Ints

FOLDS = 32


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


def default_plan(rows: int) -> Plan:
    """The schedule for a table of this many rows."""
    starts = np.arange(8) * (FOLDS // 8)
    return Plan(
        (starts[:, None] + np.arange(FOLDS)) % FOLDS, np.array([3, 4, 6, 8, 12, 16, 22, 27])
    )
