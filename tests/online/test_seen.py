"""Rows are known by their keys, however a table stores those."""

import numpy as np
from numpy.testing import assert_array_equal

from pacblend._keys import hashed
from pacblend._seen import Seen


def test_a_key_is_the_same_in_every_type_and_after_a_round_trip():
    numbers = hashed(np.array([7, 0, -5]))
    for other in [7.0, 0.0, -5.0], ["007", "00", "'-5"], np.array([7, "0", -5.0], object):
        assert_array_equal(hashed(np.array(other)), numbers)
    assert hashed(np.array(["-5 off"]))[0] == hashed(np.array(["'-5 off", "a longer one"]))[0]
    a, b = np.indices((300, 300)).reshape(2, -1)
    assert len(set(hashed(a, np.strings.add("s", b.astype(str))))) == len(a)


def test_new_repeated_and_revised_rows_are_told_apart():
    keys, values = hashed(np.arange(6)), np.arange(6.0)[:, None] / 3
    seen = Seen().including(keys[:2], values[:2]).including(keys[1:4], values[1:4])
    places = seen.find(keys)
    assert (len(seen), list(places >= 0)) == (4, [True] * 4 + [False] * 2)
    assert not seen.differs(places, values).any()
    revised = values + np.c_[[0, 0.01, 1, np.nan, 1, 0]]
    assert list(np.flatnonzero(seen.differs(places, revised, slack=0.1))) == [2]
    assert not seen.including(keys[:4], revised[:4]).differs(places, revised).any()


def test_whole_times_are_forgotten_from_the_earliest_on():
    keys, times = hashed(np.arange(6)), np.repeat([1.0, 2.0, 3.0], 2)
    seen = Seen().including(keys, np.zeros((6, 1)), times).latest(3)
    assert (seen.forgotten, list(seen.find(keys) >= 0)) == (2, [False] * 4 + [True] * 2)
