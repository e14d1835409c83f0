"""The rows that a running state has counted, known by their keys."""

from dataclasses import dataclass, field

import numpy as np

from pacblend._types import Array, Floats, Ints


@dataclass(frozen=True, eq=False)
class Seen:
    """Each key has a few values, which tell a repeat from a revision. Keys come from `hashed`.

    Values are kept in the type that ``values`` starts with: single precision, by default.
    """

    keys: Ints = field(default_factory=lambda: np.zeros(0, np.intp))  # sorted
    values: Array = field(default_factory=lambda: np.zeros((0, 0), np.float32))
    times: Floats | None = None  # if the rows have any
    forgotten: float | None = None  # rows up to this time may have been counted, and are not here

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: Ints) -> Ints:
        """Each key's place, or -1 if it is new."""
        places = np.full(len(keys), -1)
        if len(self):
            order = np.argsort(keys)  # a search in order stays in the cache
            places[order] = np.minimum(np.searchsorted(self.keys, keys[order]), len(self) - 1)
            places[self.keys[places] != keys] = -1
        return places

    def differs(self, places: Ints, values: Floats, slack: Floats | float = 0.0) -> Array:
        """Which rows are known with other values. A value that either side lacks is no difference.

        ``values`` is (rows, values). ``slack`` is how far each may move beyond single precision.
        """
        known, found = places >= 0, np.zeros(len(places), bool)
        if known.any():
            stored = self.values[places[known]].astype(np.float64)
            moved = np.abs(self._rounded(values[known]) - stored) > slack + 1e-5 * np.abs(stored)
            found[known] = moved.any(axis=1)
        return found

    def including(self, keys: Ints, values: Floats, times: Floats | None = None) -> "Seen":
        """With these rows too. Of rows that share a key, the last one stands."""
        if not len(keys):
            return self
        order = np.argsort(keys, kind="stable")
        keys, values = keys[order], self._rounded(values)[order]
        times = None if times is None else times[order]
        if len(self):
            keys, values = np.append(self.keys, keys), np.vstack([self.values, values])
            times = None if times is None or self.times is None else np.append(self.times, times)
        order = np.argsort(keys, kind="stable")
        kept = order[np.append(np.diff(keys[order]) != 0, True)]
        return Seen(
            keys[kept], values[kept], None if times is None else times[kept], self.forgotten
        )

    def latest(self, most: int) -> "Seen":
        """Without the earliest times, if there are more than ``most`` rows and they have times."""
        if len(self) <= most or self.times is None:
            return self
        edge = float(np.partition(self.times, -most - 1)[-most - 1])
        kept = self.times > edge
        edge = edge if self.forgotten is None else max(edge, self.forgotten)
        return Seen(self.keys[kept], self.values[kept], self.times[kept], edge)

    def _rounded(self, values: Floats) -> Array:
        largest = np.finfo(self.values.dtype).max
        return np.clip(values, -largest, largest).astype(self.values.dtype)
