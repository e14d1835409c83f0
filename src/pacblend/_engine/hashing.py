"""Bucket labels and tie-breaks: functions of the seed and a row's number, never of its values."""

import numpy as np
from numpy.typing import NDArray

from pacblend._types import Ints

Hashes = NDArray[np.uint64]

BUCKETS = 32
ASIDE = BUCKETS  # where the units set aside go, in an array with a place for each bucket

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def _mix(state: Hashes) -> Hashes:
    """SplitMix64's output function, in place. It is a bijection, so distinct rows never tie."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    state ^= state >> np.uint64(31)
    return state


def _hash(seed: int, stream: int, numbers: Ints) -> Hashes:
    key = _mix(np.array([(2 * seed + stream + 1) % 2**64], dtype=np.uint64) * _GOLDEN)
    return _mix(numbers.astype(np.uint64) * _GOLDEN + key)


def bucket_labels(seed: int, numbers: Ints) -> NDArray[np.uint8]:
    scaled = (_hash(seed, 0, numbers) >> np.uint64(32)) * np.uint64(BUCKETS)
    return (scaled >> np.uint64(32)).astype(np.uint8)


def sample_keys(seed: int, numbers: Ints) -> Hashes:
    return _mix(_hash(seed, 1, numbers))


def tie_breaks(seed: int, numbers: Ints) -> Hashes:
    return _hash(seed, 1, numbers)
